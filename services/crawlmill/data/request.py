"""All that decides a dataset's bytes, except the pool."""

from pathlib import Path
from typing import Literal, Self, get_args

import xxhash
from pydantic import model_validator

from crawlmill.core.errors import UsageError
from crawlmill.core.settings import Settings, suggestion
from crawlmill.core.store import check_name
from crawlmill.data.mixture import Mixture
from crawlmill.models.fetch import digest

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
            cause = f"there is no format {self.format} ({suggestion(self.format, get_args(Format))})"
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
