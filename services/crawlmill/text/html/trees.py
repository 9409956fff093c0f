"""Values that pass along a tree, in which each node follows its parent and the root is its own."""

import numpy as np
from numpy.typing import NDArray

from crawlmill.text.buffers import Flags, Integers
from crawlmill.text.kernel import kernel

Amounts = NDArray[np.float64]


@kernel
def totals(parents: Integers, nodes: Integers, amounts: Amounts, is_apart: Flags) -> Amounts:
    """Each amount counts for its node and that node's ancestors, up to the first that is apart."""
    sums = np.zeros(len(parents))
    for at in range(len(nodes)):
        sums[nodes[at]] += amounts[at]
    for node in range(len(parents) - 1, 0, -1):
        sums[parents[node]] += 0 if is_apart[node] else sums[node]
    return sums


@kernel
def with_descendants(parents: Integers, is_marked: Flags) -> Flags:
    """In place."""
    for node in range(1, len(parents)):
        is_marked[node] |= is_marked[parents[node]]
    return is_marked


@kernel
def ancestry(parents: Integers, node: int) -> Flags:
    """The node and its ancestors."""
    is_marked = np.zeros(len(parents), np.bool_)
    while not is_marked[node]:
        is_marked[node], node = True, parents[node]
    return is_marked
