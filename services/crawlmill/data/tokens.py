"""Reads a dataset back as tokens, a shard at a time."""

import gzip
import hashlib
import io
import tarfile

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from crawlmill.core.rows import STRING
from crawlmill.core.store import Store
from crawlmill.data.dataset import Manifest
from crawlmill.data.shards import FORMATS
from crawlmill.data.vocabulary import Vocabulary

Tokens = NDArray[np.integer]


def shard_tokens(store: Store, manifest: Manifest, number: int) -> Tokens:
    """End to end, without padding."""
    shard, format_ = manifest["shards"][number], manifest["format"]
    file = shard["name"] + FORMATS[format_].suffixes[0]
    content = store.files.read(name := f"datasets/{manifest['name']}/{file}")
    if hashlib.sha256(content).hexdigest() != manifest["files"][file]["sha256"]:
        raise store.damaged(name, "it is not the file that the dataset's manifest had")
    if format_ == "webdataset":
        return _from_sequences(content, shard["tokens"], Vocabulary(**manifest["tokenizer"]))
    if format_ in ("npy", "megatron"):
        kind: np.dtype[np.integer] = np.dtype(str(manifest["dtype"]))
        return np.frombuffer(content, kind, offset=len(content) - shard["tokens"] * kind.itemsize)
    if format_ == "parquet":
        texts = (
            pq.read_table(pa.BufferReader(content), columns=["text"])["text"].cast(STRING).combine_chunks()
        )
    else:
        texts = pa.array([orjson.loads(line)["text"] for line in content.splitlines()], STRING)
    tokenizer = Vocabulary(**manifest["tokenizer"]).tokenizer
    return np.concatenate(
        [tokenizer.encode(texts[start : start + 1024]) for start in range(0, len(texts), 1024)]
    )


def _from_sequences(content: bytes, count: int, vocabulary: Vocabulary) -> Tokens:
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        members = (content[each.offset_data : each.offset_data + each.size] for each in archive)
        sequences = np.stack([np.array(orjson.loads(gzip.decompress(each)), np.uint32) for each in members])
    if padding := sequences.size - count:
        # The padding's id is also a real token, so the padded sequence is told by its length, and goes last.
        ending = [vocabulary.end_of_text_id, *[vocabulary.padding_id] * padding]
        padded = np.flatnonzero((sequences[:, -len(ending) :] == ending).all(axis=1))[0]
        sequences[[padded, -1]] = sequences[[-1, padded]]
    return sequences.reshape(-1)[:count]
