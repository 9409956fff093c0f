"""What `label` can apply: classifiers, scorers, an LLM's annotations, and clusters."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from crawlmill.core.errors import UsageError
from crawlmill.core.extras import require
from crawlmill.core.rows import STRING
from crawlmill.core.settings import Settings
from crawlmill.data.annotations import read_annotations
from crawlmill.data.corpus import Corpus
from crawlmill.data.epochs import measure
from crawlmill.data.labels import RESCORED, SCORER
from crawlmill.models.card import ColumnName
from crawlmill.models.classifier import Classifier
from crawlmill.models.fetch import digest
from crawlmill.models.load import UNNAMED, choose_head, load_heads
from crawlmill.models.scorer import scorer_from
from crawlmill.models.taxonomies import TAXONOMIES, whole_taxonomy
from crawlmill.stages.domains.stage import columns_from

BY_EMBEDDINGS = ("likeness", "uniqueness")


class LabelOptions(Settings):
    """The options of `label` that decide its values."""

    name: ColumnName | None = None
    model: str | None = None
    head: str | None = None
    positive_label: str | None = None
    remote_code: bool = False
    annotations: str | None = None
    score: Literal["perplexity", "top-logits", "likeness", "uniqueness"] | None = None
    positives: list[str] = Field([])  # for likeness
    hosts: str | None = None
    clusters: int | None = Field(None, ge=2)
    sample: int = 100_000  # documents that the clusters are fitted to
    seed: int = 0


@dataclass(frozen=True)
class Labeller:
    columns: dict[str, list[str] | None]
    identity: object  # equal for labellers that give the same values
    apply: Callable[[pa.Table], dict[str, pa.Array]]  # to kept rows
    reads: tuple[str, ...] = ("url", "text")


def choose_labeller(corpus: Corpus, source: LabelOptions) -> tuple[str, Labeller]:
    """With the name that its columns go by."""
    name = source.name
    if source.annotations:
        return (name := name or source.annotations), _from_annotations(corpus, source.annotations, name)
    if source.hosts:
        from crawlmill.jobs.label.hosts import host_labeller

        return (name := name or "host_score"), host_labeller(source.hosts, name)
    assert source.model
    if source.score:
        require("distill,neural", "--score")
        from crawlmill.jobs.label import scores

        name = name or {"perplexity": "log_likelihood", "top-logits": "top_logits"}.get(
            source.score, source.score
        )
        if source.score in BY_EMBEDDINGS:
            return name, (scores.by_likeness if source.score == "likeness" else scores.by_uniqueness)(
                corpus, source, name
            )
        return name, scores.by_causal_model(source, name)
    if source.clusters:
        require("distill,neural", "--clusters")
        from crawlmill.jobs.label.clusters import cluster_labeller

        return (name := name or "cluster"), cluster_labeller(corpus, source, name)
    heads = load_heads(source.model, source.remote_code)
    if source.head and source.head not in heads:
        raise UsageError(
            source.model, f"it has no head named {source.head}", f"Use one of: {', '.join(heads)}."
        )
    if only := source.head or (name if name in heads or len(heads) == 1 else None):
        heads = {only if only in heads else UNNAMED: choose_head(heads, only, source.model)}
    if name is None and UNNAMED in heads:
        raise UsageError(source.model, "it does not name its column", "Give --name.")
    if len(heads) == 1:
        [(head, classifier)] = heads.items()
        name, identity = name or head, (digest(source.model), head)
        if source.positive_label or name in RESCORED or len(classifier.labels) == 1:
            return name, _from_scorer(classifier, source, name, identity)
        return name, _from_classifiers({name: classifier}, source.model, identity)
    if source.positive_label or name in RESCORED:
        raise UsageError(source.model, "a score needs one head", f"Give --head, of: {', '.join(heads)}.")
    named = {f"{name}_{head}" if name else head: classifier for head, classifier in heads.items()}
    return name or "_".join(heads)[:40], _from_classifiers(named, source.model, digest(source.model))


def score_labeller(
    name: str, identity: str, score: Callable[[pa.Table], Any], reads: tuple[str, ...] = ("text",)
) -> Labeller:
    return Labeller(
        {name: None},
        identity,
        lambda rows: _scores(name, pa.array(score(rows), pa.float64()), identity),
        reads,
    )


def _texts(rows: pa.Table) -> tuple[pa.Array, pa.Array]:
    return rows["text"].combine_chunks(), rows["url"].combine_chunks()


def _from_classifiers(classifiers: dict[str, Classifier], reference: str, identity: object) -> Labeller:
    classify = columns_from(classifiers, dict.fromkeys(classifiers, reference))
    columns: dict[str, list[str] | None] = {
        name: list(TAXONOMIES.get(name) or whole_taxonomy(each.labels, name))
        for name, each in classifiers.items()
    }
    return Labeller(columns, identity, lambda rows: classify(*_texts(rows)))


def _from_scorer(
    classifier: Classifier, source: LabelOptions, name: str, identity: tuple[str, str]
) -> Labeller:
    score = scorer_from(classifier, str(source.model), source.positive_label)
    scorer = measure(source.positive_label, [identity[0]])
    return Labeller(
        {name: None}, (identity, scorer), lambda rows: _scores(name, pa.array(score(*_texts(rows))), scorer)
    )


def _scores(name: str, scores: pa.Array, scorer: str) -> dict[str, pa.Array]:
    if name not in RESCORED:
        return {name: scores}
    return {"quality": scores, SCORER: pc.if_else(scores.is_valid(), pa.scalar(scorer, STRING), None)}


def _from_annotations(corpus: Corpus, given: str, name: str) -> Labeller:
    """Documents that were not annotated get no value."""
    annotations = read_annotations(corpus.store, given)
    ids, probabilities = annotations.read(corpus.store)
    if name == "rewrite_quality" or (
        name in TAXONOMIES and tuple(annotations.classes or ()) != TAXONOMIES[name]
    ):
        raise UsageError(given, f"these annotations cannot stand in for {name}", "Give another --name.")
    if name == "quality" and annotations.classes:
        raise UsageError(given, "these annotations are classes, not scores", "Give another --name.")
    place_of = {id_: place for place, id_ in enumerate(ids.to_pylist())}
    top, chances = (
        pa.array(probabilities.argmax(axis=1).astype(np.int32)),
        pa.array(probabilities.max(axis=1)),
    )

    def apply(rows: pa.Table) -> dict[str, pa.Array]:
        places = pa.array(map(place_of.get, rows["id"].to_pylist()), pa.int64())
        if annotations.classes is None:
            return _scores(name, chances.take(places), annotations.task)
        return {
            name: pa.array(annotations.classes, STRING).take(top.take(places)),
            f"{name}_confidence": chances.take(places),
            f"{name}_id": top.take(places),
        }

    return Labeller({name: annotations.classes}, (annotations.task, len(ids)), apply, ("id",))
