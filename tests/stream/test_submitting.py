"""What `submit` decides before it needs a broker."""

import gzip
from itertools import islice
from threading import Event

from crawlmill.core.errors import SourceError
from crawlmill.core.store import Store
from crawlmill.runtime.stream.recipes import choose_epoch, named_epoch
from crawlmill.runtime.stream.submit import Submission
from crawlmill.runtime.stream.watching import watch_inputs


def test_changes_alone_apply_to_the_stores_own_recipe(tmp_path):
    choose_epoch(Store.open_or_create(tmp_path), named_epoch(tmp_path, "label-only", {}))
    changed = named_epoch(tmp_path, None, {"read.max_depth": 500})
    assert (changed.name, changed.recipe["filters"], changed.recipe["read"]["max_depth"]) == (
        "label-only",
        None,
        500,
    )


def test_watch_outlasts_a_file_that_is_late_and_a_listing_that_is_half_written(tmp_path, caplog):
    listing, whole, calls = tmp_path / "a.paths.gz", gzip.compress(b"late.jsonl\n"), []
    contents = iter([whole, whole, whole[:20], whole, whole, whole, whole])

    class Rounds(Event):
        def wait(self, _seconds):
            listing.write_bytes(next(contents))

    def send(files):
        calls.append(files)
        if len(calls) < 4:
            return Submission(errors=[SourceError(files[0].path, "it is missing", "Wait.")])
        return Submission(sent=["id"])

    listing.write_bytes(whole)
    submissions = watch_inputs([str(listing)], str(tmp_path / "store"), send, 0, Rounds())
    first, second = islice((each for each in submissions if each.sent or each.errors), 2)
    assert (len(first.errors), second.sent, len(calls)) == (1, ["id"], 4)
    assert "cut short" in caplog.text
