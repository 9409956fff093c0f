"""Duplicates, the holdout and evaluation sets."""

import gzip
import json
import random
import unicodedata

import pytest

import crawlmill
from crawlmill.data.evaluation_sets import read_samples
from tests.data.pools import add, chosen, files_of, ids, pages
from tests.samples import write_jsonl


def everything(store, seed=0, **mixture):
    options = {"format": "jsonl", "overwrite": True, "allow_short": True, "seed": seed}
    dataset = crawlmill.mix(store, tokens="1B", mixture={"holdout": 0} | mixture, **options)
    return dataset.manifest, chosen(store)


def reworded(text, share, rng):
    return " ".join(f"w{rng.getrandbits(30)}" if rng.random() < share else word for word in text.split())


@pytest.mark.parametrize("small", [False, True])
def test_the_best_copy_stays(small, tmp_path, little_memory):
    rng, originals = random.Random(0), pages(0, 100, words=(300, 400), quality=0.5)
    exact = [row | {"id": f"exact{n}"} for n, row in enumerate(originals[:10] + originals[:1] * 60)]
    near = [
        row | {"id": f"near{n}", "text": row["text"].upper() + " The end.", "quality": 0.9}
        for n, row in enumerate(originals[10:20])
    ]
    unlike = [
        row | {"id": f"far{n}", "text": reworded(row["text"], 0.15, rng)}
        for n, row in enumerate(originals[20:])
    ]
    add(add(tmp_path, originals), exact + near + unlike)
    if small:
        little_memory()
    for bands in ({}, "dclm", "dclm-global", {"bands": 10, "rows": 6}):
        manifest, taken = everything(tmp_path, duplicates={"near": bands})
        assert ids(taken) == ids(originals[:10] + near + originals[20:] + unlike)
        assert (manifest["left_out"]["exact_duplicate"], manifest["left_out"]["near_duplicate"]) == (70, 10)
    assert len(everything(tmp_path, duplicates={"near": None})[1]) == 190
    assert len(everything(tmp_path, duplicates=None)[1]) == 260
    # A copy that the filter leaves out stands for nothing.
    assert ids(everything(tmp_path, where={"quality": {"max": 0.6}})[1]) == ids(originals + unlike)


@pytest.mark.parametrize("small", [False, True])
def test_a_chain_of_small_changes_does_not_join_its_ends(small, tmp_path, little_memory):
    words = [f"w{number}" for number in range(2000)]
    rows = [
        {"id": str(at), "text": " ".join(words[at : at + 400]), "quality": 1 - at / 2000}
        for at in range(0, 1600, 10)
    ]
    if small:
        little_memory()
    starts = sorted(int(row["id"]) for row in everything(add(tmp_path, rows))[1])
    # Neighbours are 95% alike, those 20 words apart 90%, and those 120 apart 53%.
    assert all(
        20 < later - earlier < 120
        for earlier, later in zip(starts, [*starts[1:], 1630], strict=True)
        if later < 1630
    )
    assert (starts[0], starts[-1] > 1480) == (0, True)


def test_the_holdout_and_all_that_would_leak_it_stay_out(tmp_path):
    originals = pages(0, 300, words=(200, 300))
    add(tmp_path / "first", originals)
    held = ids(everything(tmp_path / "first", holdout=0.1, split="holdout")[1])
    assert 15 < len(held) < 45
    assert ids(everything(tmp_path / "first", holdout=0.03, split="holdout", seed=5)[1]) < held
    manifest, taken = everything(tmp_path / "first", holdout=0.1, seed=1)
    assert (ids(taken), manifest["left_out"]["holdout"]) == (ids(originals) - held, len(held))

    copies = [
        row | {"id": f"copy of {row['id']}", "text": row["text"] + " Ok", "quality": 2} for row in originals
    ]
    rewrites = [
        new | {"origin": "rewrite", "parent_id": old["id"], "id": f"rewrite of {old['id']}"}
        for old, new in zip(originals, pages(1, 300), strict=True)
    ]
    add(tmp_path / "second", rewrites + copies + originals)
    for where in ({}, {"quality": {"min": 2}}, {"origin": "rewrite"}):
        taken = everything(tmp_path / "second", holdout=0.1, where=where)[1]
        assert len(taken) > 200
        assert not {row["id"].split()[-1] for row in taken} & held


def test_a_rewrite_is_no_duplicate_of_its_own_parent(tmp_path):
    [parent] = pages(0, 1, words=(300, 300), quality=0.5)
    rewrite = parent | {"id": "rewrite", "origin": "rewrite", "parent_id": parent["id"], "quality": 0.9}
    other = parent | {"id": "other", "text": parent["text"] + " More.", "quality": 0.1}
    taken = everything(add(tmp_path, [parent, rewrite, other]), where={"origin": ["raw", "rewrite"]})[1]
    assert ids(taken) == {parent["id"], "rewrite"}


PASSAGE = "Seven grey herons stood beside the frozen canal while barges waited for the thaw to come at last"
SAMPLES = [
    {"context": PASSAGE, "continuation": "again"},
    {
        "query": "Question: Think hard. Which gas do green plants absorb?",
        "choices": ["carbon dioxide", "green"],
        "gold": 0,
    },
    {
        "query": "Question: Where would sailors keep rope?\nChoices:\nA. locker\nB. the moon\nAnswer:",
        "choices": ["A", "B"],
        "gold": 0,
    },
    {
        "context_options": ["No page in this pool says anything like this, said Ann"],
        "continuation": "today",
        "gold": 0,
    },
    {"text": "one two three four five six seven eight nine ten " + "other " * 10},
]
WORDS = PASSAGE.split()
TEXTS = {
    "run": f"Intro, café.\n{PASSAGE.upper().replace(' ', ',  ')} again. Outro",
    "all": PASSAGE,
    "question": "Quiz: which gas do green plants absorb? It is Carbon-Dioxide, of course.",
    "lettered": "A locker! That is where would sailors keep rope.",
    "half": "Count: one two three four five six seven eight nine ten!",
    "seam": " ".join(["Start", *WORDS[:5], *SAMPLES[4]["text"].split()[:10], *WORDS[5:10], "stop"]),
    "nine words": " ".join(WORDS[:9]),
    "their sequel": " ".join(WORDS[9:12]),
    "no option": "People ask: which gas do green plants absorb? Nobody knows.",
}


@pytest.fixture
def tainted(tmp_path):
    rows = [{"id": name, "text": text} for name, text in TEXTS.items()]
    add(tmp_path / "store", [*rows, *pages(0, 1, id="rewrite", origin="rewrite", parent_id="run")])
    return tmp_path / "store", str(write_jsonl(tmp_path / "set.jsonl", SAMPLES))


def test_documents_that_overlap_evaluation_sets_are_left_out_and_reported(tainted):
    store, file = tainted
    manifest, taken = everything(store, decontaminate={"sets": file})
    assert ids(taken) == {"nine words", "their sequel", "no option"}
    [report] = manifest["contamination"]["sets"]
    assert [report[key] for key in ("samples", "clean", "partial", "dirty", "questions_found")] == [
        5,
        2,
        1,
        2,
        3,
    ]
    listed = map(json.loads, files_of(store)["contamination.jsonl"].splitlines())
    assert [(each["id"], each["line"], each["rule"]) for each in listed] == [
        ("run", 1, "run"),
        ("all", 1, "run"),
        ("question", 2, "question"),
        ("lettered", 3, "question"),
        ("half", 5, "run"),
        ("seam", 5, "run"),
    ]
    assert "rewrite" not in ids(
        everything(
            store,
            decontaminate={"sets": file},
            where={"origin": ["rewrite", "raw"], "id": {"none_of": "run"}},
        )[1]
    )


def test_or_only_the_passages_are_cut(tainted):
    store, file = tainted
    _, taken = everything(store, decontaminate={"sets": file, "action": "cut"})
    written = [json.loads(line) for line in files_of(store)["shard_00000000.jsonl"].splitlines()]
    assert [row["text"] for row in written] == [row["text"] for row in taken]
    assert {row["id"]: row["text"] for row in taken if row["text"] != TEXTS[row["id"]]} == {
        "run": "Intro, café.\n. Outro",
        "question": "Quiz: ? It is , of course.",
        "lettered": "A ! That is .",
        "half": "Count: !",
        "seam": "Start  stop",
    }
    assert "all" not in ids(taken)
    # Writing tokens checks the counts against the cut texts.
    mixture = {"holdout": 0, "decontaminate": {"sets": file, "action": "cut"}}
    dataset = crawlmill.mix(store, tokens="1k", name="tokens", mixture=mixture, allow_short=True)
    assert dataset.tokens == sum(row["tokens"] for row in taken)


@pytest.mark.parametrize(
    "content",
    [
        None,
        "",
        "{",
        '{"question": "?"}',
        "[1]",
        '{"text": 3}',
        '{"query": 3, "choices": []}',
        '{"query": "a", "choices": {"text": []}}',
        '{"context": "a", "answer": null}',
    ],
)
def test_a_set_that_cannot_be_used_is_an_error(content, tainted, tmp_path):
    if content is not None:
        (tmp_path / "bad.jsonl").write_text(content)
    with pytest.raises(crawlmill.UsageError, match=r"bad\.jsonl"):
        everything(tainted[0], decontaminate={"sets": str(tmp_path / "bad.jsonl")})


def test_real_samples_planted_in_real_pages_are_found(real_data, tmp_path):
    with gzip.open(real_data / "text/c4.jsonl.gz") as lines:
        rows = [{"id": f"c4-{n}", "text": json.loads(line)["text"]} for n, line in enumerate(lines)]
    planted = []
    for file in sorted((real_data / "evals").iterdir()):
        sample = next(each for each in read_samples(str(file)) if len(each.text.split()) > 11)
        planted.append({"id": file.name, "text": f"{rows.pop()['text']}\n{sample.text}\nShare this."})
    manifest, taken = everything(
        add(tmp_path, rows + planted), decontaminate={"sets": str(real_data / "evals")}
    )
    assert not ids(taken) & ids(planted)
    assert len(taken) >= 0.99 * len(rows)
    assert all(each["dirty"] >= 1 for each in manifest["contamination"]["sets"])


def test_short_questions_are_found_or_counted_as_too_short(tmp_path):
    samples = [
        {"context": "Who wrote the novel Moby Dick?", "answer": ["Melville", "Herman M."]},
        {"query": "Why?", "choices": ["Because", "No"], "gold": "1"},
    ]
    add(
        tmp_path / "store", [{"id": "quiz", "text": "Who wrote the novel Moby Dick? Herman M."}, *pages(0, 1)]
    )
    manifest, taken = everything(
        tmp_path / "store", decontaminate={"sets": str(write_jsonl(tmp_path / "set.jsonl", samples))}
    )
    [report] = manifest["contamination"]["sets"]
    assert (ids(taken), report["clean"], report["dirty"], report["too_short"]) == ({"0-0"}, 0, 1, 1)


def test_the_holdout_can_be_decontaminated(tainted):
    store, file = tainted
    _, taken = everything(store, split="holdout", holdout=0.999, decontaminate={"sets": file})
    assert ids(taken) == {"nine words", "their sequel", "no option"}


def test_of_two_copies_the_one_in_a_weighted_cell_stays(tmp_path):
    rows = pages(0, 5, topic="Health", quality=0.1)
    add(tmp_path, [*(row | {"id": f"g{row['id']}", "topic": "Games", "quality": 1} for row in rows), *rows])
    for mixture in ({"weights": {"topic": {"Health": 1}}}, {"cells": [{"topic": "Health", "weight": 1}]}):
        assert ids(everything(tmp_path, **mixture)[1]) == ids(rows)


def test_filters_take_zones_and_warn_of_values_that_nothing_has(tmp_path, caplog):
    times = "2020-01-01T23:00:00-05:00", "2020-01-01T23:00:00", "2020-01-02T01:00:00+02:00", "2020-01-01", "x"
    add(tmp_path, [row | {"extra": {"at": at}} for row, at in zip(pages(0, 5), times, strict=True)])
    where = {"at": {"max": "2020-01-01"}, "host": {"none_of": "site0.exmple"}}
    assert ids(everything(tmp_path, where=where)[1]) == {"0-1", "0-2", "0-3"}
    assert "no document has site0.exmple (did you mean site0.example?)" in caplog.text


def test_a_set_as_a_mac_saves_it_is_found(tmp_path):
    sample = "Où est située la célèbre église préférée de Hélène près du marché"
    store = add(tmp_path / "s", pages(1, 1, text=f"{sample}? Nous ne le savons pas.") + pages(2, 3))
    line = json.dumps({"Text": unicodedata.normalize("NFD", sample)})
    (tmp_path / "E.JSONL.GZ").write_bytes(gzip.compress(line.encode()))
    mixture = {"holdout": 0, "decontaminate": {"sets": [str(tmp_path / "E.JSONL.GZ")]}}
    assert crawlmill.plan(store, tokens=1, mixture=mixture).left_out["contaminated"] == 1
