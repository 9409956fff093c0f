"""Takes pages and hosts out of a store for good."""

import re
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from crawlmill.core.errors import CrawlmillError
from crawlmill.core.folder import BusyError, Folder
from crawlmill.core.reporting import reporting_disk_errors
from crawlmill.core.rows import STRING
from crawlmill.core.store import Store
from crawlmill.data.answers import erase_answers
from crawlmill.data.corpus import Corpus
from crawlmill.data.cutting import Cut, Turn, request_of
from crawlmill.data.dataset import Manifest, listed_ids, read_manifests
from crawlmill.data.labels import erase_labels
from crawlmill.data.orders import UsedDocuments
from crawlmill.data.pool import LOCAL, Pool, next_commit
from crawlmill.data.pool_files import PoolFile
from crawlmill.data.reports import delete_reports
from crawlmill.data.rewrite_files import erase_rewrites
from crawlmill.data.runs import runs_on
from crawlmill.data.staging import discard_holders
from crawlmill.data.takedowns import Takedowns, fingerprint, recorded_fingerprints, targets_of

# A rewritten file is STEM.NUMBER-NONCE.parquet, where NUMBER is the commit of `forget` that it is meant for.
_FILE = re.compile(r"\.?(?P<commit>\d{10})[-0-9a-f]*(\.(?P<forget>\d+)-[0-9a-f]+)?\.parquet(\.\w+\.partial)?")


@dataclass
class Receipt:
    targets: list[str]  # as they were understood
    unmatched: list[str]  # those for which the pool had no row left
    takedown: int | None = None  # the number of its record; None for a dry run
    time: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    rows: int = 0  # kept and dropped ones
    documents: int = 0  # the kept ones
    rewrites: int = 0  # of the rows
    tokens: int = 0
    files: int = 0  # of the pool, that held them
    # Their writers clear them, or the next ones do.
    uncommitted_files: list[str] = field(default_factory=list)
    discarded_cuts: list[str] = field(default_factory=list)
    deleted_reports: list[str] = field(default_factory=list)
    # Forgotten documents that each held, of any takedown.
    datasets: dict[str, int] = field(default_factory=dict)
    runs: list[str] = field(default_factory=list)  # that were trained on those, and stay as they are
    recut: dict[str, int] = field(default_factory=dict)  # the tokens that each has now
    errors: list[str] = field(default_factory=list)


def forget(store: Store, targets: Sequence[str], recut: bool, dry_run: bool) -> Receipt:
    """Interrupted, it finishes when run again. Writers may go on meanwhile."""
    receipt, pool = Receipt(list(targets), list(targets)), Pool(store, [])
    fingerprints = sorted(set(map(fingerprint, targets)))
    if dry_run:
        ids = _sweep_pool(pool, {*fingerprints, *recorded_fingerprints(store)}, receipt, dry_run=True)
    else:
        receipt.takedown = len(store.numbers("takedowns")) + 1
        while not store.create_json(
            f"takedowns/{receipt.takedown}.json", {"time": receipt.time, "fingerprints": fingerprints}
        ):
            receipt.takedown += 1
        pool.create()
        while not pool.swap([], []):
            pass
        ids = _sweep_pool(pool, recorded_fingerprints(store), receipt, dry_run=False)
        receipt.uncommitted_files = _delete_unreferenced(store)
        receipt.discarded_cuts = discard_holders(store, ids)
        erase_labels(store, Pool(store, []).data_files(), ids)
        erase_answers(store, ids)
        erase_rewrites(store, ids)
        receipt.deleted_reports = delete_reports(store)
    for name, manifest in read_manifests(store).items():
        try:
            with reporting_disk_errors(str(store)):
                others = manifest["mixture"]["stores"]
                forgotten = ids
                if others:
                    # A dry run has not recorded its fingerprints.
                    elsewhere = Corpus.open(store, others).forgotten_ids(fingerprints)
                    forgotten = pa.concat_arrays([ids, elsewhere])
                if held := len(set(listed_ids(store, f"datasets/{name}", forgotten))):
                    receipt.datasets[name] = held
                    receipt.runs += runs_on(store, manifest["cut"])
                    if recut and not dry_run:
                        receipt.recut[name] = tokens = _recut(store, name, manifest)
                        if tokens < manifest["budget"] <= manifest["tokens"]:
                            cause = f"it is now short of its budget of {manifest['budget']:,} tokens"
                            raise CrawlmillError(store, cause, "Add input, and cut it with --overwrite.")
        except CrawlmillError as error:
            receipt.errors.append(f"dataset {name}: {error}")
    return receipt


def _sweep_pool(pool: Pool, fingerprints: set[str], receipt: Receipt, dry_run: bool) -> pa.Array:
    """Goes round until it finds nothing, since rewrites follow from the ids. Returns all forgotten ids."""
    store, ids = pool.store, pool.forgotten_ids()
    checked: set[str] = set()  # files whose URLs need no second look
    while True:
        takedowns, by_parent = (
            Takedowns(each, partial(pa.concat_arrays, [ids])) for each in (fingerprints, set())
        )
        try:
            found = {
                f: (by_parent if f.name in checked else takedowns).find(store, f) for f in pool.data_files()
            }
            checked |= {file.name for file, rows in found.items() if not len(rows)}
            if dry_run:  # the rows of earlier rounds are still there
                found = {
                    file: rows.filter(pc.invert(pc.is_in(rows["id"], ids))) for file, rows in found.items()
                }
            found = {file: rows for file, rows in found.items() if len(rows)}
            if not found:
                return ids
            is_done = dry_run or pool.swap([*found], [_rewrite(pool, takedowns, file) for file in found])
        except FileNotFoundError:
            version, pool = pool.takedown_version, Pool(store, [])
            if pool.takedown_version == version:
                raise
            is_done = False  # another `forget` has replaced the file
        if not is_done:
            ids = pool.forgotten_ids()
            continue
        rows = pa.concat_tables(found.values())
        ids = pa.concat_arrays([ids, rows["id"].combine_chunks().cast(STRING)])
        matched = targets_of(rows)
        receipt.unmatched = [target for target in receipt.unmatched if target not in matched]
        receipt.rows += len(rows)
        receipt.documents += rows["dropped_by"].null_count
        receipt.rewrites += len(rows) - rows["parent_id"].null_count
        receipt.tokens += pc.sum(rows["tokens"], min_count=0).as_py()
        receipt.files += len(found)


def _rewrite(pool: Pool, takedowns: Takedowns, file: PoolFile) -> PoolFile:
    ending = f".{next_commit(pool.takedown_version)}-{secrets.token_hex(4)}.parquet"
    return takedowns.rewrite(pool.store, file, file.name.partition(".")[0] + ending)


def _delete_unreferenced(store: Store) -> list[str]:
    """Returns the files that a writer may yet commit, which must stay."""
    if isinstance(store.files, Folder):
        with suppress(BusyError), store.files.lock("pool"):
            return _delete_stale(store, idle_lane=LOCAL)
    return _delete_stale(store, idle_lane=None)


def _delete_stale(store: Store, idle_lane: str | None) -> list[str]:
    pool, waiting = Pool(store, []), []
    committed = set(pool.files())
    for lane in set(store.files.names("pool")) - {"_delta_log"}:
        for name in store.files.names(f"pool/{lane}"):
            if (match := _FILE.fullmatch(name)) and (path := f"pool/{lane}/{name}") not in committed:
                if match["forget"]:
                    is_stale = int(match["forget"]) < next_commit(pool.takedown_version)
                else:
                    is_stale = lane == idle_lane or int(match["commit"]) < next_commit(pool.version(lane))
                if is_stale:
                    store.files.delete(path)
                else:
                    waiting.append(path)
    return sorted(waiting)


def _recut(store: Store, name: str, manifest: Manifest) -> int:
    """At the same pool version, so that the next best documents fill the gap and the rest stay."""
    turn = None
    if place := manifest["order"]:
        ledger = UsedDocuments(store, place["name"])
        ledger.catch_up()
        turn = Turn(place["name"], place["number"], lambda: ledger.used(place["number"]))
    request = request_of(manifest | {"name": name})
    dataset = Cut(
        store, request, allow_short=True, overwrite=True, pool_version=manifest["pool_version"], turn=turn
    ).run_whole()
    if turn:
        ledger.record(dataset.manifest)
    return dataset.tokens
