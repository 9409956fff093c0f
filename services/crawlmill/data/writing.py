"""Writes a selection's index, and from the index any of its shards."""

from collections.abc import Callable, Sequence

import numpy as np
import orjson
import pyarrow.parquet as pq

from crawlmill.core.errors import CrawlmillError
from crawlmill.data.corpus import Corpus
from crawlmill.data.cuts import with_cut_text
from crawlmill.data.dataset import INDEX, INDEX_SCHEMA
from crawlmill.data.pool_files import row_groups
from crawlmill.data.request import Request
from crawlmill.data.selection import Selection
from crawlmill.data.shards import FORMATS, Shard
from crawlmill.data.spill import Tables, runs, windows
from crawlmill.data.staging import Staging
from crawlmill.data.vocabulary import Vocabulary

OVERLAPS = "contamination.jsonl"
_INDEX_GROUP_ROWS = 1 << 16
_WINDOW_TOKENS = 500_000  # tokenized at a time; a row group of a Parquet shard


class ForgottenError(CrawlmillError):
    """A plan names a document that the store has forgotten since."""

    def __init__(self, name: str) -> None:
        super().__init__(name, "`forget` removed one of its documents while it was being cut", "Run again.")


def write_index(selection: Selection, request: Request, staging: Staging) -> list[int]:
    """Returns the offsets at which the shards start, and the last one stops."""
    size, total = request.tokens_per_shard, selection.plan.tokens
    starts: dict[int, int] = {}
    options = {"compression": "zstd", "use_dictionary": ["store", "cell"], "write_statistics": ["position"]}
    with staging.create(INDEX) as file, pq.ParquetWriter(file, INDEX_SCHEMA, **options) as writer:
        for table in windows(selection.index(), "position", _INDEX_GROUP_ROWS):
            writer.write_table(table)
            offsets = table["offset"].to_numpy()
            numbers, firsts = np.unique(offsets // size, return_index=True)
            for number, offset in zip(numbers.tolist(), offsets[firsts].tolist(), strict=True):
                starts.setdefault(number, offset)
    if selection.plan.contamination:
        with staging.create(OVERLAPS) as file:
            file.writelines(orjson.dumps(found) + b"\n" for found in selection.overlaps())
    return [*(range(0, total, size) if request.format == "webdataset" else starts.values()), total]


def write_shards(
    corpus: Corpus,
    request: Request,
    staging: Staging,
    bounds: Sequence[int],
    numbers: Sequence[int],
    vocabulary: Vocabulary,
    on_gathered: Callable[[int], None],
    on_written: Callable[[int], None],
) -> None:
    """Of these shards. Their documents are read in the pool's order, and then put into the dataset's."""
    format_, edges, wanted = FORMATS[request.format], np.array(bounds), np.array(numbers)

    def entries() -> Tables:
        for index in row_groups(
            staging.store, f"{staging.folder}/{INDEX}", ["offset", "id", "row", "tokens", "cuts"]
        ):
            offsets = index["offset"].to_numpy()
            ends = offsets + index["tokens"].to_numpy()
            firsts, stops = ends.searchsorted(edges[wanted], "right"), offsets.searchsorted(edges[wanted + 1])
            for place in np.flatnonzero(firsts < stops):
                part = index[firsts[place] : stops[place]]
                # A document that runs on into the next shard has an entry for each.
                starts = offsets[firsts[place] : stops[place]].clip(edges[wanted[place]])
                yield part.append_column("start", [starts])

    def pieces(run: Tables) -> Tables:
        for table in windows(run, "start", _WINDOW_TOKENS):
            if table["text"].null_count:
                raise ForgottenError(request.name)
            yield with_cut_text(table)
            on_written(int(table["tokens"].to_numpy().sum()))

    span = {"start": (bounds[numbers[0]], bounds[numbers[-1] + 1])}
    documents = corpus.read(entries(), format_.columns, span, on_gathered)
    for number, run in runs(
        documents, lambda table: edges.searchsorted(table["start"].to_numpy(), "right") - 1
    ):
        format_.write(
            Shard(number, bounds[number], bounds[number + 1], request, vocabulary, staging),
            pieces(run),
        )
