"""RegMix: the regressors on its authors' runs, and a whole search with tiny proxies."""

import json
import shutil
from collections.abc import Iterator

import numpy as np
import tokenizers

import crawlmill
from benchmarks.inputs import DATA
from benchmarks.measure import WORK, Line
from crawlmill.core.ranks import spearman
from crawlmill.jobs.distill.fit import host_fold
from crawlmill.jobs.distill.starter import read_records
from crawlmill.jobs.regmix.regression import Fit

SUBSETS = 5
FAVOURED = ("Health", "Science & Tech.")


def _runs(part: str, size: str) -> tuple[np.ndarray, np.ndarray]:
    paths = (DATA / "regmix" / f"{part}_{kind}_{size}.csv" for kind in ("mixture", "pile_loss"))
    weights, losses = (np.loadtxt(path, delimiter=",", skiprows=1)[:, 1:] for path in paths)
    return weights / weights.sum(axis=1, keepdims=True), losses


def regressors() -> Iterator[Line]:
    (weights, losses), tests = (
        _runs("train", "1m"),
        {size: _runs("test", size) for size in ("1m", "60m", "1B")},
    )

    def scores(runs: np.ndarray, regressor: str) -> np.ndarray:
        models = Fit(weights[runs], losses[runs], regressor).models
        return np.array(
            [
                np.mean([spearman(m.predict(x), y[:, n]) for n, m in enumerate(models)])
                for x, y in tests.values()
            ]
        )

    theirs = scores(np.arange(512), "lightgbm")
    ours = np.array(
        [scores(np.random.default_rng(seed).permutation(512)[:128], "gp") for seed in range(SUBSETS)]
    )
    for size, found, full in zip(tests, ours.T, theirs, strict=True):
        figures = f"{found.mean():.4f} ({found.min():.4f} to {found.max():.4f}) against {full:.4f}"
        work = f"Spearman lost by 128 runs against LightGBM's 512, at {size.upper()}"
        yield Line(work, figures, full - found.mean(), "", at_most=None if size == "1B" else 0.005)


def search() -> Iterator[Line]:
    """The target is pages on two topics, from hosts that the pool lacks. A small vocabulary suits a CPU."""
    shutil.rmtree(folder := WORK / "regmix", ignore_errors=True)
    folder.mkdir()
    pages = read_records(DATA, "text/weborganizer-*", ("url", "text", "topic"))
    held = [
        page["text"][:2000] for page in pages if not host_fold(page["url"], 10) and page["topic"] in FAVOURED
    ]
    for name, texts in (("target", held[::2]), ("fresh", held[1::2])):
        (folder / f"{name}.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    others = [page for page in pages if host_fold(page["url"], 10)]
    (folder / "pool.jsonl").write_text("".join(json.dumps(page) + "\n" for page in others))
    small = tokenizers.ByteLevelBPETokenizer()
    small.train_from_iterator(
        (p["text"] for p in others), 4096, special_tokens=["<|endoftext|>"], show_progress=False
    )
    small.save(str(tokenizer := folder / "tokenizer.json"))

    store, common = folder / "store", {"tokens": "300k", "tokenizer": tokenizer}
    crawlmill.run(
        folder / "pool.jsonl", store, recipe="label-only", settings={"tokenizer.model": str(tokenizer)}
    )
    proxies = {"scale": "tiny", "settings": {"tokens": "100k"}, "runs": 48, "first": 24}
    crawlmill.start_search(store, "s", targets=folder / "target.jsonl", mixture="random", **proxies, **common)
    crawlmill.run_search(store, "s")
    proposal = crawlmill.propose_mixture(store, "s", candidates="20k")
    crawlmill.mix(store, name="proposed", mixture=proposal.mixture, format="npy", seed=1, **common)
    crawlmill.mix(store, name="natural", mixture="random", format="npy", seed=1, **common)
    [scores] = crawlmill.compare(
        store, ["proposed", "natural"], scale="tiny", perplexity=folder / "fresh.jsonl"
    ).scores.values()

    top = sorted(zip(proposal.weights, proposal.shares, (d["topic"] for d in proposal.domains), strict=True))[
        ::-1
    ]
    figures = ", ".join(f"{topic} {share:.0%} → {weight:.0%}" for weight, share, topic in top[:4])
    figures += f"; {proposal.trust.runs} runs, {'settled' if proposal.is_settled else 'not settled'}"
    yield Line("A search's held-out Spearman", figures, proposal.trust.spearman, "")
    figures = " against ".join(f"{each.mean:.4f} ± {each.deviation:.4f}" for each in scores.values())
    gain = scores["natural"].mean - scores["proposed"].mean
    yield Line("Bits per byte that its proposal saves, over three seeds", figures, gain, "", at_least=0)
