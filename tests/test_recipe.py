import pytest
import yaml

from crawlmill.core.errors import CrawlmillError, UsageError
from crawlmill.core.store import Store
from crawlmill.data.epochs import current_epoch, place_epoch, record_epoch
from crawlmill.data.mixture_files import load_mixture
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


def test_whole_numbers_may_be_typed_as_sizes():
    recipe = load_recipe("starter", {"filters.heuristics.max_words": "2M", "read.max_record_bytes": "1.5m"})
    assert (recipe.filters.heuristics.max_words, recipe.read.max_record_bytes) == (2_000_000, 1_500_000)
    with pytest.raises(UsageError, match="less than or equal to 1000"):
        load_recipe("starter", {"dedup.ngram_tokens": "2k"})


@pytest.mark.parametrize("load", [load_recipe, load_mixture])
@pytest.mark.parametrize(
    ("content", "cause"),
    [("[" * 5000, "recursion"), ("#" * 10_000_001, "more than 10,000,000")],
    ids=["deep", "long"],
)
def test_yaml_past_its_limits_is_refused(tmp_path, load, content, cause):
    (tmp_path / "r.yaml").write_text(content)
    with pytest.raises(UsageError, match=cause):
        load(tmp_path / "r.yaml")


def test_a_corpus_that_is_only_remembered_never_gives_the_stores_recipe(tmp_path):
    store = Store.open_or_create(tmp_path)
    for name in ("starter", "existing"):
        record_epoch(store, place_epoch(store, load_recipe(name).as_epoch(name)))
    assert current_epoch(store).name == "starter"
