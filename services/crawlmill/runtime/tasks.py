"""The stateless work that a worker process does, for the local runner and for the services alike."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import orjson
import pyarrow as pa

from crawlmill.core.errors import UsageError
from crawlmill.core.guard import Guard
from crawlmill.core.rows import kept, sign_drops
from crawlmill.core.source import START, Cursor, Source
from crawlmill.core.stage import Stage
from crawlmill.core.store import Store
from crawlmill.data.epochs import Epoch
from crawlmill.data.rewrite_files import rewrite_file
from crawlmill.models.language import warn_of_other_language
from crawlmill.recipe import Recipe, check_models
from crawlmill.runtime.isolate import apply_isolated
from crawlmill.stages.dedup.stage import Fingerprints, Sightings, fingerprint, remove_seen
from crawlmill.stages.domains.stage import build_domains
from crawlmill.stages.ingest.filters.stage import build_filters
from crawlmill.stages.ingest.readers.read import Part, Piece, plan, read
from crawlmill.stages.ingest.readers.rows import to_table, too_large
from crawlmill.stages.ingest.readers.stream import Record
from crawlmill.stages.mixer.stage import build_counter
from crawlmill.stages.quality.stage import build_quality

_BUILDERS: dict[str, Callable[[Any], Stage]] = {
    "filters": build_filters,
    "quality": build_quality,
    "domains": build_domains,
    "tokenizer": build_counter,
}
_MOST_BUNDLE_BYTES = 32 << 20  # of rows, since a small file may be compressed

OrderReport = tuple[str, int, float, list[str], str]
"""An order's name, its datasets so far, the supply for the next, those just cut, and any error."""


class Tasks:
    """Stages are built on first use, so that a bad model is reported as a task's error."""

    def __init__(self, epoch: Epoch) -> None:
        self.epoch = epoch
        self._recipe = Recipe.model_validate(epoch.recipe)
        self._stages: dict[str, Stage] = {}

    def ingest(self, guard: Guard, part: Part, for_dedup: bool) -> tuple[Piece, Fingerprints | None]:
        piece = read(part, self._recipe.read, guard)
        section = "rewrite" if rewrite_file(part.source.path) else "read"
        rows, fingerprints = self._filtered(guard, sign_drops(piece.rows, section), for_dedup)
        return replace(piece, rows=rows), fingerprints

    def ingest_whole(
        self, guard: Guard, sources: Sequence[Source]
    ) -> tuple[pa.Table, Fingerprints | None, list[int], list[Cursor]] | None:
        """Small sources together, with the rows and the end of each. None if one is not a single sound piece."""
        pieces, size = [], 0
        for source in sources:
            if guard.blamed or size > _MOST_BUNDLE_BYTES:  # a blamed number could be any file's
                return None
            part = next(plan(source, START, self._recipe.read))
            pieces.append(piece := read(part, self._recipe.read, guard))
            if piece.damage or not piece.last:
                return None
            size += piece.rows.get_total_buffer_size()
        rows = sign_drops(pa.concat_tables(each.rows for each in pieces).combine_chunks(), "read")
        return (
            *self._filtered(guard, rows, True),
            [len(each.rows) for each in pieces],
            [each.end for each in pieces],
        )

    def _filtered(
        self, guard: Guard, rows: pa.Table, for_dedup: bool
    ) -> tuple[pa.Table, Fingerprints | None]:
        if meant := self._recipe.unchecked_language():
            warn_of_other_language(kept(rows.slice(0, 16), "text"), meant)
        rows, dedup = self._apply(guard, rows, "filters"), self._recipe.dedup
        return rows, fingerprint(rows, dedup) if dedup and for_dedup else None

    def extract(self, guard: Guard, pages: Sequence[tuple[str | None, str | None, bytes | None]]) -> pa.Table:
        """Rows for pages that come with no archive around them: each a URL, a content type and a body."""
        from crawlmill.stages.ingest.readers.pages import rows_of

        limit = self._recipe.read.max_record_bytes
        records = [
            Record(
                orjson.dumps({"warc-target-uri": url, "content-type": content_type or "text/html"}),
                body or b"",
                flaw=too_large(limit) if len(body or b"") > limit else None,
            )
            for url, content_type, body in pages
        ]
        rows = rows_of(records, orjson.loads, self._recipe.read, guard)
        if len(rows) < len(records):
            raise UsageError("the request", "its pages hold too much text", "Split it.")
        return sign_drops(to_table(rows), "read")

    def label(self, guard: Guard, rows: pa.Table, sections: Sequence[str]) -> pa.Table:
        for section in sections:
            rows = self._apply(guard, rows, section)
        return rows

    def finish(self, guard: Guard, rows: pa.Table, sightings: Sightings | None) -> pa.Table:
        """All that follows dedup's filter in `run`."""
        if sightings and self._recipe.dedup:
            rows = remove_seen(rows, sightings, self._recipe.dedup)
        return self.label(guard, rows, ("quality", "domains", "tokenizer"))

    def fill_orders(self, _guard: Guard, store: str, thorough: bool) -> list[OrderReport]:
        from crawlmill.data.filling import fill_orders

        return [
            (s.name, s.datasets, s.filled, [dataset.path for dataset in s.cut], str(s.error or ""))
            for s in fill_orders(Store.open(store), thorough)
        ]

    def _apply(self, guard: Guard, rows: pa.Table, section: str) -> pa.Table:
        settings = getattr(self._recipe, section)
        if settings is None:
            return rows
        if section not in self._stages:
            check_models(self.epoch, section)
            self._stages[section] = _BUILDERS[section](settings)
        return apply_isolated(self._stages[section], section, rows, guard)
