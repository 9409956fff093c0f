"""Runs datatrove's filters of a recipe over JSONL in memory. Prints the CPU seconds, and each text that it leaves."""

import json
import sys
import time
from pathlib import Path

from datatrove.data import Document
from datatrove.pipeline.filters import (
    C4QualityFilter,
    FineWebQualityFilter,
    GopherQualityFilter,
    GopherRepetitionFilter,
)

recipe, file = sys.argv[1:]
steps = {
    "c4": [C4QualityFilter(min_words_per_line=5, min_num_sentences=3)],
    "gopher": [GopherQualityFilter(), GopherRepetitionFilter()],
    "fineweb": [
        GopherRepetitionFilter(),
        GopherQualityFilter(),
        C4QualityFilter(filter_no_terminal_punct=False),
        FineWebQualityFilter(),
    ],
}[recipe]


def left_of(text: str) -> str | None:
    document = Document(text, "")
    return document.text if all(step.filter(document) is True for step in steps) else None


texts = [json.loads(line)["text"] for line in Path(file).read_bytes().splitlines()]
left_of("It loads its tokenizer for this line.")
start = time.process_time()
left = [*map(left_of, texts)]
print(json.dumps({"seconds": time.process_time() - start, "texts": left}))
