"""The annotator: many documents are with the LLM at once, and a message is done when all of its own are."""

import math
import time
from collections import defaultdict, deque
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field, replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from crawlmill.data.annotations import name_annotations
from crawlmill.data.answers import PAGE_ANSWERS, Answer, Answers
from crawlmill.data.epochs import read_epochs
from crawlmill.data.pool import Pool, lane_of
from crawlmill.models.llm import Servers, UnansweredError
from crawlmill.runtime.stream import metrics
from crawlmill.runtime.stream.driver import Driver, Message, Role
from crawlmill.runtime.stream.envelope import get_rows
from crawlmill.runtime.stream.layout import ANNOTATOR
from crawlmill.runtime.stream.roles.handover import Streamed, is_for, streamed_tasks, with_rows
from crawlmill.runtime.stream.stream import Stream
from crawlmill.runtime.stream.submit import submit_rewrites
from crawlmill.stages.annotator.desk import Desk
from crawlmill.stages.annotator.questions import Asking
from crawlmill.stages.annotator.rewriting import Rewriter
from crawlmill.stages.annotator.settings import Question
from crawlmill.stages.annotator.tasks import task_of
from crawlmill.v1.envelope_pb2 import Envelope

SEAL_SECONDS = 300.0  # at the latest, while it is busy. Each page of rewrites becomes a source.
_QUIET_SECONDS = 3.0


@dataclass
class _Begun:
    message: Message
    envelope: Envelope
    rows: pa.Table
    answers: list[tuple[str, Future[Answer]]] = field(default_factory=list)


class Annotating(Role):
    stage = ANNOTATOR

    def __init__(self, stream: Stream, servers: Servers) -> None:
        self._stream, self._servers = stream, replace(servers, patience=math.inf)
        self._desks: dict[str, Desk] = {}
        self._begun: dict[int, deque[_Begun]] = defaultdict(deque)
        self._under_way: dict[tuple[str, str], Future[Answer]] = {}  # by task and document
        self._submitted: set[str] = set()
        self._sealed_at = -math.inf

    def restore(self, partitions: Sequence[int]) -> None:
        """What a crashed replica has left unsealed must not wait for the next message, or for the LLM."""
        self._begun.clear()
        for epoch in read_epochs(self._stream.store).values():
            for task in map(task_of, streamed_tasks(epoch)):
                Answers(self._stream.store, task.digest, task.schema).seal()
        for desk in self._desks.values():
            desk.answers.refresh()

    def handle(self, driver: Driver, partition: int, envelope: Envelope) -> None:
        if (rows := driver.attempt(lambda: get_rows(envelope, driver.store))) is None:
            return
        if takedowns := self._await_pool(driver, envelope).takedowns():
            rows = rows.filter(pc.invert(takedowns.applies_to(rows)))
        begun = _Begun(driver.message, envelope, rows)
        for settings in streamed_tasks(driver.epoch_of(envelope)):
            task, chosen = task_of(settings), rows.filter(is_for(settings, rows))
            desk = self._desk(driver, settings, task)
            asked = {id_: self._under_way.get((task.digest, id_)) for id_ in chosen["id"].to_pylist()}
            for document in chosen.filter(~desk.answers.has([*asked])).to_pylist():
                if not (future := asked[document["id"]]):
                    self._await_room(driver, desk)
                    future = self._under_way[task.digest, document["id"]] = desk.submit(document)
                    future.add_done_callback(partial(_count, settings))
                begun.answers.append((document["id"], future))
        self._begun[partition].append(begun)

    def tend(self, driver: Driver) -> None:
        self._under_way = {key: future for key, future in self._under_way.items() if not future.done()}
        for waiting in self._begun.values():
            while waiting and all(future.done() for _, future in waiting[0].answers):
                self._conclude(driver, waiting[0])
                waiting.popleft()
        is_full = any(desk.answers.unsealed >= PAGE_ANSWERS for desk in self._desks.values())
        if is_full or time.monotonic() - self._sealed_at > (
            SEAL_SECONDS if self._under_way else _QUIET_SECONDS
        ):
            for desk in self._desks.values():
                desk.answers.seal()
            self._submitted = submit_rewrites(self._stream, self._submitted)
            self._sealed_at = time.monotonic()

    def unfinished(self, partition: int) -> int | None:
        return waiting[0].message.offset if (waiting := self._begun[partition]) else None

    def close(self) -> None:
        """Another replica may get these messages. Requests that are already paid for go on."""
        self._under_way = {key: future for key, future in self._under_way.items() if not future.cancel()}

    def finish(self) -> None:
        for desk in self._desks.values():
            desk.close()

    def _await_pool(self, driver: Driver, envelope: Envelope) -> Pool:
        """A rewrite must not come before its source, whose holdout it shares."""
        lane = lane_of(driver.layout.partition("mixer", envelope.source.id))
        while True:
            mark = (pool := Pool(driver.store, [lane])).marks.get(envelope.source.id)
            if mark and mark.batches >= envelope.batch.number:
                return pool
            driver.commit_what_is_due()
            driver.wait(1)

    def _await_room(self, driver: Driver, desk: Desk) -> None:
        while len(self._under_way) >= 2 * desk.capacity:
            wait(self._under_way.values(), 0.5, FIRST_COMPLETED)
            driver.commit_what_is_due()
            driver.wait(0)

    def _desk(self, driver: Driver, settings: Streamed, task: Asking | Rewriter) -> Desk:
        key = settings.model_dump_json(exclude={"share", "max_quality"})
        if key not in self._desks:
            self._desks[key] = Desk(driver.store, self._servers, task, driver.stopping)
            if isinstance(task, Asking):
                name_annotations(driver.store, task.question.name, task.annotations)
        return self._desks[key]

    def _conclude(self, driver: Driver, begun: _Begun) -> None:
        failed = {}
        for id_, future in begun.answers:
            try:
                future.result()
            except UnansweredError as error:
                failed[id_] = error
        if failed:
            rows = begun.rows.filter(pc.is_in(begun.rows["id"], pa.array([*failed], begun.rows["id"].type)))
            message = begun.message._replace(value=with_rows(begun.envelope, rows, driver))
            driver.set_aside(next(iter(failed.values())), message)


def _count(settings: Streamed, future: Future[Answer]) -> None:
    if not (future.cancelled() or future.exception()):
        name, answer = settings.name if isinstance(settings, Question) else "rewrite", future.result()
        metrics.ANSWERS.labels(name).inc()
        metrics.LLM_TOKENS.labels(name, "prompt").inc(answer["prompt_tokens"])
        metrics.LLM_TOKENS.labels(name, "generated").inc(answer.get("generated_tokens", 1))
