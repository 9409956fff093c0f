"""The samples of evaluation sets, from JSONL files in the layouts of DCLM's tasks."""

import gzip
import json
import re
import unicodedata
import zlib
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from crawlmill.core.errors import UsageError

Parsed = TypeVar("Parsed")

_LETTERED = re.compile(r"^([A-Z])\. +(.*)$", re.MULTILINE)
_LABELS = re.compile(r"\A(Question|Q): *|\s*(Choices|Answer|A):\s*\Z")


@dataclass(frozen=True)
class Sample:
    set: str  # its file
    line: int
    text: str  # the question with its right answer
    question: str
    options: tuple[str, ...]


def read_samples(file: str) -> Iterator[Sample]:
    """With their accents composed, as pages have them."""
    composed = partial(unicodedata.normalize, "NFC")
    for number, (text, question, options) in read_lines(file, _parse):
        yield Sample(file, number, composed(text), composed(question), tuple(map(composed, options)))


def read_lines(file: str, parse: Callable[[dict[str, Any]], Parsed]) -> Iterator[tuple[int, Parsed]]:
    """What `parse` makes of each line, with its number. It raises ValueError for one that does not fit."""
    number, found = 0, False
    try:
        with gzip.open(file) if file.lower().endswith(".gz") else Path(file).open("rb") as lines:
            for number, line in enumerate(lines, 1):
                if line.strip():
                    if line.removeprefix(BOM_UTF8).startswith(b"["):
                        raise UsageError(
                            file, "it is a JSON array", "Write one object on each line: `jq -c '.[]'` does."
                        )
                    if not isinstance(row := json.loads(line), dict):
                        raise ValueError("it is not a JSON object")
                    yield number, parse({name.strip().lower(): value for name, value in row.items()} | row)
                    found = True
    except (OSError, EOFError, zlib.error) as error:
        raise UsageError(file, f"it cannot be read: {error}", "Name a .jsonl or .jsonl.gz file.") from None
    except (json.JSONDecodeError, UnicodeError) as error:
        cause = f"line {number} is not JSON ({getattr(error, 'msg', 'it is not UTF-8')})"
        raise UsageError(file, cause, "Write one JSON object on each line, in UTF-8.") from None
    except ValueError as error:
        remedy = "Give query and choices; context_options or context, and continuation or answer; or text."
        raise UsageError(file, f"line {number} is no evaluation sample: {error}", remedy) from None
    if not found:
        raise UsageError(file, "it has no sample", "Leave it out.")


def _parse(row: dict[str, Any]) -> tuple[str, str, tuple[str, ...]]:
    if "choices" in row:
        question, options = text_in(row, "query"), texts_in(row, "choices")
        lettered = dict(_LETTERED.findall(question))
        if all(option in lettered for option in options):  # the options are in the query
            first = next(match for match in _LETTERED.finditer(question) if match[1] in options)
            question, options = question[: first.start()], [lettered[option] for option in options]
        answer = _gold(row, options) if row.get("gold") is not None else " ".join(options)
    elif "context_options" in row or "context" in row:
        question = (
            text_in(row, "context") if "context" in row else _gold(row, texts_in(row, "context_options"))
        )
        options = texts_in(row, "continuation" if "continuation" in row else "answer")
        answer = options[0]
    else:
        return text_in(row, "text"), "", ()
    question = _LABELS.sub("", question)
    return f"{question} {answer}", question, tuple(options)


def text_in(row: dict[str, Any], field: str) -> str:
    if not isinstance(value := row.get(field), str):
        raise _unfit(row, field, "a string")
    return value


def texts_in(row: dict[str, Any], field: str) -> list[str]:
    values = value if isinstance(value := row.get(field), list) else [value]
    if not (values and all(isinstance(each, str | int | float) for each in values)):
        raise _unfit(row, field, "a string or a list of them")
    return list(map(str, values))


def _unfit(row: dict[str, Any], field: str, wanted: str) -> ValueError:
    return ValueError(
        f"{field} is not {wanted}" if field in row else f"{field} is missing (found: {', '.join(row)[:200]})"
    )


def _gold(row: dict[str, Any], options: list[str]) -> str:
    return options[gold_of(row, len(options))]


def gold_of(row: dict[str, Any], options: int) -> int:
    if (gold := str(row.get("gold", 0)).removesuffix(".0")) not in map(str, range(options)):
        raise ValueError(f"gold is not a number from 0 to {options - 1}")
    return int(gold)
