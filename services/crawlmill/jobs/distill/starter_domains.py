"""The starter topic and format models: linear SVMs that imitate WebOrganizer's classifiers."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC

from crawlmill.core.rows import STRING
from crawlmill.jobs.distill.fit import FEWEST_TEXTS, SHARES, Example, calibrated, design, host_folds, quantise
from crawlmill.jobs.distill.grading import CONFIDENT
from crawlmill.jobs.distill.word_vectors import load_word_vectors
from crawlmill.models.linear import LinearClassifier
from crawlmill.models.taxonomies import TAXONOMIES
from crawlmill.text.vectors import Floats

FOLDS = 10
MEANING_SHARE = 0.7  # of a regression on word vectors, which folds into the weights of the SVM


@dataclass(frozen=True)
class Agreement:
    """With the given labels, on hosts not trained on."""

    on_confident: float
    on_all: float
    on_confident_without_url: float
    confident_pages: int


def build_domain_models(pages: Sequence[Example]) -> dict[str, tuple[LinearClassifier, Agreement]]:
    """Models trained on all the pages, measured and calibrated by cross-validation over hosts."""
    folds = host_folds(pages, FOLDS)
    order = np.argsort(folds, kind="stable")
    results = []
    for fold in np.unique(folds):
        models = train_domains(list(compress(pages, folds != fold)))
        texts, urls = _columns(list(compress(pages, folds == fold)))
        results.append({axis: _predictions(model, axis, texts, urls) for axis, model in models.items()})
    built = {}
    for axis, model in train_domains(pages).items():
        with_url, without_url = np.concatenate([result[axis] for result in results], axis=1)
        truth, confidence = _labels([pages[at] for at in order], axis)
        agrees, confident = with_url.argmax(axis=1) == truth, confidence >= CONFIDENT
        blind = (without_url.argmax(axis=1) == truth)[confident]
        agreement = Agreement(agrees[confident].mean(), agrees.mean(), blind.mean(), int(confident.sum()))
        built[axis] = calibrated(model, with_url, truth, least=1), agreement
    return built


def train_domains(pages: Sequence[Example]) -> dict[str, LinearClassifier]:
    """The models share a vocabulary, so that one pass over a text serves both."""
    word_vectors = load_word_vectors()
    data = design(*_columns(pages), FEWEST_TEXTS, known_words=word_vectors.keys)
    models = {}
    for axis, names in TAXONOMIES.items():
        truth, confidence = _labels(pages, axis)
        emphasis = data.emphasis(
            data.rarity * data.selectivity(truth[:, None] == np.unique(truth)), SHARES[axis]
        )
        vectors = data.vectors.multiply(emphasis).tocsr()
        vectors.eliminate_zeros()
        svm = LinearSVC(C=0.5, tol=0.05, dual=True, random_state=0).fit(vectors, truth, confidence**2)
        weights, bias = (svm.coef_ * emphasis).T, svm.intercept_
        if axis == "topic":  # a format does not gain from what words mean
            meanings = word_vectors.by_feature(data)
            targets = np.where(truth[:, None] == svm.classes_, 1, -1)
            ridge = Ridge(5).fit(data.vectors @ meanings, targets, confidence**2)
            weights += MEANING_SHARE * meanings @ ridge.coef_.T
            bias += MEANING_SHARE * ridge.intercept_
        models[axis] = quantise([names[number] for number in svm.classes_], data.vocabulary, weights, bias)
    return models


def _predictions(model: LinearClassifier, axis: str, texts: pa.Array, urls: pa.Array) -> Floats:
    """With URLs and without: a probability for each text and each id of the taxonomy."""
    names = TAXONOMIES[axis]
    table = np.full((2, len(texts), len(names)), 1e-9, np.float32)
    columns = [names.index(label) for label in model.labels]
    table[:, :, columns] = [model.predict(texts, given) for given in (urls, pa.nulls(len(urls), STRING))]
    return table


def _columns(pages: Sequence[Example]) -> tuple[pa.Array, pa.Array]:
    return pa.array([page["text"] for page in pages], STRING), pa.array(
        [page["url"] for page in pages], STRING
    )


def _labels(pages: Sequence[Example], axis: str) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    ids, confidences = ([page[f"{axis}_{field}"] for page in pages] for field in ("id", "confidence"))
    return np.array(ids), np.array(confidences)
