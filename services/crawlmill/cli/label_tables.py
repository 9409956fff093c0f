"""Students, labelings and rewrites as tables for people."""

import sys
from typing import TYPE_CHECKING

from crawlmill.cli.tables import print_table
from crawlmill.cli.terminal import printable
from crawlmill.data.association import Association
from crawlmill.data.rewrite_stats import RewriteStats

if TYPE_CHECKING:
    from crawlmill.jobs.distill.domains import StudentReport

SHOWN = 10


def _share(value: float | None) -> str:
    return "" if value is None else f"{value:.1%}"


def print_student(report: "StudentReport") -> None:
    print(f"Trained on {' and then '.join(f'{size:,}' for size in report.trained_on)} documents.")
    rows = [
        (
            head,
            kind,
            each.worst_class or "",
            f"{each.documents:,}",
            *map(_share, (each.accuracy, each.worst_class_accuracy)),
        )
        for head, found in report.heads.items()
        for kind, each in (("all", found.all), ("confident", found.confident))
    ]
    titles = "Head", "Held-out labels", "Worst class", "Documents", "Accuracy", "In that class"
    print_table(sys.stdout, titles, rows, first_number=3)
    for head, found in report.heads.items():
        cells = [
            (count, found.classes[row], found.classes[column])
            for row, counts in enumerate(found.confusion)
            for column, count in enumerate(counts)
            if count and row != column
        ]
        if confusions := [
            (truth, given, f"{n:,}") for n, truth, given in sorted(cells, reverse=True)[:SHOWN]
        ]:
            print_table(
                sys.stdout, (f"Teacher's {head}", "Student's", "Documents"), confusions, first_number=2
            )
    print("\nThe folder's report.json has the whole confusion matrix.")


def print_association(found: Association) -> None:
    print(printable(f"NMI of {' and '.join(found.columns)}: {found.nmi:.4f}"))
    pairs = found.pairs if len(found.pairs) <= 2 * SHOWN else [*found.pairs[:SHOWN], *found.pairs[-SHOWN:]]
    rows = [(pair.first, pair.second, f"{pair.share:.3%}", f"{pair.npmi:.2f}") for pair in pairs]
    print_table(sys.stdout, (*found.columns, "Of the tokens", "NPMI"), rows, first_number=2)


def print_rewrites(stats: RewriteStats) -> None:
    print(f"\nRewrites: {stats.usable:,} usable, of {stats.usable + sum(stats.dropped.values()):,}.")
    if stats.from_rejected_sources is not None:
        print(f"Of the best tenth, {stats.from_rejected_sources:.1%} have a source outside its best tenth.")
    if stats.score_correlation is not None:
        print(f"Rank correlation of their scores with their sources': {stats.score_correlation:.3f}")
    if stats.fidelity:
        print("Fidelity to the source:", ", ".join(f"{p} {value:.2f}" for p, value in stats.fidelity.items()))
    choices = [
        (
            way,
            f"{c.outputs:,}",
            f"{c.generated_tokens:,}",
            f"{c.keepers:,}",
            f"{c.kept_per_generated_token:.4f}",
        )
        for way, c in stats.choices.items()
    ]
    print_table(
        sys.stdout, ("Sources", "Outputs", "Generated", "Keepers", "Kept for each generated token"), choices
    )
    selected = [
        (origin, *(f"{value:,.0f}" for value in vars(each).values()))
        for origin, each in stats.selected.items()
    ]
    titles = "Best tenth", "Mean tokens", "Median", "Bigrams, equal documents", "Bigrams, equal words"
    print_table(sys.stdout, titles, selected)
