"""A task's file as few-shot prompts."""

import random
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from crawlmill.data.evaluation_sets import gold_of, read_lines, text_in, texts_in
from crawlmill.jobs.evaluate.tasks import Kind, Task

SEED = 1234


@dataclass(frozen=True)
class Item:
    options: list[tuple[str, str]]  # each a context and its continuation
    gold: int
    category: str
    accepted: list[str]  # of a generated answer
    demonstrations: str = ""


def kind_of(row: dict[str, Any]) -> Kind | None:
    """None for plain text."""
    kinds: dict[str, Kind] = {
        "choices": "multiple_choice",
        "context_options": "schema",
        "continuation": "language_modeling",
        "answer": "generation",
    }
    return next((kind for field, kind in kinds.items() if field in row), None)


def read_items(task: Task, file: Path, limit: int | None) -> list[Item]:
    """An item's demonstrations are others of its category, and do not depend on the limit."""
    items = [item for _, item in read_lines(str(file), partial(_parse, task))]
    places: dict[str, list[int]] = defaultdict(list)
    for place, item in enumerate(items):
        places[item.category].append(place)
    prompts = []
    for place in sorted(random.Random(SEED).sample(range(len(items)), min(limit or len(items), len(items)))):
        peers, item = places[items[place].category], items[place]
        drawn = random.Random(f"{SEED} {place}").sample(peers, min(task.shots + 1, len(peers)))
        shown = [items[other] for other in drawn if other != place][: task.shots]
        text = task.preamble + task.separator.join("".join(each.options[each.gold]) for each in shown)
        lead = task.separator if text else ""
        options = [((lead + context).rstrip(), f" {continuation}") for context, continuation in item.options]
        prompts.append(replace(item, options=options, demonstrations=text))
    return prompts


def _parse(task: Task, row: dict[str, Any]) -> Item:
    accepted, gold = [], 0
    if task.kind == "schema":
        contexts, continuations = texts_in(row, "context_options"), texts_in(row, "continuation")[:1]
    elif task.kind == "multiple_choice":
        contexts, continuations = [text_in(row, "query")], texts_in(row, "choices")
    elif task.kind == "language_modeling":
        contexts, continuations = [text_in(row, "context")], texts_in(row, "continuation")[:1]
    else:
        accepted = texts_in(row, "answer") + (texts_in(row, "aliases") if row.get("aliases") else [])
        reasoning = (
            f"{row.get('chain_of_thought') or ''}".strip() + task.answer_mark if task.answer_mark else ""
        )
        contexts, continuations = [text_in(row, "context")], [reasoning + accepted[0].strip()]
    options = [
        (task.opening + a.strip() + task.delimiter, b.strip()) for a in contexts for b in continuations
    ]
    if task.kind in ("schema", "multiple_choice"):
        gold = gold_of({"gold": row.get("gold")}, len(options))
    return Item(options, gold, text_in(row, "category") if task.by_category else "", accepted)
