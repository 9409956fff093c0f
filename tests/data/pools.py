"""Pools with chosen rows, written without the stages before the mixer."""

import json
import random
from contextlib import closing, contextmanager, suppress
from functools import cache
from itertools import count
from pathlib import Path

import pyarrow as pa
import pytest

from crawlmill.core.bucket import Bucket
from crawlmill.core.folder import Folder
from crawlmill.core.rows import ROW_SCHEMA
from crawlmill.core.store import Store
from crawlmill.data.epochs import place_epoch, record_epoch
from crawlmill.data.pool import LOCAL, Checkpoint, Pool
from crawlmill.data.rows import dataset_rows
from crawlmill.recipe import load_recipe
from crawlmill.stages.mixer.settings import TokenizerSettings
from crawlmill.stages.mixer.stage import build_counter
from crawlmill.stages.mixer.writer import PoolWriter
from tests.samples import prose

UNCLEANED = {"holdout": 0, "duplicates": None}


@cache
def _epoch(recipe):
    return load_recipe(recipe).as_epoch(recipe)


@cache
def _counter():
    return build_counter(TokenizerSettings())


def pages(seed, size, words=(24, 240), **columns):
    """A column's value may be a list to draw from."""
    rng = random.Random(seed)
    return [
        {
            "id": f"{seed}-{number}",
            "url": f"https://site{seed}.example/{number}",
            "text": prose(rng, rng.randint(*words)),
            "quality": rng.random(),
            **{
                name: rng.choice(value) if isinstance(value, list) else value
                for name, value in columns.items()
            },
        }
        for number in range(size)
    ]


def as_table(store, rows, recipe="label-only"):
    record_epoch(store, epoch := place_epoch(store, _epoch(recipe)))
    usual = {"epoch": epoch.number, "origin": "raw", "record": 1, "source": "/in/web/0.jsonl"}
    rows = [usual | row | {"extra": json.dumps(row["extra"]) if row.get("extra") else None} for row in rows]
    return _counter()(pa.Table.from_pylist(rows, ROW_SCHEMA))


def add(place, rows, recipe="label-only", lane=LOCAL, partitions=0):
    store = Store.open_or_create(place)
    pool = Pool(store, [lane])
    pool.create()
    with closing(PoolWriter(pool, lane)) as writer:
        writer.add(as_table(store, rows, recipe))
        pool.commit([writer.finish(Checkpoint(partitions=partitions))])
    return place


def chosen(store, name="default"):
    return list(dataset_rows(Pool(Store.open(store)), name))


def ids(rows):
    return {row["id"] for row in rows}


def files_of(place, folder="datasets/default"):
    files = Store.open(place).files
    return {name: files.read(f"{folder}/{name}") for name in files.names(folder)}


def every_file(place):
    if "://" not in str(place):
        return {str(path): path.read_bytes() for path in Path(place).rglob("*") if path.is_file()}
    filesystem = Store.open(place).files.filesystem
    return {path: filesystem.cat_file(path) for path in filesystem.find(place)}


class Crash(BaseException):
    """As a kill: nothing catches it."""


@contextmanager
def crashing_at(step):
    """Just before this change to a store's files. Yields a list that is empty if there were fewer."""
    steps, crashed = count(1), []

    def deadly(function):
        def call(*arguments, **options):
            if crashed or next(steps) == step:
                crashed.append(step)
                raise Crash
            return function(*arguments, **options)

        return call

    with pytest.MonkeyPatch.context() as patch, suppress(Crash):
        for owner in (Folder, Bucket):
            for name in ("write", "writing", "create", "delete", "delete_folder"):
                patch.setattr(owner, name, deadly(getattr(owner, name)))
        patch.setattr(Path, "rename", deadly(Path.rename))
        patch.setattr(Pool, "swap", deadly(Pool.swap))
        yield crashed
