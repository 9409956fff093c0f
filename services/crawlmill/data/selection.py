"""Chooses the documents of a dataset, and their order."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from fractions import Fraction
from math import ceil
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from crawlmill.core.errors import CrawlmillError
from crawlmill.core.reporting import Progress, counter
from crawlmill.core.rows import STRING
from crawlmill.data.corpus import Corpus
from crawlmill.data.cutoffs import Numbers, Ranked, find_cutoffs
from crawlmill.data.cuts import CUTS
from crawlmill.data.dataset import INDEX_SCHEMA
from crawlmill.data.duplicates import mark_duplicates
from crawlmill.data.lots import LAST, draw, scramble
from crawlmill.data.name_checks import check_names
from crawlmill.data.plan import CellPlan, Plan
from crawlmill.data.quotas import allot, apportion, limits_of, round_up, weigh_cells
from crawlmill.data.request import Request
from crawlmill.data.spill import Tables, sort
from crawlmill.data.strata import Stratum, find_strata
from crawlmill.data.survey import Fate, Fates, Survey, Surveyor, known
from crawlmill.data.vocabulary import choose_vocabulary

Chunk = dict[str, NDArray[Any]]
"""Of the survey's numbers."""


class EmptyPoolError(CrawlmillError):
    """There is nothing to choose from."""


@contextmanager
def select(
    corpus: Corpus, request: Request, used: Iterable[pa.Table] = (), progress: Progress | None = None
) -> Iterator["Selection"]:
    """`used` lists the documents that must not be taken again."""
    mixture, scratch = request.mixture, corpus.store.files.scratch()
    strata = find_strata(corpus, mixture)
    if not strata:
        raise EmptyPoolError(corpus.store, "the pool has no kept document", "`crawlmill stats` shows why.")
    check_names(corpus, mixture, strata)
    _check_comparable(corpus, request, [stratum for stratum in strata if stratum.passes])
    vocabulary = choose_vocabulary(corpus, request.tokenizer, request.end_of_text)
    evaluation = None
    if mixture.decontaminate:
        from crawlmill.data.contamination import EvaluationSets

        evaluation = EvaluationSets(mixture.decontaminate)
    with ExitStack() as stack:
        barred = known(corpus, [pa.table({"id": corpus.barred_ids()})])
        surveyor = Surveyor(corpus, request, strata, vocabulary, evaluation, known(corpus, used), barred)
        survey = surveyor.survey(stack, scratch, counter(progress, "Planning", corpus.rows))
        if mixture.duplicates:
            mark_duplicates(survey, mixture.duplicates.near, corpus.rows, scratch)
        yield Selection(surveyor, survey)


class Selection:
    def __init__(self, surveyor: Surveyor, survey: Survey) -> None:
        self._survey, self._corpus, self._request = survey, surveyor.corpus, surveyor.request
        self._strata, self._evaluation = surveyor.strata, surveyor.evaluation
        mixture, budget = self._request.mixture, self._request.budget

        self._passing = np.array([stratum.passes for stratum in self._strata])
        natural = implicit = self._tokens(self._in_pool)
        if "implicit" in mixture.weights.values():
            is_top = self._top(mixture.quality.implicit_top, None, [])
            implicit = self._tokens(lambda chunk, fates: self._in_pool(chunk, fates) & is_top(chunk))
        if mixture.quality.has_top or mixture.quality.min is not None:
            self._apply_quality_rule()
        supply = self._tokens(lambda _, fates: fates == Fate.OPEN)

        cells = weigh_cells(mixture, self._strata, natural, implicit)
        numbers = {values: number for number, values in enumerate(cells)}
        # One more cell, with no quota, takes the strata that have no weight.
        self._cell_of = np.array(
            [numbers.get(each.values(mixture.axes), len(cells)) for each in self._strata]
        )
        weights = np.array(list(cells.values()), float)
        pool_shares = self._by_cell(natural, len(cells)) / max(natural.sum(), 1)
        supply = self._by_cell(supply, len(cells))
        limits = limits_of(mixture, budget, supply, pool_shares)
        targets, quotas = apportion(budget, weights), allot(budget, weights, limits)

        # A cell gives all it has so many times over, and then its first documents once more.
        self._passes, rest = np.divmod(np.append(quotas, 0), np.append(supply, 0).clip(1))
        cutoffs = find_cutoffs(self._in_cells, rest, len(survey.fates))
        self._cutoffs = replace(cutoffs, rows=cutoffs.rows + round_up(rest, cutoffs.before, cutoffs.amounts))

        tokens, documents, distinct, lowest = self._tally(len(cells))
        counts = [int(np.count_nonzero(survey.fates == fate)) for fate in Fate]
        self.plan = Plan(
            pool_version=self._corpus.version,
            budget=budget,
            tokens=int(tokens.sum()),
            documents=int(documents.sum()),
            distinct_documents=distinct,
            left_out={fate.name.lower(): counts[fate] for fate in Fate if fate != Fate.OPEN},
            tokenizer=surveyor.vocabulary,
            cells=[
                CellPlan(
                    labels=dict(zip(mixture.axes, values, strict=True)),
                    weight=cells[values],
                    pool_share=float(pool_shares[n]),
                    target=int(targets[n]),
                    supply=int(supply[n]),
                    shortfall=int(max(targets[n] - limits[n], 0)),
                    quota=int(quotas[n]),
                    tokens=int(tokens[n]),
                    documents=int(documents[n]),
                    share=float(tokens[n] / max(tokens.sum(), 1)),
                    threshold=float(str(lowest[n])) if np.isfinite(lowest[n]) else None,
                )
                for n, values in enumerate(cells)
            ],
            contamination=self._contamination(),
        )

    @property
    def recipes(self) -> list[dict[str, Any]]:
        epochs = {(stratum.store, stratum.epoch.number): stratum.epoch for stratum in self._strata}
        return [
            {"store": store, "name": epoch.name, "digest": epoch.digest, "models": epoch.models}
            for (store, _), epoch in sorted(epochs.items(), key=lambda item: item[0])
        ]

    def index(self) -> Tables:
        """The chosen documents, shuffled."""
        position = offset = 0
        keys = {"lot": (0, LAST), "row": (0, self._corpus.rows)}
        stores = pa.array([stratum.store for stratum in self._strata], STRING)
        for table in sort(self._chosen(), keys, self._corpus.store.files.scratch()):
            ends = offset + table["tokens"].to_numpy().cumsum(dtype=np.int64)
            quality = table["quality"].to_numpy()
            yield pa.table(
                {
                    "position": np.arange(position, position + len(table)),
                    "offset": ends - table["tokens"].to_numpy(),
                    "id": table["id"].cast(STRING),
                    "store": stores.take(table["stratum"]),
                    "row": table["row"],
                    "cell": self._cell_of[table["stratum"].to_numpy()].astype(np.int32),
                    "tokens": table["tokens"],
                    "quality": pa.array(quality, mask=np.isnan(quality)),
                    "text_hash": table["text_hash"],
                    "cuts": table["cuts"] if self._evaluation else pa.nulls(len(table), CUTS),
                },
                INDEX_SCHEMA,
            )
            position, offset = position + len(table), int(ends[-1])

    def overlaps(self) -> Iterator[dict[str, Any]]:
        """The documents of the pool that overlap an evaluation sample, in its order."""
        from crawlmill.data.contamination import RULES

        assert self._evaluation
        found = (
            details.append_column("row", numbers["row"]).filter(details["sample"].to_numpy() >= 0)
            for numbers, details in zip(self._survey.numbers, self._survey.details, strict=True)
        )
        for table in sort(found, {"row": (0, self._corpus.rows)}, self._corpus.store.files.scratch()):
            for row in table.to_pylist():
                sample = self._evaluation.samples[row["sample"]]
                yield {
                    "id": row["id"],
                    "set": sample.set,
                    "line": sample.line,
                    "rule": RULES[row["rule"]],
                    "action": "cut" if row["cuts"] else "drop",
                }

    def _chunks(self) -> Iterator[tuple[Chunk, Fates]]:
        for table, fates in self._survey.chunks(self._survey.numbers):
            yield {name: table[name].to_numpy() for name in table.column_names}, fates

    def _in_pool(self, chunk: Chunk, fates: Fates) -> NDArray[np.bool_]:
        """Used documents still count, or a standing order's shares and bar would shift with each dataset."""
        counts: NDArray[np.bool_] = (fates == Fate.OPEN) | (fates == Fate.USED) & self._passing[
            chunk["stratum"]
        ]
        return counts

    def _tokens(self, which: Callable[[Chunk, Fates], NDArray[np.bool_]]) -> Numbers:
        """By stratum."""
        totals = np.zeros(len(self._strata), np.int64)
        for chunk, fates in self._chunks():
            counts = which(chunk, fates)
            totals += np.bincount(chunk["stratum"], chunk["tokens"] * counts, len(totals)).astype(np.int64)
        return totals

    def _by_cell(self, by_stratum: Numbers, count: int) -> Numbers:
        totals = np.zeros(count + 1, np.int64)
        np.add.at(totals, self._cell_of, by_stratum)
        return totals[:count]

    def _top(
        self, share: float, of_rewrites: float | None, columns: list[str]
    ) -> Callable[[Chunk], NDArray[np.bool_]]:
        numbers: dict[object, int] = {}
        group_of = np.array([numbers.setdefault(each.values(columns), len(numbers)) for each in self._strata])

        def scan() -> Iterator[Ranked]:
            for chunk, fates in self._chunks():
                at = np.flatnonzero(self._in_pool(chunk, fates))
                yield Ranked(
                    group_of[chunk["stratum"][at]], chunk["merit"][at], chunk["row"][at], np.ones_like(at)
                )

        sizes = sum(
            (np.bincount(part.groups, minlength=len(numbers)) for part in scan()), np.zeros(len(numbers), int)
        )
        shares = dict.fromkeys(numbers, share) | {
            each.values(columns): of_rewrites for each in self._strata if of_rewrites and each.has_rewrites
        }
        targets = np.array([ceil(Fraction(str(shares[key])) * int(sizes[n])) for key, n in numbers.items()])
        cutoffs = find_cutoffs(scan, targets, int(sizes.sum()))
        return lambda chunk: cutoffs.admit(group_of[chunk["stratum"]], chunk["merit"], chunk["row"])

    def _apply_quality_rule(self) -> None:
        rule = self._request.mixture.quality
        admit = (
            self._top(rule.top, rule.rewrite_top, self._request.mixture.quality_axes)
            if rule.has_top
            else None
        )
        for chunk, fates in self._chunks():
            is_good = admit(chunk) if admit else np.ones(len(fates), bool)
            if rule.min is not None:
                is_good &= chunk["quality"] >= np.float32(rule.min)
            fates[~is_good & (fates == Fate.OPEN)] = Fate.BELOW_QUALITY

    def _in_cells(self) -> Iterator[Ranked]:
        for chunk, fates in self._chunks():
            at = np.flatnonzero(fates == Fate.OPEN)
            cells = self._cell_of[chunk["stratum"][at]]
            yield Ranked(cells, chunk["rank"][at], chunk["row"][at], chunk["tokens"][at].astype(np.int64))

    def _taken(self, chunk: Chunk, fates: Fates) -> tuple[Numbers, Numbers]:
        """The places in the chunk of the chosen documents, and how often each appears."""
        at = np.flatnonzero(fates == Fate.OPEN)
        cells = self._cell_of[chunk["stratum"][at]]
        copies = self._passes[cells] + self._cutoffs.admit(cells, chunk["rank"][at], chunk["row"][at])
        return at[copies > 0], copies[copies > 0]

    def _tally(self, count: int) -> tuple[Numbers, Numbers, int, NDArray[np.float32]]:
        (tokens, documents), distinct = np.zeros((2, count), np.int64), 0
        lowest = np.full(count, np.inf, np.float32)
        for chunk, fates in self._chunks():
            at, copies = self._taken(chunk, fates)
            cells = self._cell_of[chunk["stratum"][at]]
            np.add.at(tokens, cells, copies * chunk["tokens"][at])
            np.add.at(documents, cells, copies)
            np.fmin.at(lowest, cells, chunk["quality"][at])
            distinct += len(at)
        return tokens, documents, distinct, lowest

    def _chosen(self) -> Tables:
        for (chunk, fates), details in zip(self._chunks(), self._survey.details, strict=True):
            at, copies = self._taken(chunk, fates)
            for copy in range(copies.max(initial=0)):
                places = at[copies > copy]
                lots = scramble(draw(chunk["row"][places], "shuffle", self._request.seed) + np.uint64(copy))
                named = {
                    name: details[name].take(places)
                    for name in ("id", "text_hash", "cuts")
                    if name in details.column_names
                }
                numbers = {name: chunk[name][places] for name in ("row", "stratum", "tokens", "quality")}
                yield pa.table({"lot": lots, **numbers, **named})

    def _contamination(self) -> dict[str, Any] | None:
        if not self._evaluation:
            return None
        found = cut = 0
        for details in self._survey.details:
            found += int(np.count_nonzero(details["sample"].to_numpy() >= 0))
            cut += len(details) - details["cuts"].null_count
        return {"documents": found, "cut": cut, "sets": [vars(each) for each in self._evaluation.report()]}


def _check_comparable(corpus: Corpus, request: Request, strata: list[Stratum]) -> None:
    """Wherever documents compete by their scores, one model must have given them."""
    mixture, rule = request.mixture, request.mixture.quality
    if rule.column != "quality":
        return
    contests = [mixture.axes] * (rule.order == "best")
    bars = [mixture.quality_axes] * rule.has_top
    bars += [[]] * (rule.min is not None or "implicit" in mixture.weights.values())
    for columns in (*contests, *bars):
        groups: dict[object, dict[object, Stratum]] = defaultdict(dict)
        for stratum in strata:
            groups[stratum.values(columns)][stratum.scorer] = stratum
        for rivals in groups.values():
            if len(rivals) > 1:
                names = sorted(f"{s.epoch.number} ({s.epoch.name}) of {s.store}" for s in rivals.values())
                cause = f"epochs {' and '.join(names)} differ in their quality model"
                column = "rewrite_quality" if all(s.has_rewrites for s in rivals.values()) else "quality"
                remedy = (
                    f"Score them alike: `crawlmill label STORE --name {column} --model MODEL --overwrite`. "
                    "Or keep them apart, by origin, store or epoch in `weights` or `where` and quality.per."
                )
                raise CrawlmillError(corpus.store, cause, remedy)
    if bars and (unscored := [stratum for stratum in strata if not stratum.scorer]):
        cause = f"recipe {unscored[0].epoch.name} gave no quality scores, and the mixture has a rule for them"
        raise CrawlmillError(corpus.store, cause, "Add them with `crawlmill label`, or leave the rule out.")
