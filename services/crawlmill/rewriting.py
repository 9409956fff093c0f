"""The Python interface for REWIRE."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack

from crawlmill.core.errors import UsageError
from crawlmill.core.extras import require
from crawlmill.core.reporting import Progress, reporting_disk_errors
from crawlmill.core.settings import with_options
from crawlmill.core.sizes import parse_count
from crawlmill.core.store import PathName, Store
from crawlmill.data.answers import Answers
from crawlmill.data.corpus import Corpus
from crawlmill.data.picking import EVERYTHING, conditions
from crawlmill.data.pool import LOCAL, Pool
from crawlmill.jobs.asking import Bill
from crawlmill.jobs.rewrite.generate import Budget, generate
from crawlmill.labelling import label, parse_documents
from crawlmill.models.llm import LlmOptions, servers_of
from crawlmill.runtime.rewrites import enter_locally, rewrite_epoch, rewrite_recipe, second_classifier
from crawlmill.runtime.workers import usable_cores
from crawlmill.stages.annotator.rewriting import Rewriter
from crawlmill.stages.annotator.settings import Rewriting

log = logging.getLogger(__name__)


def rewrite(
    store: PathName,
    *,
    documents: int | str | None = None,
    tokens: int | str | None = None,
    where: Mapping[str, Any] | None = None,
    style: str | None = None,
    model: str | None = None,
    settings: Mapping[str, Any] | None = None,
    quality: PathName | None = None,
    guided: bool = True,
    seed: int = 0,
    dry_run: bool = False,
    kafka: str | None = None,
    kafka_config: Path | None = None,
    progress: Progress | None = None,
    **options: Unpack[LlmOptions],
) -> Bill:
    """Rewrite documents until so many are done, or so many `tokens` generated, earlier runs included.

    `settings` may give the text of a `prompt`. `quality` scores the rewrites from now on.
    """
    if documents is None and tokens is None:
        raise UsageError("rewrite", "it has no budget", "Give --documents or --tokens.")
    budget = Budget(
        parse_documents("all" if documents is None else documents),
        EVERYTHING if tokens is None else parse_count(tokens, "tokens"),
    )
    task = Rewriter(
        Rewriting.checked(
            with_options(settings, style=style, model=model),
            "rewrite",
            "docs/rewriting.md lists the settings.",
        )
    )
    servers = servers_of(**options)
    with reporting_disk_errors(store):
        opened = Store.open(store)
        wanted = conditions(corpus := Corpus.open(opened, {}), where)
        if wanted.takes_rewrites and wanted.where["origin"].one_of != ["raw"]:
            raise UsageError("where.origin", "only raw text is rewritten", "Leave it out.")
        if dry_run:
            return generate(corpus, task, wanted, budget, seed, None, servers, True, None)
        if quality:
            label(store, quality, name="rewrite_quality", overwrite=True, progress=progress)
        rewrite_epoch(opened)  # a model that is missing must not be found so after the money is spent
        if not second_classifier(opened):
            log.warning("The raw text's model scores these rewrites, until --quality names one of their own.")
        scorer = rewrite_recipe(opened).quality if guided else None
        with opened.files.lock(f"answers-{task.digest}"):  # a second run would pay for the same documents
            Answers(opened, task.digest, task.schema).seal()
            _enter(opened, kafka, kafka_config)
            bill = generate(
                Corpus.open(opened, {}), task, wanted, budget, seed, scorer, servers, False, progress
            )
            _enter(opened, kafka, kafka_config)
    return bill


def _enter(store: Store, kafka: str | None, kafka_config: Path | None) -> None:
    if not Pool(store, [LOCAL]).checkpoints[LOCAL].partitions:
        enter_locally(store, usable_cores())
        return
    require("services", "a store that the services fill")
    from crawlmill.runtime.stream.broker import load_broker
    from crawlmill.runtime.stream.stream import open_stream
    from crawlmill.runtime.stream.submit import submit_rewrites

    with open_stream(str(store), load_broker(kafka, kafka_config)) as stream:
        if sent := submit_rewrites(stream, set()):
            log.info("Sent %d file(s) of rewrites to the services.", len(sent))
