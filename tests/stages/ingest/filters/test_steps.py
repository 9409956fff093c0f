import json
import random

import pyarrow as pa
import pytest
import sentencepiece
import yaml

import crawlmill
from crawlmill.core.errors import UsageError
from crawlmill.models.ngram_model import normalize
from crawlmill.recipe import load_recipe
from crawlmill.stages.ingest.filters.stage import build_filters
from crawlmill.stages.ingest.filters.steps import parts
from tests.models.samples import train_fasttext
from tests.samples import documents, rows_in, write_jsonl
from tests.stages.ingest.filters.support import PROSE, install_steps, read_rows, run, table

GERMAN = (
    "Der Fluss verlässt die Berge im Frühling und bringt feinen Schlamm in die Ebene hinunter. Die Bauern haben "
    "gelernt, erst dann zu säen, wenn das Wasser wieder gefallen ist, weil die junge Gerste sonst nicht wächst."
)


def step(func, **arguments):
    return {"func": func, **arguments}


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


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        ("To Jö.Doe+x@mail.Example.CO.UK, now.", "To [email], now."),
        ("(a@b.org) 8.8.8.8:53, 192.168.0.1.", "([email]) [ip]:53, [ip]."),
        ("at 2001:db8::8a2e:370:7334: and [2001:db8::1]:80", "at [ip]: and [[ip]]:80"),
        (
            "IPv6:2001:db8::7 ip:2001:db8:0:1::5 fe80::1 ...8.8.8.8 192.168.001.010",
            "IPv6:[ip] ip:[ip] [ip] ...[ip] [ip]",
        ),
        (
            "a@x.com-b@y.com 'o'brien@z.ie' a@b.com.Next 请bob@example.com获取",
            "[email]-[email] '[email]' [email].Next 请[email]获取",
        ),
        ("127.0.0.1 v1.2.3.4 1.2.3.4.5 999.1.1.1 12:30:45 a[1::2] std::map pkg@1.2.3 @user.name", None),
    ],
)
def test_addresses_are_masked(given, wanted):
    assert run([given], personal_data={})["text"] == [wanted or given]


def test_no_address_is_left_wherever_it_stands():
    rng = random.Random(0)
    addresses = ["jo_e@a-b.example.org", "203.0.113.77", "2001:db8:85a3:0:0:8a2e:370:7334"]
    texts = [
        f"é{rng.choice(' (<:=/,')}{rng.choice(addresses)}{rng.choice(['', '.', ', x', '>', '/'])}"
        for _ in range(300)
    ]
    assert not [
        text
        for text in run(texts, personal_data={})["text"]
        if "example" in text or "113" in text or "db8" in text
    ]


@pytest.mark.parametrize(
    ("recipe", "is_masked"),
    [
        ("starter", True),
        ("german", True),
        ("fineweb", True),
        ("c4", False),
        ("dclm-baseline", False),
        ("weborganizer", True),
    ],
)
def test_only_reproductions_leave_addresses(recipe, is_masked):
    assert bool(load_recipe(recipe).filters.personal_data) == is_masked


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


@pytest.mark.parametrize(
    ("func", "text", "reason"),
    [
        ("fineweb_gopher_filter", PROSE, None),
        ("fineweb_gopher_filter", PROSE + " 1" * 25, "dominant_ngram"),
        ("fineweb_gopher_filter", " ".join(PROSE.split()[:49]) + " !", "too_few_words"),
        ("fineweb_gopher_filter", f"{PROSE}\n{PROSE}", "repeated_lines"),
        ("fineweb_c4_filter", f"{PROSE} That is all.", None),
        ("fineweb_c4_filter", PROSE, "page_length"),
        ("fineweb_c4_filter", f"{PROSE} That is all.\nif (a) {{ b", "banned_substring"),
        ("fineweb_quality_filter", PROSE, None),
        ("fineweb_quality_filter", PROSE.replace(".", ","), "too_few_sentence_ends"),
        ("fineweb_quality_filter", PROSE + "".join(f"\nItem {n}." for n in range(5)), "too_many_short_lines"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_finewebs_verdicts(func, text, reason):
    assert run([text], steps=[step(func)])["dropped_by"] == [reason]


def test_finewebs_c4_rules_cut_lines():
    given = f" {PROSE} That is all.[1]\n\nToo short\nPlease enable JavaScript now\nSee our Privacy Policy"
    assert run([given], steps=[step("fineweb_c4_filter")])["text"] == [f"{PROSE} That is all."]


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
