"""Evaluations, comparisons and proposals as tables for people."""

import shlex
import sys
from typing import TYPE_CHECKING

from crawlmill.cli.tables import print_table
from crawlmill.cli.terminal import printable
from crawlmill.data.card import cell_name

if TYPE_CHECKING:
    from crawlmill.jobs.evaluate.suite import Evaluation
    from crawlmill.jobs.regmix.steering import Proposal
    from crawlmill.training import Comparison


def print_evaluation(found: "Evaluation") -> None:
    rows = [
        (name, str(each.shots), f"{each.items:,}", f"{each.accuracy:.1%}", f"{each.bits_per_byte:.4f}")
        for name, each in found.tasks.items()
    ]
    if rows := rows + [(name, "", "", "missing", "") for name in found.missing]:
        print_table(sys.stdout, ("Task", "Shots", "Items", "Accuracy", "Bits per byte"), rows)
        totals = [
            (name, "lacks tasks" if v is None else f"{100 * v:.1f}")
            for name, v in found.aggregates.items()
            if v is not None or found.missing
        ]
        if totals:
            print_table(sys.stdout, ("Aggregate and baselines", "Score"), totals)
    if found.texts:
        texts = [
            (n, f"{t.tokens:,}", f"{t.perplexity:,.2f}", f"{t.bits_per_byte:.4f}")
            for n, t in found.texts.items()
        ]
        print_table(sys.stdout, ("Text", "Tokens", "Perplexity", "Bits per byte"), texts)
    if found.limit:
        print(f"\nOn at most {found.limit:,} items each, so not comparable with published scores.")


def print_comparison(found: "Comparison") -> None:
    rows = [
        (
            measure,
            *(f"{s.mean:.4f}" + f" ± {s.deviation or 0:.4f}" * (len(s.values) > 1) for s in spreads.values()),
        )
        for measure, spreads in found.scores.items()
    ]
    print_table(sys.stdout, ("Mean ± standard deviation", *next(iter(found.scores.values()))), rows)


def print_proposal(found: "Proposal", store: str, name: str) -> None:
    rows = sorted(zip(found.weights, found.shares, map(cell_name, found.domains), strict=True))
    table = [(domain, f"{share:.1%}", f"{weight:.1%}") for weight, share, domain in reversed(rows)]
    print_table(sys.stdout, ("Domain", "Of the pool", "Proposed"), table)
    print(f"\nPredicted bits per byte: {found.predicted:.4f}; for the pool, {found.predicted_for_pool:.4f}.")
    print(f"From {found.trust.runs} runs; {len(found.failed)} more failed." + " Settled." * found.is_settled)
    options = "--mixture", found.mixture, "--tokens", str(found.tokens), "--pool-version", found.pool_version
    print(printable(f"Next: {shlex.join(['crawlmill', 'mix', store, '--name', name, *options])}"))
