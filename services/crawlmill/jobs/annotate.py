"""Has an LLM label or score a sample of a pool."""

import logging
from contextlib import closing

from crawlmill.core.reporting import Progress, counter
from crawlmill.data.annotations import name_annotations
from crawlmill.data.answers import Answers
from crawlmill.data.corpus import Corpus
from crawlmill.data.mixture import Mixture
from crawlmill.data.picking import pick, with_text
from crawlmill.jobs.asking import CHARACTERS_PER_TOKEN, Bill, as_documents, estimate
from crawlmill.models.llm import Servers
from crawlmill.stages.annotator.desk import Desk
from crawlmill.stages.annotator.questions import ASKLLM_TOKENS, Asking
from crawlmill.stages.annotator.settings import Question

log = logging.getLogger(__name__)


def annotate(
    corpus: Corpus,
    question: Question,
    name: str,
    wanted: Mixture,
    count: int,
    seed: int,
    servers: Servers,
    dry_run: bool,
    progress: Progress | None,
) -> Bill:
    task, picked = Asking(question), pick(corpus, wanted, count, seed)
    answers = Answers(corpus.store, task.digest, task.schema)
    answers.refresh()
    left = picked.filter(~answers.has(picked["id"].to_pylist()))
    bill = Bill(False, len(picked) - len(left), name=name)
    if dry_run:
        most = question.max_characters // CHARACTERS_PER_TOKEN if question.classes else ASKLLM_TOKENS
        return estimate(corpus, task, bill.earlier, left["tokens"].to_numpy().clip(max=most), len(left))
    if not len(left):
        answers.seal()
        name_annotations(corpus.store, name, task.annotations)
        return bill
    advance, answered = counter(progress, "Annotating", len(left)), 0.0
    with closing(Desk(corpus.store, servers, task)) as desk:
        name_annotations(corpus.store, name, task.annotations)
        for _, answer in desk.work_through(as_documents(with_text(corpus, left))):
            bill.documents += 1
            bill.generated_tokens += 1
            bill.prompt_tokens += answer["prompt_tokens"]
            answered += answer["answered"]
            advance(1)
    if answered < bill.documents / 2:
        log.warning(
            "%s gave only %.0f%% of its probability to the answers on offer, so its labels may be poor.",
            question.model,
            100 * answered / bill.documents,
        )
    bill.errors = list(map(str, desk.failures))
    return bill
