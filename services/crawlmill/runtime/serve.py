"""One process of `crawlmill serve`: a thread for each of its stages, a gRPC server and the metrics."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from threading import Event, current_thread

from grpc_health.v1.health import HealthServicer
from grpc_health.v1.health_pb2 import HealthCheckResponse
from prometheus_client import disable_created_metrics, start_http_server

from crawlmill.core.errors import CrawlmillError
from crawlmill.data.epochs import Epoch
from crawlmill.models.llm import Servers
from crawlmill.runtime.rpc.listener import Listener
from crawlmill.runtime.rpc.questions import Questions
from crawlmill.runtime.rpc.servicer import Servicer, mount
from crawlmill.runtime.rpc.stage_calls import StageCalls
from crawlmill.runtime.stream import metrics
from crawlmill.runtime.stream.driver import Limits, Role
from crawlmill.runtime.stream.ordering import keep_filling
from crawlmill.runtime.stream.roles.annotator import Annotating
from crawlmill.runtime.stream.roles.dedup import Deduplicating
from crawlmill.runtime.stream.roles.ingest import Ingesting
from crawlmill.runtime.stream.roles.labelling import Labelling
from crawlmill.runtime.stream.roles.mixer import Mixing
from crawlmill.runtime.stream.service import keep_running
from crawlmill.runtime.stream.stream import Stream
from crawlmill.runtime.workers import Workers
from crawlmill.stages.ingest.fetch import failures

log = logging.getLogger(__name__)

_GRACE_SECONDS = 10  # for calls that are under way


def serve(
    stages: Sequence[str],
    stream: Stream,
    epoch: Epoch,
    listener: Listener,
    limits: Limits,
    allowed: Sequence[str],
    downloads: int,
    worker_count: int,
    servers: Servers,
    stopping: Event,
) -> None:
    """Until `stopping` is set, or a stage fails. Either way, every stage commits what it has first."""
    with ExitStack() as stack:

        def workers(count: int = 1, is_patient: bool = False) -> Workers:
            return stack.enter_context(closing(Workers(count, is_patient)))

        makers: dict[str, Callable[[], Role]] = {
            "ingest": lambda: Ingesting(stream, workers(worker_count), allowed),
            "dedup": lambda: Deduplicating(stream.store),
            "quality": lambda: Labelling("quality", workers()),
            "domains": lambda: Labelling("domains", workers()),
            "mixer": lambda: Mixing(stream, workers()),
            "annotator": lambda: Annotating(stream, servers),
        }
        roles = {stage: makers[stage]() for stage in stages}
        if isinstance(annotator := roles.get("annotator"), Annotating):
            stack.callback(annotator.finish)
        server, health = listener.bind(), HealthServicer()
        # Callers get workers of their own, so that neither they nor the stream wait for the other.
        names = mount(
            server,
            Servicer(
                stream,
                roles,
                epoch,
                StageCalls(epoch, workers(worker_count)),
                allowed,
                downloads,
                Questions(epoch, servers),
            ),
            health,
        )
        working = dict.fromkeys(stages, False)

        def on_health(stage: str, is_working: bool) -> None:
            working[stage] = is_working
            state = HealthCheckResponse.SERVING if all(working.values()) else HealthCheckResponse.NOT_SERVING
            for name in ("", *names):
                health.set(name, state)

        def run(role: Role) -> None:
            current_thread().name = role.stage
            try:
                keep_running(role, stream, limits, stopping, partial(on_health, role.stage))
            finally:
                stopping.set()

        on_health(stages[0], False)
        _serve_metrics(listener, stream)
        server.start()
        stack.callback(lambda: server.stop(_GRACE_SECONDS).wait())
        ports = {"grpc": listener.port, "metrics": listener.metrics_port}
        log.info(
            "Serving %s.",
            ", ".join(stages),
            extra={"store": str(stream.store), "host": listener.host, **ports},
        )
        with ThreadPoolExecutor(len(roles) + 1) as threads:
            runs = [threads.submit(run, role) for role in roles.values()]
            if isinstance(mixer := roles.get("mixer"), Mixing):
                filling = stream.store, epoch, workers(is_patient=True), mixer.has_first_partition, stopping
                runs.append(threads.submit(keep_filling, *filling))
            while not stopping.wait(0.5):  # a signal that lands on another thread does not end a plain wait
                pass
            log.info("Draining.")
            failures.STOPPING.set()
            health.enter_graceful_shutdown()
        for finished in runs:
            finished.result()


def _serve_metrics(listener: Listener, stream: Stream) -> None:
    disable_created_metrics()  # type: ignore[no-untyped-call]
    metrics.REGISTRY.register(metrics.Backlogs(stream.topics))
    try:
        start_http_server(listener.metrics_port, listener.host, metrics.REGISTRY)
    except OSError as error:
        remedy = "Each service on a machine needs its own --metrics-port."
        raise CrawlmillError(
            f"{listener.host}:{listener.metrics_port}", str(error.strerror), remedy
        ) from error
