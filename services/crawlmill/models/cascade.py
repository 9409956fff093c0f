"""Linear models answer where they are sure, and a slower model answers the rest."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from crawlmill.models.classifier import Classifier
from crawlmill.models.together import predict_together
from crawlmill.text.vectors import Floats


class Cascade:
    def __init__(
        self, quick: Mapping[str, Classifier], slow: Mapping[str, Classifier], threshold: float
    ) -> None:
        self.heads = {name: each.labels for name, each in quick.items()}
        self._quick, self._slow, self._threshold = predict_together(quick), predict_together(slow), threshold

    def predict(self, texts: pa.Array, urls: pa.Array) -> dict[str, Floats]:
        found = self._quick(texts, urls)
        is_unsure = sureness(found) < self._threshold
        for name, probabilities in self._slow(texts.filter(is_unsure), urls.filter(is_unsure)).items():
            found[name][is_unsure] = probabilities
        return found


def sureness(found: Mapping[str, Floats]) -> Floats:
    """The chance that every head is right. One pass of an encoder serves them all, so they go together."""
    chances: Floats = np.prod([each.max(axis=1) for each in found.values()], axis=0)
    return chances
