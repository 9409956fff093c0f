import json
import random

import pytest
import sentencepiece
import yaml

import crawlmill
from crawlmill.core.errors import UsageError
from crawlmill.models.ngram_model import normalize
from crawlmill.recipe import load_recipe
from crawlmill.stages.ingest.filters.stage import build_filters
from tests.samples import rows_in, write_jsonl
from tests.stages.ingest.filters.support import PROSE, read_rows, step, table


def dclm_file(path, *steps):
    path.write_text(yaml.safe_dump([{"source": "cc", "weight": 1.0, "steps": [*steps]}]))
    return path


def test_dclms_own_layout_gives_dclms_decisions_and_texts(real_data, tmp_path):
    phrases = (("items in cart", "any"), ("Read more...", "suffix"), ("Sign-in", "prefix"))
    plain = "symbol_ratio_filter bullet_count_filter ellipsis_count_filter alphabetic_word_ratio_filter stop_word_filter"
    file = dclm_file(
        tmp_path / "r.yaml",
        *map(step, ("move_url_modifier", "url_removal_modifier", "newline_removal_modifier")),
        "commit",
        step(
            "page_length_filter",
            length_type="word",
            min_length=50,
            max_length=100000,
            ignore_punctuation=True,
        ),
        step("word_length_filter", min_length=3, max_length=10, _aggregate={"x": "percentiles"}),
        *map(step, [*plain.split(), "massive_web_repetition_filters"]),
        step("word_counter_enricher", key="before"),
        step("uppercase_ratio_line_modifier"),
        step("numeric_ratio_line_modifier", max_ratio=0.999999),
        step("counter_line_modifier"),
        step("line_length_modifier", min_length=2),
        *(
            step("substring_line_modifier", banlist=p, location=at, max_length=10, remove_substring_only=True)
            for p, at in phrases
        ),
        step("word_removal_ratio_filter", prev_word_count_key="before"),
    )
    pages = read_rows(real_data / "dclm/decisions.jsonl.gz")
    rows = build_filters(load_recipe(file).filters)(table([page["text"] for page in pages]))
    assert rows["text"].to_pylist() == [
        page["reference_text"] if page["reference_kept"] else None for page in pages
    ]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (step("arxiv_macro_modifier"), "arxiv_macro_modifier is no step"),
        (step("os.system"), "os.system is no step"),
        (step("stop_word_filtr"), "line 3: .*did you mean stop_word_filter"),
        (step("exact_dedup", content_key="author"), "only go by the text, or by the URL"),
        (step("exact_dedup", normalize="normalise_url"), "did you mean normalize_url"),
        (step("exact_dedup", contnt_key="url"), "did you mean content_key"),
        (step("stop_word_filter", min_stop_words=1), "did you mean min_stop_word"),
        (step("page_length_filter"), "length_type: Field required"),
    ],
)
def test_a_wrong_step_is_refused_by_name(tmp_path, given, cause):
    with pytest.raises(UsageError, match=cause):
        load_recipe(dclm_file(tmp_path / "r.yaml", given))


def test_dclms_files_are_found_in_its_checkout_and_its_line_dedup_is_ours(tmp_path):
    (words := tmp_path / "baselines/mappers/words.txt").parent.mkdir(parents=True)
    words.write_text("river\n")
    lists = (
        step("substring_filter", banlist_from_fname=f"baselines/mappers/{name}.txt")
        for name in ("words", "absent")
    )
    dedup = map(step, ("key_name_modifier", "split_lines_modifier", "exact_dedup", "join_lines_modifier"))
    recipe = load_recipe(file := dclm_file(tmp_path / "baselines/r.yaml", *lists, *dedup))
    assert recipe.filters.files()[0] == str(words)
    assert recipe.filters.files()[1].startswith("https://raw.githubusercontent.com/mlfoundations/dclm/")
    assert (recipe.read.text_column, recipe.dedup.ngram_tokens) == ("text|content", 5)
    file.write_text(
        yaml.safe_dump([{"source": name, "steps": [step(name)]} for name in ("stop_word_filter", "b")])
    )
    assert len(load_recipe(f"{file}#stop_word_filter").filters.steps) == 1
    with pytest.raises(UsageError, match="its sources are"):
        load_recipe(file)


def test_english_models_do_not_follow_a_recipe_for_another_language(tmp_path):
    german, mixed = (
        load_recipe(dclm_file(tmp_path / "r.yaml", step("language_filter", keep_languages=each)))
        for each in (["de"], ["de", "en"])
    )
    assert (german.quality, german.domains, mixed.unchecked_language()) == (None, None, "en")


def test_kenlm_perplexity_with_the_models_in_dclms_checkout(tmp_path):
    (folder := tmp_path / "baselines/mappers/enrichers/quality_prediction_enrichment_models").mkdir(
        parents=True
    )
    with (folder / "en.sp.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(["river 00"]),
            model_writer=file,
            model_type="word",
            vocab_size=5,
            minloglevel=2,
        )
    (folder / "en.arpa.bin").write_text(
        "\\data\\\nngram 1=5\nngram 2=1\n\n\\1-grams:\n-5\t<unk>\t0\n0\t<s>\t0\n-1\t</s>\t0\n-2\t▁river\t0\n-3\t▁00\t0\n\n"
        "\\2-grams:\n-2\t▁river ▁00\n\n\\end\\\n"
    )
    file = dclm_file(tmp_path / "r.yaml", step("ken_lm_perplexity_enricher"))
    rows = build_filters(load_recipe(file).filters)(table(["42", "river 17", "lake"]))
    # 10 to the mean of the table's negated logarithms, the end of the sentence included.
    assert [json.loads(each)["kenlm_perplexity"] for each in rows["extra"].to_pylist()] == [100, 46.4, 1000]
    assert normalize(" «Ｑ１»—7…\n？") == '"Ｑ0" - 0...?'
    (folder / "en.arpa.bin").write_text("no model")
    with pytest.raises(UsageError, match="Give a KenLM model"):
        build_filters(load_recipe(file).filters)


@pytest.mark.parametrize(("normalizer", "repeats"), [(None, [2]), ("normalize_url", [1, 2, 3])])
def test_exact_dedup_by_url_keeps_the_first_and_leaves_texts_alone(tmp_path, normalizer, repeats):
    urls = [
        "http://a.org/x",
        "https://www.a.org/x/",
        "http://a.org/x",
        "http://a.org/x?utm_a=1",
        None,
        None,
        "a.org/y",
    ]
    file = dclm_file(tmp_path / "r.yaml", step("exact_dedup", content_key="url", normalize=normalizer))
    for number, part in enumerate((urls[:2], urls[2:])):  # the second run starts from the snapshot
        source = write_jsonl(tmp_path / f"{number}.jsonl", [{"text": PROSE, "url": url} for url in part])
        crawlmill.run(source, tmp_path / "s", recipe=file, workers=1)
    assert [(row["dropped_by"], row["text"]) for row in rows_in(tmp_path / "s")] == [
        ("duplicate_url", None) if place in repeats else (None, PROSE) for place in range(len(urls))
    ]


def test_a_mangled_dclm_file_loads_or_is_refused_by_name(tmp_path):
    rng, outcomes = random.Random(0), set()
    steps = [
        step("key_name_modifier"),
        "commit",
        step("exact_dedup", content_key="url", normalize="normalize_url"),
    ]
    steps += [
        step("language_filter", keep_languages=["en"]),
        step("substring_filter", banlist=["a"], exact_word=True),
    ]
    lines = dclm_file(tmp_path / "r.yaml", *steps).read_text().splitlines()
    for _ in range(150):
        mangled, at = [*lines], rng.randrange(len(lines))
        odd = rng.choice(["[1]", "{a: b}", "null", "7", "x", "", "'", "[[]]"])
        mangled[at] = rng.choice(["", rng.choice(lines), f"{lines[at].partition(':')[0]}: {odd}"])
        (tmp_path / "r.yaml").write_text("\n".join(mangled))
        try:
            outcomes.add(bool(load_recipe(tmp_path / "r.yaml")))
        except UsageError as error:
            outcomes.add(str(error.subject).removeprefix("recipe "))
    assert outcomes == {True, str(tmp_path / "r.yaml")}
