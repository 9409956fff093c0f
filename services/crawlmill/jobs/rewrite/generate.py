"""Spends a budget on rewrites. They wait in the store until they enter the pool."""

import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crawlmill.core.reporting import Progress, counter
from crawlmill.core.rows import STRING
from crawlmill.data.answers import Answers
from crawlmill.data.corpus import Corpus
from crawlmill.data.mixture import Mixture
from crawlmill.data.picking import EVERYTHING, pick
from crawlmill.data.vocabulary import choose_vocabulary
from crawlmill.jobs.asking import CHARACTERS_PER_TOKEN, Bill, estimate
from crawlmill.jobs.rewrite.parents import Outcome, Parents
from crawlmill.models.llm import Servers
from crawlmill.stages.annotator.desk import Desk
from crawlmill.stages.annotator.rewriting import Rewriter
from crawlmill.stages.quality.settings import QualitySettings
from crawlmill.stages.quality.stage import build_scorer

GUESSED_TOKENS = 1500  # generated for a document, until some have been


@dataclass(frozen=True)
class Budget:
    """For the documents that meet the conditions, those of earlier runs included."""

    documents: int = EVERYTHING
    tokens: int = EVERYTHING  # generated


def generate(
    corpus: Corpus,
    task: Rewriter,
    wanted: Mixture,
    budget: Budget,
    seed: int,
    guided_by: QualitySettings | None,
    servers: Servers,
    dry_run: bool,
    progress: Progress | None,
) -> Bill:
    answers = Answers(corpus.store, task.digest, task.schema).read()
    done = answers["id"].combine_chunks()
    counted = answers.filter(pc.is_in(done, pick(corpus, wanted, EVERYTHING, among=done)["id"]))
    bill, spent = Bill(False, len(counted)), int(counted["generated_tokens"].to_numpy().sum())
    documents, tokens = budget.documents - len(counted), budget.tokens - spent

    def usual_cost() -> float:
        guess = min(GUESSED_TOKENS, task.settings.max_tokens)
        return (guess + spent + bill.generated_tokens) / (1 + bill.earlier + bill.documents)

    def has_room(under_way: int) -> bool:
        is_affordable = bill.generated_tokens + under_way * usual_cost() < tokens
        return is_affordable and bill.documents + len(desk.failures) + under_way < documents

    expected = max(min(documents, math.ceil(tokens / usual_cost())), 0)
    picked = pick(corpus, wanted, expected + len(counted), seed)
    left = picked.filter(pc.invert(pc.is_in(picked["id"], done)))[:expected]
    if dry_run:
        pages = left["tokens"].to_numpy().clip(max=task.settings.max_characters // CHARACTERS_PER_TOKEN)
        return estimate(corpus, task, bill.earlier, pages, round(len(left) * usual_cost()))
    if not len(left):
        return bill
    sources = Parents(
        corpus, wanted, seed, bool(guided_by), "guided" in answers["chosen"].unique().to_pylist()
    )
    judge = _judge(corpus, guided_by) if guided_by else None
    if judge:
        sources.outcomes = _earlier_outcomes(corpus, task, answers)
    is_by_tokens = documents > expected
    advance = counter(progress, "Rewriting", tokens if is_by_tokens else len(left))
    with closing(Desk(corpus.store, servers, task)) as desk:
        for _, answer in desk.work_through(sources.documents(len(left), done), has_room):
            bill.documents += 1
            bill.prompt_tokens += answer["prompt_tokens"]
            bill.generated_tokens += answer["generated_tokens"]
            if reason := answer["row"].get("dropped_by"):
                bill.dropped[reason] = bill.dropped.get(reason, 0) + 1
            if judge:
                sources.outcomes[answer["id"]] = *judge(answer["row"]), answer["generated_tokens"]
            advance(answer["generated_tokens"] if is_by_tokens else 1)
    bill.errors = list(map(str, desk.failures))
    return bill


def _judge(corpus: Corpus, settings: QualitySettings) -> Callable[[dict[str, str]], tuple[float, int]]:
    """The score and the tokens that a row will have in the pool."""
    score = build_scorer(settings)
    tokenizer = choose_vocabulary(corpus).tokenizer

    def judge(row: dict[str, str]) -> tuple[float, int]:
        if "text" not in row:
            return np.nan, 0
        text, url = (pa.array([row[name]], STRING) for name in ("text", "url"))
        return float(score(text, url)[0]), int(tokenizer.count(text)[0])

    return judge


def _earlier_outcomes(corpus: Corpus, task: Rewriter, answers: pa.Table) -> dict[str, Outcome]:
    ours = Mixture.model_validate({"where": {"origin": "rewrite", "rewrite_task": task.digest}})
    usable = pick(corpus, ours, EVERYTHING, columns=["parent_id", "quality"])
    found = usable.take(pc.index_in(answers["id"], usable["parent_id"]))
    columns = found["quality"].to_numpy(), found["tokens"].fill_null(0), answers["generated_tokens"]
    return dict(zip(answers["id"].to_pylist(), map(tuple, np.column_stack(columns).tolist()), strict=True))
