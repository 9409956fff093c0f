"""The commands that feed the services and look after them."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from crawlmill.cli import options as shared
from crawlmill.cli.terminal import (
    note_result,
    print_error,
    print_json,
    printable,
    progress_display,
    stop_on_signals,
)
from crawlmill.core.errors import CrawlmillError, UsageError
from crawlmill.core.extras import require
from crawlmill.core.gauges import set_gauge

if TYPE_CHECKING:
    from crawlmill.runtime.stream.status import SourceStatus
    from crawlmill.runtime.stream.stream import Stream
    from crawlmill.runtime.stream.submit import Submission

ServedStore = Annotated[str, Argument(help="The store that the services fill.")]


def submit(
    inputs: shared.Inputs,
    store: shared.StoreOption,
    kafka: shared.Kafka = None,
    kafka_config: shared.KafkaConfig = None,
    recipe: shared.StreamRecipe = None,
    changes: shared.Changes = None,
    wait: Annotated[bool, Option("--wait", help="Stay until they are in the pool, or have failed.")] = False,
    watch: Annotated[bool, Option("--watch", help="Stay, and send new files as they appear.")] = False,
    interval: Annotated[float, Option(min=0.1, help="Seconds between the listings of --watch.")] = 30,
    allow: Annotated[
        list[str] | None, Option(metavar="PREFIX", help="Refuse inputs that are not under it.")
    ] = None,
    allow_damaged: Annotated[
        bool, Option("--allow-damaged", help="A file that is damaged or was given up is no failure.")
    ] = False,
    downloads: shared.Downloads = shared.DOWNLOADS,
    shards: shared.Shards = None,
    partitions: shared.Partitions = None,
    message_bytes: shared.MessageBytes = None,
    topic_prefix: shared.TopicPrefix = None,
    json: shared.Json = False,
) -> None:
    """Send inputs to the services. Sending one again does no harm."""
    if watch and (wait or json):
        raise UsageError("submit", "--watch never ends, so it excludes --wait and --json", "Leave one out.")
    require("services", "submit")
    from functools import partial

    from crawlmill.core.store import Store
    from crawlmill.runtime.stream import submit as sending
    from crawlmill.runtime.stream.broker import load_broker
    from crawlmill.runtime.stream.layout import DEAD_LETTERS
    from crawlmill.runtime.stream.recipes import choose_epoch, named_epoch
    from crawlmill.runtime.stream.stream import open_stream
    from crawlmill.runtime.stream.watching import watch_inputs
    from crawlmill.stages.ingest.sources import find_inputs

    broker, named = (
        load_broker(kafka, kafka_config),
        named_epoch(store, recipe, shared.parse_changes(changes)),
    )
    wishes = shared.given(
        shards=shards, partitions=partitions, message_bytes=message_bytes, topic_prefix=topic_prefix
    )
    files = [] if watch else find_inputs(inputs, str(Store.at(store)), allow or ())
    with open_stream(store, broker, wishes) as stream:
        epoch = choose_epoch(stream.store, named)
        send = partial(sending.submit, stream, epoch=epoch, downloads=downloads, revives=not allow_damaged)
        if watch:
            print(f"Watching. A file is sent once it has not changed for {interval:g} s.", file=sys.stderr)
            _watch(
                stream,
                watch_inputs(inputs, str(stream.store), send, interval, stop_on_signals(), allow or ()),
                epoch.name,
            )
            return
        earlier_letters = stream.topics.spans(DEAD_LETTERS)[DEAD_LETTERS]
        _report(submission := send(files), epoch.name)
        sources = _wait(stream, submission, earlier_letters) if wait else None
    if json:
        print_json(vars(submission) | {"errors": [*map(str, submission.errors)], "sources": sources})
    is_whole = sources is None or _judge(sources, submission, allow_damaged)
    if submission.errors or not is_whole:
        raise typer.Exit(1)


def status(
    store: ServedStore,
    kafka: shared.Kafka = None,
    kafka_config: shared.KafkaConfig = None,
    everything: Annotated[bool, Option("--all", help="List every source and dead letter.")] = False,
    json: shared.Json = False,
) -> None:
    """Show each source's progress, each stage's lag, and the dead letters."""
    require("services", "status")
    from crawlmill.cli.status_tables import print_status
    from crawlmill.runtime.stream.broker import load_broker
    from crawlmill.runtime.stream.status import read_status
    from crawlmill.runtime.stream.stream import open_stream

    with open_stream(store, load_broker(kafka, kafka_config)) as stream:
        state = read_status(stream)
    if json:
        print_json(state)
    else:
        print_status(state, everything, sys.stdout)


def retry(
    store: ServedStore,
    kafka: shared.Kafka = None,
    kafka_config: shared.KafkaConfig = None,
    give_up: Annotated[
        bool,
        Option(
            "--give-up",
            help="Instead, delete those of whole sources and of the annotator, and any that is no envelope.",
        ),
    ] = False,
    json: shared.Json = False,
) -> None:
    """Send the dead letters back to their stages."""
    require("services", "retry")
    from crawlmill.runtime.stream import dead_letters
    from crawlmill.runtime.stream.broker import load_broker
    from crawlmill.runtime.stream.stream import open_stream

    with open_stream(store, load_broker(kafka, kafka_config)) as stream:
        sent, given_up = dead_letters.retry(stream, give_up)
    print(
        f"Sent {sent:,} dead letter(s) back" + f", and gave up {given_up:,}" * give_up + ".", file=sys.stderr
    )
    if json:
        print_json({"sent": sent, "given_up": given_up})


def _report(submission: "Submission", recipe: str) -> None:
    skipped = f"; {len(submission.finished):,} had been read already" if submission.finished else ""
    print(
        printable(f"Sent {len(submission.sent):,} source(s) under recipe {recipe}{skipped}."), file=sys.stderr
    )
    for error in submission.errors:
        print_error(error)


def _watch(stream: "Stream", submissions: Iterator["Submission"], recipe: str) -> None:
    from crawlmill.data.pool import Pool

    unfinished, total = set[str](), 0
    for submission in submissions:
        if submission.sent or submission.finished or submission.errors:
            _report(submission, recipe)
        total += len(submission.sent) + len(submission.finished)
        if unfinished := unfinished | {*submission.sent}:
            with suppress(OSError):  # it is only a figure
                unfinished -= {id_ for id_, mark in Pool(stream.store).marks.items() if mark.is_complete}
        set_gauge("job_done", total - len(unfinished), phase="Watching")
        set_gauge("job_work", total, phase="Watching")


def _wait(stream: "Stream", submission: "Submission", earlier_letters: list[range]) -> list["SourceStatus"]:
    from crawlmill.runtime.stream.status import await_sources

    with progress_display() as progress:
        for sources in await_sources(stream, {*submission.sent, *submission.finished}, earlier_letters):
            progress("Reading", round(1000 * sum(source.share for source in sources)), 1000 * len(sources))
    return sources


def _judge(sources: list["SourceStatus"], submission: "Submission", allow_damaged: bool) -> bool:
    """Says how they fared. True if none failed."""
    lossy = ("damaged", "given up")
    records, damaged = sum(source.records for source in sources), sum(s.state in lossy for s in sources)
    print(f"The pool holds {records:,} records of them.", file=sys.stderr)
    if not submission.errors:
        note_result(sources=len(sources), records=records, damaged=damaged)
    troubled = [s for s in sources if s.state not in ("finished", *lossy * allow_damaged)]
    for source in troubled:
        cause = source.detail or "some of its batches are among the dead letters"
        print_error(CrawlmillError(source.path, cause, "See `crawlmill status`."))
    return not troubled
