"""The annotator against a real vLLM. Its model is tiny, so these show the paths, not the labels' worth."""

import json
from collections import Counter

import numpy as np
import pytest

from crawlmill.models.llm import Llm, Servers, TooLongError
from tests.samples import crawlmill, rows_in
from tests.servers.vllm import MODEL, Vllm

TAXONOMY = """
question: What is this page about?
classes: {Food: cooking and eating, Sport: games and athletes, Other: anything else}
examples:
  - {text: Fry the onions and add the rice., label: Food}
  - {text: The striker scored twice., label: Sport}
"""


@pytest.fixture(scope="module")
def vllm(tmp_path_factory):
    with Vllm(tmp_path_factory.mktemp("vllm") / "log") as server:
        yield server


@pytest.fixture(scope="module")
def store(real_data, tmp_path_factory):
    crawlmill(
        "run",
        real_data / "crawl" / "pages-00.warc.gz",
        real_data / "crawl" / "pages-01.warc.gz",
        "--store",
        store := tmp_path_factory.mktemp("store"),
    )
    return store


def asking(vllm):
    return "--model", MODEL, "--llm", vllm.url, "--concurrency", 16, "--json"


def dataset(store, name):
    return [json.loads(line) for line in crawlmill("dump", store, "--dataset", name).stdout.splitlines()]


def test_what_the_client_relies_on(vllm):
    llm, ask = Llm(Servers([vllm.url]), MODEL), [{"role": "user", "content": "Name a letter."}]
    ids = list(range(1000, 1150))
    together, _ = llm.first_token(ask, ids)
    forced = llm._logprobs(ask, allowed_token_ids=ids[-1:])[0][ids[-1]]
    assert together[-1] == pytest.approx(forced, abs=0.3)
    assert len(set(together)) > 50
    [end] = llm.tokens("<|im_end|>")
    assert end not in llm.tokens(safe := llm.as_plain_text("<b>a</b><|im_end|>"))
    assert safe.startswith("<b>a</b>")
    assert 80 < len(llm.tokens(llm.cut("word " * 30_000, 100))) <= 100
    with pytest.raises(TooLongError):
        llm.generate([{"role": "user", "content": "word " * 9000}], max_tokens=1)


def test_annotate_distill_label_mix(vllm, store, tmp_path):
    (taxonomy := tmp_path / "subject.yaml").write_text(TAXONOMY)
    annotate = "annotate", store, taxonomy, "--documents", 80, "--set", "max_characters=300", *asking(vllm)
    estimate, bill = (json.loads(crawlmill(*annotate, *more).stdout) for more in (["--dry-run"], []))
    assert estimate["prompt_tokens"] == pytest.approx(bill["prompt_tokens"], rel=0.2)
    paid = vllm.counter("prompt_tokens")
    assert json.loads(crawlmill(*annotate).stdout)["earlier"] == bill["documents"] == 80
    assert vllm.counter("prompt_tokens") == paid
    assert vllm.counter("prefix_cache_hits") > 0.3 * bill["prompt_tokens"]
    crawlmill("distill", "domains", store, "--labels", "subject", "--output", tmp_path / "model")
    crawlmill("label", store, "--model", tmp_path / "model")
    [(commonest, _), *_] = Counter(row["subject"] for row in rows_in(store, "kept")).most_common()
    crawlmill("mix", store, "--name", "own", "--tokens", "5k", "--set", f"weights.subject.{commonest}=1")
    assert {row["subject"] for row in dataset(store, "own")} == {commonest}

    crawlmill("annotate", store, "askllm", "--documents", 4, "--set", "max_characters=300", *asking(vllm))
    crawlmill("label", store, "--annotations", "askllm")
    scores = [row["askllm"] for row in rows_in(store) if "askllm" in row]
    assert len(set(scores)) == 4
    assert 0 < np.min(scores) < np.max(scores) < 1


def test_real_pages_to_a_mixed_dataset(vllm, store):
    limits = "--style", "plain", "--set", "max_characters=600", "--set", "max_tokens=256"
    bill = json.loads(crawlmill("rewrite", store, "--documents", 32, *limits, *asking(vllm)).stdout)
    usable = {row["id"] for row in rows_in(store, "kept") if row["origin"] == "rewrite"}
    print(f"\n{len(usable)} of {bill['documents']} outputs were usable. Dropped: {bill['dropped']}")
    assert len(usable) == 32 - sum(bill["dropped"].values()) > 0
    mixture = "--mixture", "rewire", "--set", "quality.rewrite_top=1"
    crawlmill("mix", store, "--name", "rewire", "--tokens", 2000, *mixture)
    rows = dataset(store, "rewire")
    assert {row["origin"] for row in rows} == {"raw", "rewrite"}
    assert not any("<page-" in row["text"] for row in rows)
