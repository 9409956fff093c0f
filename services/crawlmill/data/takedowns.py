"""The pages, hosts and rows that a store has been told to forget, and what is left of their rows."""

import hashlib
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, lru_cache
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from crawlmill.core.errors import UsageError
from crawlmill.core.hosts import MAX_HOST_LENGTH, with_parents
from crawlmill.core.rows import ROW_SCHEMA, STRING
from crawlmill.core.store import Store
from crawlmill.data.pool_files import PoolFile, row_groups, write_pool_file

FORGOTTEN = "forgotten"

_ADDRESS = re.compile(
    r"(?:[a-z][a-z0-9+.-]*://|//)?(?:[^/?#]*@)?(?P<host>\[[^/?#]*\]|[^/?#:]*)(?::\d*)?(?P<rest>[^#]*)", re.I
)
_HOST = re.compile(r"[\w-]+(\.[\w-]+)+|\[[0-9a-f:.]+\]")
_ID, _ROW = re.compile(r"[0-9a-f]{16}-\d+"), "row "
# These count a row, and tell nothing of it.
_LEFT = (
    "id",
    "source",
    "record",
    "epoch",
    "origin",
    "parent_id",
)
_INSTEAD = {"dropped_by": FORGOTTEN, "dropped_in": "forget"}


def parse_target(given: str) -> str:
    """`host NAME` for a bare name, which takes its subdomains with it; `row ID`; or `page ADDRESS`."""
    if _ID.fullmatch(given):
        return f"{_ROW}{given}"
    host, page = _normalise(given)
    if not _HOST.fullmatch(host):
        remedy = (
            "Write a page as https://example.com/page, a host as example.com, or the id that `explain` shows."
        )
        raise UsageError(repr(given), "this is no URL, host or row id", remedy)
    return f"page {page}" if re.search("[/?#]", given) else f"host {host}"


def fingerprint(target: str) -> str:
    """The store keeps this instead of the address, which may itself be what has to go. An id tells nothing."""
    if target.startswith(_ROW):
        return target
    return hashlib.sha256(target.encode(errors="replace")).hexdigest()[:32]


def _normalise(url: str) -> tuple[str, str]:
    """Scheme, port, fragment, `www.`, a closing slash and escapes make no other page."""
    parts = _ADDRESS.match(url.strip().strip("<>"))
    assert parts, "every part may be empty"
    host = parts["host"].lower().rstrip(".")
    if not host.isascii():
        with suppress(UnicodeError):
            host = host.encode("idna").decode()
    path, _, query = parts["rest"].partition("?")
    return host, f"{host.removeprefix('www.')}{unquote(path).rstrip('/')}{query and '?'}{unquote(query)}"


def targets_of(rows: pa.Table) -> set[str]:
    """All that would name one of these rows."""
    addresses = [_normalise(url) for url in rows["url"].drop_null().to_pylist()]
    return {
        *(f"{_ROW}{id_}" for id_ in rows["id"].to_pylist()),
        *(f"page {page}" for _, page in addresses),
        *(target for host in {host for host, _ in addresses} for target in _targets_of_host(host)),
    }


def _targets_of_host(host: str) -> list[str]:
    return [f"host {name}" for name in with_parents(host)]


def recorded_fingerprints(store: Store) -> set[str]:
    numbers = store.numbers("takedowns")
    return {
        each for number in numbers for each in store.read_json(f"takedowns/{number}.json")["fingerprints"]
    }


def forgotten_ids(store: Store, names: Iterable[str]) -> pa.Array:
    groups = (group for name in names for group in row_groups(store, name, ["id", "dropped_by"]))
    found = (group["id"].filter(pc.equal(group["dropped_by"], FORGOTTEN)) for group in groups)
    return pa.chunked_array([chunk for ids in found for chunk in ids.chunks], STRING).combine_chunks()


class Takedowns:
    """`parents` gives the ids whose rewrites must go. It is asked only once a rewrite is seen."""

    def __init__(self, fingerprints: set[str], parents: Callable[[], pa.Array]) -> None:
        self._fingerprints, self._parents = fingerprints, cache(parents)
        self._ids = pa.array(
            [each.removeprefix(_ROW) for each in fingerprints if each.startswith(_ROW)], STRING
        )
        self._is_host_listed = lru_cache(1 << 16)(self._has_host)

    def applies_to(self, rows: pa.Table) -> pa.Array:
        urls = rows["url"].to_pylist() if self._fingerprints else [""] * len(rows)
        applies = pa.array([bool(url) and self.is_listed(url) for url in urls], pa.bool_())
        applies = pc.or_(applies, pc.is_in(rows["id"], self._ids).combine_chunks())
        if rows["parent_id"].null_count < len(rows):
            applies = pc.or_(applies, pc.is_in(rows["parent_id"], self._parents()).combine_chunks())
        is_done = pc.equal(rows["dropped_by"], FORGOTTEN).fill_null(False).combine_chunks()
        return pc.and_not(applies, is_done)

    def scrub(self, rows: pa.Table) -> pa.Table:
        applies = self.applies_to(rows)
        if not applies.true_count:
            return rows
        columns = [
            rows[f.name]
            if f.name in _LEFT
            else pc.if_else(applies, pa.scalar(_INSTEAD.get(f.name), f.type), rows[f.name])
            for f in ROW_SCHEMA
        ]
        return pa.Table.from_arrays(columns, schema=ROW_SCHEMA)

    def find(self, store: Store, file: PoolFile) -> pa.Table:
        """The rows of a file that must go."""
        groups = row_groups(store, file.name, ["id", "url", "parent_id", "dropped_by", "tokens"])
        return pa.concat_tables(group.filter(self.applies_to(group)) for group in groups)

    def rewrite(self, store: Store, file: PoolFile, new_name: str) -> PoolFile:
        return write_pool_file(store, new_name, map(self.scrub, row_groups(store, file.name)))

    def is_listed(self, url: str) -> bool:
        host, page = _normalise(url)
        return (
            self._is_host_listed(host[-MAX_HOST_LENGTH:]) or fingerprint(f"page {page}") in self._fingerprints
        )

    def _has_host(self, host: str) -> bool:
        return any(fingerprint(target) in self._fingerprints for target in _targets_of_host(host))
