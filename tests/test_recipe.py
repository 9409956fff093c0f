import pytest
import yaml

from crawlmill.core.errors import CrawlmillError, UsageError
from crawlmill.recipe import BUILT_IN, load_recipe


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_recipe_survives_being_saved(name, tmp_path):
    recipe = load_recipe(name)
    (tmp_path / "saved.yaml").write_text(yaml.safe_dump(recipe.model_dump(mode="json")))
    assert load_recipe(tmp_path / "saved.yaml") == recipe


def test_a_file_extends_a_recipe_and_changes_go_on_top(tmp_path):
    (tmp_path / "mine.yaml").write_text("extends: heuristics-only\nfilters: {heuristics: {min_words: 20}}")
    changes = {"filters.heuristics.max_top_ngram_characters.2": 0.5, "dedup.threshold": 0.7}
    recipe = load_recipe(tmp_path / "mine.yaml", changes)
    assert (recipe.quality, recipe.filters.dclm_defects, recipe.dedup.threshold) == (None, True, 0.7)
    assert recipe.filters.heuristics.min_words == 20
    assert recipe.filters.heuristics.max_top_ngram_characters == {2: 0.5, 3: 0.18, 4: 0.16}


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("startr", {}, "neither built in nor a readable file.*starter"),
        ("starter", {"dedup.treshold": 1}, r"dedup.treshold is not a setting \(did you mean threshold"),
        ("starter", {"dedup.threshold": 2}, "dedup.threshold: .*less than or equal to 1"),
        ("starter", {"filters.language.keep": "de"}, "meant for 'en'"),
        ("starter", {"quality.language": "de"}, "quality is meant for 'de'"),
    ],
)
def test_mistakes_are_named(name, changes, message):
    with pytest.raises(UsageError, match=message):
        load_recipe(name, changes)


@pytest.mark.parametrize("content", ["dedup: [", "- a list", "extends: nothing", "!!python/name:os.system"])
def test_a_broken_file_is_named(content, tmp_path):
    (tmp_path / "mine.yaml").write_text(content)
    with pytest.raises(UsageError, match=r"mine\.yaml"):
        load_recipe(tmp_path / "mine.yaml")


def test_the_digest_covers_settings_and_the_content_of_models(tmp_path):
    def digest(recipe):
        return recipe.as_epoch("name").digest

    assert (
        digest(load_recipe("starter"))
        == digest(load_recipe("starter", {"dedup.threshold": 0.8}))
        != digest(load_recipe("starter", {"dedup": None}))
    )
    recipe = load_recipe("starter", {"quality.model": str(tmp_path / "model.bin")})
    with pytest.raises(CrawlmillError, match=r"model\.bin"):
        digest(recipe)
    (tmp_path / "model.bin").write_text("one")
    before = digest(recipe)
    (tmp_path / "model.bin").write_text("two")
    assert digest(recipe) != before


def test_a_change_overrides_a_key_that_the_file_gives_as_a_number(tmp_path):
    (file := tmp_path / "r.yaml").write_text("filters: {heuristics: {max_top_ngram_characters: {2: 0.5}}}")
    recipe = load_recipe(file, {"filters.heuristics.max_top_ngram_characters.2": 0.7})
    assert recipe.filters.heuristics.max_top_ngram_characters == {2: 0.7, 3: 0.18, 4: 0.16}
