import random
import shutil
from collections import Counter
from pathlib import Path

import pytest

import crawlmill
from crawlmill.core.store import Store
from crawlmill.jobs.report import census, page
from tests.data.pools import UNCLEANED, add, pages
from tests.samples import crawlmill as command
from tests.samples import write_jsonl
from tests.servers.browser import drawn, opened, table_of

HOSTILE = (
    """</script><img src=x onerror=alert(1)><a href="https://evil.example">x</a>{{ 7 * 7 }}%{x}'\u202e"""
)


def rejects(seed, size, reason, section="filters"):
    fate = {"text": None, "quality": None, "dropped_by": reason, "dropped_in": section}
    return [row | fate | {"drop_detail": f"measured {row['id']}"} for row in pages(seed, size)]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Health scores above Games."""
    health = pages(1, 60, topic="Health", format=["FAQ", "Tutorial"], quality=[0.8, 0.9])
    games = pages(2, 140, topic="Games", format="FAQ", quality=[0.1, 0.2])
    rewrite = pages(
        3, 1, topic="Games", format="FAQ", origin="rewrite", parent_id="2-7", extra={"fidelity": 0.75}
    )
    copy = [health[0] | {"id": "copy"}]
    rows = (
        health
        + games
        + rewrite
        + copy
        + rejects(4, 38, "too_few_words")
        + rejects(5, 10, "duplicate", "dedup")
    )
    folder = add(tmp_path_factory.mktemp("store"), rows)
    questions = write_jsonl(tmp_path_factory.mktemp("evals") / "q.jsonl", [{"text": games[3]["text"]}])
    mixture = {
        "weights": {"topic": {"Health": 3, "Games": 1}},
        "holdout": 0,
        "decontaminate": {"sets": [str(questions)]},
    }
    crawlmill.mix(folder, name="fit", tokens="4k", mixture=mixture, format="jsonl")
    return folder


def test_a_stores_page_shows_its_figures_and_answers_clicks(store):
    stats, rows = crawlmill.stats(store), {row["id"]: row for row in crawlmill.dump(store)}
    assert command("report", store).stdout == f"{store}/report.html\n"
    with opened(store / "report.html") as shown:
        assert shown.locator(".figures b").all_inner_texts()[:3] == ["250", "202", f"{stats.tokens:,}"]
        assert drawn(shown, "funnel")[0]["data"][0]["x"] == [250, 212, 202]
        assert table_of(shown, "funnel") == [
            ["too_few_words", "filters", "38", "15.2%"],
            ["duplicate", "dedup", "10", "4.0%"],
        ]
        shown.get_by_text("too_few_words").click()
        assert [text[:11] for text in shown.locator("#funnel article p:visible").all_inner_texts()] == [
            "measured 4-"
        ] * 3

        [figure] = drawn(shown, "map")
        assert [figure["layout"][axis]["ticktext"] for axis in ("yaxis", "xaxis")] == [
            ["Games", "Health"],
            ["FAQ", "Tutorial"],
        ]
        area = shown.locator("#map .nsewdrag")
        area.scroll_into_view_if_needed()
        box = area.bounding_box()
        shown.mouse.click(box["x"] + 0.75 * box["width"], box["y"] + 0.75 * box["height"], delay=50)
        shown.locator("#cell option:checked", has_text="Health × Tutorial").wait_for(state="attached")
        own = {row["url"] for row in rows.values() if (row["topic"], row["format"]) == ("Health", "Tutorial")}
        assert len(own & {*shown.locator("#map bdi:visible").all_inner_texts()}) == 3

        spread, cut = drawn(shown, "quality")
        assert spread["data"][0]["upperfence"] == pytest.approx([0.2, 0.9])
        assert cut["data"][0]["x"] == [0, 1]
        shown.select_option("#cut-0", label="50.0%")
        raw = Counter()
        for row in rows.values():
            raw[row["topic"]] += row["tokens"] * (row["origin"] == "raw")
        assert drawn(shown, "quality")[1]["data"][0]["x"][1] == pytest.approx(
            2 * raw["Health"] / raw.total(), abs=0.02
        )

        target, achieved = drawn(shown, "mixture")[0]["data"]
        assert (target["x"], achieved["x"]) == ([0.75, 0.25], pytest.approx([0.75, 0.25], abs=0.05))
        assert table_of(shown, "duplicates")[0][:4] == ["fit", "1", "0", "1"]
        assert [row[0] for row in table_of(shown, "hosts")] == [f"site{n}.example" for n in (2, 1, 4, 5)]
        sides = shown.locator("#rewrites article p").all_text_contents()
        assert sides == [rows["2-7"]["text"], rows["3-0"]["text"]]
        assert shown.evaluate("document.documentElement.scrollWidth") <= 1366


def test_it_follows_the_colour_scheme(store, tmp_path):
    def brightness(selector, style):
        colour = shown.locator(selector).first.evaluate(f"each => getComputedStyle(each).{style}")
        return sum(map(int, colour[4:-1].split(","))) / 3

    with opened(crawlmill.report(store, output=tmp_path / "é r.html"), color_scheme="light") as shown:
        drawn(shown, "funnel")
        assert brightness("section", "backgroundColor") - brightness(".ytick text", "fill") > 150
        before = shown.locator(".ytick text").first.get_attribute("style")
        shown.emulate_media(color_scheme="dark")
        shown.wait_for_selector(f'.ytick text:not([style*="{before.partition("fill:")[2][:16]}"])')
        assert brightness(".ytick text", "fill") - brightness("section", "backgroundColor") > 150


def test_crawled_text_stays_text(tmp_path):
    given = {
        "url": f"javascript:alert(1)//{HOSTILE}",
        "text": HOSTILE,
        "topic": HOSTILE,
        "format": "<b>1</b>",
    }
    rows = [row | given for row in pages(1, 1)] + [
        row | {"drop_detail": HOSTILE} for row in rejects(2, 1, HOSTILE)
    ]
    store = add(tmp_path / "<i>", rows)
    crawlmill.mix(store, tokens=5, mixture=UNCLEANED | {"weights": {"topic": "natural"}}, format="jsonl")
    with opened(crawlmill.report(store)) as shown:
        assert all(drawn(shown, section) for section in ("map", "quality", "mixture"))
        assert shown.locator("#map article p").inner_text() == HOSTILE.replace("\u202e", "\ufffd")
        assert shown.locator("#map .xtick text").first.text_content() == "<b>1</b>"
        assert shown.locator("#quality .ytick text").first.text_content().startswith("</script><img")
        assert shown.locator("main :is(img, a, i, script)").count() == 0


def test_a_datasets_page_has_only_its_documents_wherever_it_lies(store, tmp_path, monkeypatch):
    taken = [*crawlmill.dump(store, dataset="fit")]
    assert crawlmill.report(store / "datasets/fit") == str(store / "report-fit.html")
    with opened(store / "report-fit.html") as shown:
        assert drawn(shown, "funnel")[0]["data"][0]["x"][-2:] == [202, len(taken)]
        assert {*shown.locator("#map bdi").all_text_contents()} <= {row["url"] for row in taken}
        assert sum(int(row[2]) for row in table_of(shown, "hosts")) == len(taken)
    monkeypatch.chdir(tmp_path)
    text = Path(crawlmill.report(shutil.copytree(store / "datasets/fit", tmp_path / "copy"))).read_text()
    assert ('id="mixture"' in text, 'id="funnel"' in text) == (True, False)


def test_a_dataset_of_two_stores_counts_both_and_quotes_only_its_own(store, tmp_path):
    main = add(tmp_path / "main", pages(7, 2, topic="Travel", format="FAQ"))
    mixture = UNCLEANED | {"stores": {"other": str(store)}}
    crawlmill.mix(main, tokens="1M", allow_short=True, mixture=mixture, format="jsonl")
    text = Path(crawlmill.report(main, dataset="default")).read_text()
    assert [each in text for each in ("https://site7.example/0", "https://site1.example/", "<b>252</b>")] == [
        True,
        False,
        True,
    ]


def test_an_existing_corpus_is_no_duplicate_and_a_dataset_owns_up_to_forgotten_pages(tmp_path):
    store = add(
        tmp_path,
        pages(1, 4) + rejects(2, 2, "duplicate", "dedup") + rejects(3, 9, "existing_corpus", "dedup"),
    )
    crawlmill.mix(store, tokens="1M", allow_short=True, mixture=UNCLEANED, format="jsonl")
    text = Path(crawlmill.report(store)).read_text()
    assert all(
        each in text
        for each in ("<b>6</b>records", "Dedup dropped 2 ", "Not counted: 9 ", "Quality by domain")
    )
    assert "site3.example" not in text
    crawlmill.forget(store, ["https://site1.example/0"])
    assert "still hold 1 forgotten" in Path(crawlmill.report(store, dataset="default")).read_text()


def test_a_takedown_deletes_the_reports_even_one_that_is_being_written(place, monkeypatch):
    store = Store.open(
        add(place, pages(1, 1, topic="Games") + pages(2, 1, topic="Games") + pages(3, 1, topic="Games"))
    )
    crawlmill.report(place)
    assert b"site1.example" in store.files.read("report.html")
    assert crawlmill.forget(place, ["site1.example"]).deleted_reports == ["report.html"]
    assert not store.files.exists("report.html")
    write, hosts = page.store_page, ["site2.example"]
    monkeypatch.setattr(
        page, "store_page", lambda s: (write(s), hosts and crawlmill.forget(place, [hosts.pop()]))[0]
    )
    crawlmill.report(place)
    assert [f"site{n}.example".encode() in store.files.read("report.html") for n in (1, 2, 3)] == [
        False,
        False,
        True,
    ]


def test_the_largest_page_is_under_ten_megabytes(tmp_path):
    rng = random.Random(0)
    cells = [(topic, format_) for topic in range(25) for format_ in range(25)] * 3
    rows = [
        {"id": str(n), "url": f"https://{n}" + '"' * 900, "text": "'😀" * 600, "quality": rng.random()}
        | {"topic": f"{topic}" + "&" * 300, "format": f"{format_}" + "<" * 300}
        for n, (topic, format_) in enumerate(cells)
    ]
    rows += [row for n in range(400) for row in rejects(n, 3, f"{n}" + "&" * 300)]
    assert Path(crawlmill.report(add(tmp_path, rows))).stat().st_size < 10_000_000


def test_a_sample_stands_for_a_large_pool(store, tmp_path, monkeypatch):
    monkeypatch.setattr(census, "SAMPLE_ROWS", 125)
    with opened(crawlmill.report(store, output=tmp_path / "r.html")) as shown:
        assert "From a sample of 50.0%" in shown.locator("#hosts").inner_text()
        assert 110 < int(table_of(shown, "hosts")[0][2]) < 170
        assert drawn(shown, "funnel")[0]["data"][0]["x"] == [250, 212, 202]


def test_an_empty_store_one_without_labels_and_a_damaged_source(tmp_path):
    assert (
        "<b>0</b>records" in Path(crawlmill.report(str(Store.open_or_create(tmp_path / "empty")))).read_text()
    )
    (cut := tmp_path / "cut.json").write_text('[{"text": "one two"}, {"text": "thr')
    with pytest.raises(crawlmill.IncompleteRunError):
        crawlmill.run(cut, tmp_path / "bare", recipe="heuristics-only", settings={"filters": None})
    assert "1 source(s) are not read whole" in Path(crawlmill.report(tmp_path / "bare")).read_text()
    assert "not a store" in command("report", tmp_path, status=2).stderr
    assert (
        "no place for a local file"
        in command("report", tmp_path / "bare", "--output", tmp_path, status=2).stderr
    )
