"""The Python interface for annotating a pool, distilling classifiers, and applying them."""

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack

from crawlmill.core.errors import UsageError
from crawlmill.core.extras import require
from crawlmill.core.reporting import Progress, reporting_disk_errors
from crawlmill.core.settings import suggestion, with_options
from crawlmill.core.sizes import check_part, parse_count
from crawlmill.core.store import PathName, Store, as_list, check_name
from crawlmill.data.corpus import MAIN, Corpus
from crawlmill.data.picking import EVERYTHING, conditions
from crawlmill.jobs import annotate as annotating
from crawlmill.jobs.asking import Bill
from crawlmill.jobs.label.columns import Labelled, label_pool
from crawlmill.jobs.label.labellers import BY_EMBEDDINGS, LabelOptions
from crawlmill.models.fetch import MINILM, folder_reference, placed
from crawlmill.models.llm import LlmOptions, servers_of
from crawlmill.runtime.workers import usable_cores
from crawlmill.stages.annotator.questions import Asking
from crawlmill.stages.annotator.settings import Question

if TYPE_CHECKING:
    from crawlmill.jobs.distill.cascade import CascadeReport
    from crawlmill.jobs.distill.domains import StudentReport
    from crawlmill.jobs.distill.quality import QualityReport


def parse_documents(count: int | str) -> int:
    return EVERYTHING if count == "all" else parse_count(count, "documents")


def annotate(
    store: PathName,
    taxonomy: PathName | Mapping[str, Any],
    *,
    documents: int | str,
    name: str | None = None,
    where: Mapping[str, Any] | None = None,
    model: str | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    dry_run: bool = False,
    progress: Progress | None = None,
    **options: Unpack[LlmOptions],
) -> Bill:
    """Have an LLM label a sample of the pool. Run again, it asks only about what has no answer yet.

    `taxonomy` is topic, format, askllm, a YAML file or what one would hold.
    """
    given = {
        "taxonomy": taxonomy if isinstance(taxonomy, Mapping) else os.fspath(taxonomy),
        **with_options(settings, model=model),
    }
    question = Question.checked(given, "annotate", "docs/domains.md lists the settings.")
    check_name(name := name or question.name, "annotations", 100)
    count, servers = parse_documents(documents), servers_of(**options)
    with reporting_disk_errors(store):
        corpus = Corpus.open(Store.open(store), {})
        wanted = conditions(corpus, where)
        with nullcontext() if dry_run else corpus.store.files.lock(f"answers-{Asking(question).digest}"):
            return annotating.annotate(
                corpus, question, name, wanted, count, seed, servers, dry_run, progress
            )


def distill_domains(
    store: PathName,
    labels: str | Sequence[str],
    output: PathName,
    *,
    refine: str | Sequence[str] = (),
    student: Literal["linear", "encoder"] = "linear",
    base: PathName = MINILM,
    max_tokens: int = 512,
    epochs: int | None = None,
    learning_rate: float = 1e-4,
    seed: int = 0,
    remote_code: bool = False,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> "StudentReport | None":
    """Train a classifier on annotations or columns, each `[HEAD=]NAME`. Torchrun's later ranks get None."""
    require("distill", "distill")
    from crawlmill.jobs.distill import domains

    if student not in ("linear", "encoder") or not labels:
        raise UsageError("distill", "it needs labels, and the student linear or encoder", "Give both.")
    first, second, folder = as_list(labels), as_list(refine), Path(output).expanduser()
    with reporting_disk_errors(store):
        domains.check_output(folder, overwrite)
        corpus = Corpus.open(Store.open(store), {})
        if student == "linear":
            return domains.distill_linear(corpus, first, second, folder, epochs, seed)
        require("neural", "an encoder")
        from crawlmill.jobs.distill.encoder_student import Tuning

        tuning = Tuning(
            folder_reference(os.fspath(base)), max_tokens, epochs, learning_rate, seed, remote_code
        )
        return domains.distill_encoder(corpus, first, second, folder, tuning, progress)


def distill_cascade(
    store: PathName,
    models: PathName | Sequence[PathName],
    output: PathName,
    *,
    agreement: float = 0.98,
    documents: int | str = "100k",
    seed: int = 0,
    remote_code: bool = False,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> "CascadeReport":
    """Put linear models before slow ones, each `[HEAD=]MODEL`, at the cost of so much `agreement`."""
    require("distill", "distill")
    from crawlmill.jobs.distill import cascade, domains

    if not 0 < agreement < 1:
        raise UsageError("agreement", f"{agreement} is not between 0 and 1", "Write it like 0.98.")
    count, folder = parse_documents(documents), Path(output).expanduser()
    with reporting_disk_errors(store):
        domains.check_output(folder, overwrite)
        corpus = Corpus.open(Store.open(store), {})
        return cascade.distill_cascade(
            corpus, as_list(models), folder, agreement, count, seed, remote_code, progress
        )


def distill_quality(
    store: PathName,
    positives: PathName | Sequence[PathName],
    output: PathName,
    *,
    examples: int | str = "200k",
    seed: int = 0,
    workers: int | None = None,
    cut_negatives: bool = False,
    rewrites: bool = False,
    overwrite: bool = False,
) -> "QualityReport":
    """Train a fastText model that tells the positives from the pool's documents, or from its `rewrites`."""
    from crawlmill.jobs.distill import quality

    if (file := Path(output).expanduser()).exists() and not (overwrite and file.is_file()):
        raise UsageError(
            output, "this exists already", "Name a new file, or replace a file with --overwrite."
        )
    return quality.distill_quality(
        as_list(positives),
        os.fspath(store),
        file,
        examples=parse_count(examples, "examples"),
        seed=seed,
        workers=workers or usable_cores(),
        cut_negatives=cut_negatives,
        of_rewrites=rewrites,
    )


def label(
    store: PathName,
    model: PathName | None = None,
    *,
    name: str | None = None,
    overwrite: bool = False,
    part: tuple[int, int] = (0, 1),
    workers: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> list[Labelled]:
    """Add columns from a `model`, `annotations`, `clusters`, a `score` or `hosts`. With none, extend those that are there.

    The other options are `head`, `positive_label`, `positives`, `remote_code`, `sample` and `seed`.
    """
    check_part(*part)
    if name == "rewrite_quality" and any(map(options.get, ("annotations", "head", "hosts", "score"))):
        cause = "it also scores later rewrites as they enter, which only a whole classifier can"
        raise UsageError(
            name, cause, "Give only --model, or take another --name and rank by it with quality.column."
        )
    if positives := options.get("positives"):
        options["positives"] = [*map(placed, as_list(positives))]
    if hosts := options.get("hosts"):
        options["hosts"] = placed(os.fspath(hosts))
    if bool(positives) != (options.get("score") == "likeness"):
        raise UsageError("label", "--score likeness and --positives go together", "Give both or neither.")
    if sum(bool(options.get(kind)) for kind in ("annotations", "clusters", "score", "hosts")) > 1:
        raise UsageError("label", "it adds one kind of column at a time", "Give one of them.")
    if options.get("score") not in (None, *BY_EMBEDDINGS) and not model:
        raise UsageError(
            "label", "this score needs a causal model", "Give --model, such as EleutherAI/pythia-160m."
        )
    if options.get("clusters") or options.get("score"):
        options["model"] = folder_reference(os.fspath(model or MINILM))
    elif model is not None:
        options["model"] = placed(os.fspath(model))
    source = LabelOptions.checked(options | {"name": name}, "label", "docs/domains.md lists the options.")
    if source.model and (source.annotations or source.hosts):
        raise UsageError("label", "annotations and hosts need no model", "Give one or the other.")
    with reporting_disk_errors(store):
        corpus = Corpus.open(Store.open(store), {})
        sources = (
            [source] if source.model or source.annotations or source.hosts else _earlier_sources(corpus, name)
        )
        return [
            label_pool(corpus, each, overwrite, part, workers or usable_cores(), progress) for each in sources
        ]


def remove_label(store: PathName, name: str) -> None:
    """Datasets that were cut with it, and pinned pool versions, keep it."""
    with reporting_disk_errors(store):
        _earlier_sources(corpus := Corpus.open(Store.open(store), {}), name)
        corpus.store.files.delete(f"labels/{name}.json")


def _earlier_sources(corpus: Corpus, name: str | None) -> list[LabelOptions]:
    present = {each.name: each for each in corpus.members[MAIN].labels}
    if not present or name not in (None, *present):
        cause = (
            f"`label` has added no column {name or 'yet'}"
            + f" ({suggestion(name or '', present)})" * bool(name)
        )
        raise UsageError(corpus.store, cause, "`crawlmill label --help` tells how to add one.")
    return [LabelOptions(**each.source) for each in present.values() if name in (None, each.name)]
