import json
import math
import random

import pytest
import torch

import crawlmill
from crawlmill import UsageError
from crawlmill.jobs.evaluate.prompts import read_items
from crawlmill.jobs.evaluate.scoring import TaskScore, answer_bits, is_accepted, score_task, score_texts
from crawlmill.jobs.evaluate.suite import aggregates
from crawlmill.jobs.evaluate.tasks import Task, choose_tasks, dclm_tasks
from crawlmill.models.fetch import fetch_folder
from crawlmill.models.neural.causal import CausalModel
from tests.samples import write_jsonl

PYTHIA = "hf://EleutherAI/pythia-70m"


@pytest.fixture(scope="module")
def pythia():
    return CausalModel(fetch_folder(PYTHIA))


def plainly(model, context, continuation):
    ids = torch.tensor([(context + continuation)[-model.context :]])
    with torch.no_grad():
        scores = model._model(ids).logits[0, -len(continuation) - 1 : -1].log_softmax(1)
    return scores[range(len(continuation)), continuation].sum().item()


def test_shared_prefixes_give_the_likelihoods_of_plain_passes(pythia, monkeypatch):
    monkeypatch.setattr(pythia, "context", 24)
    rng = random.Random(0)

    def words(fewest, most):
        return rng.choices(range(250, 300), k=rng.randint(fewest, most))

    groups = [
        [(start + words(0, spread), words(1, longest)) for _ in range(rng.randint(1, 3))]
        for start, spread, longest in (
            (words(1, 25), rng.choice([0, 0, 3]), rng.choice([1, 5])) for _ in range(16)
        )
    ]
    found = [each.total for group in pythia.likelihoods(groups) for each in group]
    assert found == pytest.approx(
        [plainly(pythia, *request) for group in groups for request in group], abs=0.02
    )


def test_a_shared_prefix_is_computed_once(pythia):
    seen = []
    with pythia._model.get_input_embeddings().register_forward_hook(
        lambda _, ids, __: seen.append(ids[0].numel())
    ):
        pythia.likelihoods([[([*range(100)], [choice, 7, 8]) for choice in range(4)]])
    assert sum(seen) == 99 + 4 * 3


def test_a_task_file_never_scores_another_tasks_file(tmp_path):
    for name in "ab":
        write_jsonl(tmp_path / "data" / name / "test.jsonl", [{"context": "x", "continuation": name}])
    entries = [
        {"label": n, "dataset_uri": f"{n}/test.jsonl", "icl_task_type": "language_modeling"} for n in "abc"
    ]
    (file := tmp_path / "tasks.yaml").write_text(json.dumps({"icl_tasks": entries}))
    found = [task.locate(tmp_path / "data") for task in choose_tasks([str(file)])]
    assert found == [tmp_path / "data/a/test.jsonl", tmp_path / "data/b/test.jsonl", None]
    file.write_text(json.dumps({"icl_tasks": entries * 2}))
    with pytest.raises(UsageError, match="twice"):
        choose_tasks([str(file)])


def test_prompts_are_dclms(tmp_path):
    rows = [
        {"query": f" Q{n}? ", "choices": [f"a{n} ", "b"], "gold": 0, "category": "xy"[n % 2]}
        for n in range(6)
    ]
    [task] = choose_tasks(["mmlu"])
    first, *_ = read_items(task, file := write_jsonl(tmp_path / "mmlu.jsonl", rows), None)
    assert first.demonstrations in ("Q2?\nAnswer: a2\nQ4?\nAnswer: a4", "Q4?\nAnswer: a4\nQ2?\nAnswer: a2")
    assert first.options == [("\nQ0?\nAnswer:", " a0"), ("\nQ0?\nAnswer:", " b")]
    assert all(item in read_items(task, file, None) for item in read_items(task, file, 3))
    rows = [{"context": "1+1?", "answer": "2", "aliases": [], "chain_of_thought": "Add."}] * 2
    [item, _] = read_items(choose_tasks(["gsm8k_cot"])[0], write_jsonl(file, rows), None)
    assert item.demonstrations == "Q: 1+1?\nA: Let's think step by step. Add. #### 2"


@pytest.mark.parametrize(
    ("kind", "right", "wrong"),
    [
        (
            "multiple_choice",
            {"query": "one two three", "choices": ["zebra of", "four five"], "gold": 1},
            {"gold": 0},
        ),
        (
            "schema",
            {"context_options": ["I ate a", "The United"], "continuation": "States", "gold": 1},
            {"gold": 0},
        ),
        (
            "language_modeling",
            {"context": "1, 2, 3, 4, 5,", "continuation": "6, 7"},
            {"continuation": "6, 9"},
        ),
        (
            "generation",
            {"context": "1, 2, 3, 4, 5,", "answer": "six of them", "aliases": ["6, 7"]},
            {"aliases": ["8"]},
        ),
    ],
)
def test_each_kind_of_task_and_categories_weigh_alike(pythia, tmp_path, kind, right, wrong):
    rows = [right | {"category": "a"}] * 3 + [right | wrong | {"category": "b"}]
    file, task = write_jsonl(tmp_path / "t.jsonl", rows), Task(name="t", kind=kind, file="t", shots=0)
    for each, accuracy in ((task, 0.75), (task.model_copy(update={"by_category": True}), 0.5)):
        items = read_items(each, file, None)
        score = score_task(pythia, each, items, lambda _: None)
        assert score.accuracy == accuracy
    assert answer_bits(pythia, items) == pytest.approx(score.bits_per_byte, abs=0.01)
    context, answer = items[0].options[items[0].gold]
    bits = -plainly(pythia, *pythia.encode([context, answer])) / math.log(2) / len(answer)
    assert answer_bits(pythia, items[:1]) == pytest.approx(bits, abs=0.01)


def test_generated_answers_are_cleaned():
    [task] = choose_tasks(["gsm8k_cot"])
    assert is_accepted("so #### 3 #### The  Answer, 7!\n\nQ: #### 9", ["answer 7"], task)
    assert not is_accepted("7 #### 9", ["7"], task)
    assert [is_accepted(f"so #### {letter}", ["A"], task) for letter in "AD"] == [True, False]


def test_every_token_of_a_long_text_counts_once(pythia, monkeypatch):
    monkeypatch.setattr(pythia, "context", 6)
    [ids], score = (
        pythia.encode([text := "The café by the river opens at nine."]),
        score_texts(pythia, [text, ""]),
    )
    total = plainly(pythia, [0], ids[:5]) + plainly(pythia, ids[4:5], ids[5:])
    assert (score.tokens, score.bits_per_byte) == (
        len(ids),
        pytest.approx(-total / math.log(2) / 37, abs=0.01),
    )
    assert score.perplexity == pytest.approx(math.exp(-total / len(ids)), rel=0.01)


def test_aggregates_name_their_baselines_and_need_every_task():
    core, everything = dclm_tasks()["core"], dclm_tasks()["extended"]
    assert (len(core), len(everything)) == (22, 53)
    scores = {name: TaskScore(1, 0, task.chance / 100, 0) for name, task in core.items()}
    v1 = ((40.3 - 20) / 80 + (25 - 9.1) / 90.9 + (25 - 20) / 80) / 22
    assert aggregates(scores) == {
        "core_v2": 0,
        "core_v1": pytest.approx(v1),
        "extended_v2": None,
        "extended_v1": None,
        "mmlu": None,
    }
    del scores["copa"]
    assert aggregates(scores)["core_v2"] is None


def test_real_files_and_missing_ones(real_data, store):
    crawlmill.train(store, "default", name="scored", scale="tiny", settings={"tokens": 1024})
    found = crawlmill.evaluate("scored", store=store, data=real_data / "evals", tasks="extended", limit=3)
    assert (len(found.tasks), len(found.missing)) == (17, 36)
    assert {name for name, value in found.aggregates.items() if value is not None} == {"mmlu"}
    assert (
        json.loads(next(store.glob("runs/scored/*-evaluation-*.json")).read_text())["missing"]
        == found.missing
    )


def test_a_task_file_and_mistakes(tmp_path):
    entry = {
        "label": "mine",
        "dataset_uri": "local_data/x/a.jsonl",
        "num_fewshot": [0, 2],
        "icl_task_type": "question_answering",
    }
    (path := tmp_path / "tasks.yaml").write_text(json.dumps({"seed": 1, "icl_tasks": [entry]}))
    assert [(t.name, t.kind, t.shots) for t in choose_tasks([str(path)])] == [
        ("mine_0shot", "generation", 0),
        ("mine_2shot", "generation", 2),
    ]
    write_jsonl(tmp_path / "local_data/x/a.jsonl", [{"context": "a", "answer": "b"}, {"context": "a"}])
    with pytest.raises(UsageError, match=r"a.jsonl: line 2 .* answer is missing"):
        crawlmill.evaluate(PYTHIA, tasks=str(path))
    with pytest.raises(UsageError, match="did you mean hellaswag"):
        choose_tasks(["helaswag"])
    with pytest.raises(UsageError, match="no task's file is in"):
        crawlmill.evaluate(PYTHIA, data=tmp_path)
