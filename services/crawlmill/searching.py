"""The Python interface for RegMix."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

from crawlmill.core.errors import CrawlmillError, StoppedRunError, UsageError
from crawlmill.core.extras import require
from crawlmill.core.reporting import Progress, reporting_disk_errors
from crawlmill.core.settings import with_options
from crawlmill.core.sizes import parse_count
from crawlmill.core.store import PathName, Store, as_list, check_name
from crawlmill.data.mixture_files import MixtureName, load_mixture
from crawlmill.jobs.evaluate.tasks import choose_tasks
from crawlmill.jobs.train.scales import Execution, checked_scale, named_scale
from crawlmill.models.fetch import digest
from crawlmill.models.tokenizer import tokenizer_reference

if TYPE_CHECKING:
    from crawlmill.jobs.regmix.search import Search
    from crawlmill.jobs.regmix.steering import Proposal

log = logging.getLogger(__name__)

MOST_FAILURES = 3  # in a row. So many point to the search, not to a run.


@dataclass(frozen=True)
class SearchStatus:
    runs: int  # at most
    finished: int
    failures: dict[str, str]  # by index
    is_settled: bool


def start_search(
    store: PathName,
    name: str,
    *,
    targets: PathName | Sequence[PathName],
    tokens: int | str,
    by: str | Sequence[str] = "topic",
    data: PathName | None = None,
    mixture: MixtureName = "best",
    scale: str = "proxy",
    proxy_tokens: int | str | None = None,
    settings: Mapping[str, Any] | None = None,
    tokenizer: PathName | None = None,
    runs: int = 128,
    first: int = 32,
    regressor: str = "gp",
    seed: int = 42,
    progress: Progress | None = None,
) -> SearchStatus:
    """Pin what a search needs, for a final dataset of `tokens`. `settings` change the proxies' scale."""
    require("regmix,neural", "a search")
    from crawlmill.jobs.regmix.proxies import read_target
    from crawlmill.jobs.regmix.search import Search, Wish
    from crawlmill.jobs.regmix.start import start

    check_name(name, "a search", 90)
    files = dict(_target(each, data) for each in as_list(targets))
    for title, file in files.items():
        read_target(title, file)
    given = {
        "by": as_list(by),
        "budget": parse_count(tokens, "tokens"),
        "mixture": load_mixture(mixture),
        "tokenizer": tokenizer_reference(str(tokenizer)) if tokenizer else None,
        "targets": [digest(str(file)) for file in files.values()],
        "scale": checked_scale(named_scale(scale) | with_options(settings, tokens=proxy_tokens)),
        "first": first,
        "regressor": regressor,
        "seed": seed,
    }
    wish = Wish.checked(given, "regmix", "docs/regmix.md lists the options.")
    with reporting_disk_errors(store):
        start(Search(Store.open(store), name), wish, parse_count(runs, "runs"), files, progress)
    return search_status(store, name)


def run_search(
    store: PathName,
    name: str,
    index: int | None = None,
    *,
    stopping: Event | None = None,
    progress: Progress | None = None,
    **execution: Any,
) -> SearchStatus:
    """Do one run. With no index, do all that are needed, and go on past any that fails."""
    search, failures = _open(store, name), 0
    require("neural", "a search")
    if (
        index is not None
        and (status := search_status(store, name)).is_settled
        and not search.read("mixtures", index)
    ):
        return status  # before PyTorch is imported, since an indexed job may have many such left
    from crawlmill.core.folder import BusyError
    from crawlmill.jobs.regmix.proxies import run_proxy

    how, stopping = Execution.checked(execution, "regmix", "See docs/training.md."), stopping or Event()
    for number in range(search.record.runs) if index is None else [index]:
        try:
            with reporting_disk_errors(store):
                run_proxy(search, number, how, stopping, progress)
            failures = 0
        except Exception as error:
            failures += not isinstance(error, BusyError)
            if index is not None or isinstance(error, StoppedRunError) or failures == MOST_FAILURES:
                raise
            log.warning("Run %d is left out: %s", number, error)
        if stopping.is_set() and index is None:
            raise CrawlmillError(
                f"search {name}", "it was stopped", "Run it again, and it goes on from there."
            )
    return search_status(store, name)


def propose_mixture(store: PathName, name: str, *, candidates: int | str = 500_000) -> "Proposal":
    """From the runs that have finished. The mixture goes to STORE/searches/NAME/mixture.yaml."""
    search = _open(store, name)
    from crawlmill.jobs.regmix.steering import propose

    with reporting_disk_errors(store):
        return propose(search, parse_count(candidates, "candidates"))


def search_status(store: PathName, name: str) -> SearchStatus:
    search = _open(store, name)
    from crawlmill.jobs.regmix.steering import is_settled

    done = search.store.numbers(f"{search.folder}/results")
    failures = {str(n): each["cause"] for n, each in search.read_all("failures").items() if n not in done}
    return SearchStatus(search.record.runs, len(done), failures, is_settled(search))


def _open(store: PathName, name: str) -> "Search":
    require("regmix", "regmix")
    from crawlmill.jobs.regmix.search import Search

    return Search.open(Store.open(store), name)


def _target(name: str, data: PathName | None) -> tuple[str, Path]:
    if (path := Path(name).expanduser()).is_file() or ".json" in name:
        return str(path), path
    [task, *more] = choose_tasks([name])
    if more or not (file := task.locate(Path(data).expanduser() if data else None)):
        raise UsageError(name, "it is not one task with a file", "Give --data, or name a JSONL file.")
    return task.name, file
