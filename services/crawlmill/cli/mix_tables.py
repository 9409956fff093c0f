"""Plans, datasets, orders and receipts, described for people."""

import sys
from collections.abc import Iterator
from typing import Any

from crawlmill.cli.tables import print_table
from crawlmill.cli.terminal import print_json, printable
from crawlmill.data.card import VERDICTS, cell_name
from crawlmill.data.dataset import Dataset
from crawlmill.data.filling import OrderStatus
from crawlmill.data.forgetting import Receipt
from crawlmill.data.plan import describe_left_out


def describe_dataset(dataset: Dataset) -> str:
    manifest = dataset.manifest
    files = (
        f"{manifest['sequences']:,} sequences"
        if "sequences" in manifest
        else f"{len(manifest['shards']):,} shard(s)"
    )
    size = f"{dataset.tokens:,} tokens of {dataset.documents:,} documents in {files}"
    return "\n".join(map(printable, [f"Dataset {dataset.path}: {size}.", *_notes(manifest)]))


def print_plan(plan: dict[str, Any]) -> None:
    rows = [
        (
            cell_name(cell["labels"]),
            f"{cell['weight']:.2%}",
            *(f"{cell[key]:,}" for key in ("target", "supply", "shortfall", "tokens", "documents")),
            "" if cell["threshold"] is None else f"{cell['threshold']:.4g}",
        )
        for cell in sorted(plan["cells"], key=lambda cell: -cell["weight"])
    ]
    print_table(
        sys.stdout,
        ("Cell", "Weight", "Target", "Supply", "Shortfall", "Taken", "Documents", "Threshold"),
        rows,
    )
    print(
        f"\nPool version {plan['pool_version']} gives {plan['tokens']:,} tokens "
        f"of {plan['documents']:,} documents."
    )
    for note in _notes(plan):
        print(printable(note))


def _notes(plan: dict[str, Any]) -> Iterator[str]:
    if left_out := describe_left_out(plan["left_out"]):
        yield f"Documents left out before choosing: {left_out}."
    if plan["tokens"] < plan["budget"]:
        yield f"That is short of the budget of {plan['budget']:,}."
    elif short := [cell["shortfall"] for cell in plan["cells"] if cell["shortfall"]]:
        share = sum(short) / plan["budget"]
        warning = "warning: the mixture is not met: " * (share > 0.1)
        yield f"{warning}{len(short):,} cell(s) fall short by {sum(short):,} tokens ({share:.0%}); others make up for it."
    if repeats := plan["documents"] - plan["distinct_documents"]:
        yield f"{repeats:,} of the documents are repeats."
    if report := plan["contamination"]:
        yield f"{report['documents']:,} documents overlap evaluation sets; {report['cut']:,} are only cut."
        for each in report["sets"]:
            counts = ", ".join(f"{each[kind]:,} {kind.replace('_', ' ')}" for kind in VERDICTS)
            yield f"  Samples of {each['file']}: {counts}"


def print_orders(statuses: list[OrderStatus], json: bool) -> None:
    orders: list[dict[str, Any]] = [
        {
            "name": status.name,
            "datasets": status.datasets,
            "filled": status.filled,
            "state": _state(status),
            "order": status.order.model_dump(mode="json"),
            "cells": [cell.model_dump() for cell in status.supply.cells] if status.supply else [],
        }
        for status in statuses
        if status.order
    ]
    if json:
        print_json(orders)
        return
    rows = [
        (
            o["name"],
            o["state"],
            f"{o['order']['request']['budget']:,}",
            f"{o['datasets']:,}",
            f"{o['filled']:.0%}",
        )
        for o in orders
    ]
    print_table(sys.stdout, ("Order", "State", "Tokens each", "Datasets", "Next one"), rows, first_number=2)


def _state(status: OrderStatus) -> str:
    if status.order and status.order.count and status.datasets >= status.order.count:
        return "complete"
    if not status.supply:
        return "failed" if status.error else "not planned yet"
    if not status.supply.cells:
        return f"waiting: {status.supply.waits_for or 'no document is left'}"
    neediest = max(status.supply.cells, key=lambda cell: cell.target - cell.supply - cell.arrived)
    return f"waiting for {cell_name(neediest.labels)}" if neediest.labels else "waiting"


def print_receipt(receipt: Receipt) -> None:
    is_real, unmatched = receipt.takedown is not None, set(receipt.unmatched)
    remedy = "mend the error and run this again" if receipt.errors else "pass --recut"
    lines = [
        f"Takedown {receipt.takedown}, {receipt.time}" if is_real else "Dry run: nothing was changed.",
        *(
            f"  {target}" + ": no row of the pool matches it" * (target in unmatched)
            for target in receipt.targets
        ),
        *["A document without a URL is named by the id that `crawlmill explain` shows."] * (not receipt.rows),
        f"{'Removed' if is_real else 'To remove'} from {receipt.files:,} file(s) of the pool: "
        f"{receipt.rows:,} row(s), with {receipt.documents:,} kept document(s), "
        f"{receipt.rewrites:,} rewrite(s) and {receipt.tokens:,} tokens.",
        *["Later runs will keep them out. The inputs themselves are untouched."] * is_real,
        *(
            f"Not committed, and cleared at its lane's next commit: {file}"
            for file in receipt.uncommitted_files
        ),
        *(f"The unfinished cut {name} held them and is discarded." for name in receipt.discarded_cuts),
        *(f"{name} may have quoted them and is deleted." for name in receipt.deleted_reports),
        *(
            f"Dataset {name} held {held:,} and is cut afresh, to {receipt.recut[name]:,} tokens."
            if name in receipt.recut
            else f"Dataset {name} still holds {held:,} forgotten document(s): {remedy}, or delete it."
            for name, held in receipt.datasets.items()
        ),
        *(
            f"The run {name} was trained on such a dataset, and its model stays as it is."
            for name in receipt.runs
        ),
        *["No dataset holds a forgotten document."] * (not receipt.datasets and not receipt.errors),
        *(f"error: {error}" for error in receipt.errors),
    ]
    print("\n".join(map(printable, lines)))
