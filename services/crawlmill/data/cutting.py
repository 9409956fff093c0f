"""Cuts a dataset: plans it, writes its shards, alone or as one of several parts, and publishes it."""

import logging
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import orjson
import pyarrow as pa

from crawlmill.core.errors import CrawlmillError, UsageError
from crawlmill.core.files import digest_of
from crawlmill.core.reporting import Progress, counter
from crawlmill.core.store import Store
from crawlmill.data.card import CARD, write_card
from crawlmill.data.corpus import Corpus
from crawlmill.data.dataset import INDEX, Dataset, Manifest, listed_ids, read_manifest
from crawlmill.data.plan import Plan, describe_left_out
from crawlmill.data.pool import LOCAL
from crawlmill.data.request import Request
from crawlmill.data.selection import select
from crawlmill.data.shards import FORMATS, shard_name, token_type
from crawlmill.data.staging import Staging, finish_publishing, is_occupied, plan_file, read_plan
from crawlmill.data.vocabulary import Vocabulary
from crawlmill.data.writing import ForgottenError, write_index, write_shards

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Turn:
    """A dataset's place in a standing order."""

    order: str
    number: int
    used: Callable[[], Iterable[pa.Table]]  # the ids and text hashes in the order's other datasets
    accept: Callable[[Plan, Corpus], None] = lambda *_: None  # raises to refuse a plan


@dataclass
class Cut:
    store: Store
    request: Request
    allow_short: bool = False
    overwrite: bool = False
    pool_version: str | None = None
    part: tuple[int, int] | None = None  # its index from 0, and how many there are
    turn: Turn | None = None
    progress: Progress | None = None
    _staging: Staging | None = field(default=None, init=False)

    def run(self) -> Dataset | None:
        """None if other parts are still to finish. A dataset that is there already is not cut again."""
        store, name = self.store, self.request.name
        with nullcontext() if self.part else store.files.lock(f"dataset-{name}"):
            finish_publishing(store, name)
            earlier = read_manifest(store, name)
            corpus = Corpus.open(store, self.request.mixture.stores, self.pool_version)
            if earlier and self._will_do(earlier, corpus):
                if held := self._forgotten_in(corpus):
                    log.warning(
                        "Dataset %s holds %d forgotten document(s); --overwrite recuts it.", name, held
                    )
                return self._result(earlier)
            if not (earlier or self.overwrite) and is_occupied(store, name):
                raise self._refusal("this folder holds files, but no dataset's manifest")
            try:
                manifest = self._cut(corpus, earlier)
            except (OSError, CrawlmillError):
                # A process that publishes the same request clears away the files that we were using.
                if not (manifest := self._published_by_another(earlier)):
                    raise
        return self._result(manifest) if manifest else None

    def run_whole(self) -> Dataset:
        dataset = self.run()
        assert dataset, "only a part leaves work to others"
        return dataset

    def _will_do(self, manifest: Manifest, corpus: Corpus) -> bool:
        is_asked_for = manifest["request"] == self.request.digest()
        is_current = manifest["pool_version"] == corpus.version
        if self.overwrite:  # but a part that starts late must not undo the work of the others
            return bool(self.part and is_asked_for and is_current and not self._forgotten_in(corpus))
        if not (is_asked_for and (is_current or ((self.part or self.turn) and not self.pool_version))):
            raise self._refusal("this dataset exists, cut from another pool version or with other settings")
        if missing := manifest["files"].keys() - self.store.files.names(f"datasets/{self.request.name}"):
            raise self._refusal(f"this dataset exists, but has lost {min(missing)}")
        return True

    def _refusal(self, cause: str) -> UsageError:
        remedy = "Pass --overwrite to replace it, or cut another with `crawlmill mix --name`."
        return UsageError(self.store.files.locate(f"datasets/{self.request.name}"), cause, remedy)

    def _result(self, manifest: Manifest) -> Dataset:
        self._check_supply(manifest)
        return Dataset.of(self.store, self.request.name, manifest)

    def _published_by_another(self, earlier: Manifest | None) -> Manifest | None:
        manifest = read_manifest(self.store, self.request.name)
        if not manifest or manifest == earlier or manifest["request"] != self.request.digest():
            return None
        if self.pool_version not in (None, manifest["pool_version"]):
            return None
        if self._staging:
            self._staging.discard()
        return manifest

    def _cut(self, corpus: Corpus, earlier: Manifest | None) -> Manifest | None:
        key = "-".join(filter(None, [self.request.digest(), self.pool_version]))
        plan = self._unfinished_plan(key, corpus) or self._plan(key, corpus)
        staging = self._staging = Staging(self.store, self.request.name, plan["token"])
        planned, bounds = plan["manifest"], plan["bounds"]
        if manifest := self._published_by_another(earlier):
            return manifest
        self._check_supply(planned)
        try:
            self._write(staging, planned, bounds)
            if not self._missing_shards(staging, bounds):
                if staging.holds(self._reopen(planned).forgotten_ids()):
                    raise ForgottenError(self.request.name)
                staging.publish(manifest := self._complete(staging, planned, bounds), self.overwrite)
                return manifest
        except ForgottenError:
            staging.discard()
            raise
        if self.part and read_plan(self.store, self.request.name, key) == plan:
            return None  # the last part to finish publishes
        staging.discard()  # we may have written to it since
        raise _discarded(self.request.name)

    def _unfinished_plan(self, key: str, corpus: Corpus) -> dict[str, Any] | None:
        if not (plan := read_plan(self.store, self.request.name, key)):
            return None
        staging, version = (
            Staging(self.store, self.request.name, plan["token"]),
            plan["manifest"]["pool_version"],
        )
        # A pool that the services fill never stands still, so a cut of it must go on where it began.
        is_live = any(member.pool.checkpoints.keys() - {LOCAL} for member in corpus.members.values())
        is_wanted = version == corpus.version or self.part or self.turn or is_live
        if is_wanted and INDEX in staging.finished_files() and not staging.holds(corpus.forgotten_ids()):
            log.info("Going on with the cut of %s from pool version %s.", self.request.name, version)
            return plan
        staging.discard()
        return None

    def _plan(self, key: str, corpus: Corpus) -> dict[str, Any]:
        request, staging = self.request, Staging.new(self.store, self.request.name)
        self._staging = staging
        with select(corpus, request, self.turn.used() if self.turn else (), self.progress) as selection:
            if self.turn:
                self.turn.accept(selection.plan, corpus)
            figures = selection.plan.model_dump(mode="json")
            self._check_supply(figures)
            corpus.pin()
            bounds = write_index(selection, request, staging)
        manifest = {
            "name": request.name,
            "cut": digest_of(request.digest(), figures, staging.finished_files()),
            "request": request.digest(),
            "order": self.turn and {"name": self.turn.order, "number": self.turn.number},
            "format": request.format,
            "dtype": token_type(request.format, selection.plan.tokenizer),
            "seed": request.seed,
            "options": request.model_dump(exclude={"name", "budget", "seed", "mixture", "format"}),
            **figures,
            "mixture": request.mixture.model_dump(mode="json"),
            "recipes": selection.recipes,
        }
        plan = {"token": staging.token, "bounds": bounds, "manifest": manifest}
        while True:
            self.store.create_json(plan_file(request.name, key), plan)
            if first := read_plan(self.store, request.name, key):
                break
        if first["token"] != staging.token:
            staging.discard()
        return first

    def _write(self, staging: Staging, manifest: Manifest, bounds: list[int]) -> None:
        index, parts = self.part or (0, 1)
        own = [n for n in self._missing_shards(staging, bounds) if n * parts // (len(bounds) - 1) == index]
        if own:
            vocabulary = Vocabulary(**manifest["tokenizer"])
            total = sum(bounds[number + 1] - bounds[number] for number in own)
            steps = counter(self.progress, "Gathering", total), counter(self.progress, "Writing", total)
            write_shards(self._reopen(manifest), self.request, staging, bounds, own, vocabulary, *steps)

    def _missing_shards(self, staging: Staging, bounds: list[int]) -> list[int]:
        done, suffixes = staging.finished_files(), FORMATS[self.request.format].suffixes
        return [n for n in range(len(bounds) - 1) if any(shard_name(n) + end not in done for end in suffixes)]

    def _complete(self, staging: Staging, planned: Manifest, bounds: list[int]) -> Manifest:
        shards = [
            {"name": shard_name(n), "tokens": stop - start}
            for n, (start, stop) in enumerate(pairwise(bounds))
        ]
        manifest = planned | {"shards": shards}
        if self.request.format == "webdataset":
            length = self.request.sequence_tokens
            sizes = [-((start - stop) // length) for start, stop in pairwise(bounds)]
            manifest |= {
                "sequences": sum(sizes),
                "sequence_tokens": length,
                "padding_tokens": -bounds[-1] % length,
            }
            with staging.create("manifest.jsonl") as file:  # for DCLM's trainer
                for number, size in enumerate(sizes):
                    file.write(orjson.dumps({"shard": shard_name(number), "num_sequences": size}) + b"\n")
        with staging.create(CARD) as file:
            file.write(write_card(manifest))
        files = staging.finished_files()
        if INDEX not in files or self._missing_shards(staging, bounds):
            raise _discarded(self.request.name)
        return manifest | {"files": files}

    def _check_supply(self, figures: dict[str, Any]) -> None:
        check_supply(self.store, figures, self.allow_short)

    def _reopen(self, manifest: Manifest) -> Corpus:
        return Corpus.open(self.store, self.request.mixture.stores, manifest["pool_version"])

    def _forgotten_in(self, corpus: Corpus) -> int:
        return len(set(listed_ids(self.store, f"datasets/{self.request.name}", corpus.forgotten_ids())))


def _discarded(name: str) -> CrawlmillError:
    cause = "its unfinished files were discarded, by `forget` or by another cut of this name"
    return CrawlmillError(name, cause, "Run again.")


def check_supply(store: object, figures: dict[str, Any], allow_short: bool) -> None:
    """Of a plan or a manifest."""
    tokens, budget = figures["tokens"], figures["budget"]
    if not tokens or (tokens < budget and not allow_short):
        left_out = describe_left_out(figures["left_out"])
        cause = f"it can give {tokens:,} tokens, short of the budget of {budget:,}"
        ways = (
            "Add input, lower --tokens, set repeats, or pass --allow-short."
            if tokens
            else "Widen the mixture, or its holdout if that is what it takes."
        )
        remedy = f"{ways} `crawlmill mix --dry-run` shows the supply."
        raise CrawlmillError(store, cause + f" (documents left out: {left_out})" * bool(left_out), remedy)


def request_of(manifest: Manifest) -> Request:
    given = {key: manifest[key] for key in ("name", "budget", "seed", "mixture", "format")}
    return Request(**given, **manifest["options"])
