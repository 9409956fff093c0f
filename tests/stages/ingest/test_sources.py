import pytest

from crawlmill.core.errors import NothingFoundError, SourceError
from crawlmill.stages.ingest.sources import list_file, open_source
from tests.stages.ingest.readers.samples import find_files


@pytest.fixture
def folder(tmp_path):
    for name in "b.warc.gz", "é [1]/a.JSONL", "notes.txt", ".hidden.warc", ".git/c.warc", "store/d.parquet":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    return tmp_path


def test_a_folder_gives_its_known_files_once_and_names_the_others(folder, caplog):
    (folder / "loop").symlink_to(folder)
    (folder / "link.warc.gz").symlink_to(folder / "b.warc.gz")
    inputs = [folder / "é [1]", folder, f"{folder}/*.gz", f"{folder}/*/*.JSONL"]
    assert find_files(inputs, exclude=folder / "store") == [folder / "b.warc.gz", folder / "é [1]/a.JSONL"]
    [message] = caplog.messages
    assert "notes.txt" in message


def test_a_named_file_is_taken_whatever_its_name(folder):
    named = [folder / ".hidden.warc", folder / "notes.txt"]
    assert find_files(named) == named


def test_a_link_to_a_file_named_by_its_hash_keeps_its_name(folder):
    (folder / "link.jsonl").symlink_to(folder / "notes.txt")
    assert folder / "link.jsonl" in find_files([folder])
    assert open_source(list_file(folder / "link.jsonl")).path == str(folder / "link.jsonl")


@pytest.mark.parametrize(
    "given", ["{}/absent.warc", "{}/*.wet", "{}/empty", "{}/**/*.parquet", "", "~nobody-at-all/*"]
)
def test_an_input_that_gives_nothing_is_a_usage_error(folder, given):
    (folder / "empty").mkdir()
    with pytest.raises(NothingFoundError):
        find_files([folder / "b.warc.gz", given.format(folder)], exclude=folder / "store")


def test_the_id_covers_the_path_and_the_content_but_not_the_time(folder):
    path = folder / "b.warc.gz"
    first = open_source(list_file(path)).id
    path.write_text("b.warc.gz")
    assert open_source(list_file(folder / "store/../b.warc.gz")).id == first
    path.write_text("B.warc.gz")
    assert (
        len(
            {
                first,
                open_source(list_file(path)).id,
                open_source(list_file(path.rename(folder / "c.warc.gz"))).id,
            }
        )
        == 3
    )
    with pytest.raises(SourceError, match="No such file"):
        open_source(list_file(path))
