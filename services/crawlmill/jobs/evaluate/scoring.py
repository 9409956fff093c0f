"""A model's score on one task, or on plain text."""

import math
import re
import string
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from crawlmill.jobs.evaluate.prompts import Item
from crawlmill.jobs.evaluate.tasks import Task
from crawlmill.models.neural.causal import CausalModel, Likelihood, Request

_PUNCTUATION = re.compile(f"[{re.escape(string.punctuation)}‘’´`]")
_REASONING_SLACK = 10  # tokens beyond the longest right answer, as in llm-foundry


@dataclass(frozen=True)
class TaskScore:
    items: int
    shots: int
    accuracy: float
    bits_per_byte: float  # of the right answer


@dataclass(frozen=True)
class TextScore:
    documents: int
    tokens: int
    perplexity: float
    bits_per_byte: float


def requests_for(model: CausalModel, items: Sequence[Item]) -> list[list[Request]]:
    """Demonstrations, context and continuation are each tokenized by themselves."""
    groups = []
    for item in items:
        shown, *parts = model.encode(
            [item.demonstrations, *(text for option in item.options for text in option)]
        )
        groups.append([(model.start + shown + a, b) for a, b in zip(parts[::2], parts[1::2], strict=True)])
    return groups


def score_task(
    model: CausalModel, task: Task, items: Sequence[Item], advance: Callable[[int], None]
) -> TaskScore:
    requests = requests_for(model, items)
    found = model.likelihoods(requests, advance)
    if task.kind == "generation":
        most = max(len(group[0][1]) for group in requests) + _REASONING_SLACK * bool(task.answer_mark)
        texts = model.generate([group[0][0] for group in requests], most, task.stops)
        rights = [is_accepted(text, item.accepted, task) for text, item in zip(texts, items, strict=True)]
    elif task.kind == "language_modeling":
        rights = [group[0].is_greedy for group in found]
    else:
        means = [[each.total / max(each.tokens, 1) for each in group] for group in found]
        rights = [scores.index(max(scores)) == item.gold for scores, item in zip(means, items, strict=True)]
    bits = [_bits(group[item.gold], item) for group, item in zip(found, items, strict=True)]
    return TaskScore(len(items), task.shots, _by_category(rights, items), _by_category(bits, items))


def answer_bits(model: CausalModel, items: Sequence[Item]) -> float:
    """Only the right answers are scored."""
    rights = [[group[item.gold]] for group, item in zip(requests_for(model, items), items, strict=True)]
    return _by_category(
        [_bits(f, item) for [f], item in zip(model.likelihoods(rights), items, strict=True)], items
    )


def score_texts(model: CausalModel, texts: Sequence[str]) -> TextScore:
    """Every token counts once. A long text is cut into windows, which each begin with the token before."""
    total, tokens, step = 0.0, 0, model.context - 1
    for first in range(0, len(texts), 1000):
        sequences = [(model.start or [model.end]) + ids for ids in model.encode(texts[first : first + 1000])]
        windows = [ids[at : at + step + 1] for ids in sequences for at in range(0, len(ids) - 1, step)]
        for [found] in model.likelihoods([[(window[:1], window[1:])] for window in windows]):
            total, tokens = total + found.total, tokens + found.tokens
    size = sum(len(text.encode()) for text in texts)
    return TextScore(
        len(texts), tokens, math.exp(-total / max(tokens, 1)), -total / math.log(2) / max(size, 1)
    )


def is_accepted(output: str, accepted: Sequence[str], task: Task) -> bool:
    def plain(text: str) -> str:
        words = _PUNCTUATION.sub(" ", text.lower()).split()
        # DCLM would leave nothing of the answer "A", and so accept any output.
        return " ".join([word for word in words if word not in ("a", "an", "the")] or words)

    for stop in task.stops:
        output = output.partition(stop)[0]
    clean = plain if task.normalises else str.strip
    answer = output.rpartition(task.answer_mark)[2] if task.answer_mark else output
    return any(clean(answer).startswith(clean(each) or each) for each in accepted)


def _bits(found: Likelihood, item: Item) -> float:
    return -found.total / math.log(2) / len(item.options[item.gold][1].encode())


def _by_category(values: Sequence[float], items: Sequence[Item]) -> float:
    groups = defaultdict(list)
    for value, item in zip(values, items, strict=True):
        groups[item.category].append(value)
    return fmean(map(fmean, groups.values()))
