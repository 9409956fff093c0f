"""Domains that nobody defined: k-means on embeddings, as in WebOrganizer."""

import logging

import numpy as np
import pyarrow as pa
from sklearn.cluster import KMeans

from crawlmill.core.errors import UsageError
from crawlmill.core.files import digest_of
from crawlmill.core.rows import STRING
from crawlmill.data.corpus import Corpus
from crawlmill.data.mixture import Mixture
from crawlmill.data.picking import pick
from crawlmill.data.pool_files import as_parquet, read_table
from crawlmill.jobs.label.embeddings import embedded
from crawlmill.jobs.label.labellers import Labeller, LabelOptions
from crawlmill.models.fetch import digest, fetch_folder
from crawlmill.models.neural.classifiers import Embedder
from crawlmill.text.vectors import Floats

log = logging.getLogger(__name__)

ITERATIONS = 50


def cluster_labeller(corpus: Corpus, source: LabelOptions, name: str) -> Labeller:
    assert source.model
    assert source.clusters
    embed, store = Embedder(fetch_folder(source.model), source.remote_code), corpus.store
    identity = digest_of(digest(source.model), source.clusters, source.sample, source.seed)
    known: dict[str, int] = {}  # places in the sample, so that it is not embedded twice
    # The first centres stay, so that a cluster means the same after a crash and as the pool grows.
    if not store.files.exists(file := f"labels/centres-{identity}.parquet"):
        picked = pick(corpus, Mixture(), source.sample, source.seed)
        if len(picked) < source.clusters:
            raise UsageError(store, f"the sample has only {len(picked):,} documents", "Lower --clusters.")
        log.info("Fitting %d clusters to %s documents.", source.clusters, f"{len(picked):,}")
        ids, vectors = embedded(corpus, picked, embed)
        fitted = KMeans(source.clusters, n_init=1, max_iter=ITERATIONS, random_state=source.seed).fit(vectors)
        table = pa.table({"centre": list(fitted.cluster_centers_)})
        if store.files.create(file, as_parquet(table)):
            known = {id_: place for place, id_ in enumerate(ids)}
    centres = np.array(read_table(store, file)["centre"].to_pylist(), np.float32)
    classes = [str(number) for number in range(len(centres))]

    def apply(rows: pa.Table) -> dict[str, pa.Array]:
        places = np.array([known.get(id_, -1) for id_ in rows["id"].to_pylist()], int)
        found: Floats = vectors[places] if known else np.empty((len(rows), centres.shape[1]), np.float32)
        found[places < 0] = embed(rows["text"].filter(places < 0).combine_chunks())
        nearest = (found @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1)
        cosines = (found * centres[nearest]).sum(axis=1) / np.linalg.norm(centres, axis=1)[nearest]
        return {name: pa.array(classes, STRING).take(nearest), f"{name}_confidence": pa.array(cosines)}

    return Labeller({name: classes}, identity, apply, ("id", "text"))
