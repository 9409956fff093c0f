import io
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count

import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable

import crawlmill
from crawlmill.core.store import Store
from crawlmill.data.filling import fill_orders
from crawlmill.data.pool import Checkpoint, Pool
from crawlmill.data.takedowns import parse_target
from crawlmill.stages.mixer.writer import PoolWriter
from tests.data.pools import add, as_table, chosen, crashing_at, every_file, files_of, ids, pages
from tests.samples import documents, rows_in, write_jsonl

SECRET = "Zanzibar"
BOTH = ["raw", "rewrite"]


def secret_pages(seed=9, size=1, **columns):
    usual = {"url": f"https://gone.example/{SECRET}", "source_record_id": SECRET, "extra": {"by": SECRET}}
    rows = pages(seed, size, **usual | {"quality": 1, "topic": "Health"} | columns)
    return [row | {"text": f"{SECRET} {row['text']}"} for row in rows]


def traces(place):
    def content(name, data):
        return (
            repr(pq.read_table(io.BytesIO(data)).to_pylist()).encode() if name.endswith(".parquet") else data
        )

    return [name for name, data in every_file(place).items() if SECRET.encode() in content(name, data)]


def forgotten(place):
    return [row["id"] for row in rows_in(place) if row["dropped_by"] == "forgotten"]


def test_a_page_goes_with_its_rewrites_and_labels_and_its_rows_still_count(place):
    rewrites = secret_pages(7, id="child", url=None, origin="rewrite", parent_id="9-0")
    rewrites += secret_pages(6, id="grandchild", url=None, origin="rewrite", parent_id="child")
    dropped = secret_pages(8)[0] | {"text": None, "dropped_by": "rule", "drop_detail": SECRET}
    for rows in (pages(0, 20) + secret_pages() + pages(1, 20), pages(2, 20), [*rewrites, dropped]):
        add(place, rows)
    before, url = rows_in(place), f"gone.example/{SECRET}"
    crawlmill.mix(place, tokens="2k", format="jsonl", name="holds", settings={"where.origin": BOTH})
    crawlmill.mix(place, tokens="2k", name="other", settings={"where.quality.max": 0.99})
    crawlmill.mix_part(place, 0, 2, tokens="6k", format="jsonl", shard_tokens="1k", name="half")
    crawlmill.mix_part(
        place, 0, 2, tokens="5k", shard_tokens="3k", name="spared", settings={"where.quality.max": 0.99}
    )

    trial = crawlmill.forget(place, url, dry_run=True)
    assert (trial.rows, trial.datasets, rows_in(place)) == (4, {"holds": 3}, before)
    receipt = crawlmill.forget(place, url)
    assert (receipt.takedown, receipt.rows, receipt.documents, receipt.rewrites) == (1, 4, 3, 2)
    assert not receipt.unmatched
    assert (receipt.datasets, receipt.discarded_cuts) == ({"holds": 3}, ["half"])
    assert [name.split("/")[-2] for name in traces(place)] == ["holds"]
    assert forgotten(place) == ["9-0", "child", "grandchild", "8-0"]
    for old, new in zip(before, rows_in(place), strict=True):
        left = {"id", "source", "record", "epoch", "origin", "parent_id", "dropped_by", "dropped_in"}
        assert new == old or {key for key, value in new.items() if value is not None} <= left

    staying, untouched = (
        ids(chosen(place, "holds")) - set(forgotten(place)),
        files_of(place, "datasets/other"),
    )
    add(place, pages(3, 20, quality=1))
    assert crawlmill.forget(place, url, recut=True).recut["holds"] >= 2000
    assert staying < ids(chosen(place, "holds")) < ids(before)
    assert (traces(place), files_of(place, "datasets/other")) == ([], untouched)


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("a.example", [0, 1, 2, 3, 4, 5]),
        ("blog.a.example", [5]),
        ("https://a.example/Page one", [0, 1]),
        ("A.example/", [4]),
        ("a.example/Page%20one?x=1", [2]),
        ("bücher.example", [8]),
    ],
)
def test_what_a_target_covers(target, expected, tmp_path):
    urls = [
        "https://a.example/Page%20one",
        "http://user@WWW.A.example.:80/Page one/#top",
        "https://a.example/Page%20one?x=1",
        "https://a.example/page%20one",
        "https://a.example",
        "https://blog.a.example/",
        "https://nota.example/a.example",
        "https://a.example.org/",
        "https://xn--bcher-kva.example/x",
        None,
        "http://[",
    ]
    add(tmp_path, [{"id": str(number), "url": url, "text": "words"} for number, url in enumerate(urls)])
    crawlmill.forget(tmp_path, target)
    assert forgotten(tmp_path) == list(map(str, expected))


@pytest.mark.parametrize("target", ["", "com", "*.a.example", "https://", "/page", "two words.example"])
def test_what_is_no_target(target):
    with pytest.raises(crawlmill.UsageError, match="no URL, host or row id"):
        parse_target(target)


def test_it_holds_for_a_writer_under_way_and_for_later_ones(place):
    store = Store.open(add(place, secret_pages()))
    pool = Pool(store, ["a"])
    with closing(PoolWriter(pool, "a")) as writer:
        writer.add(
            as_table(store, secret_pages(1) + pages(2, 1) + secret_pages(3, url=None, parent_id="9-0"))
        )
        addition = writer.finish(Checkpoint())
    assert crawlmill.forget(place, "gone.example").uncommitted_files == [addition.files[0].name]
    pool.commit([addition])
    add(place, secret_pages(4) + secret_pages(5, url=None, parent_id="9-0"))
    assert (forgotten(place), traces(place)) == (["1-0", "3-0", "9-0", "4-0", "5-0"], [])
    assert len(rows_in(place)) == 6


def test_run_keeps_it_out_even_if_told_before_the_first_input(tmp_path):
    Store.open_or_create(store := tmp_path / "store")
    assert crawlmill.forget(store, "site0.example").rows == 0
    source = write_jsonl(tmp_path / "in.jsonl", documents(0, 5) + documents(1, 3))
    stats = crawlmill.run(source, store, tokens=1).stats
    assert (stats.records, stats.kept, [(drop.reason, drop.documents) for drop in stats.dropped]) == (
        8,
        3,
        [("forgotten", 5)],
    )


def test_takedowns_and_writers_may_race(place):
    add(place, [row for site in range(3) for row in secret_pages(site, url=f"https://gone{site}.example/")])

    def work(number):
        if number < 3:
            receipts.append(crawlmill.forget(place, f"gone{number}.example"))
        for batch in range(3 if number >= 3 else 0):
            seed = 100 * number + 2 * batch
            add(
                place,
                secret_pages(seed, url=f"https://gone{batch}.example/") + pages(seed + 1, 1),
                lane=f"l{number}",
            )

    receipts = []
    with ThreadPoolExecutor(5) as threads:
        list(threads.map(work, range(5)))
    assert sorted(receipt.takedown for receipt in receipts) == [1, 2, 3]
    assert (len(forgotten(place)), len(rows_in(place)), traces(place)) == (9, 15, [])


def test_a_crash_at_any_step_loses_nothing_else_and_a_rerun_finishes(tmp_path):
    for step in count(1):
        store = add(add(tmp_path / str(step), pages(0, 3) + secret_pages()), secret_pages(8) + pages(1, 3))
        (store / "pool/local/0000000003-00000-dead.parquet").write_bytes(
            next(store.glob("pool/local/*")).read_bytes()
        )
        with crashing_at(step) as crashed:
            crawlmill.forget(store, "gone.example")
        assert len(rows_in(store)) == 8
        crawlmill.forget(store, "gone.example")
        assert (forgotten(store), len(rows_in(store, "kept")), traces(store)) == (["9-0", "8-0"], 6, [])
        assert sum(pq.read_metadata(file).num_rows for file in DeltaTable(store / "pool").file_uris()) == 8
        if not crashed:
            break
    assert step > 6


def test_a_cut_that_forget_overtakes_publishes_nothing(tmp_path):
    add(tmp_path, pages(0, 20) + secret_pages())

    def interfere(phase, *_):
        if phase == "Writing" and not forgotten(tmp_path):
            crawlmill.forget(tmp_path, "gone.example")

    with pytest.raises(crawlmill.CrawlmillError, match="forget"):
        crawlmill.mix(tmp_path, tokens="2k", format="jsonl", shard_tokens=500, progress=interfere)
    assert not traces(tmp_path)
    assert crawlmill.mix(tmp_path, tokens="2k", format="jsonl", shard_tokens=500).tokens >= 2000


def test_an_orders_dataset_is_refilled_with_unused_documents(tmp_path, caplog):
    add(tmp_path, pages(0, 40, words=(120, 120)) + secret_pages())
    crawlmill.add_order(tmp_path, "feed", tokens="2k", format="jsonl")
    crawlmill.mix(tmp_path, tokens=1)
    fill_orders(Store.open(tmp_path))
    crawlmill.forget(tmp_path, "gone.example")
    crawlmill.mix(tmp_path, tokens=1)
    assert "Dataset default holds 1 forgotten" in caplog.text
    assert list(crawlmill.forget(tmp_path, "gone.example", recut=True).recut) == ["default", "feed-00001"]
    add(tmp_path, pages(1, 20, words=(120, 120), quality=0))
    [status] = fill_orders(Store.open(tmp_path))
    taken = [row["id"] for n in range(status.datasets) for row in chosen(tmp_path, f"feed-0000{n + 1}")]
    assert (status.datasets > 2, len(taken), traces(tmp_path)) == (True, len(set(taken)), [])


def test_it_reaches_what_a_mixture_takes_from_other_stores(tmp_path):
    rewrite = secret_pages(7, url=None, origin="rewrite", parent_id="9-0")
    main, other = add(tmp_path / "main", pages(0, 9)), add(tmp_path / "other", secret_pages() + rewrite)
    options = {
        "tokens": 500,
        "format": "jsonl",
        "mixture": {"stores": {"other": str(other)}, "where": {"origin": BOTH}},
    }
    crawlmill.mix(main, **options)
    assert crawlmill.forget(main, "gone.example", dry_run=True).datasets == {"default": 2}
    assert crawlmill.forget(main, "gone.example", recut=True).datasets == {"default": 2}
    assert crawlmill.mix(main, name="later", **options).manifest["left_out"]["forgotten"] == 2
    assert (traces(main), forgotten(other)) == ([], [])


def test_a_recut_that_falls_short_is_an_error(tmp_path):
    rows = add(tmp_path, pages(0, 1) + secret_pages(size=9))
    crawlmill.mix(rows, tokens=600, format="jsonl")
    [error] = crawlmill.forget(tmp_path, "gone.example", recut=True).errors
    assert ("short of its budget" in error, traces(tmp_path)) == (True, [])


def test_a_file_without_a_url_is_found_by_its_path_and_forgotten_by_its_id(tmp_path, caplog):
    for name in ("a", SECRET):
        (tmp_path / "in" / name).mkdir(parents=True)
        (tmp_path / "in" / name / "index.txt").write_text(f"The words of {name[::-1]}")
    crawlmill.run(
        tmp_path / "in", store := tmp_path / "store", recipe="label-only", tokens=100, allow_short=True
    )
    [row] = crawlmill.explain(store, f"{tmp_path}/in/a/../{SECRET}/index.txt")
    assert row["text"] == f"The words of {SECRET[::-1]}"
    receipt = crawlmill.forget(store, [row["id"], "index.txt"])
    assert (receipt.unmatched, receipt.datasets, forgotten(store)) == (
        ["host index.txt"],
        {"default": 1},
        [row["id"]],
    )
    assert {each["text"] for each in crawlmill.dump(store, dataset="default")} == {None, "The words of a"}
    assert "still hold 1 forgotten" in caplog.text
