"""Compiles kernels with numba, and caches them under a key that covers all of their sources.

Numba's own cache watches only a kernel's file, so it runs stale code when a callee elsewhere changes.
Every kernel therefore lives in this package, and any change to the package starts a fresh cache.
"""

import logging
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import xxhash
from filelock import FileLock
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from crawlmill.core.cache import cache_folder
from crawlmill.core.guard import untimed

Function = TypeVar("Function", bound=Callable[..., Any])


def _sources_key() -> str:
    digest = xxhash.xxh3_64(f"{sys.version} {numba.__version__} {__file__}".encode())
    for source in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()


KERNEL_CACHE = cache_folder() / "kernels" / _sources_key()


@cache
def _announce() -> None:
    logging.getLogger(__name__).info("Compiling kernels. This takes up to a minute, and only the first time.")


class _SharedCache(FunctionCache):  # type: ignore[misc]
    """Safe for workers that compile side by side."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # The folder's name covers the sources. Their times do not survive the layers of an image.
        self._cache_file._source_stamp = 0

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's own would first load all that compiling needs, which takes half a second and 50 MB.
        rtsys.initialize(context)
        compiled = None
        with suppress(OSError):
            compiled = self._load_overload(signature, context)
        if compiled is None:
            _announce()
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        # A cache that cannot be written costs time, never the run.
        with suppress(OSError), FileLock(KERNEL_CACHE / "lock"):
            super().save_overload(signature, compiled)


def kernel(function: Function) -> Function:
    """Compile on first use, and run without the GIL. For functions that Python calls."""
    dispatcher = numba.njit(nogil=True, error_model="numpy")(function)
    dispatcher.compile = untimed()(dispatcher.compile)
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(KERNEL_CACHE)
    try:
        dispatcher._cache = _SharedCache(function)
    finally:
        numba.config.CACHE_DIR = users_folder
    return cast(Function, dispatcher)


def helper(function: Function) -> Function:
    """For functions that only kernels call. They are inlined, and may not allocate arrays.

    Without numba's runtime, passing an array costs no atomic reference counting.
    """
    options = {"error_model": "numpy", "forceinline": True, "no_cpython_wrapper": True, "_nrt": False}
    return cast(Function, numba.njit(no_cfunc_wrapper=True, **options)(function))
