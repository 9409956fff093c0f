"""Builds small input files, and reads them."""

import gzip
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import lz4.frame
import orjson

from crawlmill.stages.ingest.readers.compression import zstd
from crawlmill.stages.ingest.readers.read import read_source
from crawlmill.stages.ingest.readers.settings import ReadSettings
from crawlmill.stages.ingest.sources import find_inputs, list_file, open_source

COMPRESS = {
    "": bytes,
    ".gz": partial(gzip.compress, mtime=0),
    ".zst": partial(zstd.compress, options={zstd.CompressionParameter.checksum_flag: 1}),
    ".lz4": partial(lz4.frame.compress, content_checksum=True),
}


def sentence(number):
    return f"Page {number} says {number * 7919 % 1009}" + " and more" * (number % 7)


def record(block, number=0, kind="response", fields="", length=None):
    head = (
        f"WARC/1.1\r\nWARC-Type: {kind}\r\nWARC-Record-ID: <urn:{number}>\r\n"
        f"WARC-Date: 2024-05-06T07:08:09Z\r\nWARC-Target-URI: <http://example.com/{number}>\r\n"
        f"{fields}Content-Length: {len(block) if length is None else length}\r\n\r\n"
    )
    return head.encode() + block + b"\r\n\r\n"


def http(body, headers="Content-Type: text/html", status=200):
    return f"HTTP/1.1 {status} Whatever\r\n{headers}\r\n\r\n".encode() + body


def page(number):
    return http(f"<p>{sentence(number)}</p>".encode())


def arc_record(number):
    head = f"http://example.com/{number} 192.0.2.1 20240506070809 text/html {len(page(number))}\n"
    return head.encode() + page(number) + b"\n"


RECORD_OF = {
    "warc": lambda number: record(page(number), number),
    "wet": lambda number: record(sentence(number).encode(), number, "conversion"),
    "arc": arc_record,
    "jsonl": lambda number: orjson.dumps({"id": number, "text": sentence(number)}) + b"\n",
}


def pack(records, suffix, layout="each"):
    """Compress a record at a time, all in one, or in members that ignore the records."""
    whole = b"".join(records)
    members = {
        "each": records,
        "whole": [whole],
        "blocks": [whole[start : start + 333] for start in range(0, len(whole), 333)],
        "midway": [*records[: len(records) // 3], b"".join(records[len(records) // 3 :])],
    }
    return b"".join(map(COMPRESS[suffix], members[layout]))


@dataclass
class Result:
    pieces: list

    def __getitem__(self, column):
        return [value for piece in self.pieces for value in piece.rows[column].to_pylist()]

    @property
    def texts(self):
        return [text for text in self["text"] if text is not None]

    @property
    def damage(self):
        return "; ".join(piece.damage for piece in self.pieces if piece.damage)


def read_file(path, content=None, **settings):
    if content is not None:
        path.write_bytes(content)
    return Result(list(read_source(open_source(list_file(path)), ReadSettings(**settings))))


def find_files(inputs, exclude=None):
    return [Path(file.path) for file in find_inputs(inputs, exclude)]
