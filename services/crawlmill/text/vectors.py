"""Feature keys as sparse vectors over a vocabulary, and their product with a model's weights."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from crawlmill.text.buffers import Integers
from crawlmill.text.features import TEXT_BYTES, Keys, feature_keys
from crawlmill.text.kernel import kernel
from crawlmill.text.scan import prefetch

Floats = NDArray[np.float32]

# A table, since a logarithm for each feature would cost as much as finding it.
VALUE_OF_COUNT = (1 + np.log(np.arange(2 * TEXT_BYTES).clip(1))).astype(np.float32)
LANES = 24  # labels that are summed at once
LOOKAHEAD = 32  # features, whose weights are on their way from memory
SLOT_MASK = (1 << 20) - 1


class Vectors(NamedTuple):
    """A row for each text, in compressed sparse row form."""

    values: Floats
    features: NDArray[np.uint32]
    bounds: Integers


class Features:
    """Each key needs a slot of its own (see `first_in_slot`), so that looking one up takes no branch."""

    def __init__(self, keys: Keys, groups: int) -> None:
        if len(keys) >= SLOT_MASK:
            raise ValueError("too many features")
        self.keys, self.groups = keys, groups
        # A slot holds the rest of its key's bits, and the feature's number.
        self._slots = np.full(SLOT_MASK + 1, SLOT_MASK, np.uint32)
        self._slots[keys & SLOT_MASK] = keys - (keys & SLOT_MASK) + np.arange(len(keys))

    def vectors(self, texts: pa.Array, urls: pa.Array) -> Vectors:
        """1 + log(count) of each known feature, with each group scaled to unit length."""
        keys, bounds = feature_keys(texts, urls, self.groups)
        values, counts = np.empty(len(keys), np.float32), np.zeros(len(self.keys), np.uint16)
        _count_in_place(keys, bounds, self._slots, counts, values)
        return Vectors(values[: bounds[-1]], keys[: bounds[-1]], bounds[:: self.groups].copy())


def first_in_slot(keys: Keys) -> NDArray[np.intp]:
    """The positions of the keys whose slot no earlier key takes."""
    return np.sort(np.unique(keys & SLOT_MASK, return_index=True)[1])


class Weights:
    """A matrix of features by labels, in blocks of `LANES` labels."""

    def __init__(self, weights: NDArray[np.int8]) -> None:
        self._labels = weights.shape[1]
        self._padded = np.ascontiguousarray(np.pad(weights, ((0, 0), (0, -self._labels % LANES))))

    def sums(self, vectors: Vectors) -> Floats:
        sums = np.zeros((len(vectors.bounds) - 1, self._padded.shape[1]), np.float32)
        _multiply(*vectors, self._padded, sums)
        return sums[:, : self._labels]


@kernel
def _count_in_place(
    keys: Keys, bounds: Integers, slots: Keys, counts: NDArray[np.uint16], values: Floats
) -> None:
    """Replace each segment's keys by its distinct features, and its bounds to match."""
    one = np.uint64(1)
    start = end = np.uint64(0)
    for segment in range(1, len(bounds)):
        first = known = end
        # In a loop of their own, the look-ups' cache misses overlap.
        for at in range(start, np.uint64(bounds[segment])):
            slot = keys[at] & np.uint64(SLOT_MASK)
            keys[at] ^= slots[slot] ^ slot
        for at in range(start, np.uint64(bounds[segment])):
            keys[known] = feature = keys[at]
            known += np.uint64(feature < np.uint64(len(counts)))
        for at in range(first, known):
            keys[end] = feature = keys[at]
            end += np.uint64(counts[feature] == 0)
            counts[feature] += one
        squares = np.float32(0)
        for at in range(first, end):
            values[at] = value = VALUE_OF_COUNT[counts[keys[at]]]
            squares += value * value
            counts[keys[at]] = 0
        scale = np.float32(1) / np.sqrt(squares)
        for at in range(first, end):
            values[at] *= scale
        start, bounds[segment] = np.uint64(bounds[segment]), end


def _generate_add(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    def lanes(place: int, element: Any) -> Any:
        array = context.make_array(signature.args[place])(context, builder, arguments[place])
        address = builder.gep(array.data, [arguments[place + 1]])
        return builder.bitcast(address, ir.VectorType(element, LANES).as_pointer())

    floats = ir.VectorType(ir.FloatType(), LANES)
    sums, weights = lanes(0, ir.FloatType()), builder.load(lanes(2, ir.IntType(8)), align=1)
    value = builder.insert_element(floats(0), arguments[4], ir.IntType(32)(0))
    value = builder.shuffle_vector(value, value, ir.VectorType(ir.IntType(32), LANES)(0))
    added = builder.fmul(builder.sitofp(weights, floats), value)
    builder.store(builder.fadd(builder.load(sums, align=4), added), sums, align=4)


_add_lanes = intrinsic(
    lambda _, sums, to, weights, at, value: (
        types.void(sums, types.int64, weights, types.int64, value),
        _generate_add,
    )
)
"""`sums.flat[to:][:LANES] += weights.flat[at:][:LANES] * value`. Numba does not vectorise so short a loop."""


@kernel
def _multiply(
    values: Floats, features: NDArray[np.uint32], bounds: Integers, weights: NDArray[np.int8], sums: Floats
) -> None:
    width = weights.shape[1]
    for row in range(len(sums)):
        for at in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
            coming = features[min(at + np.uint64(LOOKAHEAD), np.uint64(len(features) - 1))] * width
            prefetch(weights, coming)
            prefetch(weights, coming + width - 1)
            value, start = values[at], features[at] * width
            for column in range(0, width, LANES):
                _add_lanes(sums, row * width + column, weights, start + column, value)
