"""Planning and reading in parts."""

import gzip
import json
import random
import tracemalloc

import pytest

from crawlmill.core.errors import SourceError
from crawlmill.core.guard import Guard
from crawlmill.core.rows import RECORD_SCHEMA
from crawlmill.core.source import START
from crawlmill.stages.ingest.readers import parts
from crawlmill.stages.ingest.readers.compression import zstd
from crawlmill.stages.ingest.readers.read import plan, read, read_source
from crawlmill.stages.ingest.readers.settings import ReadSettings
from crawlmill.stages.ingest.sources import list_file, open_source
from tests.samples import sent
from tests.stages.ingest.readers.samples import COMPRESS, RECORD_OF, http, pack, read_file, record, sentence

SETTINGS = ReadSettings()
PACKINGS = [("", "each")] + [
    (suffix, layout) for suffix in (".gz", ".zst", ".lz4") for layout in ("each", "whole", "blocks", "midway")
]


def records(kind, count):
    return [RECORD_OF[kind](number) for number in range(count)]


def assert_resumable(path, pieces):
    def essence(some):
        return [(piece.rows, piece.end, piece.last, piece.damage) for piece in some]

    source = open_source(list_file(path))
    for done, piece in list(enumerate(pieces[:-1], 1))[:: 1 + len(pieces) // 6]:
        cursor = tuple(json.loads(json.dumps(piece.end)))
        assert essence(read_source(source, SETTINGS, cursor)) == essence(pieces[done:])


@pytest.mark.parametrize("kind", RECORD_OF)
@pytest.mark.parametrize(("suffix", "layout"), PACKINGS)
def test_every_layout_gives_every_record_from_any_cursor(tmp_path, small_pieces, kind, suffix, layout):
    path = tmp_path / f"a.{kind}{suffix}"
    result = read_file(path, pack(records(kind, 70), suffix, layout))
    assert result["text"] == [sentence(number) for number in range(70)]
    assert not result.damage
    assert len(result.pieces) > 1
    assert result.pieces[-1].position == path.stat().st_size
    assert_resumable(path, result.pieces)


@pytest.mark.parametrize("seed", range(40))
def test_a_damaged_file_reads_the_same_from_any_cursor(tmp_path, small_pieces, seed):
    rng = random.Random(seed)
    kind, (suffix, layout) = rng.choice(list(RECORD_OF)), rng.choice(PACKINGS + PACKINGS[:1] * 4)
    content = bytearray(pack(records(kind, 70), suffix, layout))
    for _ in range(3):
        start = rng.randrange(len(content) // 2, len(content))
        content[start : start + rng.randrange(40)] = rng.randbytes(rng.randrange(40))
    path = tmp_path / f"a.{kind}{suffix}"
    try:
        result = read_file(path, content)
    except SourceError:
        assert layout == "whole"  # its only block is lost
    else:
        assert_resumable(path, result.pieces)


@pytest.mark.parametrize("kind", RECORD_OF)
@pytest.mark.parametrize("suffix", COMPRESS)
def test_workers_enter_a_file_by_themselves_and_guess_right(tmp_path, small_pieces, kind, suffix):
    path = tmp_path / f"a.{kind}{suffix}"
    path.write_bytes(pack(records(kind, 90), suffix))
    cursor, rows = START, 0
    for part in plan(open_source(list_file(path)), START, SETTINGS):
        assert part.content is None
        if not part.is_behind(cursor):
            piece = read(sent(part), SETTINGS, Guard())
            assert sent(piece).follows(cursor)
            cursor, rows = piece.end, rows + len(piece.rows)
            if piece.last:
                break
    assert rows == 90


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_an_archive_inside_a_payload_is_not_read(tmp_path, small_pieces, suffix):
    inner = record(http(pack(records("warc", 9), suffix), "Content-Type: application/warc"))
    members = [inner if number % 5 == 1 else each for number, each in enumerate(records("warc", 60))]
    stored = [gzip.compress(member, 0) if suffix else member for member in members]
    result = read_file(tmp_path / f"a.warc{suffix}", b"".join(stored))
    assert result["text"] == [None if number % 5 == 1 else sentence(number) for number in range(60)]
    assert not result.damage


@pytest.mark.parametrize("compressed", [False, True])
def test_a_zstd_dictionary_frame_is_used(tmp_path, small_pieces, compressed):
    members = records("warc", 200)
    dictionary = zstd.train_dict(members, 2000)
    content = zstd.compress(dictionary.dict_content) if compressed else dictionary.dict_content
    frame = b"\x5d\x2a\x4d\x18" + len(content).to_bytes(4, "little") + content
    frames = b"".join(zstd.compress(member, zstd_dict=dictionary) for member in members)
    assert read_file(tmp_path / "a.warc.zst", frame + frames)["text"] == list(map(sentence, range(200)))


@pytest.mark.parametrize("name", ["a.warc", "a.warc.gz", "a.arc", "a.jsonl.zst", "a.parquet"])
def test_an_empty_file_gives_one_empty_last_piece(tmp_path, name):
    [piece] = read_file(tmp_path / name, b"").pieces
    assert (len(piece.rows), piece.last, piece.damage, piece.rows.schema) == (0, True, None, RECORD_SCHEMA)


@pytest.mark.parametrize("kind", ["warc", "jsonl"])
@pytest.mark.parametrize(("named", "actual"), [(".gz", ""), ("", ".gz"), (".GZ", ".zst"), (".zstd", ".zst")])
def test_the_bytes_decide_the_compression(tmp_path, kind, named, actual):
    assert len(read_file(tmp_path / f"a.{kind}{named}", pack(records(kind, 3), actual)).texts) == 3


@pytest.mark.parametrize(
    "name", ["a.warc", "a.warc.gz", "a.wet.gz", "a.arc", "a.jsonl.gz", "a.parquet", "a.xlsx"]
)
@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_a_file_of_another_format_is_refused(tmp_path, name, suffix):
    other = RECORD_OF["warc" if "jsonl" in name else "jsonl"](1)
    for content in b"<html><body>403 Forbidden</body></html>\n", other, random.Random(0).randbytes(5000):
        with pytest.raises(SourceError, match=name):
            read_file(tmp_path / name, COMPRESS[suffix](content))


def test_a_changed_or_missing_file_is_an_error_and_not_damage(tmp_path):
    path = tmp_path / "a.warc"
    path.write_bytes(pack(records("warc", 3), ""))
    [part] = plan(open_source(list_file(path)), START, SETTINGS)
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(SourceError, match="changed"):
        read(part, SETTINGS, Guard())
    path.unlink()
    with pytest.raises(SourceError, match="No such file"):
        read(part, SETTINGS, Guard())


@pytest.mark.parametrize("kind", ["warc", "jsonl"])
@pytest.mark.parametrize(("suffix", "layout"), [("", "each"), (".zst", "each"), (".zst", "whole")])
def test_a_huge_record_costs_one_row_and_is_never_held(tmp_path, kind, suffix, layout):
    filler = b"a" * 30_000_000
    huge = record(http(filler)) if kind == "warc" else b'{"text": "%s"}\n' % filler
    path = tmp_path / f"a.{kind}{suffix}"
    read_file(path, RECORD_OF[kind](0))  # loads what reading needs
    path.write_bytes(pack([huge, RECORD_OF[kind](1), huge], suffix, layout))
    tracemalloc.start()
    result = read_file(path, max_record_bytes=100_000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert result["dropped_by"] == ["too_large", None, "too_large"]
    assert not result.damage
    assert peak < 5_000_000


def test_pieces_stay_small_when_records_are_tiny(tmp_path):
    result = read_file(tmp_path / "a.jsonl.gz", gzip.compress(b'{"text":"a"}\n' * 70_000))
    assert len(result.texts) == 70_000
    assert max(len(piece.rows) for piece in result.pieces) < 1.5 * parts.MAX_ROWS


def test_pieces_stay_small_when_bodies_expand(tmp_path, small_pieces):
    body = http(gzip.compress(b"word " * 1000), "Content-Type: text/plain\r\nContent-Encoding: gzip")
    path = tmp_path / "a.warc"
    result = read_file(path, b"".join(record(body, number) for number in range(20)))
    assert result["source_record_id"] == [f"<urn:{number}>" for number in range(20)]
    assert max(len(piece.rows) for piece in result.pieces) == 2
    assert_resumable(path, result.pieces)
