"""Benchmark inputs of any size, made from real pages and texts.

Dedup would drop plain copies, and so spare every later stage its work. In each further copy the words of
every phrase are reordered instead, alike wherever the phrase recurs in that copy.
"""

import gzip
import os
import random
import re
import shutil
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import orjson
from fastwarc.warc import ArchiveIterator, WarcRecordType

from benchmarks.measure import WORK
from crawlmill.demo.crawl import warc_response
from crawlmill.stages.ingest.readers.read import read_source
from crawlmill.stages.ingest.readers.settings import ReadSettings
from crawlmill.stages.ingest.sources import find_inputs, open_source

DATA = Path(os.environ.get("CRAWLMILL_DATA", WORK.parents[1] / "shared" / "data"))
WARCS = os.environ.get("WARCS", f"{DATA}/crawl/*.warc.gz")
TEXTS = os.environ.get("TEXTS", f"{DATA}/text")

_PHRASE = re.compile(rb"(?<= )(?:[A-Za-z]+ ){3,}")
_BETWEEN_TAGS = re.compile(rb">[^<]{12,}")

Document = tuple[str, bytes]  # URL, content


@dataclass(frozen=True)
class Input:
    files: list[Path]
    megabytes: float  # of HTML or of text


def pages() -> list[Document]:
    return pages_in(WARCS)


@cache
def pages_in(archives: str) -> list[Document]:
    return [
        (record.headers["WARC-Target-URI"], record.reader.read())
        for file in find_inputs([archives])
        for record in ArchiveIterator(file.path, WarcRecordType.response, auto_decode="all")
    ]


@cache
def texts() -> list[Document]:
    """Shuffled, so that any part is a fair sample."""
    pieces = (
        piece for file in find_inputs([TEXTS]) for piece in read_source(open_source(file), ReadSettings())
    )
    rows = [row for piece in pieces for row in piece.rows.to_pylist() if row["text"]]
    random.Random(0).shuffle(rows)
    return [(row["url"], row["text"].encode()) for row in rows]


def warc_files(copies: int, first: int | None = None) -> Input:
    def record(url: str, html: bytes, copy: int) -> bytes:
        return warc_response(url, _BETWEEN_TAGS.sub(lambda text: _vary(text[0], copy), html))

    return _write("warc.gz", WARCS, pages()[:first], copies, record)


def jsonl_files(copies: int, first: int | None = None) -> Input:
    def line(url: str, text: bytes, copy: int) -> bytes:
        row = {"id": str(zlib.crc32(text)), "url": url, "text": _vary(text, copy).decode(), "source": "bench"}
        return orjson.dumps(row) + b"\n"

    return _write("jsonl", TEXTS, texts()[:first], copies, line)


def as_one_file(many: Input) -> Input:
    return _derive(many, "whole", "", lambda path: path.open("wb"))


def as_one_gzip_stream(many: Input) -> Input:
    return _derive(many, "stream", ".gz", lambda path: gzip.open(path, "wb", 4))


def _derive(many: Input, name: str, suffix: str, open_file: Callable) -> Input:
    first = many.files[0]
    path = first.with_name(f"{name}-{len(many.files)}{''.join(first.suffixes)}{suffix}")
    if not path.exists():
        with open_file(WORK / "partial") as whole:
            for part in many.files:
                with part.open("rb") as file:
                    shutil.copyfileobj(file, whole)
        (WORK / "partial").rename(path)
    return Input([path], many.megabytes)


def _vary(text: bytes, copy: int) -> bytes:
    def shuffle(phrase: re.Match[bytes]) -> bytes:
        words = sorted(
            phrase[0].split(), key=lambda word: zlib.crc32(word * 2, copy) * (2 * copy + 1) % 65521
        )
        return b" ".join(words) + b" "

    return _PHRASE.sub(shuffle, text) if copy else text


def _write(suffix: str, origin: str, documents: list[Document], copies: int, encode: Callable) -> Input:
    folder = WORK / "inputs" / f"{zlib.crc32(origin.encode()):08x}-{len(documents)}"
    folder.mkdir(parents=True, exist_ok=True)
    files = [folder / f"copy-{copy:03}.{suffix}" for copy in range(copies)]
    for copy, path in enumerate(files):
        if not path.exists():
            (WORK / "partial").write_bytes(b"".join(encode(*document, copy) for document in documents))
            (WORK / "partial").rename(path)
    return Input(files, copies * megabytes(content for _, content in documents))


def megabytes(contents: Iterable[bytes]) -> float:
    return sum(map(len, contents)) / 1e6
