"""Documents of a pool with soft labels, split by host."""

import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crawlmill.core.errors import UsageError
from crawlmill.core.rows import STRING
from crawlmill.data.annotations import annotation_names, read_annotations
from crawlmill.data.corpus import Corpus
from crawlmill.data.mixture import Mixture
from crawlmill.data.name_checks import AbsentError, check_names
from crawlmill.data.picking import ANY_ORIGIN, EVERYTHING, pick, with_text
from crawlmill.data.strata import find_strata
from crawlmill.jobs.distill.fit import host_fold
from crawlmill.models.taxonomies import whole_taxonomy
from crawlmill.text.vectors import Floats

FOLDS, TEST_FOLD, VALIDATION_FOLD = 10, 0, 1
FEWEST_EXAMPLES = 50
MOST_CLASSES = 5000  # in a column. More suggest that it holds no classes.

Places = NDArray[np.intp]


@dataclass(frozen=True)
class Teaching:
    """One source of labels for one head."""

    classes: tuple[str, ...]
    ids: pa.Array
    probabilities: Floats


@dataclass(frozen=True)
class Pages:
    texts: pa.Array  # in a file that is mapped into memory
    urls: pa.Array
    ids: pa.Array
    folds: NDArray[np.int64]

    def take(self, places: Places) -> tuple[pa.Array, pa.Array]:
        return self.texts.take(places), self.urls.take(places)


@dataclass(frozen=True)
class Examples:
    places: Places  # among the pages
    targets: dict[str, Floats]  # by head: a row for each page, of zeros where it has no label

    @classmethod
    def of(cls, pages: Pages, teachings: Mapping[str, Teaching]) -> Self:
        targets = {}
        for head, teaching in teachings.items():
            places = pc.index_in(pages.ids, teaching.ids).fill_null(-1).to_numpy()
            targets[head] = teaching.probabilities[places] * (places >= 0)[:, None]
        return cls(np.flatnonzero(sum(each.sum(axis=1) for each in targets.values())), targets)

    def in_folds(self, pages: Pages, folds: Iterable[int]) -> Self:
        return replace(self, places=self.places[np.isin(pages.folds[self.places], list(folds))])


@dataclass(frozen=True)
class Lessons:
    """The second stage's labels, where there are any, are the better ones, so they also judge."""

    pages: Pages
    heads: dict[str, tuple[str, ...]]
    stages: list[Examples]
    validation: Examples
    test: Examples


def split(pages: Pages, stages: Sequence[Mapping[str, Teaching]]) -> Lessons:
    judges = {head: teaching for stage in stages for head, teaching in stage.items()}
    for head, teaching in judges.items():
        if head not in stages[0] or stages[0][head].classes != teaching.classes:
            raise UsageError(
                head, "no labels of the first stage have its classes", "Check --labels and --refine."
            )
    best, training = Examples.of(pages, judges), set(range(FOLDS)) - {TEST_FOLD, VALIDATION_FOLD}
    lessons = Lessons(
        pages,
        {head: teaching.classes for head, teaching in judges.items()},
        [Examples.of(pages, stage).in_folds(pages, training) for stage in stages],
        best.in_folds(pages, [VALIDATION_FOLD]),
        best.in_folds(pages, [TEST_FOLD]),
    )
    for head in judges:
        parts = lessons.stages[0], lessons.validation, lessons.test
        sizes = [np.count_nonzero(each.targets[head][each.places].any(axis=1)) for each in parts]
        if sum(sizes) < FEWEST_EXAMPLES or not all(sizes):
            cause = "it has {:,} documents to learn from, and {:,} and {:,} on held-out hosts".format(*sizes)
            remedy = f"Label more: {FEWEST_EXAMPLES} from many hosts are the least, and thousands do well."
            raise UsageError(head, cause, remedy)
    return lessons


def read_teaching(corpus: Corpus, source: str) -> tuple[str, Teaching]:
    """From annotations of this name, or else from a column. With the name that its head has by default."""
    if source in annotation_names(corpus.store):
        annotations = read_annotations(corpus.store, source)
        ids, probabilities = annotations.read(corpus.store)
        if not len(ids):
            raise UsageError(
                source, "these annotations have no answer yet", "Run `crawlmill annotate` again."
            )
        if annotations.classes is None:
            return annotations.taxonomy, Teaching(
                ("low", "high"), ids, np.hstack([1 - probabilities, probabilities])
            )
        return annotations.taxonomy, Teaching(tuple(annotations.classes), ids, probabilities)
    weighed = Mixture(weights={source: "natural"})
    try:
        check_names(corpus, weighed, find_strata(corpus, weighed))
    except AbsentError as error:
        names = ", ".join(annotation_names(corpus.store)) or "none"
        raise UsageError(
            source, error.cause, f"Name a column, or annotations (the store has {names})."
        ) from None
    rows = pick(corpus, Mixture(), EVERYTHING, columns=[source, f"{source}_confidence"])
    rows = rows.filter(pc.is_valid(rows[3]))
    labels, head = rows[3].cast(STRING), source.removeprefix("input_")
    classes = whole_taxonomy(tuple(sorted(pc.unique(labels).to_pylist())), head)
    if not 1 < len(classes) <= MOST_CLASSES:
        raise UsageError(source, f"it has {len(classes):,} different values", "Name a column of classes.")
    try:
        confidence = rows[4].cast(pa.float32()).fill_null(1).to_numpy().clip(1 / len(classes) + 1e-3, 1)
    except pa.ArrowInvalid as error:
        raise UsageError(f"{source}_confidence", str(error), "It must hold numbers from 0 to 1.") from None
    probabilities = np.repeat(((1 - confidence) / (len(classes) - 1))[:, None], len(classes), axis=1)
    probabilities[range(len(rows)), pc.index_in(labels, pa.array(classes, STRING)).to_numpy()] = confidence
    return head, Teaching(classes, rows["id"].combine_chunks(), probabilities)


def labelled_pages(corpus: Corpus, teachings: Iterable[Teaching], characters: int) -> Pages:
    ids = pa.concat_arrays([teaching.ids for teaching in teachings])
    return read_pages(corpus, pick(corpus, ANY_ORIGIN, EVERYTHING, among=ids), characters)


def read_pages(corpus: Corpus, picked: pa.Table, characters: int) -> Pages:
    """A million texts would not fit in memory, so they go to a file that has no name."""
    lengths, others = (
        [np.zeros(1, np.int64)],
        [pa.table({"id": [], "url": []}, pa.schema({"id": STRING, "url": STRING}))],
    )
    with tempfile.TemporaryFile(dir=corpus.store.files.scratch()) as file:
        for table in with_text(corpus, picked):
            texts = pc.utf8_slice_codeunits(table["text"], 0, characters).cast(pa.large_binary())
            file.writelines(texts.to_pylist())
            lengths.append(pc.binary_length(texts).to_numpy())
            others.append(table.select(["id", "url"]))
        file.write(b" ")  # an empty file cannot be mapped
        file.flush()
        data = pa.py_buffer(np.memmap(file, mode="c"))
    offsets, named = np.concatenate(lengths).cumsum(), pa.concat_tables(others)
    texts = pa.LargeStringArray.from_buffers(len(named), pa.py_buffer(offsets), data)
    folds = [host_fold(row["url"], FOLDS, row["id"]) for row in named.to_pylist()]
    return Pages(
        texts, named["url"].combine_chunks(), named["id"].combine_chunks(), np.array(folds, np.int64)
    )
