"""REWIRE's analyses of a pool's rewrites, on a sample of each origin."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crawlmill.core.ranks import spearman
from crawlmill.data.corpus import MAIN, Corpus
from crawlmill.data.mixture import Mixture
from crawlmill.data.picking import pick, with_text

KEPT_SHARE = 0.1
SAMPLE, DIVERSITY_SAMPLE = 100_000, 1000
REWRITES = Mixture.model_validate({"where": {"origin": "rewrite"}})

Scores = NDArray[np.floating]


@dataclass(frozen=True)
class Choice:
    """The rewrites whose sources were chosen in one way."""

    outputs: int
    generated_tokens: int
    keepers: int  # usable, and as good as the best tenth of the rewrites of random sources
    kept_per_generated_token: float


@dataclass(frozen=True)
class Selected:
    """The best tenth of one origin."""

    mean_tokens: float
    median_tokens: float
    bigrams_in_equal_documents: int  # distinct pairs of words
    bigrams_in_equal_words: int


@dataclass(frozen=True)
class RewriteStats:
    usable: int
    dropped: dict[str, int]
    choices: dict[str, Choice]  # random, guided, and leftover: unguided, from what the guide had left
    from_rejected_sources: float | None  # of the selected rewrites
    score_correlation: float | None  # Spearman's, between a rewrite's score and its source's
    fidelity: dict[str, float]  # by percentile, of the usable ones
    selected: dict[str, Selected]  # by origin


def keeper_bar(scores: Scores) -> float:
    known = scores[~np.isnan(scores)]
    return float(np.quantile(known, 1 - KEPT_SHARE, method="higher")) if len(known) else np.inf


def rewrite_stats(corpus: Corpus) -> RewriteStats:
    rewrites = pick(corpus, REWRITES, SAMPLE, 0, ["quality", "parent_id", "fidelity", "chosen"])
    raw = pick(corpus, Mixture(), SAMPLE, 0, ["quality"])
    scores, raw_scores = rewrites["quality"].to_numpy(), raw["quality"].to_numpy()
    at_random = pc.equal(rewrites["chosen"], "random").fill_null(True).to_numpy()
    with corpus.members[MAIN].connect() as sql:
        query = "SELECT dropped_by, count(*) FROM pool WHERE origin = 'rewrite' GROUP BY 1 ORDER BY 2 DESC, 1"
        fates = dict(sql.execute(query).fetchall())
        query = """
            SELECT extra->>'chosen', count(*), sum((extra->>'generated_tokens')::BIGINT) AS generated,
                count(*) FILTER (quality >= $bar::FLOAT),
                coalesce(sum(tokens) FILTER (quality >= $bar::FLOAT), 0)
            FROM pool WHERE origin = 'rewrite' GROUP BY 1 HAVING generated > 0 ORDER BY 1 DESC
        """
        choices = sql.execute(query, {"bar": keeper_bar(scores[at_random])}).fetchall()
        sql.register("rewrites", rewrites)
        query = "SELECT id, quality FROM pool WHERE id IN (SELECT parent_id FROM rewrites)"
        parents = sql.sql(query).to_arrow_table()
    before = parents["quality"].take(pc.index_in(rewrites["parent_id"], parents["id"])).to_numpy()
    is_paired, is_selected = ~np.isnan(scores + before), scores >= keeper_bar(scores)
    sources = before[is_paired & is_selected]
    fidelity = rewrites["fidelity"].drop_null().cast(pa.float64()).to_numpy()
    best = {"raw": raw.filter(raw_scores >= keeper_bar(raw_scores)), "rewrite": rewrites.filter(is_selected)}
    return RewriteStats(
        usable=fates.pop(None, 0),
        dropped=fates,
        choices={way: Choice(n, spent, keepers, kept / spent) for way, n, spent, keepers, kept in choices},
        from_rejected_sources=float((sources < keeper_bar(raw_scores)).mean()) if len(sources) else None,
        score_correlation=spearman(scores[is_paired], before[is_paired]),
        fidelity={f"p{p}": float(np.percentile(fidelity, p)) for p in (10, 50, 90) if len(fidelity)},
        selected=_describe(corpus, best) if all(best.values()) else {},
    )


def _describe(corpus: Corpus, best: dict[str, pa.Table]) -> dict[str, Selected]:
    documents = min(DIVERSITY_SAMPLE, *map(len, best.values()))
    words = {
        origin: [
            re.findall(r"\w+", text[:100_000].lower())
            for table in with_text(corpus, picked[:documents], ())
            for text in table["text"].to_pylist()
        ]
        for origin, picked in best.items()
    }
    fewest = min(sum(map(len, texts)) for texts in words.values())
    return {
        origin: Selected(
            float(picked["tokens"].to_numpy().mean()),
            float(np.median(picked["tokens"].to_numpy())),
            _bigrams(words[origin]),
            _bigrams([[*chain(*words[origin])][:fewest]]),
        )
        for origin, picked in best.items()
    }


def _bigrams(texts: Iterable[list[str]]) -> int:
    return len({hash(pair) for words in texts for pair in pairwise(words)})
