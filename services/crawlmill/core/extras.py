"""The libraries that only some commands need."""

from importlib.util import find_spec

from crawlmill.core.errors import UsageError
from crawlmill.core.startup import allow_pandas, quiet_hub

_MODULES = {
    "distill": ("safetensors", "scipy", "sklearn"),
    "kenlm": ("kenlm", "sentencepiece"),
    "neural": ("torch", "transformers"),
    "regmix": ("lightgbm", "scipy"),
    "services": ("kafka", "crc32c", "grpc_health", "grpc_reflection", "prometheus_client"),
    "trafilatura": ("trafilatura",),
}


def require(extras: str, purpose: object) -> None:
    """As pip names them, with commas."""
    if missing := [name for extra in extras.split(",") for name in _MODULES[extra] if not find_spec(name)]:
        remedy = f"Install Crawlmill with its extra [{extras}]: in its folder, pip install '.[{extras}]'"
        raise UsageError(purpose, f"it needs the Python module {missing[0]}, which is not installed", remedy)
    if {"distill", "neural", "regmix"} & {*extras.split(",")}:
        quiet_hub()
        allow_pandas()
