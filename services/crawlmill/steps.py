"""For steps of your own: see docs/steps.md."""

from crawlmill.stages.ingest.filters.steps.parts import edit, keep_if, score

__all__ = ["edit", "keep_if", "score"]
