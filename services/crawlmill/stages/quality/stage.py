"""Gives each kept row a quality score."""

from crawlmill.core.rows import kept, revise
from crawlmill.core.stage import Stage
from crawlmill.models.load import load_classifier
from crawlmill.models.scorer import Scorer, scorer_from
from crawlmill.stages.quality.settings import QualitySettings


def build_quality(settings: QualitySettings) -> Stage:
    score = build_scorer(settings)
    return lambda rows: revise(rows, quality=score(kept(rows, "text"), kept(rows, "url")))


def build_scorer(settings: QualitySettings) -> Scorer:
    classifier = load_classifier(settings.model, "quality", settings.remote_code)
    return scorer_from(classifier, settings.model, settings.positive_label)
