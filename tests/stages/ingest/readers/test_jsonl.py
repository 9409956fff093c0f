import json
import tarfile
from datetime import UTC, datetime

import pytest

from crawlmill.core.errors import SourceError
from tests.stages.ingest.readers.samples import pack, read_file

GOOD = b'{"id": "a", "text": " Caf\\u00e9\\r\\n\xe2\x80\xa8 "}\n'
TEXT = " Café\r\n\u2028 "


def test_columns_go_to_their_places(tmp_path):
    metadata = {
        "WARC-Target-URI": "<http://b>",
        "WARC-Record-ID": "<urn:b>",
        "WARC-Date": "2020-01-02T03:00:00Z",
    }
    lines = [
        {"id": 7, "url": "http://a", "date": "2020-01-02T05:00:00+02:00", "text": "a", "tags": [1, None]},
        {"text": "b", "metadata": metadata},
        {"id": [1], "url": None, "date": "02/01/2020", "text": "c"},
    ]
    result = read_file(tmp_path / "a.jsonl", "\n".join(map(json.dumps, lines)).encode())
    assert result["source_record_id"] == ["7", "<urn:b>", None]
    assert result["url"] == ["http://a", "http://b", None]
    assert result["date"] == [datetime(2020, 1, 2, 3, tzinfo=UTC)] * 2 + [None]
    extras = [{"tags": [1, None]}, {"metadata": metadata}, {"id": [1], "date": "02/01/2020"}]
    assert list(map(json.loads, result["extra"])) == extras


@pytest.mark.parametrize(
    "content",
    [
        (b"\xef\xbb\xbf" + GOOD) * 2,
        GOOD.replace(b"\n", b"\r\n") * 2,
        b"\n \r\n" + GOOD + b"\n\n" + GOOD + b" ",
        GOOD + GOOD.strip(),
    ],
)
@pytest.mark.parametrize("name", ["données [1].NDJSON", "a b.json.gz"])
def test_untidy_files_read_as_clean_ones(tmp_path, name, content):
    result = read_file(tmp_path / name, pack([content], ".gz" if name.endswith("gz") else ""))
    assert (result["text"], result["source_record_id"], result.damage) == ([TEXT] * 2, ["a"] * 2, "")


def test_odd_values_in_other_fields_survive(tmp_path):
    big = 123456789012345678901234567890
    content = b'{"text": "a", "id": %d}\n{"text": "b", "n": [%d]}\n' % (big, -big)
    result = read_file(tmp_path / "a.jsonl", content + b'{"text": "c", "x": NaN, "y": 1e999, "z": "\\ud800"}')
    assert result["text"] == ["a", "b", "c"]
    assert result["source_record_id"][0] == str(big)
    assert result["extra"][1:] == [f'{{"n":[{-big}]}}', '{"x":null,"y":1e999,"z":"\ufffd"}']


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b'{"text": "cut', "invalid_json"),
        (b"[1, 2]", "invalid_json"),
        (b"\xff\x00", "invalid_json"),
        (b'{"text": "a\tb"}', "invalid_json"),
        (b'{"text": "a\\qb"}', "invalid_json"),
        (b'{"text": "a"} x', "invalid_json"),
        (b'{"body": {"text": "a"}}', "missing_text"),
        (b'{"text": null}', "missing_text"),
        (b'{"text": 5}', "missing_text"),
        (b'{"text": " \\n"}', "empty_text"),
        (b'{"text": "caf\xe9"}', "invalid_unicode"),
        (b'{"text": "a\\ud800"}', "invalid_unicode"),
        (b'{"text": "a", "b": %s}' % (b"[" * 300 + b"]" * 300), "too_deep"),
        (b'{"text": "a", "b": %s}' % (b"[" * 9000 + b"]" * 9000), "too_deep"),
        (b'{"text": "%s"}' % (b"a" * 20_000), "too_large"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_one_broken_line_costs_one_row(tmp_path, line, reason):
    result = read_file(tmp_path / "a.jsonl", (line + b"\n" + GOOD) * 2, max_record_bytes=20_000)
    assert (result["dropped_by"], result["text"], result.damage) == ([reason, None] * 2, [None, TEXT] * 2, "")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"id": 1, "content": "a"}\n{"title": "b"}\n', "found: 'id', 'content', 'title'"),
        (b'{\n  "text": "a"\n}', "not JSON Lines"),
        (GOOD.replace(b"\n", b"\r") * 2, "carriage returns"),
        (b'{"text": {"0": "a", "1": "b"}}', "never a string"),
        (GOOD.strip() * 3, "lines of their own"),
        (tarfile.TarInfo("a.jsonl").tobuf(tarfile.GNU_FORMAT) + GOOD * 3, "tar archive"),
        (b"id,text\n1,a\n", "not JSON Lines"),
        (GOOD.decode().encode("utf-16"), "in UTF-8"),
    ],
)
def test_a_file_that_could_give_no_text_is_refused(tmp_path, content, message):
    with pytest.raises(SourceError, match=message):
        read_file(tmp_path / "a.json", content)
