"""The columns that a mixture can name, and its filter, as SQL. Names and values travel as parameters."""

import re
from datetime import UTC, date, datetime, time
from typing import Any

import pyarrow as pa

from crawlmill.core.errors import UsageError
from crawlmill.core.rows import ROW_SCHEMA
from crawlmill.data.corpus import Corpus
from crawlmill.data.labels import added_columns
from crawlmill.data.mixture import Condition, Mixture
from crawlmill.data.query import label_column
from crawlmill.models.taxonomies import TAXONOMIES

_UNNAMED = ("text", "minhash", "extra", "dropped_by", "dropped_in", "drop_detail")
STORED = [name for name in ROW_SCHEMA.names if name not in _UNNAMED]
OWN = [*STORED, "store", "collection", "host"]
"""Any other name is one that `label` or a recipe has added, or one of the input's columns."""

HOST = r"lower(regexp_extract(url, '^(?:[^/?#]*//)?(?:[^/?#]*@)?([^/?#:]*)', 1))"


class Columns:
    """Builds the expressions of one query, and collects their `parameters`."""

    def __init__(self, mixture: Mixture, corpus: Corpus, store: str) -> None:
        self._mixture, self._store = mixture, store
        self.added = added_columns(corpus.members[store].labels)
        self.parameters: dict[str, Any] = {}

    def bind(self, value: object) -> str:
        self.parameters[name := f"p{len(self.parameters)}"] = value
        return f"${name}"

    def label(self, name: str) -> str:
        return f"({self._value(name)})::VARCHAR"

    def compared(self, name: str) -> str:
        """What a filter's values are matched against."""
        return f"({self._value(name)})::DATE::VARCHAR" if name == "date" else self.label(name)

    def passes(self) -> str:
        tests = [
            test for name, condition in self._mixture.where.items() for test in self._tests(name, condition)
        ]
        tests += ["origin = 'raw'"] * (not self._mixture.takes_rewrites)
        return f"coalesce({' AND '.join(tests)}, false)" if tests else "true"

    def score(self, name: str) -> str:
        return f"try_cast({self._value(name)} AS FLOAT)"

    def _value(self, name: str) -> str:
        if name == "date":
            return "make_timestamp(epoch_us(date))"  # in UTC, wherever this runs
        if name in STORED:
            return f'"{name}"'
        if name == "store":
            return self.bind(self._store)
        if name == "host":
            return HOST
        if name == "collection":
            globs, source = self._mixture.collections.items(), "source"
            if self._mixture.takes_rewrites:  # one belongs where its parent does
                source = (
                    "CASE origin WHEN 'raw' THEN source ELSE json_extract_string(extra, 'parent_source') END"
                )
            cases = [f"WHEN {source} GLOB {self.bind(glob)} THEN {self.bind(label)}" for label, glob in globs]
            return (
                f"CASE {' '.join(cases)} END" if cases else f"regexp_extract({source}, '([^/]*)/[^/]*$', 1)"
            )
        # As in `dump`, input_NAME reaches a column whose name we have taken. Dots also lead into objects.
        keys = [[name], [name.removeprefix("input_")], name.split(".")]
        pointers = ("".join(f"/{key.replace('~', '~0').replace('/', '~1')}" for key in path) for path in keys)
        found = [f"try(json_extract_string(extra, {self.bind(each)}))" for each in dict.fromkeys(pointers)]
        added = [f"{label_column(name)}::VARCHAR"] * (name in self.added)
        return f"coalesce({', '.join(added + found)})"

    def _tests(self, name: str, condition: Condition) -> list[str]:
        tests = []
        if condition.one_of is not None:
            tests.append(self._is_among(name, condition.one_of))
        if condition.none_of:
            tests.append(f"NOT coalesce({self._is_among(name, condition.none_of)}, false)")
        for bound, sign in ((condition.min, ">="), (condition.max, "<=")):
            if isinstance(bound, str) or (name == "date" and bound is not None):
                moment = self.bind(_moment(name, bound, time.min if sign == ">=" else time.max))
                tests.append(f"{self._as_time(name)} {sign} {moment}")
            elif bound is not None:
                if name in (*TAXONOMIES, "host", "origin", "language", "store", "url"):
                    raise UsageError(f"where.{name}", "it holds names, not numbers", "Use one_of or none_of.")
                kind = "FLOAT" if name in STORED and ROW_SCHEMA.field(name).type == pa.float32() else "DOUBLE"
                tests.append(f"try_cast({self._value(name)} AS {kind}) {sign} {self.bind(bound)}::{kind}")
        return tests

    def _as_time(self, name: str) -> str:
        """In UTC, which is also the zone of a value that names none."""
        if name == "date":
            return self._value(name)
        value = self.label(name)
        zoned = f"make_timestamp(epoch_us(try_cast({value} AS TIMESTAMPTZ)))"
        plain = f"try_cast({value} AS TIMESTAMP)"
        return f"CASE WHEN regexp_matches({value}, ':[0-9.]+ ?[-+][0-9:]+$') THEN {zoned} ELSE {plain} END"

    def _is_among(self, name: str, labels: list[str]) -> str:
        return f"list_contains({self.bind(labels)}::VARCHAR[], {self.compared(name)})"


def _moment(name: str, bound: object, time_of_day: time) -> datetime:
    """A date stands for its whole day."""
    try:
        if re.fullmatch(r"\d{4}-\d\d-\d\d", str(bound)):
            return datetime.combine(date.fromisoformat(str(bound)), time_of_day)
        moment = datetime.fromisoformat(str(bound))
    except ValueError:
        remedy = "Write a date as 2024-01-31, or a time as 2024-01-31T12:00:00Z."
        raise UsageError(f"where.{name}", f"{bound!r} is no bound for it", remedy) from None
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
