import json
import os
import subprocess
import sys
from contextlib import closing
from threading import Event

import numpy as np
import pytest
import torch
from safetensors.torch import load, load_file
from transformers import AutoModelForCausalLM, AutoTokenizer

import crawlmill
from crawlmill import CrawlmillError, UsageError
from crawlmill.core.store import Store
from crawlmill.data.runs import find_checkpoint
from crawlmill.jobs.train.decoder import Decoder
from crawlmill.jobs.train.scales import Scale
from crawlmill.jobs.train.sequences import Sequences, TrainingData, dataset_data
from tests.data.pools import add, chosen, crashing_at
from tests.labelling.support import hobby_pages
from tests.samples import crawlmill as command
from tests.servers.process import free_ports

SMALL = {
    "style": "dclm",
    "width": 32,
    "context": 32,
    "batch": 4,
    "tokens": 3840,
    "z_loss": 1e-4,
    "weight_decay": 0.03,
}


def train(store, name, dataset="default", settings=None, **options):
    return crawlmill.train(
        store, dataset, name=name, scale="tiny", settings=SMALL | (settings or {}), **options
    )


def state(store, run):
    checkpoint = find_checkpoint(Store.open(store), run)
    files, folder = checkpoint.store.files, f"{checkpoint.folder}/state"
    return {
        key: value
        for name in files.names(folder)
        for key, value in load(files.read(f"{folder}/{name}")).items()
    }


@pytest.fixture(scope="module")
def unbroken(store):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CRAWLMILL_FLOAT32", "1")
        torch.set_num_threads(1)
        return train(store, "unbroken", keep_every=20)


def test_it_learns_and_reports(store, unbroken):
    assert (unbroken.steps, unbroken.tokens, len(unbroken.curve)) == (30, 3840, 30)
    assert unbroken.loss < unbroken.curve[0][1] - 1
    assert unbroken.tokens_per_second > 0 < unbroken.utilisation
    assert train(store, "unbroken") == unbroken
    with pytest.raises(UsageError, match="begun with another seed"):
        train(store, "unbroken", settings={"seed": 1})
    with pytest.raises(UsageError, match="epochs=3"):
        train(store, "long", settings={"tokens": "20k"})


@pytest.mark.parametrize("style", ["dclm", "llama"])
def test_a_checkpoint_is_the_same_model_in_transformers(store, style):
    run = train(store, style, settings={"style": style, "learning_rate": 0.03, "rope_base": 500})
    ours = Decoder(Scale(**find_checkpoint(Store.open(store), style).note["scale"]), 500)
    ours.load_state_dict({key: each for key, each in state(store, style).items() if ":" not in key})
    theirs, notes = AutoModelForCausalLM.from_pretrained(run.path, output_loading_info=True)
    assert not any(notes.values())
    inputs = AutoTokenizer.from_pretrained(run.path)(chosen(store)[0]["text"], return_tensors="pt").input_ids[
        :, :32
    ]
    logits = ours.states(inputs) @ (ours.head or ours.embedding).weight.T
    torch.testing.assert_close(theirs(inputs).logits, logits, atol=1e-4, rtol=1e-4)


def test_a_killed_run_resumes_to_the_same_bits(store, unbroken):
    kill = "import os\nfrom crawlmill.jobs.train.sequences import Sequences\ntake = Sequences.take\n"
    kill += "Sequences.take = lambda self, numbers: os.kill(os.getpid(), 9) if 28 in numbers else take(self, numbers)"
    settings = [f"--set={key}={value}" for key, value in SMALL.items()]
    options = "--name=broken", "--scale=tiny", "--checkpoint-minutes=0", *settings
    command("train", store, *options, prelude=kill, status=-9, env=os.environ | {"OMP_NUM_THREADS": "1"})
    assert find_checkpoint(Store.open(store), "broken").step == 7
    for step in range(1, 45, 2):  # within the writing of checkpoints, and the deleting of old ones
        with crashing_at(step % 22):
            train(store, "broken", checkpoint_minutes=0)
    (stopping := Event()).set()
    with pytest.raises(CrawlmillError, match="was stopped at step"):
        train(store, "broken", stopping=stopping)
    assert train(store, "broken").curve == unbroken.curve
    torch.testing.assert_close(state(store, "broken"), state(store, "unbroken"), atol=0, rtol=0)
    assert sorted(path.name for path in (store / "runs/broken").iterdir()) == ["run.json", "step-00000030"]


def test_two_ranks_match_one_by_ddp_and_fsdp_and_resume_another_count(store, unbroken, tmp_path):
    (script := tmp_path / "ranks.py").write_text(
        "import crawlmill\nfrom crawlmill.jobs.ranks import join_ranks\nwith join_ranks():\n"
        "    for kind in ('ddp', 'fsdp'):\n"
        f"        crawlmill.train({str(store)!r}, 'default', name=kind, scale='tiny', settings={SMALL},"
        " parallel=kind, micro_batch=1)\n"
    )
    (stopping := Event()).set()
    with pytest.raises(CrawlmillError, match="was stopped"):
        train(store, "fsdp", stopping=stopping)
    launch = "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"
    done = subprocess.run(
        [sys.executable, *launch, f"--master-port={free_ports(1)[0]}", script],
        capture_output=True,
        text=True,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"},
    )
    assert done.returncode == 0, done.stderr
    for kind in ("ddp", "fsdp"):
        torch.testing.assert_close(state(store, kind), state(store, "unbroken"), atol=2e-4, rtol=0)
        assert train(store, kind).loss == pytest.approx(unbroken.loss, abs=1e-3)


def test_a_cool_down_needs_a_dataset(store, unbroken):
    with pytest.raises(CrawlmillError, match="no dataset to train on"):
        crawlmill.train(store, None, name="cool", init="unbroken", settings={"cool_down": True})


def test_bfloat16_follows_float32(store, unbroken, monkeypatch):
    monkeypatch.setattr("crawlmill.jobs.train.stepping.quick_dtype", lambda _: torch.bfloat16)
    assert 0 < abs(train(store, "quick").loss - unbroken.loss) < 0.05


def test_cool_down_average_and_longer_context(store, unbroken, tokenizer):
    crawlmill.mix(
        store,
        name="chess",
        tokens="2k",
        tokenizer=tokenizer,
        sequence_tokens=65,
        mixture={"where": {"truth": "Chess"}},
    )
    cooled = crawlmill.train(store, "chess", init="unbroken@20", settings={"cool_down": True})
    before, after = (find_checkpoint(Store.open(store), name).note for name in ("unbroken@20", "chess"))
    assert (after["rate"], after["updates"]) == (
        pytest.approx(before["rate"] / cooled.steps),
        20 + cooled.steps,
    )
    assert cooled.curve[0][1] < unbroken.curve[0][1] - 1

    soup = crawlmill.train(store, None, name="soup", init=["unbroken=1", "chess=4"])
    first, second, mean = (
        load_file(f"{run.path}/model-blocks-1.safetensors") for run in (unbroken, cooled, soup)
    )
    torch.testing.assert_close(mean, {key: 0.2 * first[key] + 0.8 * second[key] for key in first})

    longer = crawlmill.train(
        store, "chess", name="longer", init="soup", settings={"context": 64, "rope_base": 1e5}
    )
    assert AutoModelForCausalLM.from_pretrained(longer.path).config.max_position_embeddings == 64
    with pytest.raises(UsageError, match="--sequence-tokens 129"):
        crawlmill.train(store, "chess", name="too-long", init="soup", settings={"context": 128})
    with pytest.raises(UsageError, match="another shape"):
        crawlmill.train(store, "chess", name="wide", init="soup", settings={"width": 64})


@pytest.mark.parametrize("format_", ["webdataset", "megatron", "parquet", "jsonl"])
def test_every_format_gives_the_same_sequences_and_no_padding(tmp_path, format_):
    rows = hobby_pages(1, 20)
    rows[3]["text"] += "." + " " * 22 + "."  # GPT-NeoX has a token for this, whose id is the padding's
    add(tmp_path, rows)

    def sequences(kind, **options):
        dataset = crawlmill.mix(tmp_path, name=kind, tokens="9k", allow_short=True, format=kind, **options)
        with closing(Sequences(dataset_data(Store.open(tmp_path), kind), 32, 0)) as found:
            taken = found.take(range(-(-dataset.tokens // 33)))
        assert (taken >= 0).sum() == dataset.tokens
        return sorted(taken.tolist())

    expected = sequences("npy")
    assert any(50_256 in row for row in expected)
    assert sequences(format_, **({"sequence_tokens": 33} if format_ == "webdataset" else {})) == expected


def test_each_pass_takes_every_token_once_wherever_it_starts():
    rng = np.random.default_rng(0)
    for _ in range(20):
        sizes = rng.integers(1, 60, rng.integers(1, 5)).tolist()
        shards = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
        data, count = (
            TrainingData("", "", None, sizes, shards.__getitem__),
            sum(-(-size // 9) for size in sizes),
        )
        whole = Sequences(data, 8, 1).take(range(3 * count))
        for epoch in np.split(whole, 3):
            assert sorted(epoch[epoch >= 0]) == list(range(sum(sizes)))
        start = rng.integers(3 * count)
        np.testing.assert_array_equal(Sequences(data, 8, 1).take(range(start, 3 * count, 2)), whole[start::2])


def test_a_store_on_s3(s3_prefix, tokenizer, tmp_path):
    crawlmill.mix(add(s3_prefix, hobby_pages(1, 30)), tokens=600, tokenizer=tokenizer, format="npy")
    crawlmill.mix(
        add(local := tmp_path / "s", hobby_pages(1, 30)), tokens=600, tokenizer=tokenizer, format="npy"
    )
    for place in (s3_prefix, local):
        train(place, "twin", settings={"tokens": 256}, checkpoint_minutes=0)
    remote, near = (
        crawlmill.evaluate("twin", store=place, perplexity="default") for place in (s3_prefix, local)
    )
    assert remote.texts == near.texts


def test_compare_tells_a_fitting_dataset_from_another(store, tokenizer, tmp_path):
    for name in ("Baking", "Astronomy"):
        crawlmill.mix(
            store,
            name=name,
            tokens="5k",
            format="npy",
            tokenizer=tokenizer,
            mixture={"where": {"truth": name}},
        )
    held = [{"text": row["text"]} for row in hobby_pages(2, 30) if row["extra"]["truth"] == "Baking"]
    (file := tmp_path / "held.jsonl").write_text("\n".join(map(json.dumps, held)))
    found = crawlmill.compare(
        store, ["Baking", "Astronomy"], scale="tiny", settings=SMALL, seeds=2, perplexity=file
    )
    [(fitting, other)] = [each.values() for each in found.scores.values()]
    assert max(fitting.values) < min(other.values)
    assert fitting.deviation == pytest.approx(np.std(fitting.values, ddof=1))
    assert fitting.deviation > 0
