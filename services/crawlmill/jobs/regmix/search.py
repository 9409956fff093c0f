"""A search as the store holds it: what it pinned, its runs, and its proposals so far."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from pydantic import Field

from crawlmill.core.errors import UsageError
from crawlmill.core.settings import Settings, suggestion
from crawlmill.core.store import Store
from crawlmill.data.mixture import Mixture
from crawlmill.jobs.regmix.gaussian import Array
from crawlmill.jobs.regmix.regression import FEWEST_RUNS, Regressor
from crawlmill.jobs.train.scales import Scale


class Wish(Settings):
    """What was asked for. A search goes on only as it began."""

    by: list[str] = Field(min_length=1)
    budget: int  # of the final dataset
    mixture: Mixture  # its quality rule, conditions and cleaning
    tokenizer: str | None
    targets: list[str] = Field(min_length=1)  # the digests of their content
    scale: Scale
    first: int = Field(ge=FEWEST_RUNS)  # runs that are drawn at random
    regressor: Regressor
    seed: int = Field(ge=0, lt=2**31)

    @property
    def proxy_tokens(self) -> int:
        if not self.scale.tokens:
            raise UsageError("the proxies", "their scale sets no number of tokens", "Give --proxy-tokens.")
        return self.scale.tokens


class Domain(Settings):
    labels: dict[str, str | None]
    share: float  # of the pool
    cap: float  # the most of the final dataset that it may and can supply
    proxy_cap: float  # and of a proxy's data


class Setup(Settings):
    wish: Wish
    runs: int  # at most. It may be raised later.
    pool_version: str
    domains: list[Domain]
    target_names: list[str]


@dataclass(frozen=True)
class Search:
    store: Store
    name: str

    @classmethod
    def open(cls, store: Store, name: str) -> Self:
        if not store.files.exists(f"searches/{name}/search.json"):
            cause = f"it has no search named {name} ({suggestion(name, store.files.names('searches'))})"
            raise UsageError(store, cause, "Begin one with `crawlmill regmix search`.")
        return cls(store, name)

    @property
    def folder(self) -> str:
        return f"searches/{self.name}"

    @property
    def bank(self) -> str:
        """The dataset from which all proxies draw."""
        return f"regmix-{self.name}"

    @cached_property
    def record(self) -> Setup:
        return Setup.model_validate(self.store.read_json(f"{self.folder}/search.json"))

    def column(self, name: str) -> Array:
        return np.array([getattr(domain, name) for domain in self.record.domains])

    def read(self, kind: str, number: int) -> dict[str, Any] | None:
        return self.store.read_json_if_there(f"{self.folder}/{kind}/{number}.json")

    def read_all(self, kind: str) -> dict[int, dict[str, Any]]:
        """`kind` is mixtures, results, failures or proposals."""
        found = {number: self.read(kind, number) for number in self.store.numbers(f"{self.folder}/{kind}")}
        return {number: each for number, each in found.items() if each}

    def settle(self, kind: str, number: int, content: dict[str, Any]) -> dict[str, Any]:
        """Returns what the first process to get here wrote."""
        self.store.create_json(name := f"{self.folder}/{kind}/{number}.json", content)
        return self.store.read_json(name)

    def known(self) -> tuple[list[int], Array, Array]:
        """The finished runs, their weights, and their loss on each target."""
        results = self.read_all("results")
        weights, losses = (
            np.array([each[key] for each in results.values()]) for key in ("weights", "losses")
        )
        return [*results], weights, losses
