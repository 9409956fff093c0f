"""The commands that look into a store. Their output goes to stdout."""

import sys
from typing import Annotated, Any

from typer import Argument, Option

from crawlmill.cli.options import Json, StoreArgument
from crawlmill.cli.terminal import print_json, printable
from crawlmill.core.errors import CrawlmillError, UsageError

PREVIEW_CHARACTERS = 300


def dump(
    store: StoreArgument,
    dropped: Annotated[bool, Option("--dropped", help="The dropped rows instead.")] = False,
    everything: Annotated[bool, Option("--all", help="Kept and dropped rows.")] = False,
    dataset: Annotated[str | None, Option(metavar="NAME", help="A dataset's rows, in its order.")] = None,
) -> None:
    """Print the kept rows as JSON lines."""
    from crawlmill import inspecting
    from crawlmill.data.rows import as_json

    if dropped + everything + (dataset is not None) > 1:
        raise UsageError("dump", "--dropped, --all and --dataset exclude each other", "Give one at most.")
    rows = inspecting.dump(store, "all" if everything else "dropped" if dropped else "kept", dataset=dataset)
    sys.stdout.buffer.writelines(map(as_json, rows))
    sys.stdout.flush()


def stats(
    store: StoreArgument,
    compare: Annotated[
        tuple[str, str] | None,
        Option(metavar="COLUMN COLUMN", help="Their NMI and NPMI instead. STORE may then be a mixture file."),
    ] = None,
    json: Json = False,
) -> None:
    """Show what each step removed and what the pool holds."""
    from crawlmill import inspecting
    from crawlmill.cli.label_tables import print_association, print_rewrites
    from crawlmill.cli.tables import print_details, print_summary
    from crawlmill.data.association import compare_columns

    if compare:
        (print_json if json else print_association)(compare_columns(store, *compare))
        return
    figures = inspecting.stats(store)
    if json:
        print_json(figures)
        return
    print_summary(figures, sys.stdout)
    print_details(figures, sys.stdout)
    if figures.rewrites:
        print_rewrites(figures.rewrites)


def explain(
    store: StoreArgument,
    url: Annotated[str, Argument(help="A page's URL, a record's id, or an HTML or text file.")],
    json: Json = False,
) -> None:
    """Tell what became of a page, and why."""
    from crawlmill import inspecting
    from crawlmill.data.rows import as_json

    if not (rows := inspecting.explain(store, url)):
        if inspecting.is_forgotten(store, url):
            raise CrawlmillError(
                url, "a takedown covers it", "The store keeps nothing of it, and later runs leave it out."
            )
        remedy = "It was in none of the inputs read so far; `crawlmill stats` lists unfinished ones."
        raise CrawlmillError(url, "no record in the store has this URL or id", remedy)
    if json:
        sys.stdout.buffer.writelines(map(as_json, rows))
        return
    for row in rows:
        print(printable(row["url"] or row["source_record_id"] or row["id"]))
        for title, fact in _facts(row).items():
            if fact:
                print(f"  {printable(title) + ':':9} {printable(fact)}")


def report(
    store: Annotated[str, Argument(help="A store, or a dataset's folder.")],
    dataset: Annotated[
        str | None, Option(metavar="NAME", help="Report on this dataset of the store.")
    ] = None,
    output: Annotated[
        str | None, Option(metavar="FILE", help="By default, report.html in the store.")
    ] = None,
) -> None:
    """Write one HTML page about a store or a dataset. It needs no network."""
    from crawlmill import inspecting

    print(printable(inspecting.report(store, dataset=dataset, output=output)))


def _facts(row: dict[str, Any]) -> dict[str, str | None]:
    place = {
        "id": row["id"],
        "source": f"{row['source']}, record {row['record']:,}",
        "language": row["language"],
    }
    place["rewrites"] = row["parent_id"] and f"the row {row['parent_id']}"
    if row["dropped_by"]:
        return {
            "fate": f"dropped by {row['dropped_by']} ({row['dropped_in']})",
            "because": row["drop_detail"],
            **place,
        }
    labels = {
        axis: f"{row[axis]} ({chance:.2f})"
        for axis in row
        if isinstance(chance := row.get(f"{axis}_confidence"), float) and not axis.startswith("input_")
    }
    return {
        "fate": f"kept, {row['tokens']:,} tokens",
        **place,
        "dedup": row["duplicate_bytes"] and f"cut {row['duplicate_bytes']:,} bytes of paragraphs seen before",
        "quality": None if row["quality"] is None else f"{row['quality']:.4f}",
        **labels,
        "datasets": ", ".join(row["in_datasets"]) or "none",
        "text": row["text"][:PREVIEW_CHARACTERS] + "..." * (len(row["text"]) > PREVIEW_CHARACTERS),
    }
