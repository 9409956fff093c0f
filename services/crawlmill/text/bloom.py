"""A Bloom filter in which each key touches one cache line: one bit in each of a block's eight words."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from crawlmill.text.buffers import Flags, Hashes, Integers
from crawlmill.text.hashing import GOLDEN_RATIO
from crawlmill.text.kernel import helper, kernel
from crawlmill.text.scan import prefetch

BLOCK_WORDS = 8
Blocks = NDArray[np.uint64]  # BLOCK_WORDS words for each block

_BLOCK, _BYTE = ir.VectorType(ir.IntType(64), BLOCK_WORDS), ir.IntType(8)
_AHEAD = 48  # keys


@helper
def _locate(blocks: Blocks, key: np.uint64) -> tuple[np.uint64, np.uint64]:
    """The first word of the key's block, and eight six-bit positions."""
    count = np.uint64(len(blocks) // BLOCK_WORDS)
    block = ((key >> np.uint64(32)) * count) >> np.uint64(32)
    mixed = (key ^ (key >> np.uint64(29))) * GOLDEN_RATIO
    return block * np.uint64(BLOCK_WORDS), mixed >> np.uint64(16)


def _on_block(result: Any, operation: Callable[..., Any]) -> Any:
    """Works on a block as one vector, given its address and the key's bits. It takes `_locate`'s result."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        blocks, first, positions = arguments
        data = context.make_array(signature.args[0])(context, builder, blocks).data
        copies = _BLOCK(None)
        for word in range(BLOCK_WORDS):
            copies = builder.insert_element(copies, positions, ir.IntType(32)(word))
        places = builder.and_(builder.lshr(copies, _BLOCK([6 * n for n in range(BLOCK_WORDS)])), _BLOCK(63))
        address = builder.bitcast(builder.gep(data, [first]), _BLOCK.as_pointer())
        return operation(builder, address, builder.shl(_BLOCK(1), places))

    return intrinsic(lambda _, blocks, first, positions: (result(blocks, first, positions), generate))


def _generate_test(builder: Any, address: Any, bits: Any) -> Any:
    missing = builder.icmp_unsigned("!=", builder.and_(builder.load(address, align=8), bits), bits)
    return builder.icmp_unsigned("==", builder.bitcast(missing, _BYTE), _BYTE(0))


def _generate_insert(builder: Any, address: Any, bits: Any) -> None:
    builder.store(builder.or_(builder.load(address, align=8), bits), address, align=8)


_holds = _on_block(types.boolean, _generate_test)
_insert = _on_block(types.void, _generate_insert)


@helper
def _contains(blocks: Blocks, keys: Hashes, index: int) -> bool:
    """Nearly every block is a cache miss, so a later key's is fetched meanwhile."""
    prefetch(blocks, _locate(blocks, keys[np.uint64(min(index + _AHEAD, len(keys) - 1))])[0])
    is_held: bool = _holds(blocks, *_locate(blocks, keys[np.uint64(index)]))
    return is_held


@kernel
def flag_contained(blocks: Blocks, keys: Hashes, seen: Flags) -> None:
    """Set `seen` for the keys that the filter holds."""
    for index in range(len(keys)):
        seen[index] |= _contains(blocks, keys, index)


@kernel
def admit_paragraphs(
    blocks: Blocks, keys: Hashes, seen: Flags, first_keys: Integers, threshold: float, hits: Integers
) -> None:
    """Count each paragraph's known keys into `hits`, and insert the paragraph unless it is a duplicate.

    `seen` flags the keys that older filters hold. Paragraph `p` has `keys[first_keys[p]:first_keys[p + 1]]`.
    """
    for paragraph in range(len(hits)):
        start, stop = first_keys[paragraph], first_keys[paragraph + 1]
        known = 0
        for index in range(start, stop):
            known += seen[index] | _contains(blocks, keys, index)
        hits[paragraph] = known
        if known / (stop - start) <= threshold:
            for index in range(start, stop):
                _insert(blocks, *_locate(blocks, keys[index]))
