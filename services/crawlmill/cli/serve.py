"""The command that runs services."""

import os
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from crawlmill.cli import options as shared
from crawlmill.cli.terminal import stop_on_signals
from crawlmill.core.errors import CrawlmillError, UsageError
from crawlmill.core.extras import require


def _file(meaning: str) -> object:
    return Option(exists=True, dir_okay=False, help=meaning)


def serve(
    services: Annotated[
        list[str],
        Argument(
            help="ingest, dedup, quality, domains, mixer, annotator, or all (which needs --llm for it)."
        ),
    ],
    store: shared.StoreOption,
    kafka: shared.Kafka = None,
    kafka_config: shared.KafkaConfig = None,
    recipe: shared.StreamRecipe = None,
    changes: shared.Changes = None,
    workers: shared.WorkerCount = None,
    allow: Annotated[
        list[str] | None,
        Option(metavar="PREFIX", help="Read only sources under it. gRPC's Submit needs one."),
    ] = None,
    downloads: shared.Downloads = shared.DOWNLOADS,
    host: Annotated[
        str, Option(help="Beyond loopback, a token or client certificates are needed.")
    ] = "127.0.0.1",
    port: Annotated[
        int | None, Option(min=1, max=65535, help="For gRPC: 7300 to 7305, by the first stage.")
    ] = None,
    metrics_port: Annotated[
        int | None, Option(min=1, max=65535, help="For Prometheus: --port plus 100.")
    ] = None,
    token_file: Annotated[
        Path | None, _file("Holds the token that callers send. Or set CRAWLMILL_TOKEN.")
    ] = None,
    tls_cert: Annotated[Path | None, _file("The gRPC server's certificate.")] = None,
    tls_key: Annotated[Path | None, _file("Its key.")] = None,
    tls_client_ca: Annotated[Path | None, _file("Callers must show a certificate signed by this.")] = None,
    commit_seconds: Annotated[
        float, Option(min=1, help="The longest that a busy stage leaves uncommitted.")
    ] = 30,
    max_lag: Annotated[
        int, Option(min=2, help="Ingest pauses when so many batches wait for a stage.")
    ] = 2000,
    max_dead_letters: Annotated[int, Option(min=0, help="A stage stops rather than have more.")] = 100,
    llm: shared.Llm = None,
    concurrency: shared.Concurrency = shared.CONCURRENCY,
    timeout: shared.Timeout = shared.TIMEOUT,
    shards: shared.Shards = None,
    partitions: shared.Partitions = None,
    message_bytes: shared.MessageBytes = None,
    topic_prefix: shared.TopicPrefix = None,
) -> None:
    """Run stages as services over Kafka. Start more of one to scale it; SIGTERM drains it."""
    stopping = stop_on_signals()
    require("services", "serve")
    from crawlmill.models.llm import servers_of
    from crawlmill.runtime import serve as process
    from crawlmill.runtime.rpc.listener import Listener
    from crawlmill.runtime.stream.broker import load_broker
    from crawlmill.runtime.stream.driver import Limits
    from crawlmill.runtime.stream.layout import SERVICES, STAGES
    from crawlmill.runtime.stream.logs import log, log_as_json
    from crawlmill.runtime.stream.recipes import choose_epoch, named_epoch
    from crawlmill.runtime.stream.stream import open_stream
    from crawlmill.runtime.workers import usable_cores
    from crawlmill.stages.ingest.fetch.addresses import check_prefixes

    if unknown := set(services) - {*SERVICES, "all"}:
        raise UsageError(min(unknown), "there is no such service", f"Name {', '.join(SERVICES)} or all.")
    everything = SERVICES if llm or os.environ.get("CRAWLMILL_LLM") else STAGES
    stages = [stage for stage in SERVICES if stage in services or ("all" in services and stage in everything)]
    log_as_json()
    token = token_file.read_text("utf-8-sig") if token_file else os.environ.get("CRAWLMILL_TOKEN")
    port = port or 7300 + SERVICES.index(stages[0])
    listener = Listener(
        host, port, metrics_port or port + 100, token and token.strip(), tls_cert, tls_key, tls_client_ca
    )
    broker, named = (
        load_broker(kafka, kafka_config),
        named_epoch(store, recipe, shared.parse_changes(changes)),
    )
    wishes = shared.given(
        shards=shards, partitions=partitions, message_bytes=message_bytes, topic_prefix=topic_prefix
    )
    prefixes = check_prefixes(allow or [])
    limits = Limits(commit_seconds, max_lag, max_dead_letters)
    try:
        with open_stream(store, broker, wishes) as stream:
            epoch = choose_epoch(stream.store, named)
            process.serve(
                stages,
                stream,
                epoch,
                listener,
                limits,
                prefixes,
                downloads,
                workers or usable_cores(),
                servers_of(llm, concurrency=concurrency, timeout=timeout),
                stopping,
            )
    except UsageError:
        raise
    except Exception as error:
        log.error(str(error), exc_info=not isinstance(error, CrawlmillError | OSError))
        raise typer.Exit(1) from error
