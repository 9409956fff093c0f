"""The files that trainers read. Each writer takes one shard's documents in order, a few at a time."""

import struct
import tarfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from crawlmill.core.errors import CrawlmillError
from crawlmill.core.rows import ROW_SCHEMA, STRING
from crawlmill.data.lots import draw
from crawlmill.data.request import Request
from crawlmill.data.spill import Tables
from crawlmill.data.staging import Staging
from crawlmill.data.vocabulary import Vocabulary
from crawlmill.models.tokenizer import Tokens

TEXT_SCHEMA = pa.schema(
    (name, pa.string() if (kind := ROW_SCHEMA.field(name).type) == STRING else kind)
    for name in ("id", "url", "date", "text", "tokens", "quality", "topic", "format", "origin", "extra")
)
_MEGATRON_CODES = {"uint16": 8, "int32": 4}


@dataclass(frozen=True)
class Shard:
    number: int
    start: int  # in the dataset's tokens. Only a WebDataset shard may start or stop inside a document.
    stop: int
    request: Request
    vocabulary: Vocabulary
    staging: Staging

    def create(self, suffix: str) -> AbstractContextManager[BinaryIO]:
        return self.staging.create(shard_name(self.number) + suffix)

    def tokens(self, documents: pa.Table) -> Tokens:
        tokens, first = (
            self.vocabulary.tokenizer.encode(documents["text"].chunk(0)),
            documents["offset"][0].as_py(),
        )
        if len(tokens) != (counted := documents["tokens"].to_numpy().sum()):
            cause = f"it gives {len(tokens):,} tokens where {counted:,} were counted"
            raise CrawlmillError(self.vocabulary.model, cause, "Use the release that filled the pool.")
        return tokens[max(self.start - first, 0) : self.stop - first]


def shard_name(number: int) -> str:
    return f"shard_{number:08}"


def token_type(format_: str, vocabulary: Vocabulary) -> str | None:
    if format_ == "megatron":
        return "uint16" if vocabulary.size < 65500 else "int32"  # its own rule
    return ("uint16" if vocabulary.size <= 1 << 16 else "uint32") if format_ == "npy" else None


def _write_webdataset(shard: Shard, documents: Tables) -> None:
    """DCLM's: a tar file of gzipped JSON arrays. Only the dataset's very last sequence is padded."""
    length = shard.request.sequence_tokens
    kind = token_type("npy", shard.vocabulary)
    stream, filled = (
        np.full(-((shard.start - shard.stop) // length) * length, shard.vocabulary.padding_id, kind),
        0,
    )
    for tokens in map(shard.tokens, documents):
        stream[filled : filled + len(tokens)] = tokens
        filled += len(tokens)
    sequences = stream.reshape(-1, length)
    # The pieces of a long document would otherwise reach the trainer one after another.
    order = draw(np.arange(len(sequences)), f"shard {shard.number}", shard.request.seed).argsort()
    with shard.create(".tar") as file:
        for count, row in enumerate(order, 1):
            body = _gzip(orjson.dumps(sequences[row], option=orjson.OPT_SERIALIZE_NUMPY))
            member = tarfile.TarInfo(f"{shard.number:08}_{count:04}.json.gz")
            member.size = len(body)
            file.write(member.tobuf(tarfile.USTAR_FORMAT) + body + bytes(-len(body) % tarfile.BLOCKSIZE))
        file.write(bytes(2 * tarfile.BLOCKSIZE))


def _gzip(digits: bytes) -> bytes:
    """A search for matches gains little on token ids. ISA-L is faster, but its bytes vary from run to run."""
    compressor = zlib.compressobj(1, wbits=31, strategy=zlib.Z_HUFFMAN_ONLY)
    return compressor.compress(digits) + compressor.flush()


def _write_megatron(shard: Shard, documents: Tables) -> None:
    """Each document is one sequence, as Megatron's own preprocessing makes it."""
    kind, parts = np.dtype(token_type("megatron", shard.vocabulary)), []
    with shard.create(".bin") as file:
        for table in documents:
            file.write(shard.tokens(table).astype(kind).data)
            parts.append(table["tokens"].to_numpy().astype("<i4"))
    lengths = np.concatenate(parts)
    with shard.create(".idx") as file:
        file.write(
            struct.pack("<9sQBQQ", b"MMIDIDX", 1, _MEGATRON_CODES[kind.name], len(lengths), len(lengths) + 1)
        )
        file.write(lengths.data)
        file.write(((lengths.cumsum(dtype="<i8") - lengths) * kind.itemsize).data)
        file.write(np.arange(len(lengths) + 1, dtype="<i8").data)


def _write_npy(shard: Shard, documents: Tables) -> None:
    kind = np.dtype(token_type("npy", shard.vocabulary))
    with shard.create(".npy") as file:
        header = {"descr": kind.str, "fortran_order": False, "shape": (shard.stop - shard.start,)}
        np.lib.format.write_array_header_1_0(file, header)
        for tokens in map(shard.tokens, documents):
            file.write(tokens.astype(kind).data)


def _write_parquet(shard: Shard, documents: Tables) -> None:
    options = {"use_dictionary": ["topic", "format", "origin"], "write_statistics": ["tokens", "quality"]}
    with (
        shard.create(".parquet") as file,
        pq.ParquetWriter(file, TEXT_SCHEMA, compression="zstd", **options) as out,
    ):
        for table in _text_rows(documents):
            out.write_table(table)


def _write_jsonl(shard: Shard, documents: Tables) -> None:
    with shard.create(".jsonl") as file:
        for table in _text_rows(documents):
            file.writelines(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in table.to_pylist())


def _text_rows(documents: Tables) -> Iterator[pa.Table]:
    return (table.select(TEXT_SCHEMA.names).cast(TEXT_SCHEMA) for table in documents)


@dataclass(frozen=True)
class Format:
    write: Callable[[Shard, Tables], None]
    suffixes: tuple[str, ...]
    columns: list[str]  # of the pool


FORMATS = {
    "webdataset": Format(_write_webdataset, (".tar",), ["id", "text"]),
    "megatron": Format(_write_megatron, (".bin", ".idx"), ["id", "text"]),
    "npy": Format(_write_npy, (".npy",), ["id", "text"]),
    "parquet": Format(_write_parquet, (".parquet",), TEXT_SCHEMA.names),
    "jsonl": Format(_write_jsonl, (".jsonl",), TEXT_SCHEMA.names),
}
