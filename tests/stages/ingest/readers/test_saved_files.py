"""Files as people save them give the rows of a clean one."""

import csv
import gzip
import io
import json
import random
import tracemalloc

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from crawlmill.core.errors import SourceError
from crawlmill.stages.ingest.readers.read import read_source
from crawlmill.stages.ingest.readers.settings import ReadSettings
from crawlmill.stages.ingest.sources import list_file, open_source
from tests.stages.ingest.readers.samples import find_files, read_file

BOM = b"\xef\xbb\xbf"


def awkward(seed, count=40):
    rng, bits = (
        random.Random(seed),
        ['"', ",", ";", "\t", "\n", "\n\n", "é", "日本", " ", "]", "{", "\\", "word"],
    )
    texts = ("a" + "".join(rng.choices(bits, k=rng.randint(0, 80))) for _ in range(count))
    return [
        {"id": f"i{n}", "url": f"https://a.example/{n}", "text": text, "kind": "x"}
        for n, text in enumerate(texts)
    ]


def as_csv(rows, **dialect):
    writer = csv.DictWriter(out := io.StringIO(), rows[0], **{"lineterminator": "\n", **dialect})
    writer.writeheader()
    writer.writerows(rows)
    return out.getvalue().encode()


def as_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def as_parquet(rows):
    pq.write_table(pa.Table.from_pylist(rows), out := io.BytesIO())
    return out.getvalue()


def renamed(rows, **names):
    return [{names.get(key, key): value for key, value in row.items()} for row in rows]


def table_of(result):
    return pa.concat_tables(piece.rows for piece in result.pieces).to_pylist()


SAVED = {
    "a.csv": as_csv,
    "Excel à b.CSV": lambda rows: BOM + as_csv(rows, delimiter=";").replace(b"\n", b"\r\n") + b";;;\r\n\r\n",
    "quoted.csv.gz": lambda rows: gzip.compress(b"\n" + as_csv(rows, quoting=csv.QUOTE_ALL)),
    "a.tsv": lambda rows: as_csv(rows, delimiter="\t"),
    "joined.csv": lambda rows: b"sep=,\n,,\n" + as_csv(rows[:1]) + BOM + as_csv(rows[1:]),
    "tabs.csv": lambda rows: as_csv(rows, delimiter="\t").rstrip(b"\n"),
    "lines.csv": as_lines,
    "array.json": lambda rows: json.dumps(rows).encode(),
    "pretty.jsonl": lambda rows: (
        BOM + json.dumps(rows, indent=2, ensure_ascii=False).replace("\n", "\r\n").encode()
    ),
    "array.json.gz": lambda rows: gzip.compress(json.dumps(rows, indent=0).encode()),
    "a.parquet": as_parquet,
}


@pytest.mark.usefixtures("small_pieces")
@pytest.mark.parametrize("name", SAVED)
def test_any_spelling_gives_the_rows_of_clean_lines_from_any_cursor(tmp_path, name):
    for seed in range(5):
        clean = table_of(read_file(tmp_path / "clean.jsonl", as_lines(rows := awkward(seed))))
        assert (
            table_of(read_file(tmp_path / name, SAVED[name](renamed(rows, text="Text", url="URL")))) == clean
        )
        own = SAVED[name](renamed(rows, text="body", id="key"))
        whole = read_file(tmp_path / name, own, text_column="content|body", id_column="key")
        assert table_of(whole) == clean
        assert not whole.damage
    source, settings = (
        open_source(list_file(tmp_path / name)),
        ReadSettings(text_column="body", id_column="key"),
    )
    for number, piece in enumerate(whole.pieces[:-1], 1):
        assert list(read_source(source, settings, piece.end)) == whole.pieces[number:]


@pytest.mark.parametrize("name", SAVED)
@pytest.mark.parametrize("names", [{"text": "body"}, {"text": "Text", "kind": "TEXT"}])
def test_a_missing_or_ambiguous_text_lists_the_columns(tmp_path, name, names):
    with pytest.raises(
        SourceError, match=f"no 'text' column .found: 'id', 'url', '{names['text']}'.*read.text_column"
    ):
        read_file(tmp_path / name, SAVED[name](renamed(awkward(0, 3), **names)))


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b'2,"never closed', "invalid_csv"),
        (b"2,too,many", "invalid_csv"),
        (b"2,caf\xe9", "invalid_unicode"),
        (b"2," + b"x" * 500, "too_large"),
        (b"2,", "missing_text"),
    ],
)
def test_one_broken_line_of_csv_costs_one_row(tmp_path, line, reason):
    found = read_file(
        tmp_path / "a.csv", b'id,text\n1,one\n%s\n3,three\n4,"four\nlines"\n' % line, max_record_bytes=99
    )
    assert (found.texts, found["dropped_by"]) == (["one", "three", "four\nlines"], [None, reason, None, None])


def test_tsv_without_quoting(tmp_path):
    assert read_file(tmp_path / "a.tsv", b'id\ttext\n1\t"Hi," he said\n2\t"open\n').texts == [
        '"Hi," he said',
        '"open',
    ]


def test_a_quote_does_not_join_the_rows_of_a_tsv(tmp_path):
    assert read_file(tmp_path / "a.tsv", b'id\ttext\n1\t"so\n2\tit\n3\tends"\n').texts == [
        '"so',
        "it",
        'ends"',
    ]


def test_last_cells_may_be_left_off_and_a_name_may_have_two_lines(tmp_path):
    assert read_file(tmp_path / "a.csv", b'id,text,"long\nname"\n1,one\n2,two,x\n').texts == ["one", "two"]


@pytest.mark.parametrize("name", SAVED)
def test_a_named_column_must_be_there(tmp_path, name):
    with pytest.raises(SourceError, match="no 'lnk' column"):
        read_file(tmp_path / name, SAVED[name](awkward(0, 3)), url_column="lnk")


def test_a_good_element_is_found_after_any_number_of_bad_ones(tmp_path):
    content = b"[\n" + b'{"text": x},\n' * 3000 + b'{"text": "%s"}]' % (b"y" * 100_000)
    assert read_file(tmp_path / "a.json", content)["text"] == [None] * 3000 + ["y" * 100_000]


def test_a_broken_element_costs_one_row_and_a_cut_is_reported(tmp_path):
    content = json.dumps(
        [{"text": text, "in": [{}]} for text in ("one", "two", "x" * 999, "four")], indent=1
    ).encode()
    found = read_file(tmp_path / "a.json", content.replace(b'"two"', b"two"), max_record_bytes=99)
    assert (found["text"], found.damage) == (["one", None, None, "four"], "")
    for name, cut in (
        ("a.json", content[:-1]),
        ("a.json", content[:60]),
        ("a.csv.gz", gzip.compress(as_csv(awkward(0)))[:-99]),
    ):
        assert read_file(tmp_path / name, cut).damage


def test_quotes_that_never_close_are_given_up_without_reading_each_to_the_limit(tmp_path):
    found = read_file(tmp_path / "a.csv", b"id,text\n" + b'a","b\n' * 100_000, max_record_bytes=50_000)
    assert "never close" in found.damage
    assert len(found["text"]) < 50


@pytest.mark.parametrize(
    ("name", "layout"),
    [("a.csv", b"id,text\n1,%s\n2,b\n"), ("a.json", b'[\n{"text": "%s"},\n{"text": "b"}]')],
)
def test_a_huge_record_costs_one_row_and_is_never_held(tmp_path, name, layout):
    (tmp_path / name).write_bytes(layout % (b"a" * 30_000_000))
    tracemalloc.start()
    found = read_file(tmp_path / name, max_record_bytes=100_000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (found["dropped_by"], found.texts, peak < 5_000_000) == (["too_large", None], ["b"], True)


def test_utf_16_is_named(tmp_path):
    with pytest.raises(SourceError, match="CSV UTF-8"):
        read_file(tmp_path / "a.csv", "id,text\n1,a".encode("utf-16"))


def test_a_file_of_html_or_text_is_one_document(tmp_path):
    page = read_file(tmp_path / "a.HTM", "<html><body><p>Grüße aus Köln</p><script>x</script>".encode())
    assert (page.texts, page["source_record_id"]) == (["Grüße aus Köln"], ["a.HTM"])
    assert read_file(tmp_path / "b.txt.gz", gzip.compress(BOM + b"<b>one</b>\r\ntwo")).texts == [
        "<b>one</b>\ntwo"
    ]
    assert read_file(tmp_path / "c.md", b"x" * 100, max_record_bytes=99)["dropped_by"] == ["too_large"]
    assert [path.name for path in find_files([tmp_path])] == ["a.HTM", "b.txt.gz", "c.md"]
    (tmp_path / "shard.jsonl").touch()
    assert [path.name for path in find_files([tmp_path, tmp_path / "c.md"])] == ["c.md", "shard.jsonl"]
    for number in range(9):
        (tmp_path / f"{number}.html").touch()
    assert len(find_files([tmp_path])) == 13
    with pytest.raises(SourceError, match="holds JSON lines"):
        read_file(tmp_path / "lines.txt", as_lines(awkward(0)))


def test_dolmas_and_finewebs_layouts(tmp_path):
    dolma = {"id": "1", "text": "a", "source": "cc", "metadata": {"url": "https://a.example/"}}
    fineweb = {
        "text": "a",
        "id": "1",
        "dump": "CC-MAIN-2024-10",
        "url": "https://a.example/",
        "date": "2024-02-21T00:00:00Z",
    }
    for name, content in (
        ("cc.json.gz", gzip.compress(as_lines([dolma]))),
        ("0.parquet", as_parquet([fineweb])),
    ):
        [row] = table_of(read_file(tmp_path / name, content))
        assert (row["source_record_id"], row["url"], row["text"]) == ("1", "https://a.example/", "a")
        assert json.loads(row["extra"]).keys() & {"source", "dump"}
