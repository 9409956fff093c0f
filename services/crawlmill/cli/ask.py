"""The commands that have an LLM work on a pool."""

import shlex
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from crawlmill.cli import options as shared
from crawlmill.cli.options import Json, StoreArgument
from crawlmill.cli.terminal import print_error, print_json, printable, progress_display
from crawlmill.core.errors import UsageError

if TYPE_CHECKING:
    from crawlmill.jobs.asking import Bill

Model = Annotated[
    str | None,
    Option(help="As the server names it. Llama 3.1 8B annotates by default, and 3.3 70B rewrites."),
]
Changes = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting, such as max_characters.")
]
Seed = Annotated[int, Option(min=0, max=2**31 - 1, help="Decides the sample.")]
DryRun = Annotated[bool, Option("--dry-run", help="Only estimate the tokens. No server is needed.")]


def annotate(
    store: StoreArgument,
    taxonomy: Annotated[str, Argument(help="topic, format, a YAML file, or askllm for a quality score.")],
    documents: Annotated[str, Option(metavar="N|all", help="The size of the sample, earlier runs included.")],
    name: Annotated[str | None, Option(help="For these annotations; the taxonomy's by default.")] = None,
    where: shared.Where = None,
    model: Model = None,
    changes: Changes = None,
    llm: shared.Llm = None,
    concurrency: shared.Concurrency = shared.CONCURRENCY,
    timeout: shared.Timeout = shared.TIMEOUT,
    seed: Seed = 0,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """Have an LLM give a sample of the pool soft labels. No answer is paid for twice."""
    from crawlmill import labelling

    _stop_gently()
    with progress_display() as progress:
        bill = labelling.annotate(
            store,
            taxonomy,
            documents=documents,
            name=name,
            where=shared.parse_where(where),
            model=model,
            settings=shared.parse_changes(changes),
            seed=seed,
            dry_run=dry_run,
            progress=progress,
            llm=llm,
            concurrency=concurrency,
            timeout=timeout,
        )
    _report(bill, json)
    if not (dry_run or json):
        command = f"crawlmill distill domains {shlex.quote(store)} --labels {bill.name} --output FOLDER"
        print(printable(f"Next: {command}"), file=sys.stderr)


def rewrite(
    store: StoreArgument,
    documents: Annotated[str | None, Option(metavar="N|all", help="A budget, earlier runs included.")] = None,
    tokens: Annotated[str | None, Option(metavar="N", help="A budget of generated tokens, likewise.")] = None,
    where: shared.Where = None,
    style: Annotated[str | None, Option(help="rewire (the default), faq, tutorial or plain.")] = None,
    prompt: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="A text file with a prompt of your own.")
    ] = None,
    model: Model = None,
    changes: Changes = None,
    quality: Annotated[
        str | None, Option(metavar="MODEL", help="Scores the rewrites: those so far, and all later ones.")
    ] = None,
    guided: Annotated[
        bool, Option("--guided/--random", help="Learn which sources yield keepers, and prefer them.")
    ] = True,
    llm: shared.Llm = None,
    concurrency: shared.Concurrency = shared.CONCURRENCY,
    timeout: shared.Timeout = shared.TIMEOUT,
    seed: Seed = 0,
    kafka: shared.Kafka = None,
    kafka_config: shared.KafkaConfig = None,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """Have an LLM rewrite documents, as in REWIRE, and add the rewrites to the pool."""
    from crawlmill import rewriting

    try:
        own = prompt.read_text("utf-8-sig") if prompt else None
    except UnicodeError as error:
        raise UsageError(prompt, f"it is not UTF-8 ({error})", "Save it as UTF-8.") from None
    _stop_gently()
    with progress_display() as progress:
        bill = rewriting.rewrite(
            store,
            documents=documents,
            tokens=tokens,
            where=shared.parse_where(where),
            style=style,
            model=model,
            settings=shared.parse_changes(changes) | shared.given(prompt=own),
            quality=quality,
            guided=guided,
            seed=seed,
            dry_run=dry_run,
            kafka=kafka,
            kafka_config=kafka_config,
            progress=progress,
            llm=llm,
            concurrency=concurrency,
            timeout=timeout,
        )
    _report(bill, json)
    if not (dry_run or json):
        print(
            printable(f"`crawlmill stats {shlex.quote(store)}` compares them with their sources."),
            file=sys.stderr,
        )


def _stop_gently() -> None:
    """The first signal unwinds the run, which keeps what is paid for. A second ends the process."""

    def stop(_number: int, _frame: object) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)


def _report(bill: "Bill", json: bool) -> None:
    if json:
        print_json(bill)
    else:
        verb, about = ("Would send", "about ") if bill.is_estimate else ("Sent", "")
        print(f"{verb} {bill.documents:,} documents to the LLM; {bill.earlier:,} had their answer already.")
        uncached = (
            f" ({bill.uncached_prompt_tokens:,} with prefix caching)" if bill.uncached_prompt_tokens else ""
        )
        print(f"Tokens: {about}{bill.prompt_tokens:,} read{uncached}, {bill.generated_tokens:,} generated.")
        if bill.dropped:
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in bill.dropped.items())
            print(f"{bill.documents - sum(bill.dropped.values()):,} are usable. Dropped: {reasons}.")
    for error in bill.errors[:10]:
        print_error(Exception(error))
    if bill.errors:
        print(f"{len(bill.errors):,} document(s) got no answer. The next run asks again.", file=sys.stderr)
        raise typer.Exit(1)
