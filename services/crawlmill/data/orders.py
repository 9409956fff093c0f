"""Standing orders: the same request again and again, each time from documents that it has not used."""

import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass

from crawlmill.core.errors import UsageError
from crawlmill.core.settings import Settings, suggestion
from crawlmill.core.store import Store, check_name
from crawlmill.data.dataset import INDEX, Manifest, read_manifests
from crawlmill.data.pool_files import row_groups
from crawlmill.data.request import Request
from crawlmill.data.spill import Tables


class Order(Settings):
    request: Request  # its name is the order's
    max_shortfall: float  # the share of the budget that other cells may make up for
    count: int | None  # of datasets, after which it rests

    def request_for(self, number: int) -> Request:
        return self.request.model_copy(update={"name": f"{self.request.name}-{number:05}"})


@dataclass(frozen=True)
class UsedDocuments:
    """An order's own copies of its datasets' indexes, so that a used dataset may be deleted."""

    store: Store
    order: str

    def last_number(self) -> int:
        return max((number for number, _ in self._entries()), default=0)

    def record(self, manifest: Manifest) -> None:
        name = f"{self._folder}/{manifest['order']['number']:010}-{manifest['cut']}.parquet"
        if not self.store.files.exists(name):
            with (
                self.store.files.open(f"datasets/{manifest['name']}/{INDEX}") as index,
                self.store.files.writing(name) as copy,
            ):
                shutil.copyfileobj(index, copy)

    def catch_up(self) -> None:
        """A crash may have come between publishing and recording."""
        for name, manifest in read_manifests(self.store).items():
            if manifest["order"] and manifest["order"]["name"] == self.order:
                self.record(manifest | {"name": name})

    def used(self, except_number: int) -> Tables:
        for number, name in self._entries():
            if number != except_number:
                yield from row_groups(self.store, name, ["id", "text_hash"])

    @property
    def _folder(self) -> str:
        return f"orders/{self.order}/used"

    def _entries(self) -> Iterator[tuple[int, str]]:
        for name in self.store.files.names(self._folder):
            if match := re.fullmatch(r"(\d+)-\w+\.parquet", name):
                yield int(match[1]), f"{self._folder}/{name}"


def add_order(store: Store, order: Order) -> None:
    """Adding the same one again changes nothing."""
    name = order.request.name
    check_name(name, "an order", 80)
    if not 0 <= order.max_shortfall <= 1:
        raise UsageError("max_shortfall", f"{order.max_shortfall} is no share", "Give one from 0 to 1.")
    if order.request.mixture.split == "holdout":
        raise UsageError(name, "the holdout is one fixed set", "Cut it with `crawlmill mix`.")
    store.create_json(f"orders/{name}/order.json", order.model_dump(mode="json"))
    if read_order(store, name) != order:
        raise UsageError(name, "another order has this name", "Remove it first, or choose another name.")


def remove_order(store: Store, name: str) -> None:
    """Its datasets stay. So does its ledger: added again, it goes on counting."""
    if name not in (names := order_names(store)):
        raise UsageError(
            store,
            f"it has no order {name!r} ({suggestion(name, names)})",
            "`crawlmill orders list` shows them.",
        )
    store.files.delete(f"orders/{name}/order.json")
    store.files.delete(f"orders/{name}/supply.json")


def order_names(store: Store) -> list[str]:
    return [name for name in store.files.names("orders") if store.files.exists(f"orders/{name}/order.json")]


def read_order(store: Store, name: str) -> Order | None:
    stored = store.read_json_if_there(f"orders/{name}/order.json")
    return Order.model_validate(stored) if stored else None
