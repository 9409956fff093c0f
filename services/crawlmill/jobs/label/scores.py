"""The quality scores that DCLM compares with its classifier. For each, higher is better."""

from itertools import islice

import numpy as np
import pyarrow as pa

from crawlmill.core.errors import UsageError
from crawlmill.core.files import digest_of
from crawlmill.data.corpus import Corpus
from crawlmill.data.mixture import Mixture
from crawlmill.data.picking import ANY_ORIGIN, pick
from crawlmill.data.pool_files import as_parquet, read_table
from crawlmill.jobs.input_texts import texts_of
from crawlmill.jobs.label.embeddings import embedded
from crawlmill.jobs.label.labellers import Labeller, LabelOptions, score_labeller
from crawlmill.models.fetch import digest, fetch_folder
from crawlmill.models.neural.causal import CausalModel
from crawlmill.models.neural.classifiers import Embedder
from crawlmill.stages.ingest.sources import find_inputs, open_source

TOP_LOGITS = 10
CLUSTER_SIZE = 2000  # on average. Documents are compared within their cluster only.


def by_causal_model(source: LabelOptions, name: str) -> Labeller:
    """On as much of each text as fits the context."""
    model = CausalModel(fetch_folder(str(source.model)), remote_code=source.remote_code)

    def score(rows: pa.Table) -> list[float]:
        start, room = model.start or [model.end], model.context - 1
        sequences = [
            ids[:room] for ids in model.encode([text[: 20 * room] for text in rows["text"].to_pylist()])
        ]
        if source.score == "top-logits":
            return [model.top_logits(start + ids, TOP_LOGITS) for ids in sequences]
        return [
            found.total / max(found.tokens, 1)
            for [found] in model.likelihoods([[(start, ids)] for ids in sequences])
        ]

    return score_labeller(name, digest_of(digest(str(source.model)), source.score), score)


def by_likeness(corpus: Corpus, source: LabelOptions, name: str) -> Labeller:
    """A logistic regression on embeddings, of the positives against as many of the pool's documents."""
    from sklearn.linear_model import LogisticRegression

    embed, store = Embedder(fetch_folder(str(source.model)), source.remote_code), corpus.store
    files = [*map(open_source, find_inputs(source.positives))]
    identity = digest_of(digest(str(source.model)), [file.id for file in files], source.sample, source.seed)
    # The first fit stays, so that scores mean the same as the pool grows.
    if not store.files.exists(stored := f"labels/likeness-{identity}.parquet"):
        if not (positives := [*islice(texts_of(source.positives), source.sample)]):
            raise UsageError("--positives", "they hold no text", "Name files of the text that you want.")
        good, (_, usual) = (
            embed(pa.array(positives)),
            embedded(corpus, pick(corpus, Mixture(), len(positives), source.seed), embed),
        )
        fit = LogisticRegression(C=10, class_weight="balanced", max_iter=1000)
        fit.fit(np.vstack([good, usual]), np.arange(len(good) + len(usual)) < len(good))
        store.files.create(stored, as_parquet(pa.table({"weight": np.append(fit.coef_, fit.intercept_)})))
    *weights, bias = read_table(store, stored)["weight"].to_pylist()
    return score_labeller(
        name, identity, lambda rows: 1 / (1 + np.exp(-embed(rows["text"].combine_chunks()) @ weights - bias))
    )


def by_uniqueness(corpus: Corpus, source: LabelOptions, name: str) -> Labeller:
    """SemDeDup: one less the highest cosine to a document of its cluster that is further from the centre."""
    from sklearn.cluster import KMeans

    if len(picked := pick(corpus, ANY_ORIGIN, source.sample + 1, source.seed)) > source.sample:
        cause = f"it has more than {source.sample:,} documents, whose embeddings must all be in memory"
        raise UsageError(corpus.store, cause, "Raise --sample, at about 5 kB for each.")
    ids, vectors = embedded(corpus, picked, Embedder(fetch_folder(str(source.model)), source.remote_code))
    fit = KMeans(-(-len(ids) // CLUSTER_SIZE), n_init=1, random_state=source.seed).fit(vectors)
    order, scores = (
        (vectors * fit.cluster_centers_[fit.labels_]).sum(axis=1).argsort(kind="stable"),
        np.ones(len(ids)),
    )
    for members in (order[fit.labels_[order] == cluster] for cluster in range(fit.n_clusters)):
        for first in range(0, len(members), 1000):
            cosines = vectors[members[first : first + 1000]] @ vectors[members[: first + 1000]].T
            scores[members[first : first + 1000]] = 1 - np.tril(cosines, first - 1).max(axis=1).clip(0, 1)
    known = dict(zip(ids, scores.tolist(), strict=True))  # exact copies were not picked, and get 0
    identity = digest_of(digest(str(source.model)), source.seed, sorted(ids))
    return score_labeller(
        name, identity, lambda rows: [known.get(id_, 0) for id_ in rows["id"].to_pylist()], ("id",)
    )
