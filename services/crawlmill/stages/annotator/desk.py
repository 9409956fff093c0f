"""Keeps an LLM busy with one task, and stores each answer as it comes."""

import logging
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from queue import SimpleQueue
from threading import Event

from crawlmill.core.errors import CrawlmillError
from crawlmill.core.store import Store
from crawlmill.data.answers import PAGE_ANSWERS, Answer, Answers
from crawlmill.models.llm import Llm, Servers, UnansweredError
from crawlmill.stages.annotator.pages import Document, Task

log = logging.getLogger(__name__)

MOST_FAILURES = 20  # in a row. So many may point to the request or the server.
_PLAIN_PAGE = {"id": "", "url": None, "text": "The river runs past the old mill."}


class Desk:
    def __init__(self, store: Store, servers: Servers, task: Task, stopping: Event | None = None) -> None:
        self.llm = Llm(servers, task.model, stopping)
        self._ask = task.asker(self.llm)
        self.answers = Answers(store, task.digest, task.schema)
        self.answers.refresh()
        # More threads than requests, so that one is ready whenever another turns to storing its answer.
        self.capacity = servers.concurrency + max(servers.concurrency // 4, 2)
        self._threads = ThreadPoolExecutor(self.capacity, "annotator")
        self.failures: list[UnansweredError] = []

    def submit(self, document: Document) -> Future[Answer]:
        def work() -> Answer:
            self.answers.add(answer := self._ask(document))
            return answer

        return self._threads.submit(work)

    def work_through(
        self, documents: Iterable[Document], has_room: Callable[[int], bool] = lambda _: True
    ) -> Iterator[tuple[Document, Answer]]:
        """Answers as they come. `has_room` is told how many are under way, and may hold the next one back."""
        finished: SimpleQueue[Future[Answer]] = SimpleQueue()
        waiting, asked, in_a_row = iter(documents), dict[Future[Answer], Document](), 0
        while True:
            # As many again wait their turn, so the server has work while this thread seals or reads.
            while len(asked) < 2 * self.capacity and has_room(len(asked)) and (new := next(waiting, None)):
                asked[future := self.submit(new)] = new
                future.add_done_callback(finished.put)
            if not asked:
                return
            document = asked.pop(future := finished.get())
            try:
                answer, in_a_row = future.result(), 0
            except UnansweredError as error:
                self.failures.append(UnansweredError(document["id"], error.cause, error.remedy))
                if (in_a_row := (in_a_row + 1) % MOST_FAILURES) == 0:
                    self._probe()
                continue
            yield document, answer
            if self.answers.unsealed >= PAGE_ANSWERS:
                self.answers.seal()

    def _probe(self) -> None:
        """A rerun meets all the pages that failed before, one after another, so a plain page must decide."""
        try:
            self._ask(_PLAIN_PAGE)
        except UnansweredError as error:
            cause = f"{MOST_FAILURES} requests failed in a row, and then a plain one; {error.cause}"
            raise CrawlmillError(self.llm.url, cause, error.remedy) from error

    def close(self) -> None:
        """Requests that are under way are paid for, so their answers are awaited."""
        self.llm.stop()
        with ThreadPoolExecutor(1) as waiter:
            ended = waiter.submit(self._threads.shutdown, cancel_futures=True)
            if not wait([ended], 2).done:
                log.info("Waiting for the answers that are under way. A second signal gives them up.")
        self.answers.seal()
