"""The annotator against a real vLLM, by the server's own counters."""

import json
import multiprocessing
import random
import secrets
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from string import ascii_uppercase

import urllib3

import crawlmill
from benchmarks.domains import text_store
from benchmarks.measure import WORK, Line
from crawlmill.core.store import Store
from crawlmill.data.corpus import Corpus
from crawlmill.data.picking import conditions, pick, with_text
from crawlmill.jobs.asking import as_documents
from crawlmill.jobs.rewrite.generate import Budget, generate
from crawlmill.models.llm import Llm, Servers
from crawlmill.models.taxonomies import load_taxonomy
from crawlmill.recipe import load_recipe
from crawlmill.stages.annotator.fidelity import fidelity
from crawlmill.stages.annotator.pages import Document
from crawlmill.stages.annotator.rewriting import Rewriter
from crawlmill.stages.annotator.settings import Rewriting
from tests.servers import llm as scripted
from tests.servers.vllm import MODEL, Vllm


@contextmanager
def _fresh_store() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        yield Path(shutil.copytree(text_store(), Path(folder, "store")))


def _sample(count: int, where: dict | None = None) -> list[Document]:
    corpus = Corpus.open(Store.open(text_store()), {})
    return list(as_documents(with_text(corpus, pick(corpus, conditions(corpus, where), count))))


def _papers_prompt(document: Document, number: int) -> list[dict[str, str]]:
    """Our words in WebOrganizer's layout: a new order for each page, and the classes again in every turn."""
    taxonomy, rng = load_taxonomy("topic"), random.Random(42 + number)
    codes = dict(zip(rng.sample([*taxonomy.classes], 24), ascii_uppercase, strict=False))
    options = "\n".join(f"{code}. {name}: {taxonomy.classes[name]}" for name, code in codes.items())
    task = f"{taxonomy.question}\n\n{options}\n\n{taxonomy.guidance}"
    turns = [("system", task)]
    for each in rng.sample(taxonomy.examples, 5):
        turns += [
            ("user", f"{each.url}\n{each.text}\n\n{task}"),
            ("assistant", f"{codes[each.label]}. {each.reason}"),
        ]
    turns.append(("user", f"{document['url']}\n{document['text']}\n\n{task}"))
    return [{"role": role, "content": content} for role, content in turns]


def prompts() -> Iterator[Line]:
    """Ours includes filling the cache for all eight orders. The paper's is slow, so it gets few pages."""
    ours_count, theirs_count = 48, 4
    with Vllm(WORK / "vllm.log") as server, _fresh_store() as store:

        def uncached(work: Callable[[], object]) -> float:
            before = server.counter("prefix_cache_queries") - server.counter("prefix_cache_hits")
            work()
            time.sleep(1)
            return server.counter("prefix_cache_queries") - server.counter("prefix_cache_hits") - before

        options = {"documents": ours_count, "settings": {"model": MODEL}, "llm": server.url, "concurrency": 4}
        ours = uncached(lambda: crawlmill.annotate(store, "topic", **options)) / ours_count
        llm, documents = Llm(Servers([server.url]), MODEL), _sample(ours_count)
        some = documents[:theirs_count]
        theirs = uncached(
            lambda: [llm.generate(_papers_prompt(d, n), max_tokens=1) for n, d in enumerate(some)]
        )
        sizes = [len(llm.tokens(each["text"])) for each in documents]
    # The few pages stand for the same mean length as the many.
    theirs = (theirs - sum(sizes[:theirs_count])) / theirs_count + sum(sizes) / ours_count
    figures = (
        f"{ours:,.0f} against {theirs:,.0f} a label, of which {sum(sizes) / ours_count:,.0f} are the page"
    )
    yield Line(
        "Fewer uncached prompt tokens than the paper's layout", figures, theirs / ours, "×", at_least=3
    )


def _rates(url: str, settings: Rewriting, count: int, concurrency: int, where: dict) -> tuple[float, float]:
    """Requests a second, ours and then a bare loop's, which sends the very same ones."""
    bodies, post = [], Llm._post

    def noting(llm: Llm, path: str, **body: object) -> dict:
        if path.startswith("/v1"):
            bodies.append((time.perf_counter(), {"model": llm.model, **body}))
        return post(llm, path, **body)

    def note_end(*_: object) -> None:
        ends.append(time.perf_counter())

    with _fresh_store() as store, _pool(concurrency) as http:
        corpus, servers, ends = Corpus.open(Store.open(store), {}), Servers([url], concurrency), []
        wanted, scorer = conditions(corpus, where), load_recipe("starter").quality
        Llm._post = noting
        try:
            generate(corpus, Rewriter(settings), wanted, Budget(count), 0, scorer, servers, False, note_end)
        finally:
            Llm._post = post
        salt = {"cache_salt": secrets.token_hex()}  # or the second run would find every prompt cached
        contents = [json.dumps(body | salt) for _, body in bodies]
        started = time.perf_counter()
        with ThreadPoolExecutor(concurrency) as threads:
            statuses = {
                *threads.map(
                    lambda body: http.request("POST", f"{url}/v1/chat/completions", body).status, contents
                )
            }
        assert statuses == {200}
        return len(bodies) / (ends[-1] - bodies[0][0]), len(bodies) / (time.perf_counter() - started)


def _pool(size: int) -> urllib3.PoolManager:
    return urllib3.PoolManager(maxsize=size, headers={"Content-Type": "application/json"})


def _load(work: str, ours: float, bare: float) -> Line:
    return Line(work, f"{ours:.3g} against {bare:.3g} pages/s", 100 * ours / bare, "%", at_least=95)


def throughput() -> Iterator[Line]:
    with Vllm(WORK / "vllm.log") as server:
        settings = Rewriting(model=MODEL, style="plain", max_tokens=48, temperature=0)
        # Warms it, on other pages.
        _rates(server.url, settings, 16, 16, {"tokens.min": 201, "tokens.max": 220})
        ours, bare = _rates(server.url, settings, 64, 16, {"tokens.max": 200})
    yield _load("`rewrite`'s load on vLLM, against a bare loop's", ours, bare)


@contextmanager
def scripted_server(seconds: float) -> Iterator[str]:
    """In a process of its own. Each answer takes so long."""
    server = scripted.ScriptedLlm()
    server.script = lambda _: time.sleep(seconds)
    (process := multiprocessing.Process(target=server.serve_forever, daemon=True)).start()
    try:
        yield server.url
    finally:
        process.kill()


def client() -> Iterator[Line]:
    """A CPU's vLLM cannot hurry a client. This server takes 256 requests at once and 2 s for each."""
    with scripted_server(seconds=2) as url:
        ours, bare = _rates(url, Rewriting(model=scripted.MODEL), 7680, 256, {})
    yield _load("The same on a quick scripted server", ours, bare)


def fidelity_floor() -> Iterator[Line]:
    """Half a page stands for a free rewrite of its other half: the same matter, in other sentences."""
    corpus, floor = Corpus.open(Store.open(text_store()), {}), Rewriting().min_fidelity
    picked = pick(corpus, conditions(corpus, {"tokens.min": 400}), 2000, 1, ["topic"]).sort_by("topic")
    texts = [each["text"] for each in as_documents(with_text(corpus, picked))]
    others = texts[1:] + texts[:1]
    kinds = {
        "the other half of the same page": [(t[: len(t) // 2], t[len(t) // 2 :]) for t in texts],
        "another page of the same topic": list(zip(texts, others, strict=True)),
        "such a page after the source's first 80 characters": [
            (t, f"{t[:80]} {o}") for t, o in zip(texts, others, strict=True)
        ],
    }
    for kind, pairs in kinds.items():
        share = sum(fidelity(*pair) >= floor for pair in pairs) / len(pairs)
        yield Line(f"Passing the fidelity floor: {kind}", f"{len(pairs):,} pairs", 100 * share, "%")
