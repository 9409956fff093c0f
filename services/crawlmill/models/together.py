"""Runs several classifiers without doing their common work twice."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import pyarrow as pa

from crawlmill.models.classifier import Classifier, Head
from crawlmill.models.linear import LinearClassifier, in_one_pass
from crawlmill.text.vectors import Floats

Predict = Callable[[pa.Array, pa.Array], dict[str, Floats]]


def predict_together(classifiers: Mapping[str, Classifier]) -> Predict:
    groups: dict[object, dict[str, Any]] = defaultdict(dict)
    for name, each in classifiers.items():
        groups[_shared_part(each)][name] = each
    passes = [(list(group), _one_pass(list(group.values()))) for group in groups.values()]

    def predict(texts: pa.Array, urls: pa.Array) -> dict[str, Floats]:
        found = (zip(names, run(texts, urls), strict=True) for names, run in passes)
        return {name: probabilities for pairs in found for name, probabilities in pairs}

    return predict


def _shared_part(classifier: Classifier) -> object:
    if isinstance(classifier, LinearClassifier):
        return classifier.vocabulary.groups, classifier.vocabulary.keys.tobytes()
    return id(classifier.model if isinstance(classifier, Head) else classifier)


def _one_pass(group: list[Any]) -> Callable[[pa.Array, pa.Array], list[Floats]]:
    if isinstance(group[0], LinearClassifier):
        return in_one_pass(group)

    def run(texts: pa.Array, urls: pa.Array) -> list[Floats]:
        if not isinstance(group[0], Head):
            return [group[0].predict(texts, urls)] * len(group)
        found = group[0].model.predict(texts, urls)
        return [found[each.name] for each in group]

    return run
