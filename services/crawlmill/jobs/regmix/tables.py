"""Runs as CSV tables, laid out as RegMix published its own."""

import csv
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crawlmill.core.errors import UsageError
from crawlmill.core.settings import suggestion
from crawlmill.jobs.regmix.gaussian import Array
from crawlmill.jobs.regmix.regression import FEWEST_RUNS, Fit, Trust, cross_validate, report

log = logging.getLogger(__name__)

_LAYOUT = "The first line must name a column `index` and the others."


@dataclass(frozen=True)
class Predicted:
    index: list[str]
    prediction: list[float]
    trust: Trust


@dataclass(frozen=True)
class _Table:
    path: Path
    columns: list[str]  # but the index
    rows: dict[str, dict[str, str]]  # by index

    def numbers(self, columns: Sequence[str], index: Sequence[str]) -> Array:
        """NaN for an empty cell."""
        for name in (name for name in columns if name not in self.columns):
            hint = [each for each in self.columns if name in each] or self.columns
            raise UsageError(
                self.path, f"it has no column {name} ({suggestion(name, hint)})", "Check the names."
            )
        found = np.empty((len(index), len(columns)))
        for (row, column), _ in np.ndenumerate(found):
            cell = self.rows[index[row]][columns[column]]
            try:
                found[row, column] = math.nan if cell.lower() in ("", "na", "n/a", "null") else float(cell)
            except ValueError:
                cause = f"{columns[column]} of run {index[row]} is {cell!r}"
                raise UsageError(self.path, cause, "Write plain numbers, with a decimal point.") from None
        return found

    def mixtures(self, columns: Sequence[str], index: Sequence[str]) -> Array:
        """Weights are relative, so each row is scaled to sum to 1."""
        weights = self.numbers(columns, index)
        for row in np.flatnonzero(
            ~((np.isfinite(weights) & (weights >= 0)).all(axis=1) & weights.any(axis=1))
        ):
            cause = f"run {index[int(row)]} has a weight that is negative or missing, or none above zero"
            raise UsageError(self.path, cause, "Write 0 for a domain that it lacks.")
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def fit_tables(
    mixtures: Path, metrics: Path, targets: Sequence[str], predict: Path | None, regressor: str
) -> Predicted:
    weights, results = _read(mixtures), _read(metrics)
    new = _read(predict) if predict else None
    if new and (unknown := [name for name in new.columns if name not in weights.columns]):
        raise UsageError(
            new.path, f"its column {unknown[0]} is not in {mixtures}", "Give both the same domains."
        )
    candidates = new.mixtures(weights.columns, [*new.rows]) if new else None
    paired = sorted(weights.rows.keys() & results.rows.keys(), key=lambda index: (len(index), index))
    losses = results.numbers(targets, paired)
    usable = np.isfinite(losses).all(axis=1)
    if usable.sum() < FEWEST_RUNS:
        cause = f"{usable.sum()} of its runs have both a mixture and a value, and a fit needs {FEWEST_RUNS}"
        raise UsageError(metrics, cause, "Add runs, or check that the two tables have the same index.")
    if lacking := len(weights.rows.keys() | results.rows.keys()) - usable.sum():
        log.warning("%d run(s) lack a mixture or a value, and are left out.", lacking)
    known = weights.mixtures(weights.columns, paired)[usable], losses[usable]
    report(trust := cross_validate(*known, regressor))
    if new is None or candidates is None:
        return Predicted(np.array(paired)[usable].tolist(), trust.predictions, trust)
    return Predicted([*new.rows], Fit(*known, regressor).predict(candidates).tolist(), trust)


def _read(path: Path) -> _Table:
    try:
        lines = [line for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
        tables = [
            [
                [cell.strip() for cell in row]
                for row in csv.reader(lines, delimiter=each, skipinitialspace=True)
            ]
            for each in ",;\t"
        ]
        header, *rows = max(tables, key=lambda table: "index" in map(str.lower, table[0]))
    except (OSError, UnicodeError, csv.Error, IndexError) as error:
        raise UsageError(
            path, f"it cannot be read as a table ({error})", f"Save it as UTF-8 CSV. {_LAYOUT}"
        ) from None
    header = ["index" if name.lower() == "index" else name for name in header]
    # pandas writes "Unnamed: 0" for a blank name.
    named = [name for name in header if name and not name.startswith("Unnamed: ")]
    if "index" not in named or len({*named}) < len(named):
        raise UsageError(path, f"its columns are {', '.join(named)[:300]}", f"{_LAYOUT[:-1]}, each once.")
    found: dict[str, dict[str, str]] = {}
    for row in filter(any, rows):
        cells = dict(zip(header, row + [""] * len(header), strict=False))
        if (index := cells["index"].removesuffix(".0")) in found or not index or any(row[len(header) :]):
            cause = (
                f"the run {index!r} is listed twice, has no index, or has more cells than there are columns"
            )
            raise UsageError(path, cause, "Give each run one line.")
        found[index] = cells
    if not found:
        raise UsageError(path, "it has no run", "Give each run one line.")
    return _Table(path, [name for name in named if name != "index"], found)
