import random

import pytest

import crawlmill
from crawlmill.core.errors import UsageError
from tests.data.pools import add, pages
from tests.labelling.support import hobby_pages
from tests.samples import rows_in, write_jsonl

PLAIN = "The old bridge was closed last week, and the town has promised to repair it before the winter."
AGAIN = "Last week the old bridge was closed, and the town promised to mend it before winter."
OTHER = "Knead the dough for ten minutes, then leave it in a warm place until it has doubled."


def store_of(place, texts, urls=None):
    urls = urls or [f"https://a.example/{n}" for n in range(len(texts))]
    return add(
        place,
        [row | {"text": t, "url": u} for row, t, u in zip(pages(1, len(texts)), texts, urls, strict=True)],
    )


def column(store, name):
    return [row.get(name) for row in rows_in(store)]


def test_a_causal_model_prefers_prose_to_its_shuffled_words(tmp_path):
    store = store_of(tmp_path / "s", [PLAIN, " ".join(random.Random(0).sample(PLAIN.split(), 18))])
    for score in ("perplexity", "top-logits"):
        crawlmill.label(store, "EleutherAI/pythia-70m", score=score)
    plain, shuffled = column(store, "log_likelihood")
    assert shuffled + 1 < plain < 0
    assert len({*column(store, "top_logits")} - {None}) == 2


def test_of_two_documents_that_say_the_same_one_is_not_unique(tmp_path):
    store = store_of(tmp_path / "s", [PLAIN, AGAIN, OTHER])
    crawlmill.label(store, score="uniqueness")
    *twins, other = column(store, "uniqueness")
    assert min(twins) < 0.1 < 0.7 < min(max(twins), other)
    with pytest.raises(UsageError, match="Raise --sample"):
        crawlmill.label(store, score="uniqueness", sample=2)


def test_a_rewrite_has_a_uniqueness_of_its_own(tmp_path):
    store = add(
        tmp_path, pages(1, 1, text=PLAIN) + pages(2, 1, text=OTHER, origin="rewrite", parent_id="1-0")
    )
    crawlmill.label(store, score="uniqueness")
    assert min(column(store, "uniqueness")) > 0.7
    with pytest.raises(UsageError, match="only a whole classifier"):
        crawlmill.label(store, score="uniqueness", name="rewrite_quality")


def test_likeness_ranks_the_positives_subject_first(tmp_path):
    good = write_jsonl(
        tmp_path / "good.jsonl", [r for r in hobby_pages(2, 45) if r["extra"]["truth"] == "Chess"]
    )
    crawlmill.label(store := add(tmp_path / "s", hobby_pages(1, 24)), score="likeness", positives=good)
    ranked = [row["truth"] == "Chess" for row in sorted(rows_in(store), key=lambda row: -row["likeness"])]
    assert ranked == sorted(ranked, reverse=True)


@pytest.mark.parametrize(
    "content", [b"host,rank\na.org,0.5\nb.a.org,2\n", b"\xef\xbb\xbfrank;Host\r\n0.5;A.org\r\n2;b.a.org\r\n"]
)
def test_a_host_takes_its_own_score_or_its_parents(tmp_path, content):
    store = store_of(
        tmp_path / "s", [PLAIN, AGAIN, OTHER], ["https://www.a.org/x", "http://b.a.org:80/", "https://c.org/"]
    )
    (table := tmp_path / "hosts.csv").write_bytes(content)
    crawlmill.label(store, hosts=table)
    assert column(store, "host_score") == [0.5, 2, None]
    assert crawlmill.plan(store, tokens=1, mixture={"quality": {"column": "host_score"}}).cells
    table.write_text("site,rank\na.org,1\n")
    with pytest.raises(UsageError, match="found: 'site', 'rank'"):
        crawlmill.label(store, hosts=table, name="other")
