"""The built-in recipes, from files to a pool."""

import pytest
import yaml

import crawlmill
from crawlmill.core.errors import UsageError
from tests.samples import crawlmill as command
from tests.samples import documents, rows_in, write_jsonl


def test_german_pages_pass_the_german_recipe_and_english_models_warn_of_them(real_data, tmp_path):
    crawlmill.run(sorted((real_data / "crawl").glob("*.warc.gz")), tmp_path / "de", recipe="german")
    german = [row for row in rows_in(tmp_path / "de") if row["language"] == "de"]
    kept = rows_in(tmp_path / "de", "kept")
    assert len(german) > 40
    assert len(kept) > 0.6 * len(german)
    assert {(row["language"], row["quality"], row["topic"]) for row in kept} == {("de", None, None)}
    assert crawlmill.mix(tmp_path / "de", tokens="5k", mixture="random").tokens >= 5000
    pages = write_jsonl(tmp_path / "de.jsonl", [{"text": row["text"]} for row in kept])
    warned = command(
        "run", pages, "--store", tmp_path / "en", "--recipe", "label-only", "--workers", 1
    ).stderr
    assert "is 'de', but the recipe's rules or models are meant for 'en'" in warned


def test_new_text_is_deduplicated_against_an_existing_corpus(tmp_path):
    old, new = write_jsonl(tmp_path / "old.jsonl", documents(1, 3)), [documents(1, 3)[2], documents(2, 1)[0]]
    for _ in range(2):
        crawlmill.run(write_jsonl(tmp_path / "new.jsonl", new), tmp_path / "s", against=old, workers=1)
    fates = [row["dropped_by"] for row in rows_in(tmp_path / "s")]
    assert sorted(map(str, fates)) == ["None", "duplicate", *["existing_corpus"] * 3]
    assert crawlmill.mix(tmp_path / "s", tokens=10).documents == 1
    with pytest.raises(UsageError, match="in --against too"):
        crawlmill.run(old, tmp_path / "s", against=old)


def test_list_show_and_check(tmp_path):
    assert {"c4", "fineweb", "gopher", "refinedweb"} <= {*command("recipe", "list").stdout.split()}
    (file := tmp_path / "r.yaml").write_text(shown := command("recipe", "show", "c4").stdout)
    assert command("recipe", "show", file).stdout == shown
    assert "personal_data" not in yaml.safe_load(shown)["filters"]
    file.write_text("extends: c4\ndedup:\n  treshold: 0.5\n")
    assert (
        "line 3: dedup.treshold is not a setting (did you mean threshold"
        in command("recipe", "check", file, status=2).stderr
    )
