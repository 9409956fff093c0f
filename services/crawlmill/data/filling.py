"""Tracks the supply of standing orders, and cuts their datasets as soon as they can be filled.

Planning reads the whole pool, so between plans only the new files' tokens are added up. That overstates the
supply, since cleaning is still to come, and the next plan waits until even so it would be enough.
"""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import xxhash
from pydantic import Field

from crawlmill.core.errors import CrawlmillError
from crawlmill.core.folder import BusyError
from crawlmill.core.reporting import reporting_disk_errors
from crawlmill.core.settings import Settings
from crawlmill.core.store import Store
from crawlmill.data.corpus import Commits, Corpus
from crawlmill.data.cutting import Cut, Turn
from crawlmill.data.dataset import Dataset
from crawlmill.data.name_checks import AbsentError
from crawlmill.data.orders import Order, UsedDocuments, order_names, read_order
from crawlmill.data.plan import Plan
from crawlmill.data.quotas import limits_of
from crawlmill.data.selection import EmptyPoolError
from crawlmill.data.strata import find_strata

REPLAN_GROWTH = 1.1  # thresholds and shares move as the pool grows, which the sums do not see


class CellSupply(Settings):
    labels: dict[str, str | None]
    target: int
    pool_share: float
    supply: int  # unused tokens, as last planned
    arrived: int = 0  # since then, before cleaning and the quality rule


class Supply(Settings):
    """For an order's next dataset. It is only a note: without it, the next call plans."""

    request: str  # its digest
    planned_version: str
    planned_rows: int
    commits: Commits  # that `arrived` covers
    cells: list[CellSupply] = Field([])
    waits_for: str | None = None  # why there are no cells yet

    def with_arrivals(self, corpus: Corpus, order: Order) -> Self:
        mixture = order.request.mixture
        arrived = {tuple(cell.labels.values()): cell.arrived for cell in self.cells}
        for stratum in find_strata(corpus.since(self.commits), mixture):
            if stratum.passes and (values := stratum.values(mixture.axes)) in arrived:
                arrived[values] += stratum.tokens
        cells = [
            cell.model_copy(update={"arrived": n})
            for cell, n in zip(self.cells, arrived.values(), strict=True)
        ]
        return self.model_copy(update={"cells": cells, "commits": corpus.commits})

    def filled(self, order: Order, hopeful: bool = False) -> float:
        """The share of the budget that the cells can give within their targets."""
        return float(
            np.minimum(self._limits(order, hopeful), [cell.target for cell in self.cells]).sum()
            / order.request.budget
        )

    def is_enough(self, order: Order, hopeful: bool = False) -> bool:
        is_met = self._limits(order, hopeful).sum() >= order.request.budget
        return bool(is_met and self.filled(order, hopeful) >= 1 - order.max_shortfall)

    def _limits(self, order: Order, hopeful: bool) -> np.ndarray:
        request = order.request
        margin = 2 if request.tokenizer else 1  # the pool's counts are in other tokens
        supply = np.array([cell.supply + hopeful * margin * cell.arrived for cell in self.cells], np.int64)
        shares = np.array([1 if hopeful and cell.arrived else cell.pool_share for cell in self.cells], float)
        return limits_of(request.mixture, request.budget, supply, shares)


@dataclass
class OrderStatus:
    name: str
    order: Order | None = None
    datasets: int = 0  # cut so far
    supply: Supply | None = None  # for the next one
    cut: list[Dataset] = field(default_factory=list)  # in this call
    error: CrawlmillError | None = None

    @property
    def filled(self) -> float:
        """Of the next dataset, from 0 to 1. It counts what has arrived since the last plan in full."""
        return self.supply.filled(self.order, hopeful=True) if self.supply and self.order else 0.0


class _NotYetError(Exception):
    def __init__(self, supply: Supply) -> None:
        self.supply = supply


def fill_orders(store: Store, thorough: bool = False) -> list[OrderStatus]:
    """Cut every dataset that an order can have now. Any number of processes may do so at once, and crash.

    `thorough` plans whenever the pool has changed at all: it is for when nothing more arrives. One order's
    failure is in its status, and stops no other.
    """
    statuses = [OrderStatus(name) for name in order_names(store)]
    for status in statuses:
        try:
            with reporting_disk_errors(str(store)):
                _read_status(store, status)
                with store.files.lock(f"order-{status.name}"):
                    while _fill_next(store, status, thorough):
                        _read_status(store, status)
        except BusyError:
            pass
        except CrawlmillError as error:
            status.error = error
    return statuses


def order_statuses(store: Store) -> list[OrderStatus]:
    return [_read_status(store, OrderStatus(name)) for name in order_names(store)]


def _read_status(store: Store, status: OrderStatus) -> OrderStatus:
    status.order, status.datasets = (
        read_order(store, status.name),
        UsedDocuments(store, status.name).last_number(),
    )
    status.supply = None
    if status.order and (note := store.read_json_if_there(f"orders/{status.name}/supply.json")):
        supply = Supply.model_validate(note)
        status.supply = supply if supply.request == _key(status.order, status.datasets + 1) else None
    return status


def _key(order: Order, number: int) -> str:
    return xxhash.xxh3_64_hexdigest(order.model_dump_json().encode(), number)


def _fill_next(store: Store, status: OrderStatus, thorough: bool) -> bool:
    """Whether the order has moved on."""
    order, number, ledger = status.order, status.datasets + 1, UsedDocuments(store, status.name)
    if not order or (order.count and number > order.count):
        return False
    corpus, supply = Corpus.open(store, order.request.mixture.stores), status.supply
    if supply and supply.planned_version == corpus.version:
        return False
    if supply and not thorough and corpus.rows < REPLAN_GROWTH * supply.planned_rows:
        supply = supply.with_arrivals(corpus, order)
        if not supply.is_enough(order, hopeful=True):
            return _note(store, status, supply)

    ledger.catch_up()
    if ledger.last_number() >= number:
        return True

    def supply_in(corpus: Corpus, **found: Any) -> Supply:
        version, commits = corpus.version, corpus.commits
        return Supply(
            request=_key(order, number),
            planned_version=version,
            planned_rows=corpus.rows,
            commits=commits,
            **found,
        )

    def accept(plan: Plan, corpus: Corpus) -> None:
        fields = set(CellSupply.model_fields)
        supply = supply_in(corpus, cells=[cell.model_dump(include=fields) for cell in plan.cells])
        if not supply.is_enough(order) or ledger.last_number() >= number:
            raise _NotYetError(supply)

    try:
        dataset = Cut(
            store,
            order.request_for(number),
            turn=Turn(status.name, number, lambda: ledger.used(number), accept),
        ).run_whole()
    except _NotYetError as refusal:
        return ledger.last_number() >= number or _note(store, status, refusal.supply)
    except (EmptyPoolError, AbsentError) as error:
        return _note(store, status, supply_in(corpus, waits_for=error.cause))
    if dataset.manifest["order"] != {"name": status.name, "number": number}:
        raise CrawlmillError(dataset.path, "`mix` has cut a dataset of this name", "Rename or delete it.")
    ledger.record(dataset.manifest)
    status.cut.append(dataset)
    return True


def _note(store: Store, status: OrderStatus, supply: Supply) -> bool:
    if supply != status.supply:
        store.write_json(f"orders/{status.name}/supply.json", supply.model_dump(mode="json"))
    status.supply = supply
    return False
