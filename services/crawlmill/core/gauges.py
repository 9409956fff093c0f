"""What a running command tells Prometheus, if CRAWLMILL_METRICS names a HOST:PORT to serve it on."""

import os
from functools import cache
from typing import Any

_MEANINGS = {
    "job_done": "Work that the command has done in this phase.",
    "job_work": "All its work in this phase.",
    "train_tokens_per_second": "Of all ranks.",
    "train_utilisation_ratio": "Of the devices' peak.",
    "train_loss": "Of the last step.",
}


def set_gauge(name: str, value: float, **labels: str) -> None:
    if os.environ.get("CRAWLMILL_METRICS") and os.environ.get("RANK", "0") == "0":
        gauge = _gauge(name, *labels)
        (gauge.labels(**labels) if labels else gauge).set(value)


@cache
def _gauge(name: str, *labels: str) -> Any:
    from prometheus_client import Gauge

    return Gauge(name, _MEANINGS[name], labels, "crawlmill", registry=_registry())


@cache
def _registry() -> Any:
    from prometheus_client import CollectorRegistry, start_http_server

    host, _, port = os.environ["CRAWLMILL_METRICS"].rpartition(":")
    start_http_server(int(port), host or "127.0.0.1", registry := CollectorRegistry())
    return registry
