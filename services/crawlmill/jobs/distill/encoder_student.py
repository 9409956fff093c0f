"""Fine-tunes one transformers encoder with a head for each taxonomy, by WebOrganizer's recipe."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from transformers import AutoModel

from crawlmill.core.reporting import Progress, counter
from crawlmill.jobs.distill.examples import Examples, Lessons, Places
from crawlmill.jobs.distill.grading import HeadReport, grade_all, merit
from crawlmill.jobs.ranks import Ranks
from crawlmill.models.fetch import fetch_folder
from crawlmill.models.neural.classifiers import HEADS_FILE, Network, by_head
from crawlmill.models.neural.device import quick_dtype
from crawlmill.models.neural.encoding import BATCH_TOKENS, Reader
from crawlmill.models.neural.pretrained import load_pretrained, load_tokenizer

log = logging.getLogger(__name__)

EPOCHS, BATCH, WARMUP, DECAY = 5, 512, 0.1, 0.1  # the paper's
STEPS_AN_EPOCH, LEAST_BATCH = 200, 16  # with fewer documents than the paper's, the batch shrinks
HEADS_SPEED = 20  # they start from nothing, and a small set has few steps to teach them


@dataclass(frozen=True)
class Tuning:
    base: str
    max_tokens: int
    epochs: int | None
    learning_rate: float
    seed: int
    remote_code: bool


class EncoderStudent:
    def __init__(self, lessons: Lessons, tuning: Tuning, ranks: Ranks) -> None:
        self._lessons, self._tuning, self._ranks = lessons, tuning, ranks
        self._base = fetch_folder(tuning.base)
        torch.manual_seed(tuning.seed)
        encoder = load_pretrained(AutoModel, self._base, tuning.remote_code)
        for name, module in encoder.named_modules():
            if name.endswith("attention.self.dropout"):  # the paper's has none, and it bars fused attention
                module.p = 0.0
        self._network = Network(encoder, lessons.heads).to(ranks.device)
        self.reader = Reader(load_tokenizer(self._base), encoder.config, tuning.max_tokens, reads_url=True)
        torch.manual_seed(tuning.seed + ranks.index)

    def train(self, progress: Progress | None) -> None:
        rng, epochs = np.random.default_rng(self._tuning.seed), self._tuning.epochs or EPOCHS
        for number, stage in enumerate(self._lessons.stages, 1):
            size = max(min(len(stage.places) // STEPS_AN_EPOCH, BATCH), LEAST_BATCH)
            steps = max(-(-len(stage.places) // size), 1)
            optimiser, schedule = self._optimiser(epochs * steps)
            advance = counter(progress, f"Stage {number}", epochs * steps)
            best: tuple[float, dict[str, torch.Tensor]] = -1, {}
            for epoch in range(epochs):
                for places in np.array_split(rng.permutation(stage.places), steps):
                    self._learn(stage, places)
                    optimiser.step()
                    schedule.step()
                    advance(1)
                reports = self._validate()
                if self._ranks.is_first:
                    accuracies = ", ".join(
                        f"{head} {each.all.accuracy:.1%}" for head, each in reports.items()
                    )
                    log.info("Stage %d, epoch %d: %s.", number, epoch + 1, accuracies)
                if merit(reports) >= best[0]:
                    weights = {
                        name: each.to("cpu", copy=True) for name, each in self._network.state_dict().items()
                    }
                    best = merit(reports), weights
            self._network.load_state_dict(best[1])

    def save(self, folder: Path) -> None:
        self._network.encoder.save_pretrained(folder)
        load_tokenizer(self._base).save_pretrained(folder)
        save_file(self._network.heads.state_dict(), folder / HEADS_FILE)

    def _optimiser(self, steps: int) -> tuple[torch.optim.Optimizer, torch.optim.lr_scheduler.LRScheduler]:
        rate, body = self._tuning.learning_rate, list(self._network.encoder.parameters())
        groups = [
            {"params": [each for each in body if each.ndim > 1], "weight_decay": DECAY},
            {"params": [each for each in body if each.ndim <= 1]},
            {"params": self._network.heads.parameters(), "lr": HEADS_SPEED * rate},
        ]
        optimiser = torch.optim.AdamW(groups, rate, weight_decay=0, fused=True)
        return optimiser, torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min((step + 1) / (WARMUP * steps), (1 - step / steps) / (1 - WARMUP), 1)
        )

    def _logits(self, places: Places) -> Iterator[tuple[Places, torch.Tensor]]:
        """Of this rank's share of the pages, with their positions in `places`."""
        ours, device = np.arange(self._ranks.index, len(places), self._ranks.count), self._ranks.device
        encoded = self.reader.encode(*self._lessons.pages.take(places[ours]))
        for some, ids, mask in self.reader.batches(
            encoded, device, max(BATCH_TOKENS[device.type] // 4, 2048)
        ):
            with torch.autocast(device.type, torch.bfloat16, quick_dtype(device) == torch.bfloat16):
                logits = self._network(ids, mask)
            yield ours[some], logits.float()

    def _learn(self, stage: Examples, places: Places) -> None:
        self._network.train().zero_grad(set_to_none=False)
        for some, logits in self._logits(places):
            loss = logits.sum() * 0
            for head, part in zip(self._lessons.heads, logits.split(self._network.sizes, 1), strict=True):
                if head in stage.targets:
                    targets = torch.from_numpy(stage.targets[head][places[some]]).to(part.device)
                    loss = loss - (targets * part.log_softmax(1)).sum() / len(places)
            loss.backward()
        if self._ranks.count > 1:  # summed here, since the ranks need not have as many batches each
            for each in self._network.parameters():
                each.grad = self._ranks.total(torch.zeros_like(each) if each.grad is None else each.grad)
        torch.nn.utils.clip_grad_norm_(self._network.parameters(), 1)

    @torch.no_grad()
    def _validate(self) -> dict[str, HeadReport]:
        self._network.eval()
        examples, heads = self._lessons.validation, self._lessons.heads
        logits = torch.zeros(len(examples.places), sum(self._network.sizes), device=self._ranks.device)
        for start in range(0, len(logits), 4096):
            for some, found in self._logits(examples.places[start : start + 4096]):
                logits[start + some] = found
        return grade_all(heads, examples, by_head(self._ranks.total(logits).cpu().numpy(), heads))
