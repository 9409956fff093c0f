"""A store's figures as tables for people."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TextIO

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from crawlmill.cli.terminal import printable
from crawlmill.data.stats import Share, Stats


def print_summary(stats: Stats, file: TextIO) -> None:
    """What each step removed, and which models ran."""
    left, total = stats.records, max(stats.records, 1)
    funnel = [("input", "", "", "", f"{left:,}")]
    for drop in stats.dropped:
        left -= drop.documents
        funnel.append(
            (drop.section, drop.reason, f"{drop.documents:,}", f"{drop.documents / total:.1%}", f"{left:,}")
        )
    print_table(file, ("Step", "Reason", "Removed", "Share", "Left"), funnel, first_number=2)
    print(f"Kept {stats.kept:,} of {stats.records:,} records: {stats.tokens:,} tokens.", file=file)
    if stats.trimmed:
        print(
            f"Dedup also cut {stats.trimmed_bytes:,} bytes of paragraphs from {stats.trimmed:,} of them.",
            file=file,
        )
    if stats.forgotten_ngrams:
        print(f"The dedup filter reached its limit and forgot {stats.forgotten_ngrams:,} n-grams.", file=file)
    for recipe in stats.recipes:
        models = [(section, model.reference) for section, used in recipe.models.items() for model in used]
        print_table(file, (f"Recipe {recipe.name}", "Model"), models, first_number=2)


def print_details(stats: Stats, file: TextIO) -> None:
    if stats.quality:
        print_table(
            file, ("Percentile", "Quality"), [(p, f"{score:.4f}") for p, score in stats.quality.items()]
        )
    columns = {"Topic": stats.topics, "Format": stats.formats, **stats.labels, "Dataset": stats.datasets}
    for title, shares in columns.items():
        if shares:
            rows = [_share_row(name, share, stats.tokens) for name, share in shares.items()]
            print_table(file, (title, "Documents", "Tokens", "Of the pool"), rows)
    states = [source.state for source in stats.sources]
    print(
        "\nSources:", ", ".join(f"{n:,} {state}" for state, n in Counter(states).items()) or "none", file=file
    )
    for source, state in zip(stats.sources, states, strict=True):
        if state != "finished":
            print(printable(f"  {source.path}: {'; '.join(source.damage) or state}"), file=file)


def _share_row(name: str, share: Share, total: int) -> tuple[str, ...]:
    return name, f"{share.documents:,}", f"{share.tokens:,}", f"{share.tokens / max(total, 1):.1%}"


def print_table(
    file: TextIO, titles: Sequence[str], rows: Iterable[Sequence[str]], first_number: int = 1
) -> None:
    columns = [
        Column(Text(printable(title)), justify="left" if index < first_number else "right", overflow="fold")
        for index, title in enumerate(titles)
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    print(file=file)
    Console(file=file, width=None if file.isatty() else 200).print(table)
