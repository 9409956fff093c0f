"""Undoes what HTTP did to a page: headers, chunks, compression and charset."""

import codecs
import re
from functools import partial

import brotli
from isal import igzip_lib
from resiliparse.parse.encoding import detect_encoding, map_encoding_to_html5

from crawlmill.stages.ingest.readers.compression import DECODER_ERRORS, GZIP, ZSTD, Codec
from crawlmill.stages.ingest.readers.rows import DropError, too_large

Headers = dict[str, str]

BLANK_LINE = re.compile(rb"\n\r?\n")
_STATUS_LINE = re.compile(rb"\s{0,8}HTTP/[\d.]+ +(\d{3})", re.IGNORECASE)
_CHUNK_SIZE = re.compile(rb"(?:\r?\n)?([0-9a-fA-F]{1,16})[ \t]*(?:;[^\n]*)?\r?\n")
_CHARSET = re.compile(r"""charset\s*=["'\s]*([\w:.-]+)""", re.IGNORECASE)
_CONTROLS = bytes(set(range(32)) - set(b"\t\n\f\r\x1b"))
_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_UTF32_MARKS = (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)
# Browsers read these labels as the larger character sets that vendors built on them.
_SUPERSETS = {"shift_jis": "cp932", "euc_kr": "cp949", "gbk": "gb18030", "big5": "big5hkscs"}

_ZLIB = Codec("deflate", b"\x78", partial(igzip_lib.IgzipDecompressor, flag=igzip_lib.DECOMP_ZLIB))
_RAW_DEFLATE = Codec("deflate", b"", igzip_lib.IgzipDecompressor)  # many servers leave out zlib's wrapper
_CODINGS = {"gzip": [GZIP], "x-gzip": [GZIP], "deflate": [_ZLIB, _RAW_DEFLATE], "zstd": [ZSTD]}


def parse_headers(head: bytes) -> Headers:
    """The fields after the first line, under lower-case names."""
    lines = head.decode(errors="replace").replace("\n ", " ").replace("\n\t", " ").split("\n")
    fields = (line.partition(":") for line in lines[1:])
    return {name.strip().lower(): value.strip() for name, _, value in fields}


def split_response(block: bytes) -> tuple[int | None, Headers, bytes]:
    """The status, headers and body. A block that is not an HTTP response is all body."""
    status, headers, start = None, {}, 0
    while (status or 100) < 200 and (line := _STATUS_LINE.match(block, start)):  # 1xx precedes the answer
        blank = BLANK_LINE.search(block, line.end())
        start = blank.end() if blank else len(block)
        status, headers = int(line[1]), parse_headers(block[line.end() : start])
    return status, headers, block[start:]


def is_binary(body: bytes) -> bool:
    sample = body[:1024]
    if sample.startswith((*_UTF16_MARKS, *_UTF32_MARKS, b"<\0", b"\0<")):
        return False
    controls = len(sample) - len(sample.translate(None, _CONTROLS))
    return controls > len(sample) / 32 or sample.startswith(b"%PDF-")


def decode_body(body: bytes, headers: Headers, limit: int, truncated: bool) -> bytes:
    """Only a body that the crawler marked as `truncated` may end early.

    Some archives keep these headers over a body that they have decoded, so the bytes have the last word.
    """
    declared = f"{headers.get('content-encoding', '')},{headers.get('transfer-encoding', '')}"
    for coding in re.findall(r"[\w-]+", declared.lower())[:-5:-1]:
        if coding == "chunked":
            decoded, whole = _join_chunks(body)
        elif coding == "br":
            decoded, whole = _decompress_brotli(body, limit)
        elif coding in _CODINGS:
            attempts = (_decompress(body, codec, limit) for codec in _CODINGS[coding])
            decoded, whole = max(attempts, key=lambda attempt: (attempt[1], len(attempt[0])))
        else:
            continue
        if len(decoded) > limit:
            raise DropError(*too_large(limit))
        if not whole and coding != "chunked" and not is_binary(body):
            continue
        if not (whole or (truncated and decoded)):
            raise DropError("undecodable_body", f"the {coding} body is cut or corrupt")
        body = decoded
    return body


def _join_chunks(body: bytes) -> tuple[bytes, bool]:
    joined, position = bytearray(), 0
    while line := _CHUNK_SIZE.match(body, position):
        size = int(line[1], 16)
        if not size:
            return bytes(joined), True
        position = min(line.end() + size, len(body))
        joined += body[line.end() : position]
    return (bytes(joined), False) if position else (body, True)


def _decompress(body: bytes, codec: Codec, limit: int) -> tuple[bytes, bool]:
    decoded, whole = bytearray(), False
    try:
        while body and body.startswith(codec.magic) and len(decoded) <= limit:
            decoder = codec.decoder()
            decoded += decoder.decompress(body, limit + 1 - len(decoded))
            body, whole = decoder.unused_data, decoder.eof
            if not codec.magic:  # with no checksum, only an exact fit shows that this was compressed
                return bytes(decoded), whole and not body.strip()
    except DECODER_ERRORS:
        return b"", False
    return bytes(decoded), whole


def _decompress_brotli(body: bytes, limit: int) -> tuple[bytes, bool]:
    decoder = brotli.Decompressor()
    try:
        return decoder.process(body, output_buffer_limit=limit + 1), decoder.is_finished()
    except brotli.error:
        return b"", False


def as_utf8(body: bytes, content_type: str) -> bytes:
    """Without a byte order mark. A page that is nearly all UTF-8 keeps its few bad bytes."""
    charset = _charset(body, content_type)
    return (
        body.removeprefix(codecs.BOM_UTF8) if charset == "utf-8" else body.decode(charset, "replace").encode()
    )


def _charset(body: bytes, content_type: str) -> str:
    """UTF-8 wherever the bytes bear it out, since labels often lie. Otherwise the label, or detection."""
    if body.startswith(_UTF32_MARKS):
        return "utf-32"
    if body.startswith(_UTF16_MARKS):
        return "utf-16"
    text = body.decode("utf-8-sig", "replace")
    if text.isascii():
        # ISO-2022-JP and UTF-16 pass for ASCII.
        if b"\x1b$" not in body and b"\0" not in body[:2]:
            return "utf-8"
    elif "\ufffd" not in text or 2 * text.count("\ufffd") < len(text) - len(text.encode("ascii", "ignore")):
        return "utf-8"
    label = _CHARSET.search(content_type)
    charset: str = map_encoding_to_html5(label[1]) if label else detect_encoding(body, from_html_meta=True)
    if charset == "utf-8" or (charset.startswith("utf-16") and b"\0" not in body):
        charset = detect_encoding(body)
    return _SUPERSETS.get(charset, charset)
