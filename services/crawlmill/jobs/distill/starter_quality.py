"""The starter quality model: a ridge regression on words that tells explanations from other web text.

The positives are short and open with a question, and web pages are long. A model trained on them as they are
learns just that. So answers also appear alone, pages are cut to the positives' lengths, and the question
mark is no feature.
"""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from sklearn.linear_model import Ridge
from sklearn.utils.class_weight import compute_sample_weight

from crawlmill.core.rows import STRING
from crawlmill.jobs.distill.auc import auc
from crawlmill.jobs.distill.excerpts import excerpt, without_questions
from crawlmill.jobs.distill.fit import Example, design, quantise
from crawlmill.models.linear import LinearClassifier
from crawlmill.models.taxonomies import FORMATS
from crawlmill.text.features import Group
from crawlmill.text.vectors import Floats

EXPLAINING_FORMATS = {FORMATS.index(name) for name in ("Academic Writing", "Knowledge Article", "Tutorial")}
WHOLE_PAGE_SHARE = 0.45  # of negatives that also appear uncut, at which length hardly moves a score
PENALTY = 15
LOGIT_OF_TARGET = 3  # spreads the scores over 0 to 1. They rank texts, and are not calibrated.
SHORTEST_TESTED = 100  # characters, once questions are removed


@dataclass(frozen=True)
class Separation:
    """The AUC of one kind of text against web pages."""

    texts: int
    as_given: float
    without_questions: float  # on both sides
    lengths_matched: float  # without questions too
    other_corpus: float  # as given, against pages from a corpus that gave no negatives


def train_quality(answered: Sequence[str], pages: Sequence[Example]) -> LinearClassifier:
    """Each of `answered` is a question, a blank line and the answer."""
    rng = random.Random(0)
    positives = [*answered, *(text.partition("\n\n")[2] or text for text in answered)]
    lengths, negatives = list(map(len, positives)), []
    for page in pages:
        if page.get("format_id") in EXPLAINING_FORMATS:
            positives.append(excerpt(page["text"], rng.choice(lengths), rng))
        else:
            negatives += [excerpt(page["text"], rng.choice(lengths), rng) for _ in range(2)]
            negatives += [page["text"]] * (rng.random() < WHOLE_PAGE_SHARE)
    texts = pa.array(positives + negatives, STRING)
    data = design(texts, pa.nulls(len(texts), STRING), {Group.WORD: 3}, ignored=["?"])
    emphasis = data.emphasis(data.rarity, {Group.WORD: 1})
    targets = np.repeat([1, -1], [len(positives), len(negatives)])
    balance = compute_sample_weight("balanced", targets)
    ridge = Ridge(PENALTY).fit(data.vectors.multiply(emphasis).tocsr(), targets, balance)
    logits = np.array([0, LOGIT_OF_TARGET])
    weights = np.outer(ridge.coef_ * emphasis, logits)
    return quantise(("cc", "hq"), data.vocabulary, weights, ridge.intercept_ * logits)


def scores(model: LinearClassifier, texts: Sequence[str]) -> Floats:
    return model.predict(pa.array(texts, STRING), pa.nulls(len(texts), STRING))[:, model.labels.index("hq")]


def separation(
    model: LinearClassifier, texts: Sequence[str], web: Sequence[str], other_corpus: Sequence[str]
) -> Separation:
    rng = random.Random(0)
    plain, plain_web = (
        [rest for text in side if len(rest := without_questions(text)) >= SHORTEST_TESTED]
        for side in (texts, web)
    )
    matched = [excerpt(text, len(rng.choice(plain)), rng) for text in plain_web]
    pairs = (texts, web), (plain, plain_web), (plain, matched), (texts, other_corpus)
    return Separation(len(texts), *(auc(scores(model, good), scores(model, bad)) for good, bad in pairs))


def benchmark_kinds(benchmarks: Mapping[str, Sequence[Example]]) -> dict[str, list[str]]:
    """Instructions and explanations from evaluation sets. No model may train on these."""

    def solved(*names: str) -> list[str]:
        rows = (row for name in names for row in benchmarks[name])
        texts = (f"{row['query'].removeprefix('Question: ')} {row['choices'][row['gold']]}" for row in rows)
        return [text for text in texts if len(text) >= 200]

    def passages(name: str, field: str) -> list[str]:
        prompts = (row[field].partition(": ")[2] for row in benchmarks[name])
        return sorted({prompt.partition("\nQuestion")[0] for prompt in prompts})

    return {
        "wikiHow steps (HellaSwag)": [
            text.partition(": ")[2] for text in solved("hellaswag") if ": How to " in text
        ],
        "Practical advice (PIQA)": solved("piqa"),
        "Solved exam questions (MMLU, ARC)": solved("mmlu", "arc_challenge", "arc_easy"),
        "Wikipedia passages (BoolQ, SQuAD)": passages("boolq", "query") + passages("squad", "context"),
    }
