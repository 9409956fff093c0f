"""Linear classifiers over hashed features, and their file: an .npz of plain arrays."""

import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from crawlmill.core.errors import UsageError
from crawlmill.core.files import write_whole
from crawlmill.models.classifier import softmax
from crawlmill.text.features import GROUPS
from crawlmill.text.vectors import Features, Floats, Weights

LINEAR_MAGIC = b"PK\x03\x04"
VERSION = 2
TEXTS_AT_ONCE = 128  # whose features stay in the processor's cache


@dataclass(frozen=True, eq=False)
class LinearClassifier:
    labels: tuple[str, ...]
    vocabulary: Features
    weights: NDArray[np.int8]  # features x labels
    scale: Floats  # for each label, the logit that a weight of 1 stands for
    bias: Floats

    def predict(self, texts: pa.Array, urls: pa.Array) -> Floats:
        return self.probabilities(_sums(self.vocabulary, self._weights, texts, urls))

    @cached_property
    def _weights(self) -> Weights:
        return Weights(self.weights)

    def probabilities(self, sums: Floats) -> Floats:
        return softmax(sums * self.scale + self.bias)

    def save(self, path: Path) -> None:
        with write_whole(path) as file:
            np.savez(
                file,
                version=VERSION,
                labels=self.labels,
                keys=self.vocabulary.keys,
                groups=self.vocabulary.groups,
                weights=self.weights,
                scale=self.scale,
                bias=self.bias,
            )


def load_linear(path: Path) -> LinearClassifier:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            if (version := int(arrays["version"])) != VERSION:
                cause = f"this linear model has version {version}, and Crawlmill reads version {VERSION}"
                raise UsageError(path, cause, "Build it again with `crawlmill distill`.")
            labels, groups = tuple(map(str, arrays["labels"])), int(arrays["groups"])
            keys, weights, scale, bias = (arrays[name] for name in ("keys", "weights", "scale", "bias"))
        # The kernels check no bounds.
        if not (
            (keys.ndim, keys.dtype, weights.dtype) == (1, np.uint32, np.int8)
            and weights.shape == (len(keys), len(labels))
            and scale.shape == bias.shape == (len(labels),)
            and np.isfinite([scale, bias]).all()
            and 0 < groups <= GROUPS
        ):
            raise ValueError("its arrays do not fit together")
        return LinearClassifier(labels, Features(keys, groups), weights, scale, bias)
    except (zipfile.BadZipFile, KeyError, ValueError, TypeError, EOFError, OSError, RuntimeError) as error:
        cause = f"this is not a whole Crawlmill linear model ({error})"
        raise UsageError(path, cause, "Get the file again, or name another model.") from error


def in_one_pass(linear: Sequence[LinearClassifier]) -> Callable[[pa.Array, pa.Array], list[Floats]]:
    """For models with the same vocabulary."""
    weights = Weights(np.hstack([each.weights for each in linear]))
    ends = np.cumsum([len(each.labels) for each in linear])

    def predict(texts: pa.Array, urls: pa.Array) -> list[Floats]:
        sums = np.hsplit(_sums(linear[0].vocabulary, weights, texts, urls), ends[:-1])
        return [each.probabilities(part) for each, part in zip(linear, sums, strict=True)]

    return predict


def _sums(vocabulary: Features, weights: Weights, texts: pa.Array, urls: pa.Array) -> Floats:
    slices = (slice(start, start + TEXTS_AT_ONCE) for start in range(0, len(texts) or 1, TEXTS_AT_ONCE))
    return np.vstack([weights.sums(vocabulary.vectors(texts[some], urls[some])) for some in slices])
