import pytest

from crawlmill.core.guard import Guard
from crawlmill.runtime.isolate import apply_isolated
from tests.stages.ingest.filters.support import table


def test_no_row_is_blamed_for_the_machines_fault():
    def stage(rows):
        if len(rows) > 1:
            raise ValueError("a row may have caused this")
        if rows["text"][0].as_py() == "second":
            raise OSError("the disk is full")
        return rows

    with pytest.raises(OSError, match="disk is full"):
        apply_isolated(stage, "quality", table(["first", "second"]), Guard())
