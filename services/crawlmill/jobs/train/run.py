"""A training run, from its start or its last checkpoint to its end."""

import logging
import math
import time
from collections.abc import Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, field
from threading import Event
from typing import Any

import torch

from crawlmill.core.errors import CrawlmillError, StoppedRunError, UsageError
from crawlmill.core.gauges import set_gauge
from crawlmill.core.reporting import Progress
from crawlmill.core.store import Store
from crawlmill.data.runs import NOTE, ModelCheckpoint, checkpoint_at, checkpoints
from crawlmill.data.vocabulary import Vocabulary
from crawlmill.jobs.ranks import Ranks
from crawlmill.jobs.train.checkpoints import averaged, gathered, like, restore, write_checkpoint
from crawlmill.jobs.train.decoder import Decoder, first_weights
from crawlmill.jobs.train.scales import Execution, Scale
from crawlmill.jobs.train.sequences import Sequences, TrainingData
from crawlmill.jobs.train.stepping import Learner

log = logging.getLogger(__name__)

CURVE_POINTS = 500
LOG_SECONDS = 30.0

Starts = Sequence[tuple[ModelCheckpoint, float]]
"""Checkpoints to begin from, with weights that sum to 1."""


@dataclass(frozen=True)
class Trained:
    path: str  # of the last checkpoint, which transformers loads
    parameters: int
    steps: int
    tokens: int
    loss: float | None  # at the end
    tokens_per_second: float | None  # of the last process, without its first step
    utilisation: float | None  # of the devices' peak
    curve: list[tuple[int, float]] = field(default_factory=list)  # tokens so far, and the loss since the last


def trained(checkpoint: ModelCheckpoint) -> Trained:
    note = checkpoint.note
    return Trained(checkpoint.path, **{key: note[key] for key in Trained.__annotations__ if key != "path"})


@dataclass
class Run:
    store: Store
    folder: str
    scale: Scale
    data: TrainingData
    execution: Execution
    ranks: Ranks
    starts: Starts = ()
    stopping: Event = field(default_factory=Event)
    progress: Progress | None = None

    def train(self) -> ModelCheckpoint:
        steps = self._steps()
        with self.store.files.lock(self.folder.replace("/", "-")) if self.ranks.is_first else nullcontext():
            claim(self.store, self.folder, self.scale, self.data.identity, self.starts)
            found = checkpoints(self.store, self.folder)
            self.ranks.wait()
            if not (found and found[-1].step == steps):
                with closing(Sequences(self.data, self.scale.context, self.scale.seed)) as sequences:
                    self._go_on(found[-1] if found else None, sequences, steps)
        return checkpoint_at(self.store, self.folder, steps)

    def _steps(self) -> int:
        scale, held = self.scale, sum(self.data.sizes)
        if scale.tokens and scale.tokens > 1.001 * scale.epochs * held:
            cause = f"it has {held:,} tokens, and the run is to take {scale.tokens:,}"
            remedy = f"Lower --tokens, or allow repeats with --set epochs={math.ceil(scale.tokens / held)}."
            raise UsageError(f"dataset {self.data.name}", cause, remedy)
        # A sequence takes one token more than it has targets.
        most = int(scale.epochs * held) // (scale.context + 1) // scale.batch
        return max(min((scale.tokens or 2**62) // (scale.context * scale.batch), most), 1)

    def _go_on(self, last: ModelCheckpoint | None, sequences: Sequences, steps: int) -> None:
        scale, ranks = self.scale, self.ranks
        learner = Learner(scale, self.data.vocabulary.size, self.execution, ranks)
        updates = self._load(learner, last) - (first := last.step if last else 0)
        curve, recent = (last.note["curve"], last.note["recent"]) if last else ([], [])
        peak, step_tokens, durations = learner.peak_flops(), scale.batch * scale.context, 0.0
        saved_at = logged_at = time.monotonic()
        for step in range(first + 1, steps + 1):
            started, rate = time.monotonic(), scale.rate_at(step - 1, steps)
            numbers = range((step - 1) * scale.batch + ranks.index, step * scale.batch, ranks.count)
            recent.append(loss := learner.step(sequences.take(numbers), rate).item())
            if not math.isfinite(loss):
                remedy = "Its checkpoints are kept. Lower learning_rate, under a new --name."
                raise CrawlmillError(self.folder, f"the loss is {loss} at step {step:,}", remedy)
            now = time.monotonic()
            durations += (now - started) * (step > first + 1)  # the first one compiles
            speed = (step - first - 1) * step_tokens / durations if durations else None
            share = speed and speed * learner.model.flops_per_token() / peak
            if step == steps or step % -(-steps // CURVE_POINTS) == 0:
                curve, recent = [*curve, (step * step_tokens, sum(recent) / len(recent))], []
            for name, value in (("loss", loss), ("tokens_per_second", speed), ("utilisation_ratio", share)):
                if value:
                    set_gauge(f"train_{name}", value)
            if ranks.is_first and self.progress:
                self.progress("Training", step, steps)
            if ranks.is_first and speed and share and now - logged_at > LOG_SECONDS:
                figures = f"loss {loss:.4f}, {speed:,.0f} tokens/s, {share:.0%} of the peak"
                log.info("Step %s of %s: %s.", f"{step:,}", f"{steps:,}", figures)
                logged_at = now
            # Their clocks and signals differ, and they must all save together.
            wishes = [self.stopping.is_set(), now - saved_at >= 60 * self.execution.checkpoint_minutes]
            is_stopping, is_due = ranks.total(torch.tensor(wishes, device=ranks.device).int()).tolist()
            is_lasting = step == steps or step % (self.execution.keep_every or 2**62) == 0
            if is_stopping or is_due or is_lasting:
                note = {"parameters": learner.parameters, "steps": step, "tokens": step * step_tokens}
                note |= {
                    "loss": curve[-1][1] if curve else loss,
                    "tokens_per_second": speed,
                    "utilisation": share,
                }
                note |= {"curve": curve, "recent": recent, "rate": rate, "updates": updates + step}
                self._save(learner, step, note | {"is_lasting": is_lasting, "is_final": step == steps})
                saved_at = time.monotonic()
            if is_stopping and step < steps:
                cause = f"it was stopped at step {step:,} of {steps:,}"
                raise StoppedRunError(self.folder, cause, "Run it again, and it goes on from there.")

    def _load(self, learner: Learner, last: ModelCheckpoint | None) -> int:
        """Returns how many updates the optimiser has had."""
        sources = [(last, 1.0)] if last else self.starts
        with_moments = bool(last) or (self.scale.cool_down and len(sources) == 1)
        updates = sources[0][0].note["updates"] if with_moments else 0
        restore(
            learner.model,
            learner.optimiser,
            averaged(learner.model, sources, with_moments) if sources else (),
            updates,
        )
        with torch.no_grad():
            for name, each in () if sources else learner.model.named_parameters():
                each.copy_(like(each, first_weights(name, each.shape, self.scale.seed, self.ranks.device)))
        return int(updates)

    def _save(self, learner: Learner, step: int, note: dict[str, Any]) -> None:
        new, groups = checkpoint_at(self.store, self.folder, step), gathered(learner.model, learner.optimiser)
        write_checkpoint(new, groups, self.scale, self.data.vocabulary, note, self.ranks)
        for old in checkpoints(self.store, self.folder, only_whole=False) if self.ranks.is_first else ():
            is_whole = self.store.files.exists(f"{old.folder}/{NOTE}")
            if old.step < step and not (is_whole and old.note["is_lasting"]):
                self.store.files.delete(f"{old.folder}/{NOTE}")
                self.store.files.delete_folder(old.folder)


def claim(store: Store, folder: str, scale: Scale, data: str | None, starts: Starts) -> None:
    """A run goes on only as it began."""
    ours = {**scale.model_dump(), "data": data, "init": [[each.folder, weight] for each, weight in starts]}
    store.create_json(f"{folder}/run.json", ours)
    theirs = store.read_json(f"{folder}/run.json")
    if changed := [key for key in ours if ours[key] != theirs.get(key, ours[key])]:
        cause = f"it was begun with another {changed[0]} ({theirs[changed[0]]})"
        if changed[0] == "data":
            cause = "it was begun with another dataset, or with an earlier cut of this one"
        raise UsageError(store.files.locate(folder), cause, "Give a new --name, or delete that folder.")


def average(store: Store, folder: str, scale: Scale, starts: Starts, ranks: Ranks) -> ModelCheckpoint:
    """As a run of no steps."""
    claim(store, folder, scale, None, starts)
    first = starts[0][0].note
    vocabulary, checkpoint = Vocabulary(**first["vocabulary"]), checkpoint_at(store, folder, 0)
    with torch.device("meta"):
        model = Decoder(scale, vocabulary.size)
    note = dict.fromkeys(("loss", "tokens_per_second", "utilisation")) | {
        "steps": 0,
        "tokens": 0,
        "updates": 0,
    }
    note |= {"parameters": first["parameters"], "rate": first["rate"], "curve": [], "is_final": True}
    write_checkpoint(checkpoint, averaged(model, starts, False), scale, vocabulary, note, ranks)
    return checkpoint
