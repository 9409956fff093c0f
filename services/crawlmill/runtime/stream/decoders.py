"""Mends a race in kafka-python 3.0, which compiles a decoder for each kind of answer on first use.

If two clients' threads do that at once, a broken decoder can stay in its cache. Every such answer is then
lost, and its request times out, for as long as the process lives.
"""

from threading import Lock
from typing import Any

from kafka.protocol.schemas.fields.struct import StructField

_compiled_decoder, _compiling = StructField.compiled_decode_from, Lock()


def compile_decoders_in_turn() -> None:
    StructField.compiled_decode_from = _in_turn


def _in_turn(field: StructField, *arguments: Any, **options: Any) -> Any:
    with _compiling:
        return _compiled_decoder(field, *arguments, **options)
