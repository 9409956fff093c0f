import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import pipeline

import crawlmill
from crawlmill import UsageError
from crawlmill.core.rows import STRING
from crawlmill.data.association import compare_columns
from crawlmill.models import cascade
from crawlmill.models.fetch import MINILM, fetch_folder
from crawlmill.models.load import load_classifier, load_classifiers, load_heads
from crawlmill.models.neural.encoding import Runner
from crawlmill.models.taxonomies import TOPICS
from crawlmill.models.together import predict_together
from crawlmill.recipe import load_recipe
from tests.data.pools import add
from tests.labelling.gte_twin import gte_logits, random_checkpoint
from tests.labelling.support import TINY_ENCODER, hobby_pages
from tests.samples import rows_in, write_jsonl
from tests.servers.process import free_ports

TEXTS = ["A telescope shows the comet. " * 40, "", "Knead the dough [SEP] and bake.", "Chess", "é" * 9000]
URLS = [None, "https://a.example", "https://b.example/bread", None, None]
TUNING = {"student": "encoder", "base": TINY_ENCODER, "max_tokens": 48, "epochs": 3, "learning_rate": 5e-4}


def arrays(texts=TEXTS, urls=URLS):
    return pa.array(texts, STRING), pa.array(urls, STRING)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    torch.set_num_threads(1)
    rows = hobby_pages(1, 600)
    for row in rows:
        row["extra"]["sky"] = "up" if row["extra"]["truth"] == "Astronomy" else "down"
    return add(tmp_path_factory.mktemp("store"), rows)


@pytest.fixture(scope="module")
def encoder(store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "encoder"
    report = crawlmill.distill_domains(
        store, ["hobby=truth", "view=sky"], folder, refine="hobby=truth", **TUNING
    )
    assert {head: each.all.accuracy > 0.95 for head, each in report.heads.items()} == {
        "hobby": True,
        "view": True,
    }
    return folder


@pytest.fixture
def exact(monkeypatch):
    monkeypatch.setenv("CRAWLMILL_FLOAT32", "1")


def test_one_pass_serves_both_heads(encoder, monkeypatch):
    calls, run = [], Runner.__call__
    monkeypatch.setattr(Runner, "__call__", lambda *given: calls.append(1) or run(*given))
    found = predict_together(load_classifiers(dict.fromkeys(["hobby", "view"], str(encoder))))(*arrays())
    assert (len(calls), found["hobby"].shape, found["view"].shape) == (1, (5, 3), (5, 2))
    with pytest.raises(UsageError, match="no head named topic"):
        load_classifier(str(encoder), "topic")


def test_a_result_does_not_depend_on_its_batch_and_hardly_on_bfloat16(encoder, monkeypatch):
    quick = load_classifier(str(encoder), "hobby").predict(*arrays())
    monkeypatch.setenv("CRAWLMILL_FLOAT32", "1")
    model = load_classifier(str(encoder), "hobby")
    alone = np.vstack([model.predict(*arrays([text], [url])) for text, url in zip(TEXTS, URLS, strict=True)])
    np.testing.assert_allclose(model.predict(*arrays()), alone, atol=1e-5)
    np.testing.assert_allclose(quick, alone, atol=0.05)
    assert model.predict(*arrays([], [])).shape == (0, 3)


def test_a_run_labels_with_it_in_its_workers(encoder, tmp_path):
    rows = [{"text": row["text"], "url": row["url"], **row["extra"]} for row in hobby_pages(2, 20)]
    settings = {"domains.others": dict.fromkeys(["hobby", "view"], str(encoder))}
    crawlmill.run(
        write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "out", recipe="label-only", settings=settings
    )
    assert np.mean([row["hobby"] == row["truth"] for row in rows_in(tmp_path / "out")]) >= 0.95


def test_a_cascade_asks_the_encoder_only_when_unsure(store, encoder, tmp_path, monkeypatch):
    report = crawlmill.distill_cascade(store, encoder, tmp_path / "made", agreement=0.95)
    assert min(report.agreement.values()) >= 0.95
    assert report.deferred < 0.5
    folder = shutil.move(tmp_path / "made", tmp_path / "moved")
    texts, urls = arrays([hobby_pages(2, 1)[0]["text"], "Nothing in particular."], [None, None])
    slow = load_classifier(str(encoder), "hobby").predict(texts[1:], urls[1:])
    asked, run = [], Runner.__call__
    monkeypatch.setattr(
        Runner, "__call__", lambda self, texts, urls: asked.extend(texts) or run(self, texts, urls)
    )
    monkeypatch.setattr(cascade, "sureness", lambda found: np.array([1, 0]))
    np.testing.assert_array_equal(load_classifier(str(folder), "hobby").predict(texts, urls)[1:], slow)
    assert asked == [texts[1]]
    next(folder.glob("*/config.json")).write_text("{}")
    with pytest.raises(UsageError, match="has changed since"):
        load_heads(str(folder))


def test_two_ranks_under_torchrun_learn_and_save_once(store, tmp_path):
    options = [f"--{name.replace('_', '-')}={value}" for name, value in TUNING.items()]
    launch = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    launch += [f"--master-port={free_ports(1)[0]}", "-m", "crawlmill"]
    job = ["distill", "domains", store, "--labels=truth", "--output", tmp_path / "model", "--json", *options]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    done = subprocess.run([sys.executable, *launch, *job], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["heads"]["truth"]["all"]["accuracy"] > 0.95
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_a_published_model_gives_what_transformers_gives(exact, store, tmp_path):
    reference = "hf://cross-encoder/ms-marco-MiniLM-L6-v2"
    texts = [text for text in TEXTS if "[SEP]" not in text]
    theirs = pipeline(
        "text-classification", fetch_folder(reference), function_to_apply="none", truncation=True
    )
    ours = load_classifier(reference).predict(*arrays(texts, URLS[:4]))
    np.testing.assert_allclose(ours[:, 0], [each["score"] for each in theirs(texts)], atol=1e-3)
    with pytest.raises(UsageError, match="a score, not classes"):
        crawlmill.distill_cascade(store, f"edu={reference}", tmp_path / "cascade")
    with pytest.raises(UsageError, match="no weights for classifier"):
        load_classifier(TINY_ENCODER)


@pytest.mark.parametrize("name", ["TopicClassifier", "TopicClassifier-NoURL"])
@pytest.mark.parametrize("scaling", [None, {"type": "ntk", "factor": 2.0}])
def test_weborganizers_layout_runs_without_its_remote_code(tmp_path, exact, monkeypatch, name, scaling):
    tokenizer = random_checkpoint(tmp_path / name, fetch_folder(TINY_ENCODER), TOPICS, scaling)
    monkeypatch.setenv("CRAWLMILL_MODELS", str(tmp_path))
    reference = load_recipe("weborganizer").domains.topic.replace("TopicClassifier", name)
    texts, urls = [TEXTS[0], "Knead the dough."], ["https://a.example", "https://b.example"]
    pages = texts if "NoURL" in name else [f"{url}\n\n{text}" for text, url in zip(texts, urls, strict=True)]
    expected = [gte_logits(tmp_path / name, tokenizer(page)["input_ids"]).softmax(0) for page in pages]
    np.testing.assert_allclose(
        load_heads(reference)["topic"].predict(*arrays(texts, urls)), expected, atol=1e-4
    )


def test_a_models_own_code_runs_only_where_the_recipe_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    folder, witness = shutil.copytree(fetch_folder(TINY_ENCODER), tmp_path / "own"), tmp_path / "ran"
    weights = load_file(folder / "model.safetensors")
    save_file(
        weights | {"classifier.weight": torch.ones(2, 128), "classifier.bias": torch.ones(2)},
        folder / "model.safetensors",
    )
    (folder / "own.py").write_text(
        f"import pathlib, transformers\npathlib.Path({str(witness)!r}).touch()\n"
        "class Config(transformers.BertConfig):\n    model_type = 'own'\n"
        "class Model(transformers.BertForSequenceClassification):\n    config_class = Config\n"
    )
    config = json.loads((folder / "config.json").read_text()) | {
        "model_type": "own",
        "tokenizer_class": "BertTokenizer",
    }
    code = {"AutoConfig": "own.Config", "AutoModelForSequenceClassification": "own.Model"}
    (folder / "config.json").write_text(json.dumps(config | {"auto_map": code}))
    with pytest.raises(UsageError, match="remote_code: true"):
        load_classifier(str(folder))
    assert not witness.exists()
    np.testing.assert_allclose(load_classifier(str(folder), remote_code=True).predict(*arrays()), 0.5)
    assert witness.exists()
    (folder / "config.json").write_text(json.dumps(config | {"auto_map": {"AutoConfig": "a/b--own.Config"}}))
    with pytest.raises(UsageError, match="another repository"):
        load_classifier(str(folder), remote_code=True)


def test_clusters_find_the_subjects_and_keep_their_meaning(tmp_path):
    rows = hobby_pages(1, 60)
    crawlmill.label(add(tmp_path, rows[:40]), MINILM, clusters=3, sample=30)
    crawlmill.label(add(tmp_path, rows[40:]))
    assert compare_columns(tmp_path, "cluster", "truth").nmi == pytest.approx(1)
    assert len(crawlmill.plan(tmp_path, tokens=900, mixture={"weights": {"cluster": "uniform"}}).cells) == 3
