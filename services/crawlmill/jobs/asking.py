"""What `annotate` and `rewrite` share: what a run would cost, and what it did."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from crawlmill.core.rows import STRING
from crawlmill.data.corpus import Corpus
from crawlmill.data.vocabulary import choose_vocabulary
from crawlmill.stages.annotator.pages import Document, Task

CHARACTERS_PER_TOKEN = 4
_TURN_TOKENS = 5  # that a chat template adds


@dataclass
class Bill:
    """With `is_estimate`, what a run would do. The pool's tokenizer then stands in for the model's."""

    is_estimate: bool
    earlier: int  # documents that had their answer already
    documents: int = 0
    prompt_tokens: int = 0
    generated_tokens: int = 0
    uncached_prompt_tokens: int | None = None  # an estimate's: what is left with the server's prefix cache
    name: str | None = None  # of the annotations
    dropped: dict[str, int] = field(default_factory=dict)  # rewrites, by reason
    errors: list[str] = field(default_factory=list)  # of documents that got no answer


def estimate(corpus: Corpus, task: Task, earlier: int, pages: NDArray[np.integer], generated: int) -> Bill:
    """`pages` has the tokens that would be shown of each."""
    tokenizer = choose_vocabulary(corpus).tokenizer
    blanks = task.blank_prompts()
    turns = [turn["content"] for blank in blanks for turn in blank]
    opening = (int(tokenizer.count(pa.array(turns, STRING)).sum()) + _TURN_TOKENS * len(turns)) // len(blanks)
    shown, fence = int(pages.sum()), int(tokenizer.count(pa.array([turns[-1][-40:]], STRING))[0])
    uncached = shown + fence * len(pages) + opening * min(len(blanks), len(pages))
    return Bill(True, earlier, len(pages), shown + opening * len(pages), generated, uncached)


def as_documents(tables: Iterable[pa.Table]) -> Iterator[Document]:
    return (row for table in tables for batch in table.to_batches(256) for row in batch.to_pylist())
