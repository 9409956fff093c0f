"""Puts the filters' sections together."""

from collections.abc import Iterator

import pyarrow as pa

from crawlmill.core.stage import Stage
from crawlmill.stages.ingest.filters.cleanup import Cleanup
from crawlmill.stages.ingest.filters.explicit import ExplicitScreen
from crawlmill.stages.ingest.filters.heuristics import Heuristics, gopher_rules
from crawlmill.stages.ingest.filters.language import LanguageRule
from crawlmill.stages.ingest.filters.line_edits import LineEdits
from crawlmill.stages.ingest.filters.personal_data import masking
from crawlmill.stages.ingest.filters.settings import FilterSettings
from crawlmill.stages.ingest.filters.steps.catalogue import build_step
from crawlmill.stages.ingest.filters.survivors import Step, Survivors
from crawlmill.stages.ingest.filters.urls import url_rules


def build_filters(settings: FilterSettings) -> Stage:
    """Loads the lists and the language model, so a missing one is an error here and not in a batch."""
    steps = list(_steps(settings))

    def apply_filters(rows: pa.Table) -> pa.Table:
        survivors = Survivors(rows)
        for step in steps:
            step(survivors)
        return survivors.revised()

    return apply_filters if steps else lambda rows: rows


def _steps(settings: FilterSettings) -> Iterator[Step]:
    if settings.urls:
        yield from url_rules(settings.urls, settings.dclm_defects)
    if settings.explicit:
        yield ExplicitScreen(settings.explicit)
    if settings.cleanup:
        yield Cleanup(settings.cleanup, settings.dclm_defects)
    if settings.language:
        yield LanguageRule(settings.language, settings.dclm_defects)
    if settings.heuristics:
        yield Heuristics(gopher_rules(settings.heuristics))
    if settings.line_edits:
        yield LineEdits(settings.line_edits, settings.dclm_defects)
    yield from map(build_step, settings.steps)
    if settings.personal_data:
        yield masking(settings.personal_data)
