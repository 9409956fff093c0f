import json

import numpy as np
import pytest

import crawlmill
from crawlmill import UsageError
from crawlmill.core.store import Store
from crawlmill.data.corpus import Corpus
from crawlmill.jobs.distill.cascade import NEVER, lowest_threshold
from crawlmill.jobs.distill.domains import read_lessons
from crawlmill.jobs.distill.grading import grade
from tests.data.pools import add
from tests.labelling.support import TAXONOMY, annotate, hobby_pages, hobby_store
from tests.samples import crawlmill as command
from tests.samples import rows_in
from tests.servers.llm import MODEL


def test_from_a_taxonomy_to_a_dataset_by_the_commands(tmp_path, llm):
    store, model = hobby_store(tmp_path / "store", 300), tmp_path / "model"
    (taxonomy := tmp_path / "hobby.yaml").write_text(json.dumps(TAXONOMY))
    command("annotate", store, taxonomy, "--documents", 150, "--model", MODEL, "--llm", llm.url)
    assert "100.0%" in command("distill", "domains", store, "--labels", "hobby", "--output", model).stdout
    command("label", store, "--model", model)
    command("mix", store, "--tokens", "2k", "--set", "weights.hobby.Chess=1")
    rows = map(json.loads, command("dump", store, "--dataset", "default").stdout.splitlines())
    assert {row["truth"] for row in rows} == {"Chess"}
    assert "hobby:    " in command("explain", store, "1-5").stdout


def test_the_second_stage_corrects_the_first_and_judges(tmp_path, llm):
    rows = hobby_pages(1, 400)
    for number, row in enumerate(rows):  # a cheap teacher that takes much chess for baking
        truth = row["extra"]["truth"]
        row["extra"]["cheap"] = "Baking" if truth == "Chess" and number % 4 else truth
    annotate(store := add(tmp_path / "store", rows), llm, documents=200)
    crawlmill.distill_domains(store, "hobby=cheap", tmp_path / "one")
    report = crawlmill.distill_domains(store, "hobby=cheap", tmp_path / "two", refine="hobby")
    for name in ("one", "two"):
        crawlmill.label(store, tmp_path / name, name=name)
    right = {name: np.mean([row[name] == row["truth"] for row in rows_in(store)]) for name in ("one", "two")}
    assert right["one"] < 0.85
    assert right["two"] > 0.97
    assert report.trained_on[0] > 1.5 * report.trained_on[1]
    assert np.sum(report.heads["hobby"].confusion) == report.heads["hobby"].all.documents < 40


def test_no_host_is_both_learnt_and_graded(tmp_path):
    rows = hobby_pages(1, 300)
    for number, row in enumerate(rows):
        row["url"] = f"https://{'www.' * (number % 2)}host{number % 61}.example/{number}"
    lessons = read_lessons(Corpus.open(Store.open(add(tmp_path, rows)), {}), ["truth"], [], 100)
    parts = [lessons.stages[0], lessons.validation, lessons.test]
    hosts = [
        {url.split("host")[1].split(".")[0] for url in lessons.pages.take(p.places)[1].to_pylist()}
        for p in parts
    ]
    assert sum(map(len, hosts)) == len(set().union(*hosts)) == 61


def test_soft_labels_are_what_is_learnt(tmp_path):
    rows = hobby_pages(1, 200)
    for row in rows:
        row["extra"]["truth_confidence"] = 0.6
    lessons = read_lessons(Corpus.open(Store.open(add(tmp_path, rows)), {}), ["truth"], [], 100)
    np.testing.assert_allclose(np.sort(lessons.test.targets["truth"][0]), [0.2, 0.2, 0.6], rtol=1e-5)


def test_grades():
    targets = np.array([[0.9, 0.1], [0.6, 0.4], [0.2, 0.8], [0.1, 0.9], [0, 0]])
    report = grade(["a", "b"], targets, np.eye(2)[[0, 1, 1, 1, 0]])
    assert report.confusion == [[1, 1], [0, 2]]
    assert (report.all.accuracy, report.all.worst_class, report.all.worst_class_accuracy) == (0.75, "a", 0.5)
    assert (report.confident.documents, report.confident.accuracy) == (3, 1)


def test_mistakes_cost_nothing(tmp_path):
    store = hobby_store(tmp_path / "store")
    with pytest.raises(UsageError, match="Label more"):
        crawlmill.distill_domains(store, "truth", tmp_path / "model")
    with pytest.raises(UsageError, match="did you mean truth"):
        crawlmill.distill_domains(store, "truht", tmp_path / "model")
    with pytest.raises(UsageError, match="exists already"):
        crawlmill.distill_domains(store, "truth", store, overwrite=True)
    assert [path.name for path in tmp_path.iterdir()] == ["store"]


@pytest.mark.parametrize("agreement", [0.9, 0.98])
def test_a_cascades_threshold_holds_on_fresh_documents(agreement):
    rng = np.random.default_rng(0)

    def trial():
        sure = rng.random(1000).round(2)
        return sure, rng.random((2, 1000)) > sure

    reached = []
    for _ in range(50):
        threshold, (sure, differs) = lowest_threshold(*trial(), agreement), trial()
        reached.append(1 - (differs & (sure >= threshold)).mean())
    assert agreement <= np.mean(reached) < agreement + 0.015
    assert lowest_threshold(np.ones(10), np.zeros((1, 10), bool), 0.98) == NEVER
