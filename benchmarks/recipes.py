"""The built-in recipes' filters, and the readers."""

import csv
import json
import shutil
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import peers
from benchmarks.inputs import Input, jsonl_files, pages
from benchmarks.measure import WORK, Line, cpu_seconds, faster
from benchmarks.stages import apply_to, batches_of
from crawlmill.recipe import load_recipe
from crawlmill.stages.ingest.filters.stage import build_filters
from crawlmill.stages.ingest.readers.extractors import EXTRACTORS
from crawlmill.stages.ingest.readers.http import as_utf8

_SECTIONS = ("urls", "explicit", "cleanup", "language", "heuristics", "line_edits")
_TEXT_RULES_ONLY = {
    f"filters.{section}": None for section in ("urls", "explicit", "language", "personal_data")
}


def recipes() -> Iterator[Line]:
    """On the text of real pages, which no filter has seen."""
    texts = filter(str.strip, (EXTRACTORS["dclm"](as_utf8(html, "")) for _, html in pages()))
    (file := WORK / "pages.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    batches, theirs = batches_of(Input([file], 0)), {}
    size = sum(rows["text"].nbytes for rows in batches) / 1e6
    for name, peer in (("c4", "c4"), ("gopher", "gopher"), ("refinedweb", "gopher"), ("fineweb", "fineweb")):
        stage = build_filters(load_recipe(name, _TEXT_RULES_ONLY).filters)
        theirs[peer] = found = theirs.get(peer) or peers.datatrove_recipe(peer, file)
        rates = size / cpu_seconds(partial(apply_to, stage, batches)), size / found["seconds"]
        yield faster(f"`{name}`'s text rules, against datatrove's {peer} filters", *rates, 10)
    pairs = list(
        zip(
            (text for rows in batches for text in stage(rows)["text"].to_pylist()),
            found["texts"],
            strict=True,
        )
    )
    both = [ours == theirs for ours, theirs in pairs if ours and theirs]
    figures = f"{len(pairs)} pages; of {len(both)} that both keep, {sum(both)} have the same text"
    yield Line(
        "`fineweb`'s verdicts that are datatrove's",
        figures,
        100 * np.mean([bool(a) == bool(b) for a, b in pairs]),
        "%",
    )
    for title, filters in (
        ("`german`'s text rules", load_recipe("german", _TEXT_RULES_ONLY).filters),
        (
            "Masking addresses",
            load_recipe("label-only", {"filters": dict.fromkeys(_SECTIONS) | {"personal_data": {}}}).filters,
        ),
    ):
        yield Line(title, "", size / cpu_seconds(partial(apply_to, build_filters(filters), batches)), "MB/s")


def readers() -> Iterator[Line]:
    source = jsonl_files(1)
    rows = [json.loads(line) for line in source.files[0].read_bytes().splitlines()]
    shutil.rmtree(folder := WORK / "readers", ignore_errors=True)
    folder.mkdir()
    shutil.copy(source.files[0], folder / "a.jsonl")
    (folder / "a.json").write_text(json.dumps(rows))
    pq.write_table(pa.Table.from_pylist(rows), folder / "a.parquet")
    for suffix, delimiter in (("csv", ","), ("tsv", "\t")):
        with (folder / f"a.{suffix}").open("w", newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows([rows[0], *(row.values() for row in rows)])
    for path in sorted(folder.glob("a.*")):
        yield Line(
            f"Reading {path.suffix}",
            "",
            source.megabytes / cpu_seconds(partial(batches_of, Input([path], 0))),
            "MB/s",
        )
