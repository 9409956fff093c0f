"""The embeddings of picked documents, with their ids."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from crawlmill.core.errors import UsageError
from crawlmill.data.corpus import Corpus
from crawlmill.data.picking import with_text
from crawlmill.text.vectors import Floats


def embedded(
    corpus: Corpus, picked: pa.Table, embed: Callable[[pa.Array], Floats]
) -> tuple[list[str], Floats]:
    if not len(picked):
        raise UsageError(corpus.store, "its pool has no kept document", "Fill it first.")
    parts = [
        (table["id"].to_pylist(), embed(table["text"].combine_chunks()))
        for table in with_text(corpus, picked)
    ]
    return [id_ for ids, _ in parts for id_ in ids], np.vstack([vectors for _, vectors in parts])
