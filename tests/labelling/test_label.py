import json
from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import normalized_mutual_info_score

import crawlmill
from crawlmill import CrawlmillError, UsageError
from crawlmill.core.store import Store
from crawlmill.data.association import compare_columns
from crawlmill.data.pool import LOCAL, Pool, lane_of
from crawlmill.data.rows import find_rows
from crawlmill.data.stats import pool_stats
from crawlmill.jobs.label import columns
from crawlmill.recipe import load_recipe
from crawlmill.stages.domains.stage import build_domains
from crawlmill.stages.mixer import writer
from tests.data.pools import UNCLEANED, add, as_table, chosen, crashing_at, pages
from tests.labelling.support import annotate, hobby_pages, hobby_store
from tests.samples import crawlmill as command
from tests.samples import rows_in

CHESS = {"weights": {"hobby": {"Chess": 1}}, **UNCLEANED}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("linear")
    crawlmill.distill_domains(hobby_store(folder / "store", 200), "hobby=truth", folder / "model")
    return folder / "model"


def mix(store, mixture, tokens=500, name="default", **options):
    crawlmill.mix(
        store, tokens=tokens, name=name, mixture=mixture, format="jsonl", allow_short=True, **options
    )
    return chosen(store, name)


def test_a_new_column_reaches_every_reader(place, model):
    dropped = {"id": "gone", "url": "https://gone.example", "dropped_by": "x", "dropped_in": "filters"}
    add(place, [dropped, *hobby_pages(2, 20)])
    add(place, hobby_pages(3, 20))
    [result] = crawlmill.label(place, model)
    assert (result.columns, result.documents) == (["hobby"], 40)
    assert all(row.get("hobby") == row.get("truth") for row in rows_in(place))
    assert {(row["truth"], row["hobby"]) for row in mix(place, CHESS)} == {("Chess", "Chess")}
    [line, *_] = Store.open(place).files.read("datasets/default/shard_00000000.jsonl").splitlines()
    assert json.loads(json.loads(line)["extra"])["hobby"] == "Chess"
    [row] = find_rows(pool := Pool(Store.open(place)), "3-4")
    assert (row["hobby"], row["hobby_confidence"] > 0.5) == (row["truth"], True)
    counts = {name: share.documents for name, share in pool_stats(pool).labels["hobby"].items()}
    assert counts == Counter(row["truth"] for row in rows_in(place, "kept"))
    assert compare_columns(place, "hobby", "truth").nmi == pytest.approx(1)
    with pytest.raises(UsageError, match="did you mean Chess"):
        crawlmill.plan(place, tokens=9, mixture={"where": {"hobby": "Chses"}})


def test_later_documents_never_drop_out_unnoticed(tmp_path, model):
    store = hobby_store(tmp_path / "it's [a] store")
    crawlmill.label(store, model)
    version = crawlmill.pin(store)
    add(store, hobby_pages(2, 10))
    with pytest.raises(
        CrawlmillError, match=r"10 of its documents came later.*crawlmill label .* --name hobby"
    ):
        mix(store, CHESS)
    assert len(mix(store, UNCLEANED, 10**6, "all")) == 40
    assert [result.documents for result in crawlmill.label(store)] == [10]
    assert any(row["id"].startswith("2-") for row in mix(store, CHESS, 10**6))
    crawlmill.remove_label(store, "hobby")
    assert all(row["id"].startswith("1-") for row in mix(store, CHESS, 10**6, "old", pool_version=version))
    assert "hobby" not in rows_in(store)[0]


def test_a_pool_that_the_services_fill_is_mixed_as_far_as_it_is_labelled(tmp_path, model, caplog):
    add(tmp_path, hobby_pages(1, 10), lane=LOCAL, partitions=2)
    add(tmp_path, hobby_pages(2, 10), lane=lane_of(1))
    crawlmill.label(tmp_path, model)
    add(tmp_path, hobby_pages(3, 10), lane=lane_of(0))
    expected = {
        row["id"] for seed in (1, 2) for row in hobby_pages(seed, 10) if row["extra"]["truth"] == "Chess"
    }
    assert {row["id"] for row in mix(tmp_path, CHESS, 10**6)} == expected
    assert "10 of its documents came later" in caplog.text


def test_it_resumes_within_a_file_after_any_crash(tmp_path, model, monkeypatch):
    monkeypatch.setattr(columns, "SAVE_SECONDS", 0)
    monkeypatch.setattr(writer, "ROW_GROUP_BYTES", 1)
    add_all = writer.PoolWriter.add
    monkeypatch.setattr(
        writer.PoolWriter, "add", lambda self, rows: [add_all(self, rows[n::3]) for n in range(3)]
    )
    redone = set()
    for step in range(1, 100):
        store = hobby_store(tmp_path / str(step), 9)
        with crashing_at(step) as crashed:
            crawlmill.label(store, model, workers=1)
        assert len({"hobby" in row for row in rows_in(store)}) == 1
        redone.add(crawlmill.label(store, model)[0].documents)
        assert all(row["hobby"] == row["truth"] for row in rows_in(store))
        if not crashed:
            break
    assert redone == {9, 6, 3, 0}


def test_the_last_part_publishes(tmp_path, model):
    for seed in range(6):
        add(tmp_path, hobby_pages(seed, 4))
    first, second = (crawlmill.label(tmp_path, model, part=(index, 2))[0] for index in (1, 0))
    assert (first.is_published, second.is_published, first.documents + second.documents) == (False, True, 24)
    assert all(row["hobby"] == row["truth"] for row in rows_in(tmp_path))


def test_names_are_guarded(tmp_path, model):
    hobby_store(tmp_path)
    crawlmill.label(tmp_path, model)
    for options, cause in [
        ({"name": "url"}, "every pool has"),
        ({"name": 'a"b'}, "small letter"),
        ({"name": "hobby_confidence"}, "has a column hobby_confidence"),
        ({"name": "quality", "positive_label": "Chess"}, "--overwrite"),
        ({"name": "topic", "overwrite": True}, "is not a topic"),
        ({"name": "hobby", "positive_label": "Chess"}, "another model"),
    ]:
        with pytest.raises(CrawlmillError, match=cause):
            crawlmill.label(tmp_path, model, **options)


def test_a_score_column_can_rank(tmp_path, model):
    crawlmill.label(hobby_store(tmp_path), model, name="chessy", positive_label="Chess")
    assert {row["truth"] for row in mix(tmp_path, {"quality": {"column": "chessy"}}, 200)} == {"Chess"}
    with pytest.raises(UsageError, match="holds classes"):
        mix(tmp_path, {"quality": {"column": "truth"}}, name="other")


def test_rescoring_mends_epochs_that_cannot_be_compared(tmp_path, model):
    add(hobby_store(tmp_path), hobby_pages(2, 10), recipe="heuristics-only")
    with pytest.raises(CrawlmillError, match="crawlmill label STORE --name quality"):
        crawlmill.plan(tmp_path, tokens=100)
    crawlmill.label(tmp_path, "starter/quality", name="quality", overwrite=True)
    add(tmp_path, hobby_pages(3, 10))  # by a recipe with that same model
    assert crawlmill.plan(tmp_path, tokens=100).tokens >= 100
    crawlmill.label(tmp_path, model, name="quality", positive_label="Baking", overwrite=True)
    assert {(row["truth"], row["quality"] > 0.5) for row in mix(tmp_path, {})} == {("Baking", True)}


def test_a_new_topic_model_can_stand_in(tmp_path):
    add(tmp_path, pages(1, 10, topic="Adult", topic_id=0))
    crawlmill.label(tmp_path, "starter/topic", name="topic", overwrite=True)
    crawlmill.label(tmp_path, "starter/topic", name="new_topic")
    rows = mix(tmp_path, {"weights": {"new_topic": "mmlu"}}, 10**6)
    assert rows
    assert all(row["topic_id"] and row["topic"] == row["new_topic"] for row in rows)
    add(tmp_path, pages(2, 3, topic="Health"))  # by that same model
    crawlmill.plan(tmp_path, tokens=9, mixture="mmlu-topics")
    add(tmp_path, pages(3, 4), recipe="heuristics-only")
    with pytest.raises(CrawlmillError, match="4 of its documents came later"):
        crawlmill.plan(tmp_path, tokens=9, mixture="mmlu-topics")


def test_annotations_become_a_column(tmp_path, llm):
    annotate(hobby_store(tmp_path), llm, documents=12)
    assert crawlmill.label(tmp_path, annotations="hobby")[0].documents == 12
    annotate(tmp_path, llm)
    annotate(tmp_path, llm, "askllm")
    crawlmill.label(tmp_path)
    crawlmill.label(tmp_path, annotations="askllm")
    for row in rows_in(tmp_path):
        assert row["hobby"] == row["truth"]
        assert row["askllm"] == pytest.approx(
            0.9 * (2 + row["text"].count("river")) / (5 + row["text"].count("river"))
        )


def test_forget_blanks_the_labels_and_recuts_by_them(tmp_path, model):
    crawlmill.label(hobby_store(tmp_path), model)
    [gone, *_] = mix(tmp_path, CHESS, 200)
    assert crawlmill.forget(tmp_path, gone["url"], recut=True).errors == []
    assert {row["hobby"] for row in chosen(tmp_path)} == {"Chess"}
    [side] = tmp_path.glob("labels/*/*.parquet")
    assert pq.read_table(side)["hobby"].null_count == 1


def test_a_recipe_names_the_folder(tmp_path, model):
    rows = [row | {"extra": row["extra"] | {"hobby": "theirs"}} for row in hobby_pages(2, 9)]
    stage = build_domains(load_recipe("starter", {"domains.others.hobby": str(model)}).domains)
    for extra in map(json.loads, stage(as_table(Store.open_or_create(tmp_path), rows))["extra"].to_pylist()):
        assert (extra["hobby"], extra["input_hobby"]) == (extra["truth"], "theirs")


def test_nmi_is_scikit_learns_and_npmi_the_papers(tmp_path):
    rng = np.random.default_rng(0)
    pairs = [(int(a), int(a + b) // 2) for a, b in rng.integers(0, 4, (200, 2))]
    add(
        tmp_path,
        [{"id": str(n), "text": "same", "extra": {"a": a, "b": b}} for n, (a, b) in enumerate(pairs)],
    )
    found = compare_columns(tmp_path, "a", "b")
    assert found.nmi == pytest.approx(normalized_mutual_info_score(*zip(*pairs, strict=True)))


def test_the_papers_topic_format_nmi(real_data):
    table = real_data / "regmix/weborganizer_statistics.json"
    found = json.loads(command("stats", table, "--compare", "topic", "format", "--json").stdout)
    best = found["pairs"][0]
    assert round(found["nmi"], 4) == 0.0999
    assert (best["first"], best["second"], round(best["npmi"], 2)) == ("Software Dev.", "Documentation", 0.61)
