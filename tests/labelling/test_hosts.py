import gzip
import random

import pytest

from crawlmill import UsageError
from crawlmill.jobs.label import hosts


def test_a_table_as_people_save_it_gives_the_same_scores(tmp_path):
    rng = random.Random(0)
    (tmp_path / "h0.csv").write_text("host,rank\nanother.example,1\n")  # which h[0].csv matches as a glob
    for number in range(40):
        scores = {f"é{n}.example": rng.random() for n in range(rng.randint(1, 9))}
        rows = [
            [rng.choice(["host", "Host"]), "Rank"],
            *([host.upper(), str(score)] for host, score in scores.items()),
        ]
        rows += [["unknown.example", rng.choice(["", "nan", "inf"])]]
        delimiter, last = rng.choice([",", ";", "\t"]), rng.choice([0, 1])
        text = "".join(
            delimiter.join(row + [""] * last) + rng.choice(["\n", "\r\n", "\n  \n"]) for row in rows
        )
        content = text.encode(rng.choice(["utf-8", "utf-8-sig"]))
        (file := tmp_path / f"h[{number}].csv").write_bytes(rng.choice([bytes, gzip.compress])(content))
        assert hosts._read(file, "host_score") == scores


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("host;rank\na.org;1\nb.org;0,5\n", "the score in row 2 is '0,5'"),
        ("host,rank\na.org,1,2\n", "row 1 is broken"),
        ("host,rank,size\na.org,1,2\n", "its columns are host, rank, size"),
        ("site,rank\na.org,1\n", "no 'host' column .found: 'site', 'rank'"),
        ("host,rank\n", "gives no host a score"),
        ("host,rank\n" + "a.org,1\n" * 11, "more than 10 rows"),
    ],
)
def test_an_unclear_table_is_refused(tmp_path, monkeypatch, content, cause):
    monkeypatch.setattr(hosts, "MOST_ROWS", 10)
    (tmp_path / "h.csv").write_text(content)
    with pytest.raises(UsageError, match=cause):
        hosts.host_labeller(str(tmp_path / "h.csv"), "host_score")
