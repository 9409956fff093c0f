"""Runs a stage so that a document which crashes or hangs it costs one row."""

import traceback

import pyarrow as pa
import pyarrow.compute as pc

from crawlmill.core.errors import CrawlmillError
from crawlmill.core.guard import TIMED_OUT, Guard
from crawlmill.core.rows import RECORD_SCHEMA, revise, sign_drops
from crawlmill.core.stage import Stage

BATCH_CPU_SECONDS = 120.0
ROW_CPU_SECONDS = 60.0
MOST_CULPRITS = 5  # in one batch. More point to a fault in the stage, and dropping them would hide it.

_SECTIONS = ("filters", "quality", "domains", "tokenizer")
_SENTENCES = (
    "The river runs past the old mill, and people have come to watch it since the bridge was built.",
    "In spring its water covers the lower fields, which is why farmers keep their sheep on higher ground.",
    "Children learn to swim near the weir, while their parents talk about prices at the market.",
    "Nobody remembers a summer so dry that the great wheel had to stand still for a whole week.",
)
_PLAIN_ROW = {"url": "https://example.org/mill", "text": " ".join(_SENTENCES)}


def apply_isolated(stage: Stage, section: str, rows: pa.Table, guard: Guard) -> pa.Table:
    # The guard knows the batch by this number and its rows by the next ones. Lower numbers are the reader's.
    batch = (_SECTIONS.index(section) + 1) << 32
    if batch not in guard.blamed:
        try:
            with guard.watch(batch, BATCH_CPU_SECONDS):
                return sign_drops(stage(rows), section)
        except (CrawlmillError, OSError):
            raise
        except Exception:
            pass
    stage(pa.Table.from_pylist([_PLAIN_ROW], RECORD_SCHEMA))  # if this fails too, no row is to blame
    places = pc.indices_nonzero(pc.is_null(rows["dropped_by"])).to_pylist()
    flaws, culprits = [], 0
    for place in places:
        flaws.append(_flaw(stage, rows.slice(place, 1), guard, batch + 1 + place))
        if (culprits := culprits + bool(flaws[-1][0])) > MOST_CULPRITS:
            cause = f"it failed on more than {MOST_CULPRITS} documents of one batch ({flaws[-1][1]})"
            raise CrawlmillError(
                section, cause, "Check that there is memory enough, or report this as a bug."
            )
    rows = revise(rows, dropped_by=[flaw[0] for flaw in flaws], drop_detail=[flaw[1] for flaw in flaws])
    return sign_drops(stage(rows), section)


def _flaw(stage: Stage, row: pa.Table, guard: Guard, number: int) -> tuple[str | None, str | None]:
    if guard.blamed.get(number) == TIMED_OUT:
        return "stage_timeout", f"more than {ROW_CPU_SECONDS:g} s of CPU time"
    if number in guard.blamed:
        return "stage_crash", "it ended the worker's process"
    try:
        with guard.watch(number, ROW_CPU_SECONDS):
            stage(row)
    except (CrawlmillError, OSError):  # the machine's fault, not the row's
        raise
    except Exception as error:
        return "stage_crash", traceback.format_exception_only(error)[0].strip()[:200]
    return None, None
