"""Trains linear models on soft labels, a batch at a time, so memory does not grow with the examples."""

import logging
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from crawlmill.jobs.distill.examples import Examples, Lessons, Places
from crawlmill.jobs.distill.fit import FEWEST_TEXTS, SHARES, Design, as_matrix, calibrated, design, quantise
from crawlmill.jobs.distill.grading import grade, merit
from crawlmill.jobs.distill.word_vectors import load_word_vectors
from crawlmill.models.classifier import softmax
from crawlmill.models.linear import LinearClassifier
from crawlmill.text.vectors import Floats

log = logging.getLogger(__name__)

EPOCHS, BATCH = 5, 64
RATE = 4.0
MEANING_RATES = {"topic": 0.1, "format": 0.0}  # against that, for each way of weighing the features
FEWEST_STEPS = 200  # of a stage. A small set gets more epochs.
DESIGN_PAGES = 20_000  # that decide the features


@dataclass
class _Learner:
    """Softmax regression by gradient descent. Its inputs are the features, and the meaning of the words."""

    emphasis: Floats
    meanings: Floats
    meaning_rate: float
    weights: Floats
    by_meaning: Floats
    bias: Floats

    def step(
        self, vectors: sparse.csr_array, present: Places, meaning: Floats, targets: Floats, rate: float
    ) -> None:
        """`vectors` has a column for each feature that is `present` in the batch."""
        weights = self.weights[present]
        found = softmax(vectors @ weights + meaning @ self.by_meaning + self.bias)
        error = rate * (targets - found * targets.sum(axis=1, keepdims=True))
        self.weights[present] = weights + self.emphasis[present, None] ** 2 * (vectors.T @ error)
        self.by_meaning += self.meaning_rate * meaning.T @ error
        self.bias += error.mean(axis=0)

    def folded(self) -> tuple[Floats, Floats]:
        return self.weights + self.meanings @ self.by_meaning, self.bias.copy()


def train_linear(lessons: Lessons, epochs: int | None, seed: int) -> dict[str, LinearClassifier]:
    """The models share a vocabulary, so that one pass over a text serves them all."""
    rng, word_vectors = np.random.default_rng(seed), load_word_vectors()
    sample = lessons.stages[0].places[:DESIGN_PAGES]
    data = design(*lessons.pages.take(sample), FEWEST_TEXTS, known_words=word_vectors.keys)
    meanings = word_vectors.by_feature(data)
    words = np.flatnonzero(meanings.any(axis=1))
    # Nobody knows beforehand whether a taxonomy goes by subject or by form, so each head tries both.
    learners = {
        (head, kind): _learner(data, meanings, lessons.stages[0].targets[head][sample], kind)
        for head in lessons.heads
        for kind in SHARES
    }
    best: dict[str, tuple[float, str, Floats, Floats]] = {}
    for number, stage in enumerate(lessons.stages):
        for head in stage.targets.keys() & best.keys():  # go on from the first stage's best epoch
            _, kind, weights, bias = best.pop(head)
            start = learners[head, kind]
            learners = {key: each for key, each in learners.items() if key[0] != head}
            learners[head, kind] = replace(start, weights=weights, by_meaning=0 * start.by_meaning, bias=bias)
        active = {key: each for key, each in learners.items() if key[0] in stage.targets}
        batches = -(-len(stage.places) // BATCH)
        rounds = epochs or (EPOCHS if number else min(max(EPOCHS, FEWEST_STEPS // batches), 10 * EPOCHS))
        log.info("Stage %d: %d epochs over %s documents.", number + 1, rounds, f"{len(stage.places):,}")
        for epoch in range(rounds):
            for step, places in enumerate(np.array_split(rng.permutation(stage.places), max(batches, 1))):
                vectors, present = _compact(as_matrix(data.vocabulary, *lessons.pages.take(places)))
                is_word = np.isin(present, words, kind="table")
                meaning = vectors[:, is_word] @ meanings[present[is_word]]
                rate = RATE * (1 - (epoch * batches + step) / max(rounds * batches, 1)) / (1 + 3 * number)
                for (head, _), learner in active.items():
                    learner.step(vectors, present, meaning, stage.targets[head][places], rate)
            for (head, kind), learner in active.items():
                weights, bias = learner.folded()
                model = quantise(lessons.heads[head], data.vocabulary, weights, bias)
                targets, found = _answers(model, head, lessons, lessons.validation)
                if (score := merit({head: grade(model.labels, targets, found)})) >= best.get(head, [0])[0]:
                    best[head] = score, kind, weights, bias
    models = {
        head: quantise(names, data.vocabulary, *best[head][2:]) for head, names in lessons.heads.items()
    }
    return {
        head: _calibrated(m, *_answers(m, head, lessons, lessons.validation)) for head, m in models.items()
    }


def _calibrated(model: LinearClassifier, targets: Floats, found: Floats) -> LinearClassifier:
    known = targets.any(axis=1)
    return calibrated(model, found[known], targets[known].argmax(axis=1), least=0.25)


def _learner(data: Design, meanings: Floats, targets: Floats, kind: str) -> _Learner:
    selectivity = data.selectivity(targets[:, targets.any(axis=0)] if targets.any() else targets + 1)
    shares = {group: share / sum(SHARES[kind].values()) for group, share in SHARES[kind].items()}
    emphasis = data.emphasis(data.rarity * np.nan_to_num(selectivity, nan=1), shares).astype(np.float32)
    weights, by_meaning = (np.zeros((size, targets.shape[1]), np.float32) for size in meanings.shape)
    return _Learner(
        emphasis, meanings, MEANING_RATES[kind], weights, by_meaning, np.log(targets.mean(axis=0) + 1e-4)
    )


def _compact(vectors: sparse.csr_array) -> tuple[sparse.csr_array, Places]:
    """Without its empty columns, and which the others are."""
    is_present = np.zeros(vectors.shape[1], bool)
    is_present[vectors.indices] = True
    present, columns = np.flatnonzero(is_present), is_present.cumsum(dtype=np.int32)[vectors.indices] - 1
    return sparse.csr_array(
        (vectors.data, columns, vectors.indptr), (vectors.shape[0], len(present))
    ), present


def _answers(
    model: LinearClassifier, head: str, lessons: Lessons, examples: Examples
) -> tuple[Floats, Floats]:
    return examples.targets[head][examples.places], model.predict(*lessons.pages.take(examples.places))
