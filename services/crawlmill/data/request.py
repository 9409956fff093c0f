"""All that decides a dataset's bytes, except the pool."""

import re
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal, Self, get_args

import xxhash
from pydantic import model_validator

from crawlmill.core.errors import CrawlmillError, UsageError
from crawlmill.core.settings import Settings, suggestion
from crawlmill.data.corpus import Corpus
from crawlmill.data.mixture import Mixture
from crawlmill.models.fetch import digest
from crawlmill.models.tokenizer import Tokenizer

Format = Literal["webdataset", "megatron", "npy", "parquet", "jsonl"]

SEQUENCE_TOKENS = 2049  # DCLM's: 2,048 inputs and their targets
SHARD_SEQUENCES = 8192
SHARD_TOKENS = 100_000_000  # of the other formats


class Request(Settings):
    name: str
    budget: int  # tokens
    seed: int = 0
    mixture: Mixture = Mixture()
    format: str = "webdataset"
    tokenizer: str | None = None  # else the one that counted the pool
    end_of_text: str | None = None
    sequence_tokens: int = SEQUENCE_TOKENS
    shard_tokens: int | None = None

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        check_name(self.name, "a dataset", 100)
        if not 0 <= self.seed < 2**63:
            raise UsageError("seed", f"{self.seed} is out of range", "Give a whole number from 0 up.")
        if self.format not in get_args(Format):
            cause = f"{self.format} is none ({suggestion(self.format, get_args(Format))})"
            raise UsageError("format", cause, "docs/datasets.md describes them.")
        most = SEQUENCE_TOKENS * SHARD_SEQUENCES
        if self.format == "webdataset" and max(self.sequence_tokens, self.shard_tokens or 0) > most:
            cause = f"a WebDataset shard is shuffled in memory, and holds at most {most:,} tokens"
            raise UsageError("format", cause, "Lower --shard-tokens or --sequence-tokens.")
        return self

    @property
    def tokens_per_shard(self) -> int:
        if self.format != "webdataset":
            return self.shard_tokens or SHARD_TOKENS
        sequences = (self.shard_tokens or SEQUENCE_TOKENS * SHARD_SEQUENCES) // self.sequence_tokens
        return max(sequences, 1) * self.sequence_tokens

    def digest(self) -> str:
        """It covers the content of the files that the request names."""
        sets = self.mixture.decontaminate.sets if self.mixture.decontaminate else []
        for file in sets:
            if not Path(file).is_file():
                raise UsageError(file, "there is no such evaluation set", "Name JSONL files or their folder.")
        files = [*filter(None, [self.tokenizer]), *sets]
        return xxhash.xxh3_64_hexdigest("".join([self.model_dump_json(), *map(digest, files)]).encode())


class Vocabulary(Settings):
    """A dataset's tokenizer, as its manifest records it."""

    model: str
    digest: str
    size: int
    end_of_text: str
    end_of_text_id: int
    padding_id: int

    @cached_property
    def tokenizer(self) -> Tokenizer:
        _check_unchanged(self.model, self.digest)
        return load_tokenizer(self.model, self.digest, self.end_of_text)


@lru_cache(2)
def load_tokenizer(model: str, _digest: str, end_of_text: str | None) -> Tokenizer:
    return Tokenizer(model, end_of_text)


def choose_vocabulary(corpus: Corpus, request: Request) -> Vocabulary:
    epochs = [epoch for member in corpus.members.values() for epoch in reversed(member.epochs.values())]
    [counted], settings = epochs[0].models["tokenizer"], epochs[0].recipe["tokenizer"]
    model = request.tokenizer or counted.reference
    if not request.tokenizer:
        _check_unchanged(model, counted.digest)
    is_the_pools = digest(model) == counted.digest
    tokenizer = load_tokenizer(
        model, digest(model), request.end_of_text or (settings["end_of_text"] if is_the_pools else None)
    )
    # The recipe's default suits DCLM's vocabulary, but not every other.
    has_padding = is_the_pools and settings["padding_id"] < tokenizer.vocabulary_size
    return Vocabulary(
        model=model,
        digest=digest(model),
        size=tokenizer.vocabulary_size,
        end_of_text=tokenizer.end_of_text,
        end_of_text_id=tokenizer.end_of_text_id,
        padding_id=settings["padding_id"] if has_padding else tokenizer.end_of_text_id,
    )


def check_name(name: str, what: str, longest: int) -> None:
    if not re.fullmatch(rf"\w[\w.-]{{0,{longest - 1}}}", name):
        remedy = f"Use up to {longest} letters, digits, dots, dashes and underscores."
        raise UsageError(repr(name), f"this cannot name {what}", remedy)


def _check_unchanged(model: str, expected: str) -> None:
    if digest(model) != expected:
        raise CrawlmillError(model, "it has changed since it counted the tokens", "Restore it.")
