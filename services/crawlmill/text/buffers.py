"""Arrow string arrays as the plain buffers that kernels read and write."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from crawlmill.core.rows import STRING

Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]
Hashes = NDArray[np.uint64]
Flags = NDArray[np.bool_]


def buffers(texts: pa.Array) -> tuple[Bytes, Integers]:
    """The UTF-8 bytes and their offsets, uncopied: text `i` is `data[offsets[i]:offsets[i + 1]]`."""
    texts = texts.cast(STRING)
    if texts.null_count:
        texts = texts.fill_null("")
    _, offset_buffer, data_buffer = texts.buffers()
    data = np.frombuffer(data_buffer or b"", np.uint8)
    offsets = np.frombuffer(offset_buffer or bytes(8), np.int64)[texts.offset : texts.offset + len(texts) + 1]
    # Numba compiles a kernel anew for each mix of read-only and writable arguments.
    data.flags.writeable = offsets.flags.writeable = False
    return data, offsets


def from_buffers(data: Bytes, offsets: Integers) -> pa.Array:
    """The inverse of `buffers`."""
    used = pa.py_buffer(data[: offsets[-1]])
    return pa.Array.from_buffers(STRING, len(offsets) - 1, [None, pa.py_buffer(offsets), used])
