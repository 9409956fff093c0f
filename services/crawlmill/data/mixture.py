"""How to select from a pool. See docs/mixtures.md."""

from contextlib import suppress
from datetime import date
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from crawlmill.core.errors import UsageError
from crawlmill.core.rows import MINHASH_BANDS, MINHASH_ROWS
from crawlmill.core.settings import Settings, suggestion, unless_default
from crawlmill.core.sizes import parse_count
from crawlmill.data.corpus import MAIN
from crawlmill.data.published import PUBLISHED
from crawlmill.models.taxonomies import TAXONOMIES

FROM_THE_POOL = ("natural", "uniform", "implicit")
BANDS = {
    "dclm": {"bands": 93, "rows": 15, "similarity": 0},
    "dclm-global": {"bands": 14, "rows": 9, "similarity": 0},
}


def _as_label(value: Any) -> Any:
    """As SQL would print it."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float | date) else value


def _named(column: str, value: Any) -> Any:
    """Topics and formats may be given by id, and hosts in any case."""
    if column == "host" and isinstance(value, str):
        return value.lower()
    by_id = {str(number): name for number, name in enumerate(TAXONOMIES.get(column, ()))}
    return by_id.get(str(value).removesuffix(".0"), value)


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) or value is None else [value]


def _as_bound(value: Any) -> Any:
    if isinstance(value, str):
        with suppress(UsageError):
            return parse_count(value, "")
    return value.isoformat() if isinstance(value, date) else value


Label = Annotated[str, BeforeValidator(_as_label)]
OneOrMany = Annotated[list[Label], BeforeValidator(_as_list)]
Bound = Annotated[float | str | None, BeforeValidator(_as_bound)]
Weight = Annotated[float, Field(ge=0)]


class Condition(Settings):
    one_of: OneOrMany | None = None
    none_of: OneOrMany = Field([])
    min: Bound = None  # a number, or an ISO 8601 date or time
    max: Bound = None


class Quality(Settings):
    top: float = Field(1, gt=0, le=1)  # the share of the documents that may be taken
    per: OneOrMany = Field([])  # columns whose every value has its own top; `cell` for the weighted ones
    min: float | None = None
    order: Literal["best", "random"] = "best"
    temperature: float = Field(0, ge=0)  # of the Gumbel noise on the best-first order
    implicit_top: float = Field(0.1, gt=0, le=1)  # the filter whose shares `implicit` weights are
    column: str = unless_default("quality")  # that holds the scores
    rewrite_top: float | None = unless_default(None, gt=0, le=1)  # for rewrites, in place of `top`

    @property
    def has_top(self) -> bool:
        return min(self.top, self.rewrite_top or 1) < 1


class NearDuplicates(Settings):
    bands: int = Field(MINHASH_BANDS, ge=1, le=128)
    rows: int = Field(MINHASH_ROWS, ge=5, le=16)
    similarity: float = Field(0.75, ge=0, le=1)  # that two candidates must have, by their whole signatures


class Duplicates(Settings):
    near: NearDuplicates | None = NearDuplicates()

    @field_validator("near", mode="before")
    @classmethod
    def _by_name(cls, value: Any) -> Any:
        if isinstance(value, str) and value not in BANDS:
            raise ValueError(f"{value} names no bands ({suggestion(value, BANDS)})")
        return BANDS[value] if isinstance(value, str) else value


class Decontamination(Settings):
    sets: OneOrMany = Field(min_length=1)  # files
    action: Literal["drop", "cut"] = "drop"
    run_words: int = Field(10, ge=5, le=100)


class Cell(Settings):
    labels: dict[str, Label | None]
    weight: Weight

    @model_validator(mode="before")
    @classmethod
    def _from_flat(cls, given: Any) -> Any:
        if not isinstance(given, dict) or isinstance(given.get("labels"), dict):
            return given
        labels = {column: _named(column, value) for column, value in given.items() if column != "weight"}
        return {"labels": labels, "weight": given.get("weight")}


class Mixture(Settings):
    weights: dict[str, dict[Label, Weight] | Literal["natural", "uniform", "implicit"]] = Field({})
    cells: list[Cell] = Field([])  # weights of combinations, which multiply with `weights`
    temperature: float = Field(1, ge=0.01)  # weights are raised to its inverse
    max_upsampling: float | None = Field(None, ge=1)  # of a cell's share, against its share of the pool
    repeats: int = Field(1, ge=1, le=1000)  # the most times that a document appears
    quality: Quality = Quality()
    where: dict[str, Condition] = Field({})
    stores: dict[str, str] = Field({})
    collections: dict[str, str] = Field({})  # globs over the inputs' paths
    duplicates: Duplicates | None = Duplicates()
    holdout: float = Field(0.001, ge=0, lt=1)
    split: Literal["train", "holdout"] = "train"
    decontaminate: Decontamination | None = None

    @property
    def axes(self) -> list[str]:
        """The columns whose values make a cell."""
        return [*(self.cells[0].labels if self.cells else ()), *self.weights]

    @property
    def quality_axes(self) -> list[str]:
        return [axis for name in self.quality.per for axis in (self.axes if name == "cell" else [name])]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.axes, *self.quality_axes]))

    @property
    def takes_rewrites(self) -> bool:
        """Generated text enters no dataset unasked."""
        return "origin" in (*self.columns, *self.where)

    def weighs(self, labels: dict[str, str | None]) -> bool:
        """Whether the cell of a document with these labels has any weight."""
        tables = {column: table for column, table in self.weights.items() if isinstance(table, dict)}
        is_listed = not self.cells or tuple(map(labels.get, self.cells[0].labels)) in self._weighted_cells
        return is_listed and all(table.get(labels[column] or "") for column, table in tables.items())

    @cached_property
    def _weighted_cells(self) -> set[tuple[str | None, ...]]:
        return {tuple(map(cell.labels.get, self.cells[0].labels)) for cell in self.cells if cell.weight}

    @field_validator("weights", mode="before")
    @classmethod
    def _spell_out_weights(cls, given: Any) -> Any:
        with suppress(AttributeError):
            return {column: spelt_out(column, weights) for column, weights in given.items()}
        return given

    @field_validator("where", mode="before")
    @classmethod
    def _spell_out_conditions(cls, given: Any) -> Any:
        with suppress(AttributeError):
            return {column: _condition(column, value) for column, value in given.items()}
        return given

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        tables = {f"weights.{name}": [*w.values()] for name, w in self.weights.items() if isinstance(w, dict)}
        if self.cells:
            tables["cells"] = [cell.weight for cell in self.cells]
        for name, weights in tables.items():
            if not any(weights):
                raise ValueError(f"{name}: no weight is above zero")
        if len({frozenset(cell.labels) for cell in self.cells}) > 1:
            raise ValueError("cells: they must all name the same columns")
        if len({frozenset(cell.labels.items()) for cell in self.cells}) < len(self.cells):
            raise ValueError("cells: one is listed twice")
        if len(set(self.axes)) < len(self.axes):
            raise ValueError("a column is in both weights and cells")
        if MAIN in self.stores:
            raise ValueError(f"stores: {MAIN} is the store that the dataset goes to")
        if self.quality.temperature and self.quality.order == "random":
            raise ValueError("quality: a temperature needs the order best")
        if self.quality.rewrite_top and "origin" not in self.quality_axes:
            raise ValueError("quality: rewrite_top needs `per: origin`")
        return self


def spelt_out(column: str, weights: Any) -> Any:
    if isinstance(weights, str) and weights not in FROM_THE_POOL:
        published = PUBLISHED.get(column.rpartition("_")[2], {})  # new_topic has the same names as topic
        if weights not in published:
            hint = suggestion(weights, [*FROM_THE_POOL, *published])
            raise ValueError(f"{column}: {weights} names no weights ({hint})")
        return published[weights]
    if not isinstance(weights, dict):
        return weights
    named = {_named(column, value): weight for value, weight in weights.items()}
    if len(named) < len(weights):
        raise ValueError(f"{column}: one is given twice, in different forms")
    return named


def _condition(column: str, given: Any) -> Any:
    condition = dict(given) if isinstance(given, dict) else {"one_of": given if given is not None else [None]}
    for key in ("one_of", "none_of"):
        if condition.get(key) is not None:
            condition[key] = [_named(column, value) for value in _as_list(condition[key])]
    return condition
