import gzip
import json
import os
import pty
import subprocess
import sys

import pytest

from crawlmill import mix
from crawlmill.core.store import Store
from tests.data.pools import add, pages
from tests.samples import command, crawlmill, documents, write_jsonl


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    store = tmp_path_factory.mktemp("demo")
    return store, crawlmill("demo", "--store", store)


def dump(*arguments):
    return [json.loads(line) for line in crawlmill("dump", *arguments).stdout.split("\n")[:-1]]


def test_the_demo_shows_each_kind_of_step_and_can_be_repeated(demo):
    store, done = demo
    assert done.stdout == ""
    for shown in (
        "http_status",
        "other_language",
        "duplicate",
        "starter/quality",
        "of 240 records",
        "Dataset",
    ):
        assert shown in done.stderr
    assert "Added 0 records" in crawlmill("demo", "--store", store).stderr


def test_dump_stats_and_the_manifest_agree(demo):
    store, _ = demo
    kept, dropped, everything = dump(store), dump(store, "--dropped"), dump(store, "--all")
    assert kept == [row for row in everything if row["dropped_by"] is None]
    assert dropped == [row for row in everything if row["dropped_by"]]
    assert {row["origin"] for row in everything} == {"raw"}
    stats = json.loads(crawlmill("stats", store, "--json").stdout)
    assert (stats["records"], stats["kept"]) == (240, len(kept))
    assert (
        stats["tokens"]
        == sum(row["tokens"] for row in kept)
        == sum(s["tokens"] for s in stats["topics"].values())
    )
    assert stats["quality"]["p50"] == round(sorted(row["quality"] for row in kept)[(len(kept) - 1) // 2], 4)
    manifest = json.loads((store / "datasets/default/manifest.json").read_text())
    chosen = dump(store, "--dataset", "default")
    assert (manifest["documents"], manifest["tokens"]) == (len(chosen), sum(row["tokens"] for row in chosen))
    assert "Sources: 2 finished" in crawlmill("stats", store).stdout


def test_explain_tells_a_fate_and_its_cause(demo):
    store, _ = demo
    copy = crawlmill("explain", store, "https://demo.example/page-3").stdout
    assert "dropped by duplicate" in copy
    assert "100% of its n-grams were seen before" in copy
    assert "demo-0.warc.gz, record 4" in copy
    best = dump(store, "--dataset", "default")[0]
    assert "datasets: default" in crawlmill("explain", store, best["source_record_id"]).stdout
    assert "record 4" in crawlmill("explain", store, "WWW.demo.example/page-3/").stdout
    assert "no record" in crawlmill("explain", store, "' OR 1=1 --", status=1).stderr


def test_the_inputs_own_columns_come_back_and_text_stays_text(tmp_path):
    row = {
        "id": 7,
        "url": "http://a.example/\x1b[2J",
        "text": " [red]x\x1b]0;t\x07 ",
        "topic": "mine",
        "n": 10**30,
    }
    crawlmill(
        "run", write_jsonl(tmp_path / "a.jsonl", [row]), "--store", tmp_path / "s", "--recipe", "label-only"
    )
    [stored] = dump(tmp_path / "s")
    assert [stored[key] for key in ("source_record_id", "text", "input_topic", "n")] == [
        "7",
        row["text"],
        "mine",
        10**30,
    ]
    assert "\x1b" not in crawlmill("explain", tmp_path / "s", "7").stdout


def test_a_budget_that_is_not_met_fails_but_the_pool_stays(tmp_path):
    source = write_jsonl(tmp_path / "a.jsonl", documents(0, 3))
    assert (
        "short of the budget"
        in crawlmill("run", source, "--store", tmp_path / "s", "--tokens", "1M", status=1).stderr
    )
    assert len(dump(tmp_path / "s")) == 3
    assert not list(tmp_path.glob("s/datasets/*"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run missing.warc.gz --store s", "missing.warc.gz: no input file"),
        ("run a.jsonl --store s --tokens lots", "'lots' is not a positive count"),
        ("run a.jsonl --store s --set dedup", "not KEY=VALUE"),
        ("run a.jsonl --store s --set quality.model=gone.bin", "gone.bin"),
        ("run a.jsonl --store s --workers 0", "--workers"),
        ("mix . --tokens 1k", "not a store"),
        ("dump s --all --dropped", "exclude each other"),
    ],
)
def test_wrong_usage_does_no_work(arguments, message, tmp_path):
    write_jsonl(tmp_path / "a.jsonl", documents(0, 3))
    assert message in crawlmill(*arguments.split(), status=2, cwd=tmp_path).stderr
    assert not (tmp_path / "s").exists()


def test_help_imports_nothing_heavy():
    script = "import sys, crawlmill.cli.main; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "pyarrow", "pydantic", "numba"} & set(modules)


def test_a_terminal_gets_a_bar_with_an_eta(tmp_path):
    ours, theirs = pty.openpty()
    arguments = command("run", write_jsonl(tmp_path / "a.jsonl", documents(0, 3)), "--store", tmp_path / "s")
    shown = b""
    with subprocess.Popen(arguments, stderr=theirs, env=os.environ | {"TERM": "xterm"}):
        os.close(theirs)
        while b"Kept" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert all(word in shown for word in (b"Reading", b"100%", b"ETA"))


def test_a_reader_that_leaves_early_is_no_error(demo):
    with subprocess.Popen(command("dump", demo[0]), stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        run.stdout.readline()
        run.stdout.close()
        assert run.stderr.read() == b""


def test_heuristics_only_gives_dclms_decisions_and_text(real_data, tmp_path):
    source = real_data / "dclm/decisions.jsonl.gz"
    done = crawlmill("run", source, "--store", tmp_path, "--recipe", "heuristics-only", "--json")
    assert json.loads(done.stdout)["added"] == 741
    with gzip.open(source) as lines:
        expected = [
            (row["id"], row["reference_text"] if row["reference_kept"] else None)
            for row in map(json.loads, lines)
        ]
    assert [(row["source_record_id"], row["text"]) for row in dump(tmp_path, "--all")] == expected


def test_the_main_job_on_real_pages(real_data, tmp_path):
    crawlmill("run", real_data / "crawl/*.warc.gz", "--store", tmp_path, "--tokens", "200k")
    with gzip.open(real_data / "crawl/pages.jsonl.gz") as lines:
        records = sorted(json.loads(line)["record_id"] for line in lines)
    assert sorted(row["source_record_id"] for row in dump(tmp_path, "--all")) == records
    sizes = [row["tokens"] for row in dump(tmp_path, "--dataset", "default")]
    assert 200_000 <= sum(sizes) < 200_000 + max(sizes)


def test_explain_and_the_receipt_tell_of_a_takedown(tmp_path):
    store = add(tmp_path, pages(1, 3))
    cut = mix(store, tokens="1M", allow_short=True, mixture={"holdout": 0}, format="jsonl").manifest["cut"]
    Store.open(store).write_json("runs/first/run.json", {"data": cut})
    found = json.loads(crawlmill("explain", store, "https://site1.example/1", "--json").stdout)
    assert (found["id"], found["in_datasets"]) == ("1-1", ["default"])
    assert "The run first was trained on" in crawlmill("forget", store, "site1.example").stdout
    assert "a takedown covers it" in crawlmill("explain", store, "https://site1.example/1", status=1).stderr
