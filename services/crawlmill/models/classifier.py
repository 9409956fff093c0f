"""The one interface behind language, quality and domains."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


class Classifier(Protocol):
    @property
    def labels(self) -> tuple[str, ...]: ...

    def predict(self, texts: pa.Array, urls: pa.Array) -> NDArray[np.float32]:
        """A row for each text and a column for each label. A URL may be null."""


class Heads(Protocol):
    """A model that answers for several taxonomies in one pass."""

    @property
    def heads(self) -> dict[str, tuple[str, ...]]: ...

    def predict(self, texts: pa.Array, urls: pa.Array) -> dict[str, NDArray[np.float32]]: ...


@dataclass(frozen=True, eq=False)
class Head:
    model: Heads
    name: str

    @property
    def labels(self) -> tuple[str, ...]:
        return self.model.heads[self.name]

    def predict(self, texts: pa.Array, urls: pa.Array) -> NDArray[np.float32]:
        return self.model.predict(texts, urls)[self.name]


def softmax(logits: NDArray[np.floating]) -> NDArray[np.float32]:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True), dtype=np.float64)
    probabilities: NDArray[np.float32] = (odds / odds.sum(axis=1, keepdims=True)).astype(np.float32)
    return probabilities


def likeliest(
    classifier: Classifier, texts: pa.Array, urls: pa.Array
) -> tuple[NDArray[np.object_], NDArray[np.float64]]:
    """Each text's label, and its probability."""
    probabilities = classifier.predict(texts, urls)
    labels = np.array(classifier.labels, object)[probabilities.argmax(axis=1)]
    return labels, probabilities.max(axis=1).astype(np.float64)
