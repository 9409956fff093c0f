import resource

import pytest

from tests.data.pools import add, pages
from tests.samples import crawlmill


def cap_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (4 << 30,) * 2)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("recipe check huge.csv", "more than 10,000,000 bytes"),
        ("mix store --tokens 1 --mixture huge.csv", "more than 10,000,000 bytes"),
        ("label store --hosts huge.csv", "must be held in memory"),
    ],
)
def test_a_huge_file_is_refused_without_being_read_whole(tmp_path, arguments, cause):
    add(tmp_path / "store", pages(1, 1))
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(20 << 30)  # sparse
    done = crawlmill(*arguments.split(), status=2, cwd=tmp_path, preexec_fn=cap_memory, timeout=120)
    assert cause in done.stderr
