import gzip
import json
import os
import random
import shutil

import pytest
from deltalake import DeltaTable

import crawlmill
from crawlmill.core.store import Store
from crawlmill.data.pool import Pool
from crawlmill.data.rows import dataset_rows
from crawlmill.demo.crawl import warc_response
from crawlmill.runtime import bundles, local
from crawlmill.runtime.workers import Workers
from tests.samples import documents, prose, rows_in, write_jsonl
from tests.servers.web import WebServer


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """Several batches in one file, copies across files, and a file with no record."""
    folder = tmp_path_factory.mktemp("inputs")
    rows = documents(0, 5000)
    write_jsonl(folder / "a.jsonl", rows)
    stream = write_jsonl(folder / "b.jsonl.gz", documents(1, 2500) + rows[:50])
    stream.write_bytes(gzip.compress(stream.read_bytes(), 1))
    (folder / "c.jsonl").touch()
    pages = (f"<p>{row['text']}</p>".encode() for row in documents(2, 40))
    (folder / "d.warc.gz").write_bytes(
        b"".join(warc_response(f"http://d.example/{n}", p) for n, p in enumerate(pages))
    )
    return folder


@pytest.fixture(scope="module")
def expected(inputs, tmp_path_factory):
    store = tmp_path_factory.mktemp("store")
    crawlmill.run(inputs, store, workers=1)
    return rows_in(store)


def test_hashing_files_ahead_changes_no_row(inputs, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(local, "_HASHED_AHEAD", range(1, 1 << 30))
    crawlmill.run(inputs, tmp_path, workers=1)
    assert rows_in(tmp_path) == expected


def test_every_record_has_one_row_kept_or_dropped(expected):
    assert len({row["id"] for row in expected}) == len(expected) == 5000 + 2550 + 40
    assert [row["source_record_id"] for row in expected[:5000]] == [f"0-{n}" for n in range(5000)]
    for row in expected:
        is_kept = row["dropped_by"] is None
        assert {row[key] is not None for key in ("text", "tokens", "quality", "topic", "format")} == {is_kept}
        assert (row["dropped_in"] is None) == is_kept
    assert all(row["dropped_by"] for row in expected[7500:7550])
    assert {"duplicate", "too_few_words", None} <= {row["dropped_by"] for row in expected}


def test_the_worker_count_changes_nothing(inputs, expected, tmp_path):
    result = crawlmill.run(sorted(inputs.iterdir(), reverse=True), tmp_path, workers=3)
    assert rows_in(tmp_path) == expected
    stats = result.stats
    assert result.added == stats.records == stats.kept + sum(drop.documents for drop in stats.dropped)
    assert DeltaTable(tmp_path / "pool").to_pyarrow_table(engine="datafusion").num_rows == len(expected)


def test_limits_resume_to_the_same_rows(inputs, expected, tmp_path):
    for limit, added in [(7, 7), (7, 0), (3000, 2993), (6000, 3000), (None, 1590)]:
        assert crawlmill.run(inputs, tmp_path, limit=limit).added == added
        assert rows_in(tmp_path) == expected[:limit]


def test_a_second_run_adds_only_what_is_new(tmp_path):
    first, second = (write_jsonl(tmp_path / f"in/{seed}.jsonl", documents(seed, 3)) for seed in (0, 1))
    store = tmp_path / "in/store"
    crawlmill.run(first, store)
    os.utime(first, (1, 1))
    assert crawlmill.run(tmp_path / "in", store).added == 3
    write_jsonl(second, documents(1, 4))
    assert crawlmill.run(tmp_path / "in", store).added == 4
    assert [row["dropped_by"] for row in rows_in(store)[6:]] == ["duplicate"] * 3 + [None]


def test_bad_inputs_cost_nothing_else_and_are_reported_every_time(tmp_path):
    rng = random.Random(0)
    pages = [warc_response(f"http://a.example/{n}", f"<p>{prose(rng)}</p>".encode()) for n in range(3)]
    (tmp_path / "a-cut.warc.gz").write_bytes(b"".join(pages)[:-200])
    (tmp_path / "b-wrong.warc.gz").write_text("<html>503 Slow Down</html>")
    write_jsonl(tmp_path / "c.jsonl", documents(0, 3))
    for _ in range(2):
        with pytest.raises(crawlmill.IncompleteRunError) as raised:
            crawlmill.run(tmp_path, tmp_path / "store", tokens=100)
        result = raised.value.result
        assert sorted(error.subject.rpartition("/")[2] for error in result.errors) == [
            "a-cut.warc.gz",
            "b-wrong.warc.gz",
        ]
        assert result.stats.kept == 5
        assert result.dataset.documents == 1


def test_a_changed_recipe_starts_an_epoch_and_never_splits_a_source(tmp_path, caplog):
    first, second = (write_jsonl(tmp_path / f"{seed}.jsonl", documents(seed, 5)) for seed in (0, 1))
    store, looser = tmp_path / "store", {"filters.heuristics.min_words": 5}
    crawlmill.run(first, store, limit=2)
    with pytest.raises(crawlmill.UsageError, match=r"begun under another recipe.*epochs/1.yaml"):
        crawlmill.run(first, store, settings=looser)
    crawlmill.run(first, store, recipe=store / "epochs/1.yaml")
    crawlmill.run([first, second], store, settings=looser, tokens=1)
    assert "1 input(s) were finished under another recipe" in caplog.text
    assert [row["epoch"] for row in rows_in(store)] == [1] * 5 + [2] * 5
    with pytest.raises(crawlmill.UsageError, match="n-grams of another size"):
        crawlmill.run(second, store, settings={"dedup.ngram_tokens": 5})


def test_a_store_on_s3_holds_the_same(inputs, expected, s3_prefix):
    crawlmill.run(inputs, s3_prefix, limit=6000)
    result = crawlmill.run(inputs, s3_prefix, tokens="50k")
    assert rows_in(s3_prefix) == expected
    assert result.dataset.path == f"{s3_prefix}/datasets/default"
    chosen = dataset_rows(Pool(Store.open(s3_prefix)), "default")
    assert sum(row["tokens"] for row in chosen) == result.dataset.tokens


def test_a_crawl_by_name_shows_progress_and_is_fetched_once(tmp_path, monkeypatch):
    names = [f"crawl-data/CC-MAIN-2025-13/{seed}.jsonl" for seed in range(6)]
    for seed, name in enumerate(names):
        write_jsonl(tmp_path / "web" / name, documents(seed, 3))
    (tmp_path / "web/crawl-data/CC-MAIN-2025-13/warc.paths.gz").write_bytes(
        gzip.compress("\n".join(names).encode())
    )
    shares = []
    with WebServer(tmp_path / "web") as web:
        monkeypatch.setenv("CRAWLMILL_COMMON_CRAWL", web.url)
        monkeypatch.setenv("CRAWLMILL_FETCH_PATIENCE", "0.1")

        def run():
            return crawlmill.run(
                "cc://CC-MAIN-2025-13", tmp_path / "s", progress=lambda _, a, b: shares.append(a / b)
            )

        with WebServer(tmp_path) as down:
            down.outage, web.redirects = 503, {f"/{name}": f"{down.url}/" for name in names}
            with pytest.raises(crawlmill.IncompleteRunError) as raised:
                run()
        assert "it and 2 more were not tried" in str(raised.value.result.errors[-1])
        web.redirects = {}
        assert (run().added, shares[-1]) == (18, 1)
        web.requests.clear()
        assert run().added == 0
        assert not [path for path, _ in web.requests if "paths" not in path]


def test_a_store_is_protected(tmp_path):
    source = write_jsonl(tmp_path / "in.jsonl", documents(0, 3))
    with pytest.raises(crawlmill.UsageError, match="holds other files"):
        crawlmill.run(source, tmp_path)
    store = tmp_path / "store"
    crawlmill.run(source, store)
    with (
        Store.open(store).files.lock("pool"),
        pytest.raises(crawlmill.CrawlmillError, match="another process"),
    ):
        crawlmill.run(source, store)
    shutil.rmtree(store / "pool/_delta_log")
    with pytest.raises(crawlmill.CrawlmillError, match="_delta_log: this part of the store is damaged"):
        crawlmill.run(source, store)
    assert list(store.glob("pool/*/*.parquet"))
    (store / "store.json").write_text('{"format_version": 99}')
    with pytest.raises(crawlmill.CrawlmillError, match=r"format version is 99.*Upgrade"):
        crawlmill.run(source, store)


def test_a_name_that_is_not_utf8_and_a_fault_in_a_reader_cost_only_their_files(tmp_path, monkeypatch):
    for name in ("a", "caf\udce9", "fault", "z"):
        write_jsonl(tmp_path / f"in/{name}.jsonl", [{"text": name[:3]}])
    (tmp_path / "sitecustomize.py").write_text(
        "from crawlmill.stages.ingest.readers import jsonl\nreal = jsonl.rows_of\n"
        "jsonl.rows_of = lambda record, names: 1 / 0 if b'fau' in record.body else real(record, names)"
    )
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(crawlmill.IncompleteRunError) as caught:
        crawlmill.run(tmp_path / "in", tmp_path / "store", recipe="label-only", workers=1)
    name, fault = map(str, caught.value.result.errors)
    assert ("not UTF-8" in name, "fault.jsonl: " in fault, "ZeroDivisionError" in fault) == (True,) * 3
    assert [row["text"] for row in rows_in(tmp_path / "store")] == ["a", "z"]
    with pytest.raises(crawlmill.UsageError, match="not UTF-8"):
        crawlmill.run(tmp_path / "in", tmp_path / "\udce9")


def test_a_file_that_has_grown_is_announced(tmp_path, caplog):
    for size in (1, 2):
        crawlmill.run(write_jsonl(tmp_path / "a.jsonl", documents(0, size)), tmp_path / "store", workers=1)
        assert ("has changed since" in caplog.text) == (size == 2)


def test_small_files_in_bundles_give_the_rows_and_marks_of_files_read_singly(tmp_path, monkeypatch):
    folder, rows = tmp_path / "in", documents(5, 60)
    for number in range(0, 30, 3):
        write_jsonl(folder / f"{number:02}.jsonl", rows[number : number + 3])
    for number in range(30, 60):
        (folder / f"{number}.{('txt', 'html')[number % 2]}").write_text(f"<p>{rows[number]['text']}")
    (folder / "10.jsonl").write_text("")
    (folder / "40-cut.txt.gz").write_bytes(gzip.compress(rows[0]["text"].encode())[:-20])
    (folder / "50-wrong.txt").write_text(json.dumps(rows[0]) + "\n")
    write_jsonl(folder / "55-large.jsonl", documents(6, 40))
    monkeypatch.setattr(bundles, "MOST_FILES", 4)
    monkeypatch.setattr(bundles, "MOST_BYTES", 60_000)
    submit, tasks, results = Workers.submit, [], []
    monkeypatch.setattr(
        Workers, "submit", lambda self, epoch, *task: tasks.append(task[0]) or submit(self, epoch, *task)
    )
    for name, fewest in (("bundled", 16), ("singly", 100)):
        monkeypatch.setattr(bundles, "FEWEST_FILES", fewest)
        with pytest.raises(crawlmill.IncompleteRunError) as raised:
            crawlmill.run(folder, tmp_path / name, workers=1)
        errors = sorted(map(str, raised.value.result.errors))
        results.append((rows_in(tmp_path / name), Pool(Store.open(tmp_path / name)).marks, errors))
    assert results[0] == results[1]
    assert (len(results[0][0]), len(results[0][2]), tasks.count("ingest_whole")) == (101, 2, 12)
