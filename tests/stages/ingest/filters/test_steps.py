import json
import random

import pyarrow as pa
import pytest

import crawlmill
from crawlmill.stages.ingest.filters.steps import parts
from tests.models.samples import train_fasttext
from tests.samples import documents, rows_in, write_jsonl
from tests.stages.ingest.filters.support import PROSE, install_steps, run, step

GERMAN = (
    "Der Fluss verlässt die Berge im Frühling und bringt feinen Schlamm in die Ebene hinunter. Die Bauern haben "
    "gelernt, erst dann zu säen, wenn das Wasser wieder gefallen ist, weil die junge Gerste sonst nicht wächst."
)


@pytest.mark.parametrize(
    ("func", "arguments", "given", "wanted"),
    [
        ("page_length_filter", {"length_type": "char", "max_length": 2}, ["éé", "abc"], ["éé", None]),
        (
            "page_length_filter",
            {"length_type": "sentence", "min_length": 2},
            ["Go on. Yes", "J. Doe e.g. ran."],
            ["Go on. Yes", None],
        ),
        (
            "page_length_filter",
            {"length_type": "paragraph", "min_length": 2},
            ["a\n\nb", "a\nb"],
            ["a\n\nb", None],
        ),
        (
            "page_length_filter",
            {"length_type": "word", "model": "uniseg", "min_length": 3},
            ["a,b", "a b"],
            ["a,b", None],
        ),
        ("stop_word_filter", {"count_unique": True}, ["The of", "the the"], ["The of", None]),
        (
            "repetition_filter",
            {"granularity": "line", "max_fraction": 0.5, "ignore_case": True},
            ["a\nA", "a\nb"],
            [None, "a\nb"],
        ),
        (
            "repetition_filter",
            {"granularity": 2, "max_fraction": 0.5},
            ["a b a b", "a b c d"],
            [None, "a b c d"],
        ),
        (
            "substring_filter",
            {"banlist": ["a.c"], "exact_word": True},
            ["A.C!", "abc", "xa.c"],
            [None, "abc", "xa.c"],
        ),
        ("substring_filter", {"banlist": "b", "location": "suffix"}, ["ab", "ab\na"], [None, "ab\na"]),
        ("line_length_filter", {"length_type": "avg", "max_length": 2}, ["abc\na", "abc"], ["abc\na", None]),
        ("alphanumeric_char_ratio_filter", {}, ["é...", "a...."], ["é...", None]),
        (
            "substring_line_modifier",
            {"banlist": "js", "max_length": 2},
            ["use JS\njs a b", "js"],
            ["js a b", None],
        ),
        ("punctuation_line_modifier", {"remove_ellipses": True}, ['a. \nb\n\nc...\nd"'], ['a. \n\nd"']),
        ("word_length_modifier", {"max_length": 3}, ["ééé ab\nabcd"], ["ééé ab"]),
        (
            "substring_filter",
            {"banlist": ["är", "gr"], "exact_word": True},
            ["är!", "Grüße"],
            [None, "Grüße"],
        ),
        (
            "substring_line_modifier",
            {"banlist": "JS", "case_sensitive": True},
            ["use JS\nuse js"],
            ["use js"],
        ),
        (
            "substring_line_modifier",
            {"banlist": "JS", "case_sensitive": True, "remove_substring_only": True, "max_length": 2},
            ["a JS\nJS\n\nb js\nJS c d"],
            ["a \n\nb js\nJS c d"],
        ),
        ("citation_removal_modifier", {}, ["a[1][][edit][x]"], ["a[x]"]),
        ("within_page_dedup", {}, ["a\nb\n A"], ["a\nb"]),
        ("html_content_extraction_modifier", {}, ["<p>a &amp; b</p>", "a <  b"], ["a & b", "a <  b"]),
    ],
)
def test_each_mapper(func, arguments, given, wanted):
    assert run(given, steps=[step(func, **arguments)])["text"] == wanted
    assert run([], steps=[step(func, **arguments)])["text"] == []


def test_urls_languages_scores_and_samples(tmp_path):
    urls = ["http://www.a.org/", "http://a.org/", "http://b.org/x-y"]
    by_host = step("url_substring_filter", banlist=["a.org"], exact_domain_match=True, ignore_chars=["www."])
    assert run(["t"] * 3, urls, steps=[by_host])["text"] == [None, None, "t"]
    assert run(["t"] * 3, urls, steps=[step("url_substring_filter", banlist="xy", ignore_chars=["-"])])[
        "text"
    ] == ["t", "t", None]
    steps = [
        step("detect_lang_whole_page_enricher", model="langdetect"),
        step("language_filter", keep_languages=["de"]),
    ]
    found = run([PROSE, GERMAN], steps=steps)
    assert (found["text"], found["language"]) == ([None, GERMAN], ["en", "de"])
    found = run(
        ["a", "a\nb"],
        steps=[step("line_counter_enricher"), step("quality_filter", key="num_lines", threshold=2)],
    )
    assert (found["dropped_by"], json.loads(found["extra"][1])) == (["low_score", None], {"num_lines": 2})
    model = str(train_fasttext(tmp_path / "m", ("cc", "hq")))
    [extra] = run([PROSE], steps=[step("classify_fasttext_hq_prob_enricher", model_filename=model)])["extra"]
    assert 0 < json.loads(extra)["fasttext_hq_prob"] < 1
    assert run(["a"], steps=[step("quality_filter")])["dropped_by"] == ["missing_key"]
    assert (
        70
        < run([*map(str, range(1000))], steps=[step("random_sampling_filter")])["dropped_by"].count(None)
        < 130
    )


def test_an_installed_packages_steps_run_in_the_workers(tmp_path, monkeypatch):
    install_steps(tmp_path / "site", monkeypatch)
    settings = {"filters.steps": [step("even_pages", of=2), step("shout"), step("size")]}
    crawlmill.run(
        write_jsonl(tmp_path / "a.jsonl", documents(1, 3)), tmp_path / "s", settings=settings, workers=1
    )
    first, second, _ = rows_in(tmp_path / "s")
    assert (first["text"].isupper(), first["size"], second["dropped_by"]) == (
        True,
        len(first["text"]),
        "odd",
    )
    assert crawlmill.mix(tmp_path / "s", tokens=10, mixture={"quality": {"column": "size"}}).documents == 1


def test_case_is_kept_where_a_step_asks_for_it(tmp_path):
    (file := tmp_path / "list.txt").write_text("Mill\n")
    asked = {"banlist_from_fname": str(file), "case_sensitive": True}
    assert run(["Mill", "mill"], steps=[step("substring_filter", **asked)])["text"] == [None, "mill"]
    for is_exact in (False, True):
        by_url = step("url_substring_filter", exact_domain_match=is_exact, **asked)
        assert run(["a", "b"], ["http://Mill/", "http://mill/"], steps=[by_url])["text"] == [None, "b"]


def test_two_samples_are_independent():
    half = step("random_sampling_filter", keep_probability=0.5)
    assert 200 < run([*map(str, range(1000))], steps=[half, half])["dropped_by"].count(None) < 300


def test_languages_are_counted_by_sentence():
    texts = [f"{PROSE} {GERMAN.replace('. Die', ', und die')}", "?!"]
    found = run(texts, steps=[step("detect_lang_paragraph_enricher", model="langdetect")])
    mixed, empty = (json.loads(each)["language_id_paragraph_langdetect"] for each in found["extra"])
    assert {name: each["number_of_sentences"] for name, each in mixed.items()} == {"en": 4, "de": 1}
    assert empty == {}


def test_the_sentences_languages_can_be_filtered_by():
    steps = [
        step("detect_lang_paragraph_enricher", model="langdetect"),
        step("language_filter", keep_languages=["en"], key="language_id_paragraph_langdetect", threshold=0.5),
    ]
    assert run([PROSE, "?!"], steps=steps)["dropped_by"] == [None, "other_language"]


def test_splitting_sentences_loses_no_word_and_agrees_with_counting_them():
    rng = random.Random(0)
    words = ["Go", "on.", "É.", "why?!", 'said."', "e.g.", "3.", "\n", "日本。", "(A)"]
    texts = pa.array(
        [" ".join(rng.choices(words, k=rng.randint(1, 12))) for _ in range(500)], pa.large_string()
    )
    split = parts.split_sentences(texts).to_pylist()
    assert [" ".join(each).split() for each in split] == [text.split() for text in texts.to_pylist()]
    assert [*map(len, split)] == parts.count_sentences(texts).tolist()
