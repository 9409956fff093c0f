"""From a classifier's probabilities to one score of quality."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from crawlmill.core.errors import UsageError
from crawlmill.models.classifier import Classifier
from crawlmill.models.fasttext_file import LABEL_PREFIX
from crawlmill.text.vectors import Floats

Scorer = Callable[[pa.Array, pa.Array], Floats]

POSITIVE_LABELS = frozenset({"hq", "high", "good", "pos", "positive"})
NEGATIVE_LABELS = frozenset({"cc", "lq", "low", "bad", "neg", "negative"})


def scorer_from(classifier: Classifier, reference: str, positive_label: str | None) -> Scorer:
    positive = _positive_column(classifier.labels, reference, positive_label)

    def score(texts: pa.Array, urls: pa.Array) -> Floats:
        probabilities = classifier.predict(texts, urls)
        quality = probabilities[:, positive]
        if len(classifier.labels) == 2 and positive_label is None:
            # DCLM's score. It differs from the positive label's where the two do not sum to 1.
            negative = probabilities[:, 1 - positive]
            quality = np.where(negative > quality, 1 - negative, quality)
        return quality

    return score


def _positive_column(labels: tuple[str, ...], reference: str, positive_label: str | None) -> int:
    if positive_label is not None:
        wanted = positive_label.removeprefix(LABEL_PREFIX)
        if wanted in labels:
            return labels.index(wanted)
        cause = f"the model has no label {wanted!r}"
    else:
        if len(labels) == 1:
            return 0
        if len(labels) == 2:
            leaning = [
                (name.lower() in POSITIVE_LABELS) - (name.lower() in NEGATIVE_LABELS) for name in labels
            ]
            if leaning[0] != leaning[1]:
                return leaning.index(max(leaning))
        cause = "it is not clear which of the model's labels means high quality"
    raise UsageError(
        reference, cause, f"Set quality.positive_label, or --positive-label, to one of: {', '.join(labels)}."
    )
