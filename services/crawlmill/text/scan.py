"""Reading bytes as fast as C does. Nothing here checks for negative positions, as numba's indexing must."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from crawlmill.text.buffers import Bytes
from crawlmill.text.kernel import helper

NEWLINE = ord("\n")

_memchr = types.ExternalFunction("memchr", types.intp(types.intp, types.int32, types.intp))


def _unaligned_load(stored: Any, returned: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        address = builder.gep(array.data, [arguments[1]])
        value = builder.load(builder.bitcast(address, context.get_value_type(stored).as_pointer()), align=1)
        return context.cast(builder, value, stored, returned)

    return intrinsic(lambda _, data, at: (returned(data, types.int64), generate))


byte_at = _unaligned_load(types.uint8, types.int64)
_eight_bytes_at = _unaligned_load(types.uint64, types.uint64)


def _generate_prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    address, flag = builder.gep(array.data, [arguments[1]]), ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
    function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
    builder.call(function, [address, flag(0), flag(3), flag(1)])  # to read, into every cache, as data


prefetch = intrinsic(lambda _, array, at: (types.void(array, types.int64), _generate_prefetch))


@helper
def chunk_at(data: Bytes, at: int, stop: int) -> np.uint64:
    """Up to eight bytes of a span that is not empty, as a little-endian number."""
    size = min(stop - at, 8)
    chunk = np.uint64(0)
    if at + 8 <= len(data):
        chunk = _eight_bytes_at(data, at)
    else:
        for index in range(size):
            chunk |= np.uint64(byte_at(data, at + index) << 8 * index)
    return chunk & (np.uint64(0xFFFFFFFFFFFFFFFF) >> np.uint64(64 - 8 * size))


@helper
def find_byte(data: Bytes, at: int, stop: int, byte: int) -> int:
    """The position of the first such byte in the span, or `stop`."""
    base = np.int64(data.ctypes.data)
    address: int = _memchr(base + at, byte, max(stop - at, 0))
    return address - int(base) if address else stop


@helper
def holds_at(data: Bytes, at: int, start: int, stop: int, wanted: Bytes) -> bool:
    """Whether the bytes at `at` are the wanted ones, and lie within the span from `start` to `stop`."""
    if at < start or at + len(wanted) > stop:
        return False
    index = 0
    while index < len(wanted) and byte_at(data, at + index) == wanted[index]:
        index += 1
    return index == len(wanted)


@helper
def find(data: Bytes, at: int, stop: int, wanted: Bytes) -> int:
    """The position of the first occurrence of some bytes in the span, or `stop`."""
    while True:
        at = find_byte(data, at, stop, wanted[0])
        if at == stop or holds_at(data, at, at, stop, wanted):
            return at
        at += 1


def as_bytes(text: str) -> Bytes:
    return np.frombuffer(text.encode(), np.uint8)
