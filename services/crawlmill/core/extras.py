"""The libraries that only some commands need."""

import os
from importlib.util import find_spec

from crawlmill.core.errors import UsageError
from crawlmill.core.startup import allow_pandas

_MODULES = {
    "distill": ("safetensors", "scipy", "sklearn"),
    "kenlm": ("kenlm", "sentencepiece"),
    "neural": ("torch", "transformers"),
    "regmix": ("lightgbm", "scipy"),
    "services": ("kafka", "crc32c", "grpc_health", "grpc_reflection", "prometheus_client"),
    "trafilatura": ("trafilatura",),
}


def require(extra: str, purpose: object) -> None:
    if missing := [name for name in _MODULES[extra] if not find_spec(name)]:
        remedy = f"Install Crawlmill with its extra [{extra}]."
        raise UsageError(purpose, f"it needs {missing[0]}, which is not installed", remedy)
    if extra in ("distill", "neural", "regmix"):
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # read when the hub's client is imported
        allow_pandas()
