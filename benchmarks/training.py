"""Training beside the transformers Trainer, and scoring beside lm-eval, on one thread."""

import json
import shutil
import time
from collections.abc import Iterator

import numpy as np

import crawlmill
from benchmarks import peers
from benchmarks.domains import text_store
from benchmarks.inputs import DATA
from benchmarks.measure import WORK, Line
from crawlmill.jobs.evaluate.prompts import read_items
from crawlmill.jobs.evaluate.tasks import choose_tasks
from crawlmill.models.fetch import fetch_folder

ITEMS, STEPS = 8, 4


def scoring() -> Iterator[Line]:
    """lm-eval gets the same tokens, and the better of batches of 1 and 8."""
    from crawlmill.jobs.evaluate.scoring import requests_for
    from crawlmill.models.neural.causal import CausalModel

    model = CausalModel(folder := fetch_folder("hf://EleutherAI/pythia-70m"))
    tasks = choose_tasks(["arc_easy", "piqa", "mmlu", "winogrande"])
    groups = {
        task.name: requests_for(model, read_items(task, task.locate(DATA / "evals"), ITEMS)) for task in tasks
    }
    flat = {name: [request for group in each for request in group] for name, each in groups.items()}
    (WORK / "requests.json").write_text(json.dumps(flat))
    theirs = peers.language_models("likelihoods", folder, WORK / "requests.json")
    model.likelihoods(groups["winogrande"])
    for task in tasks:
        started = time.process_time()
        totals = [each.total for group in model.likelihoods(groups[task.name]) for each in group]
        seconds, peer = time.process_time() - started, theirs[task.name]
        gap = np.abs(np.subtract(totals, peer["totals"])).max()
        figures = f"{seconds:.2f} against {peer['seconds']:.2f} s; log-likelihoods within {gap:.1g}"
        work = f"`evaluate` on {task.name}, {task.shots}-shot, against lm-eval"
        yield Line(work, figures, peer["seconds"] / seconds, "×", at_least=2 if task.shots else None)


def proxy() -> Iterator[Line]:
    """Each step is one sequence of 2,048 tokens, in bfloat16. The Trainer loads our own checkpoint."""
    crawlmill.mix(store := text_store(), tokens="100k", format="npy", overwrite=True)
    rates = {}
    for is_compiled in (False, True):
        shutil.rmtree(store / "runs", ignore_errors=True)
        settings = {"batch": 1, "tokens": 2048 * STEPS}
        run = crawlmill.train(store, "default", scale="proxy", settings=settings, compile=is_compiled)
        rates["compiled" if is_compiled else "eager"] = run.tokens_per_second, run.utilisation
    theirs = peers.language_models("trainer", run.path, 2048, STEPS)["tokens_per_second"]
    shutil.rmtree(store / "runs")
    for kind, (ours, share) in rates.items():
        figures = f"{ours:,.0f} against {theirs:,.0f} tokens/s; {share:.0%} of the peak"
        yield Line(f"Proxy training, {kind}, against the Trainer", figures, ours / theirs, "×", at_least=2)


def proxy_profile() -> Iterator[Line]:
    """Where a step's time goes. Any trainer must do the same products and attention."""
    import torch

    from crawlmill.jobs.ranks import Ranks
    from crawlmill.jobs.train.scales import Execution, checked_scale, named_scale
    from crawlmill.jobs.train.stepping import Learner
    from crawlmill.models.neural.device import choose_device

    learner = Learner(checked_scale(named_scale("proxy")), 50_277, Execution(), Ranks(0, 1, choose_device()))
    for weights in learner.model.parameters():
        weights.data.normal_(0, 0.02)
    learner.step(sequence := np.random.default_rng(0).integers(50_000, size=(1, 2049)), 1e-4)
    with torch.profiler.profile() as profile:
        learner.step(sequence, 1e-4)
    times = {each.key: each.self_cpu_time_total for each in profile.key_averages()}
    for title, names in (("matrix products", ("aten::mm", "aten::addmm")), ("attention", ("attention",))):
        share = sum(spent for key, spent in times.items() if any(name in key for name in names)) / sum(
            times.values()
        )
        yield Line(f"Share of proxy training in {title}", "", 100 * share, "%")
