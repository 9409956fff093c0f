"""A quick start, for processes that are ours alone."""

import gc
import os
import sys
from importlib.abc import MetaPathFinder


class _NoPandas(MetaPathFinder):
    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("Crawlmill's processes do without pandas", name=name)


def start_lean() -> None:
    # By default the collector walks the libraries' objects again and again while they are imported.
    gc.set_threshold(100_000)
    # PyArrow and DuckDB import pandas wherever it is installed, only to see whether a value is one of its.
    sys.meta_path.insert(0, _NoPandas())
    # Delta would warn of each commit that a rival wins, in a line that is not JSON like a service's others.
    os.environ.setdefault("RUST_LOG", "error")


def allow_pandas() -> None:
    """For libraries that take a refusal for a fault."""
    sys.meta_path[:] = [finder for finder in sys.meta_path if not isinstance(finder, _NoPandas)]


def quiet_hub() -> None:
    """Call before the Hugging Face hub's client is imported."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
