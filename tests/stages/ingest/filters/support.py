import json
import os

import pyarrow as pa

from crawlmill.core.rows import RECORD_SCHEMA
from crawlmill.stages.ingest.filters.settings import FilterSettings
from crawlmill.stages.ingest.filters.stage import build_filters

ALL_OFF = dict.fromkeys(["urls", "explicit", "cleanup", "language", "heuristics", "line_edits"])
TEXT_RULES = {"cleanup": {}, "heuristics": {}, "line_edits": {}}
PROSE = (
    "The river leaves the hills in early spring and carries fine silt down to the plain. Farmers there have "
    "learned to plant after the water falls, because young barley cannot stand with wet roots for long.\n"
    "In dry years they open small gates along the bank, one field at a time, so that every family gets "
    "enough. An elected keeper writes each turn in a book and settles quarrels before the harvest begins."
)


def table(texts, urls=None):
    urls = urls or [None] * len(texts)
    return pa.Table.from_pylist(
        [{"text": t, "url": u} for t, u in zip(texts, urls, strict=True)], RECORD_SCHEMA
    )


def run(texts, urls=None, /, **sections):
    """The rows that come out of the given sections alone."""
    return build_filters(FilterSettings(**ALL_OFF | sections))(table(texts, urls)).to_pydict()


def read_rows(path):
    return [json.loads(line) for line in pa.input_stream(path).read().splitlines()]


def install_steps(folder, monkeypatch):
    """A package that offers `even_pages`, `shout` and `size`, for this process and those that it starts."""
    (info := folder / "mine-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    names = "even_pages", "shout", "size"
    (info / "entry_points.txt").write_text(
        "[crawlmill.steps]\n" + "".join(f"{n} = mine:{n}\n" for n in names)
    )
    (folder / "mine.py").write_text(
        "from crawlmill.steps import edit, keep_if, score\n"
        "def even_pages(of: int = 1): return keep_if('odd', lambda text, url: int(url[-1]) % of == 0)\n"
        "def shout(): return edit(lambda text, url: text.upper())\n"
        "def size(): return score('size', lambda text, url: len(text))\n"
    )
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)


def step(func, **arguments):
    return {"func": func, **arguments}
