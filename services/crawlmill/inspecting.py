"""The Python interface for looking into a store."""

from collections.abc import Iterator
from pathlib import Path

from crawlmill.core.errors import UsageError
from crawlmill.core.files import write_whole
from crawlmill.core.reporting import reporting_disk_errors
from crawlmill.core.store import MARKER, PathName, Store
from crawlmill.data.dataset import MANIFEST, require_manifest
from crawlmill.data.pool import Pool
from crawlmill.data.reports import report_file
from crawlmill.data.rows import Row, Which, dataset_rows, datasets_holding, find_rows, pool_rows
from crawlmill.data.stats import Stats, pool_stats


def stats(store: PathName) -> Stats:
    return pool_stats(Pool(Store.open(store)))


def dump(store: PathName, which: Which = "kept", *, dataset: str | None = None) -> Iterator[Row]:
    """The pool's rows that are `kept`, `dropped` or `all`, or else a dataset's."""
    if which not in ("kept", "dropped", "all"):
        raise UsageError(which, "there are no such rows", "Ask for kept, dropped or all.")
    pool = Pool(Store.open(store))
    return pool_rows(pool, which) if dataset is None else dataset_rows(pool, dataset)


def explain(store: PathName, url: str) -> list[Row]:
    """The rows with this URL or id, each with the names of the datasets that hold it as `in_datasets`."""
    rows = find_rows(pool := Pool(Store.open(store)), url.encode(errors="replace").decode())
    holders = datasets_holding(pool, [row["id"] for row in rows])
    return [row | {"in_datasets": holders[row["id"]]} for row in rows]


def is_forgotten(store: PathName, url: str) -> bool:
    takedowns = Pool(Store.open(store), []).takedowns()
    return bool(takedowns and takedowns.is_listed(url))


def report(store: PathName, *, dataset: str | None = None, output: PathName | None = None) -> str:
    """Write one HTML page about a store or a dataset, and return its path. `store` may be a dataset's folder."""
    from crawlmill.jobs.report.page import dataset_page, store_page

    with reporting_disk_errors(output or store):
        place = Store.at(store)
        if not place.files.exists(MARKER) and (manifest := place.read_json_if_there(MANIFEST)):
            owner, _, dataset = str(place).rpartition("/datasets/")
            if not (dataset == manifest["name"] and Store.at(owner).files.exists(MARKER)):  # it is a copy
                return _save(dataset_page(None, manifest), output or report_file(manifest["name"]))
            store = owner
        opened = Store.open(store)
        while True:
            takedowns = Pool(opened, []).takedown_version
            page = (
                store_page(opened)
                if dataset is None
                else dataset_page(opened, require_manifest(opened, dataset))
            )
            if output:
                return _save(page, output)
            opened.files.write(name := report_file(dataset), page)
            if takedowns == Pool(opened, []).takedown_version:  # or it may quote what was just forgotten
                return opened.files.locate(name)
            opened.files.delete(name)


def _save(page: bytes, output: PathName) -> str:
    if "://" in str(output) or (path := Path(output).expanduser().absolute()).is_dir():
        raise UsageError(output, "this is no place for a local file", "Give a path such as report.html.")
    with write_whole(path) as file:
        file.write(page)
    return str(path)
