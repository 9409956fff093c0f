"""Writes a side file for each file of the pool, and then publishes the columns in one step."""

import re
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from crawlmill.core.errors import UsageError
from crawlmill.core.files import digest_of
from crawlmill.core.reporting import Progress, counter
from crawlmill.core.store import Store
from crawlmill.data.corpus import MAIN, Corpus
from crawlmill.data.labels import REPLACEABLE, RESCORED, RESERVED, SCORER, Labels, erase_labels
from crawlmill.data.pool import Pool
from crawlmill.data.pool_files import PoolFile, as_parquet, open_parquet, read_table
from crawlmill.jobs.label.labellers import Labeller, LabelOptions, choose_labeller
from crawlmill.models.card import NAME_PATTERN

SAVE_SECONDS = 30.0


@dataclass(frozen=True)
class Labelled:
    name: str
    columns: list[str]
    documents: int  # that this run labelled
    is_published: bool  # False while other parts are still at work


def label_pool(
    corpus: Corpus,
    source: LabelOptions,
    overwrite: bool,
    part: tuple[int, int],
    workers: int,
    progress: Progress | None,
) -> Labelled:
    store, member = corpus.store, corpus.members[MAIN]
    name, labeller = choose_labeller(corpus, source)
    labels = Labels(
        name=name,
        digest=digest_of(labeller.columns, labeller.identity),
        columns=labeller.columns,
        source=source.model_dump(exclude_defaults=True),
        commits={},
    )
    _check_free(store, labels, member.labels, overwrite)
    written = {f"labels/{labels.digest}/{each}" for each in store.files.names(f"labels/{labels.digest}")}
    ours = [
        file
        for file in member.files
        if labels.side_file(file) not in written
        and xxhash.xxh32_intdigest(labels.side_file(file).encode()) % part[1] == part[0]
    ]
    advance = counter(progress, "Labelling", sum(file.rows for file in ours))
    with store.files.lock(f"label-{name}-{part[0]}"):
        documents = sum(_label_file(store, file, labels, labeller, workers, advance) for file in ours)
    if (pool := Pool(store, [])).takedown_version != member.pool.takedown_version:
        erase_labels(store, pool.data_files(), pool.forgotten_ids())
    return Labelled(name, list(labels.columns), documents, _publish(store, labels, part))


def _check_name(name: str) -> None:
    if not re.fullmatch(NAME_PATTERN, name):
        remedy = "Give a --name of up to 40 small letters, digits and underscores that begins with a letter."
        raise UsageError(repr(name), "this cannot name a column", remedy)


def _check_free(store: Store, new: Labels, present: list[Labels], overwrite: bool) -> None:
    _check_name(new.name)
    earlier = next((each for each in present if each.name == new.name), None)
    for column, classes in new.columns.items():
        if column in (RESERVED | {SCORER}) - {*REPLACEABLE} or (
            column in ("topic", "format") and not classes
        ):
            raise UsageError(column, "every pool has a column of this name", "Give another --name.")
        if column in REPLACEABLE and column != "rewrite_quality" and not (overwrite or earlier):
            remedy = "Give another --name, or pass --overwrite to have the new values stand in for its own."
            raise UsageError(store, f"it has a column {column} already", remedy)
    for other in (each for each in present if each is not earlier and each.name not in RESCORED):
        if shared := {*other.side_schema.names} & {*new.side_schema.names}:
            remedy = (
                f"Give another --name, or first run `crawlmill label STORE --name {other.name} --remove`."
            )
            raise UsageError(store, f"it has a column {min(shared)} already", remedy)
    # More annotations under the same name are no other model, and nor is a larger pool to be unique in.
    can_grow = "annotations" in new.source or new.source.get("score") == "uniqueness"
    is_same = earlier and (earlier.digest == new.digest or (can_grow and earlier.source == new.source))
    if earlier and not (is_same or overwrite):
        cause = f"its column {new.name} comes from another model"
        raise UsageError(store, cause, "Pass --overwrite to replace it, or give another --name.")


def _label_file(
    store: Store,
    file: PoolFile,
    labels: Labels,
    labeller: Labeller,
    workers: int,
    advance: Callable[[int], None],
) -> int:
    """Returns how many documents it labelled. A slow model's work is saved as it goes."""
    name, schema, origin = labels.side_file(file), labels.side_schema, RESCORED.get(labels.name)
    parts, documents, saved_at = [schema.empty_table()], 0, time.monotonic()
    with suppress(FileNotFoundError):
        parts.append(read_table(store, f"{name}.begun"))
    advance(done := len(parts[-1]))

    def label(rows: pa.Table | None, is_wanted: np.ndarray) -> tuple[pa.Table, int]:
        found = labeller.apply(rows.filter(is_wanted)) if rows else schema.empty_table()
        places = pa.array(is_wanted.cumsum() - 1, mask=~is_wanted)
        side = pa.table([found[field.name].cast(field.type).take(places) for field in schema], schema)
        return side, len(side) - side[0].null_count

    with open_parquet(store, file.name) as parquet, ThreadPoolExecutor(workers) as threads:
        sizes = [parquet.metadata.row_group(group).num_rows for group in range(parquet.num_row_groups)]

        def start(group: int) -> Future[tuple[pa.Table, int]]:
            fates = parquet.read_row_group(group, ["dropped_by", "origin"], use_threads=False)
            is_wanted = fates["dropped_by"].is_null().to_numpy()
            if origin:
                is_wanted = is_wanted & pc.equal(fates["origin"], origin).to_numpy()
            rows = (
                parquet.read_row_group(group, labeller.reads, use_threads=False) if is_wanted.any() else None
            )
            return threads.submit(label, rows, is_wanted)

        for side, count in _in_order(map(start, np.flatnonzero(np.cumsum(sizes) > done).tolist()), workers):
            parts.append(side)
            documents += count
            advance(len(side))
            if time.monotonic() - saved_at > SAVE_SECONDS:
                store.files.write(f"{name}.begun", as_parquet(pa.concat_tables(parts)))
                saved_at = time.monotonic()
    store.files.write(name, as_parquet(pa.concat_tables(parts)))
    store.files.delete(f"{name}.begun")
    return documents


def _in_order(futures: Iterable[Future[tuple[pa.Table, int]]], ahead: int) -> Iterator[tuple[pa.Table, int]]:
    begun: deque[Future[tuple[pa.Table, int]]] = deque()
    for future in futures:
        begun.append(future)
        if len(begun) >= ahead:
            yield begun.popleft().result()
    yield from (future.result() for future in begun)


def _publish(store: Store, labels: Labels, part: tuple[int, int]) -> bool:
    """The last part to finish does. It covers each lane up to the first commit that lacks a side file."""
    folder, notes = f"labels/{labels.digest}", [f"part-{index}-of-{part[1]}" for index in range(part[1])]
    store.files.write(f"{folder}/{notes[part[0]]}", b"")
    if not {*notes} <= (present := {*store.files.names(folder)}):
        return False
    files = Pool(store, []).data_files()
    commits = {file.lane: file.commit for file in files}
    for file in files:
        if labels.side_file(file).rpartition("/")[2] not in present:
            commits[file.lane] = min(commits[file.lane], file.commit - 1)
    store.write_json(f"labels/{labels.name}.json", labels.model_dump() | {"commits": commits})
    for note in notes:
        store.files.delete(f"{folder}/{note}")
    return True
