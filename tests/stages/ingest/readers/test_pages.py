import gzip
import zlib
from datetime import UTC, datetime
from functools import partial

import brotli
import pytest
from fastwarc.warc import ArchiveIterator, WarcRecordType
from resiliparse.extract.html2text import extract_plain_text

from crawlmill.core.guard import CRASHED, NO_RECORD, Guard
from crawlmill.core.source import START
from crawlmill.stages.ingest.readers import extractors
from crawlmill.stages.ingest.readers.read import plan, read
from crawlmill.stages.ingest.readers.settings import ReadSettings
from crawlmill.stages.ingest.sources import list_file, open_source
from tests.stages.ingest.readers.samples import COMPRESS, RECORD_OF, http, read_file, record, sentence

TEXT = " ".join(map(sentence, range(40)))
HTML = f"<html><body><p>{TEXT}</p></body></html>".encode()
CODINGS = [
    ("gzip", gzip.compress),
    ("X-GZIP", lambda body: gzip.compress(body[:99]) + gzip.compress(body[99:])),
    ("deflate", zlib.compress),
    ("deflate", lambda body: zlib.compress(body, wbits=-15)),
    ("br", brotli.compress),
    ("zstd", COMPRESS[".zst"]),
    ("gzip, br", lambda body: brotli.compress(gzip.compress(body))),
]


@pytest.fixture
def fate(tmp_path):
    """The text of one response, or the reason for which it is dropped."""

    def read_one(body, headers="", kind="text/html", status=200, fields="", **settings):
        block = http(body, f"Content-Type: {kind}\r\n{headers}".strip(), status)
        result = read_file(tmp_path / "a.warc", record(block, fields=fields), **settings)
        [text], [reason] = result["text"], result["dropped_by"]
        assert (text is None) != (reason is None)
        return text or reason

    return read_one


def chunked(body):
    chunks = [body[start : start + 100] for start in range(0, len(body), 100)]
    return b"".join(b"%x;note\r\n%s\r\n" % (len(chunk), chunk) for chunk in chunks) + b"0\r\n\r\n"


@pytest.mark.parametrize("kind", ["warc", "wet", "arc"])
def test_a_row_names_its_record(tmp_path, kind):
    result = read_file(tmp_path / f"a.{kind}", RECORD_OF[kind](5))
    assert result["url"] == ["http://example.com/5"]
    assert result["date"] == [datetime(2024, 5, 6, 7, 8, 9, tzinfo=UTC)]
    assert result["source_record_id"] == [None if kind == "arc" else "<urn:5>"]


@pytest.mark.parametrize(("coding", "compress"), CODINGS)
def test_compressed_bodies(fate, coding, compress):
    header, body = f"Content-Encoding: {coding}", compress(HTML)
    assert fate(body, header) == TEXT
    assert fate(chunked(body), f"{header}\r\nTransfer-Encoding: chunked") == TEXT
    assert fate(HTML, f"{header}\r\nTransfer-Encoding: chunked") == TEXT
    assert fate(HTML, f"X-Crawler-{header}") == TEXT
    assert fate(body[:-30], header) == "undecodable_body"
    assert fate(compress(b"a" * 3_000_000), header, max_record_bytes=100_000) == "too_large"


def test_a_cut_body_is_kept_only_if_the_crawler_says_that_it_cut_it(fate, tmp_path):
    for body, header in (
        (chunked(HTML), "Transfer-Encoding: chunked"),
        (gzip.compress(HTML), "Content-Encoding: gzip"),
    ):
        assert fate(body[:-50], header) == "undecodable_body"
        assert fate(body[:-50], header, fields="WARC-Truncated: length\r\n").startswith(TEXT[:200])
        assert read_file(tmp_path / "a.warc")["extra"] == ['{"WARC-Truncated":"length"}']


@pytest.mark.parametrize(
    ("text", "encoding", "label"),
    [
        ("Das Mädchen hört schöne Lieder über größere Städte.", "cp1252", "iso-8859-1"),
        ("Это обычная страница, на которой написано несколько простых слов.", "cp1251", "windows-1251"),
        ("これは日本語で書かれた普通のページです。", "cp932", "Shift_JIS"),
        ("これは日本語で書かれた普通のページです。", "iso2022_jp", "ISO-2022-JP"),
        ("这是一个用中文写的普通网页，里面有一些简单的句子。", "gb18030", "gb2312"),
        ("Crème brûlée", "utf-8", "iso-8859-1"),
        ("Crème brûlée", "utf-8-sig", "utf-8"),
        ("Crème brûlée", "utf-16", "utf-16"),
        ("Crème brûlée", "utf-32", "utf-32"),
    ],
)
@pytest.mark.parametrize("extractor", ["native", "dclm"])
def test_charsets_by_header_by_meta_tag_and_by_detection(fate, text, encoding, label, extractor):
    fate = partial(fate, extractor=extractor)
    text *= 8
    body = f"<p>{text}</p>".encode(encoding)
    assert fate(body, kind=f'text/html; charset="{label}"') == text
    assert fate(f"<meta charset={label}><p>{text}</p>".encode(encoding)) == text
    assert fate(body) == text
    assert fate(body, kind="text/html; charset=utf-8") == text


def test_one_bad_byte_does_not_spoil_a_utf8_page(fate):
    assert fate("<p>Crème brûlée ".encode() + b"\xff") == "Crème brûlée \ufffd"


def test_content_types_and_statuses(fate):
    assert fate(b"a <b>\n  c", kind="text/plain") == "a <b>\n  c"
    assert fate(HTML, kind="") == fate(HTML, kind="application/octet-stream") == TEXT
    assert fate(HTML, kind="image/png") == fate(b"%PDF-1.4 ...") == fate(bytes(range(256))) == "not_html"
    assert fate(b"<?xml?><rss>news</rss>", kind="text/xml") == "not_html"
    assert fate(b"") == fate(b"<script>x</script>") == "empty_text"
    assert fate(HTML, status=404) == "http_status"
    assert fate(HTML, status=404, drop_http_errors=False) == TEXT
    assert fate(http(HTML), status=100) == TEXT


def test_dclm_defects(fate):
    assert fate(b"<p>caf\xe9", dclm_defects=True) == "invalid_unicode"
    assert fate(HTML, kind="image/png", dclm_defects=True) == TEXT


@pytest.mark.parametrize(
    "opening", ["<div>", "<DIV class=a>", "<span>", "<ul><li>", "<table><td>", "<div></x>"]
)
def test_deep_nesting_is_dropped_where_it_would_stall_the_parser(fate, opening):
    assert fate(b"<p>text" + opening.encode() * 200_000) == "too_deep"
    assert fate(b"<p>text" + opening.encode() * 200_000, extractor="native") == "text"


def test_the_depth_limit_is_exact_for_tidy_pages(fate):
    assert fate(b"<div>" * 50 + b"text" + b"</div>" * 50, max_depth=50) == "text"
    assert fate(b"<div>" * 51 + b"text" + b"</div>" * 51, max_depth=50) == "too_deep"


@pytest.mark.parametrize(
    ("before", "repeated", "after"),
    [
        ("", "<p>a<br><img>", ""),
        ("", "<font size=2>a", ""),
        ("<ol>", "<li><div>a", "</ol>"),
        ("<table>", "<tr><td><div><font>a", "</table>"),
        ("<script>", "write('<div>');", "</script>"),
        ("<!--", "<div>", "-->"),
        ("<svg>", "<g/>", "</svg>"),
    ],
)
def test_sloppy_markup_is_not_taken_for_deep(fate, before, repeated, after):
    assert fate(f"<p>text</p>{before}{repeated * 3000}{after}".encode()).startswith("text")


def test_the_guard_knows_each_page_and_a_blamed_one_is_not_parsed(tmp_path, monkeypatch):
    path = tmp_path / "a.warc"
    path.write_bytes(record(b"", kind="request") + b"".join(map(RECORD_OF["warc"], range(3))))
    current, watched = memoryview(bytearray(8)).cast("q"), []

    def spy(html, **options):
        watched.append(current[0])
        return extract_plain_text(html, **options)

    monkeypatch.setattr(extractors, "extract_plain_text", spy)
    [part] = plan(open_source(list_file(path)), START, ReadSettings())
    rows = read(part, ReadSettings(), Guard({1: CRASHED}, current)).rows
    assert rows["dropped_by"].to_pylist() == [None, CRASHED, None]
    assert (watched, current[0]) == ([0, 2], NO_RECORD)


def test_real_pages_give_the_text_of_fastwarc_and_resiliparse(real_data):
    path = real_data / "crawl" / "pages-00.warc.gz"
    result, compared = read_file(path), 0
    with path.open("rb") as file:
        responses = ArchiveIterator(file, record_types=WarcRecordType.response)
        for response, own_id, text in zip(responses, result["source_record_id"], result["text"], strict=True):
            assert own_id == response.record_id
            html = response.reader.read().decode(errors="replace")
            if "\ufffd" not in html:
                assert (text or "") == extract_plain_text(html.removeprefix("\ufeff"), main_content=True)
                compared += 1
    assert compared > 80


def test_the_tuned_extractor_finds_prose_in_an_aside_and_leaves_out_its_margins(tmp_path):
    prose = [
        f"Paragraph {n} tells at some length how the river leaves the hills and carries silt to the plain."
        for n in range(9)
    ]
    html = f"<main>Hi</main><aside><p>{'</p><p>'.join(prose)}</p></aside><footer><a href='/'>Back home</a></footer>"
    assert prose[0] not in "".join(read_file(tmp_path / "a.html", html.encode()).texts)
    [text] = read_file(tmp_path / "a.html", extractor="tuned").texts
    assert [line for line in text.splitlines() if line][-9:] == prose
    article = f"<html><body><article><p>{'</p><p>'.join(prose)}</p></article></body></html>"
    assert read_file(tmp_path / "b.html", article.encode(), extractor="trafilatura").texts == [
        "\n".join(prose)
    ]
