"""The commands that train classifiers."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from crawlmill.cli.options import Json, RemoteCode, StoreArgument, count_option, given
from crawlmill.cli.terminal import note_result, print_json, progress_display
from crawlmill.core.errors import UsageError
from crawlmill.core.extras import require

app = typer.Typer(help="Train classifiers.", no_args_is_help=True, rich_markup_mode=None)


Output = Annotated[Path, Option(metavar="FOLDER", help="For the model, which `label` or a recipe can name.")]
Seed = Annotated[int, Option(min=0, max=2**31 - 1, help="Decides the samples and their order.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the model that is there.")]


@app.command()
def domains(
    store: StoreArgument,
    labels: Annotated[
        list[str], Option(metavar="[HEAD=]NAME", help="Annotations or a column. Repeat it for more heads.")
    ],
    output: Output,
    refine: Annotated[
        list[str] | None, Option(metavar="[HEAD=]NAME", help="Fewer and better labels, for a second stage.")
    ] = None,
    student: Annotated[str, Option(help="linear, or encoder.")] = "linear",
    base: Annotated[
        str | None, Option(help="The encoder to start from; all-MiniLM-L6-v2 by default.")
    ] = None,
    max_tokens: Annotated[int, count_option("Of a page, that an encoder reads.", 16)] = 512,
    epochs: Annotated[
        int | None, Option(min=1, help="Of each stage; 5 by default, and more for a small set.")
    ] = None,
    learning_rate: Annotated[float, Option(min=0, help="An encoder's.")] = 1e-4,
    seed: Seed = 0,
    remote_code: RemoteCode = False,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Train a classifier on an LLM's soft labels. Under torchrun, an encoder trains on several GPUs."""
    from crawlmill import labelling
    from crawlmill.cli.label_tables import print_student

    if base and student == "linear":
        raise UsageError("--base", "a linear student has none", "Add --student encoder.")
    with progress_display() as progress:
        report = labelling.distill_domains(
            store,
            labels,
            output,
            refine=refine or (),
            max_tokens=max_tokens,
            epochs=epochs,
            learning_rate=learning_rate,
            seed=seed,
            remote_code=remote_code,
            overwrite=overwrite,
            progress=progress,
            **given(base=base, student=student),
        )
    if report:
        (print_json if json else print_student)(report)
        note_result(
            path=str(output), accuracy={head: each.all.accuracy for head, each in report.heads.items()}
        )
        print(f"Next: {shlex.join(['crawlmill', 'label', store, '--model', str(output)])}", file=sys.stderr)


@app.command()
def cascade(
    store: StoreArgument,
    model: Annotated[
        list[str], Option(metavar="[HEAD=]MODEL", help="The slow model. Repeat it for several.")
    ],
    output: Output,
    agreement: Annotated[float, Option(help="With the slow model, that each head must reach.")] = 0.98,
    documents: Annotated[
        str, Option(metavar="N|all", help="That the slow model labels as lessons.")
    ] = "100k",
    seed: Seed = 0,
    remote_code: RemoteCode = False,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Put linear models before an encoder, so that it gets only what they are unsure of."""
    from crawlmill import labelling

    with progress_display() as progress:
        report = labelling.distill_cascade(
            store,
            model,
            output,
            agreement=agreement,
            documents=documents,
            seed=seed,
            remote_code=remote_code,
            overwrite=overwrite,
            progress=progress,
        )
    if json:
        print_json(report)
        return
    shares = ", ".join(f"{head} {share:.1%}" for head, share in report.agreement.items())
    print(f"On {report.documents:,} documents of other hosts, {report.deferred:.1%} go to the slow model.")
    print(f"Agreement with it: {shares}.")


@app.command()
def quality(
    positives: Annotated[list[str], Argument(help="Text of the kind you want: any inputs that `run` takes.")],
    store: Annotated[str, Option(help="A store whose pool gives the negatives.")],
    output: Annotated[Path, Option(help="The model file to write, such as quality.bin.")],
    examples: Annotated[str, Option(metavar="N", help="The most texts of each label.")] = "200k",
    seed: Seed = 0,
    workers: Annotated[
        int | None, Option(min=1, help="Threads; one for each core by default. Only 1 is repeatable.")
    ] = None,
    cut_negatives: Annotated[
        bool,
        Option("--cut-negatives", help="Cut half of them to the positives' lengths, if those are short."),
    ] = False,
    rewrites: Annotated[
        bool, Option("--rewrites", help="Take unfiltered rewrites as the negatives, as REWIRE does.")
    ] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the output file.")] = False,
    json: Json = False,
) -> None:
    """Train a fastText quality model by DCLM's recipe."""
    from crawlmill import labelling

    report = labelling.distill_quality(
        store,
        positives,
        output,
        examples=examples,
        seed=seed,
        workers=workers,
        cut_negatives=cut_negatives,
        rewrites=rewrites,
        overwrite=overwrite,
    )
    if json:
        print_json(report)
        return
    print(f"Trained on {report.trained_on:,} positives and as many negatives.")
    print(f"On {report.held_out:,} more of each: AUC {report.auc:.3f}, accuracy {report.accuracy:.1%}.")
    use = ["--set", f"quality.model={output.resolve()}"]
    if rewrites:
        use = ["crawlmill", "rewrite", store, "--quality", str(output.resolve()), "--tokens", "N"]
    print(f"Use it with: {shlex.join(use)}", file=sys.stderr)


@app.command()
def starter(
    data: Annotated[Path, Argument(help="A folder laid out as the starter models' card describes.")],
    output: Annotated[Path, Option(help="The folder for quality.npz, topic.npz and format.npz.")],
) -> None:
    """Build the three starter models, and print the tables of their card."""
    require("distill", "distill starter")
    from crawlmill.jobs.distill.starter import distill_starter

    report = distill_starter(data, output)
    print("| Model | Confident labels | Agreement on them | The same, with no URL | On all labels |")
    print("|---|---|---|---|---|")
    for axis, agreement in report.agreement.items():
        shares = agreement.on_confident, agreement.on_confident_without_url, agreement.on_all
        _print_row(axis, f"{agreement.confident_pages:,}", *(f"{share:.1%}" for share in shares))
    print("\n| Kind of text | Texts | AUC | Questions removed | Lengths matched too | Against EN-GINCO |")
    print("|---|---|---|---|---|---|")
    for kind, found in report.separation.items():
        areas = found.as_given, found.without_questions, found.lengths_matched, found.other_corpus
        _print_row(kind, f"{found.texts:,}", *(f"{area:.3f}" for area in areas))
    print(f"\nRank correlation of a page's quality with its length: {report.length_correlation:.2f}")
    print(f"AUC on DCLM's quality annotations: {report.human_auc:.3f}")


def _print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |")
