"""What a selection comes to: what `--dry-run` shows, and a manifest records."""

from typing import Any

from crawlmill.core.settings import Settings
from crawlmill.data.vocabulary import Vocabulary


class CellPlan(Settings):
    """Amounts are in the dataset's tokens."""

    labels: dict[str, str | None]
    weight: float
    pool_share: float  # of the tokens that are left after filtering and cleaning
    target: int  # its weight of the budget
    supply: int  # what passes the quality rule too, counted once
    shortfall: int  # of the target, what neither repeats nor the up-sampling cap allow
    quota: int  # once the shortfalls are shared out
    tokens: int
    documents: int
    share: float  # of the dataset's tokens
    threshold: float | None  # the lowest quality taken


class Plan(Settings):
    pool_version: str
    budget: int
    tokens: int  # end-of-text tokens included, padding not
    documents: int  # repeats included
    distinct_documents: int
    left_out: dict[str, int]  # documents of the whole pool, by reason
    tokenizer: Vocabulary
    cells: list[CellPlan]
    contamination: dict[str, Any] | None

    @property
    def shortfall(self) -> int:
        return sum(cell.shortfall for cell in self.cells)


def describe_left_out(left_out: dict[str, int]) -> str:
    names = {reason: reason.replace("_", " ") for reason in left_out} | {
        "filtered": "outside its conditions, origins or split"
    }
    return ", ".join(f"{count:,} {names[reason]}" for reason, count in left_out.items() if count)
