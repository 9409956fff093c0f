"""kopf watches, and one thread reconciles: after any change, and every so often all the same."""

import logging
import sys
from pathlib import Path
from threading import Event, Thread
from time import monotonic
from typing import Any

import kopf

from crawlmill_operator.cluster import GROUP, PLURALS, Cluster
from crawlmill_operator.config import Config
from crawlmill_operator.jobs import OURS
from crawlmill_operator.reconcile import reconcile_all

log = logging.getLogger(__name__)

STUCK_SECONDS = 600


def main(config_file: str, health: str | None = None) -> None:
    """`health` is a URL to answer liveness probes at."""
    kopf.configure()
    config = Config.model_validate_json(Path(config_file).read_bytes())
    cluster, changed, ended_at = Cluster(config.namespace), Event(), monotonic()

    def keep_reconciling() -> None:
        nonlocal ended_at
        while True:
            changed.clear()
            try:
                reconcile_all(cluster, config)
            except Exception:
                log.exception("The cluster could not be read. Trying again.")
            ended_at = monotonic()
            changed.wait(config.interval)

    # Only `on.event`, since kopf's other handlers would leave annotations and finalizers on the resources.
    for plural in PLURALS.values():
        kopf.on.event(GROUP, plural, id=plural)(lambda **_: changed.set())
    kopf.on.event("batch", "jobs", labels=OURS, id="jobs")(lambda **_: changed.set())

    @kopf.on.probe(id="seconds_since_reconciling")
    def probe(**_: Any) -> float:
        if (idle := monotonic() - ended_at) > STUCK_SECONDS + config.interval:
            raise kopf.PermanentError("Reconciling is stuck.")
        return idle

    @kopf.on.login()
    def login(**options: Any) -> kopf.ConnectionInfo | None:
        return kopf.login_with_service_account(**options) or kopf.login_with_kubeconfig(**options)

    settings = kopf.OperatorSettings()
    settings.scanning.disabled, settings.posting.enabled = True, False  # they would need wider rights
    Thread(target=keep_reconciling, daemon=True).start()
    kopf.run(standalone=True, namespaces=[config.namespace], settings=settings, liveness_endpoint=health)


if __name__ == "__main__":
    main(*sys.argv[1:])
