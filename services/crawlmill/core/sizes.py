"""Counts as people type them."""

import re
from decimal import Decimal

from crawlmill.core.errors import UsageError

_COUNT = re.compile(r"(\d+(?:_\d+)*(?:\.\d+)?(?:e\d\d?)?) ?([kmbt]?)", re.ASCII)
_SCALES = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9, "t": 10**12}


def count_in(given: int | str) -> int | None:
    """A positive whole number, from forms such as `200k`, `1.5B` and `2_000_000`."""
    match = _COUNT.fullmatch(str(given).strip().lower())
    value = Decimal(match[1]) * _SCALES[match[2]] if match else Decimal(0)
    return int(value) if 0 < value < 2**63 and value == int(value) else None


def parse_count(given: int | str, subject: str) -> int:
    if (count := count_in(given)) is None:
        raise UsageError(
            subject, f"{given!r} is not a positive count", "Write it like 200k, 1.5B or 2_000_000."
        )
    return count


def check_part(index: int, parts: int) -> None:
    if not 0 <= index < parts:
        raise UsageError("part", f"{index}/{parts} is none", "Count from 0: two parts are 0/2 and 1/2.")
