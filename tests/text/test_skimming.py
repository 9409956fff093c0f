import random

import pytest
from resiliparse.extract.html2text import extract_plain_text

import crawlmill
from crawlmill.demo.crawl import warc_response
from crawlmill.recipe import load_recipe
from crawlmill.stages.ingest.filters.stage import build_filters
from crawlmill.stages.ingest.readers.read import read_source
from crawlmill.stages.ingest.sources import find_inputs, open_source
from crawlmill.text.skimming import text_lacking, word_keys
from tests.samples import prose, rows_in

WORDS = "the", "of"
GERMAN = (
    "Der Zug fährt am frühen Morgen über die alte Brücke, und die Reisenden schauen müde aus dem Fenster. "
)


def skim(html):
    return text_lacking(html.encode(), word_keys(WORDS), 1).decode()


@pytest.mark.parametrize(
    ("html", "text"),
    [
        (
            '<a title="the">Zug</a>\n <!-- the > of --><SCRIPT a>the</b></script ><style>of</style>früh',
            "Zug früh",
        ),
        ("bathe, often &#252; 1 < 2", "bathe, often &#252; 1 < 2"),
        *(
            (html, "")
            for html in ("x THE", "x <b>T</b>he x", "x<p>of</p>x", "x &#116;he", "x &#x4F;f", "x&nbsp;of")
        ),
        *(
            (html, "")
            for html in (
                "x <script>never closed",
                "x <script/> the</script>",
                "x <style-x>of</style-x>",
                "t\0h\0",
            )
        ),
    ],
)
def test_text_comes_back_only_if_it_surely_lacks_the_words(html, text):
    assert skim(html) == text


def test_it_misses_no_word_that_the_parser_finds():
    rng, skimmed = random.Random(0), 0
    parts = (
        "<p>",
        "</p>",
        "<b>",
        "</b>",
        "<script>",
        "</script>",
        "<style>",
        "</style>",
        "<!--",
        "-->",
        "<!-->",
        "<br/>",
    )
    parts += (
        " the ",
        " of ",
        "Zug",
        " ",
        "< ",
        ">",
        "&amp;",
        "é",
        '<a href="x>y">',
        "</",
        "<svg>",
        "<textarea>",
    )
    for _ in range(5000):
        html = "x " + "".join(rng.choices(parts, k=rng.randint(1, 9)))
        if skim(html):
            skimmed += 1
            assert not {*WORDS} & {*extract_plain_text(html, alt_texts=False).split()}, html
    assert skimmed > 1000


def test_a_page_in_another_language_is_named_so_without_being_parsed(tmp_path):
    pages = "<div>" * 2000 + GERMAN * 20, f"<p>{GERMAN * 3}<p>{prose(random.Random(0), 600)}"
    (file := tmp_path / "a.warc.gz").write_bytes(
        b"".join(warc_response("http://a.org/", page.encode()) for page in pages)
    )
    crawlmill.run(file, tmp_path / "s", workers=1)
    assert [(row["dropped_by"], row["language"]) for row in rows_in(tmp_path / "s")] == [
        ("other_language", "de"),
        (None, "en"),
    ]


def test_real_pages_keep_their_texts(real_data):
    recipe = load_recipe("starter")
    stage, sources = (
        build_filters(recipe.filters),
        [*map(open_source, find_inputs([real_data / "crawl/*.warc.gz"]))],
    )
    plain, skimmed = (
        [piece.rows for source in sources for piece in read_source(source, settings)]
        for settings in (recipe.read, recipe.skimming_reader())
    )
    assert plain != skimmed
    assert [stage(rows)["text"] for rows in plain] == [stage(rows)["text"] for rows in skimmed]
