"""The command that adds columns to a pool."""

import sys
from typing import Annotated

from typer import Option

from crawlmill.cli import options as shared
from crawlmill.cli.options import Json, StoreArgument, count_option
from crawlmill.cli.terminal import note_result, print_json, progress_display
from crawlmill.core.errors import UsageError


def label(
    store: StoreArgument,
    model: Annotated[str | None, Option(help="A classifier; with --clusters, an embedding model.")] = None,
    name: Annotated[
        str | None, Option(help="Of the column. quality, topic and format stand in for the pool's own.")
    ] = None,
    head: Annotated[str | None, Option(help="Only this one of the model's heads.")] = None,
    positive_label: Annotated[
        str | None, Option(metavar="CLASS", help="Give this class's probability, as a score.")
    ] = None,
    annotations: Annotated[str | None, Option(metavar="NAME", help="Use an LLM's answers instead.")] = None,
    clusters: Annotated[int | None, count_option("Make so many k-means domains instead.")] = None,
    score: Annotated[
        str | None, Option(help="Instead: perplexity, top-logits, likeness or uniqueness.")
    ] = None,
    positives: Annotated[
        list[str] | None, Option(metavar="INPUT", help="The text that likeness is to.")
    ] = None,
    hosts: Annotated[str | None, Option(metavar="TABLE", help="Use a score for each host instead.")] = None,
    sample: Annotated[str, Option(metavar="N", help="The most documents that a fit embeds.")] = "100k",
    seed: Annotated[int, Option(min=0, max=2**31 - 1, help="Decides the clusters.")] = 0,
    remote_code: shared.RemoteCode = False,
    part: Annotated[
        str, Option(metavar="I/N", help="Do part I of N, from 0; the last one publishes.")
    ] = "0/1",
    workers: Annotated[int | None, Option(min=1, help="Threads; one for each core by default.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a column from another model.")] = False,
    remove: Annotated[bool, Option("--remove", help="Take the column --name away again.")] = False,
    json: Json = False,
) -> None:
    """Apply a classifier to the pool as a new column. With no model, extend the columns to new documents."""
    from crawlmill import labelling
    from crawlmill.core.sizes import parse_count

    if remove:
        if not name or model or annotations or clusters or score or hosts:
            raise UsageError("--remove", "it takes a --name, and nothing to add", "Give only that.")
        labelling.remove_label(store, name)
        return
    with progress_display() as progress:
        results = labelling.label(
            store,
            model,
            name=name,
            overwrite=overwrite,
            part=shared.parse_part(part),
            workers=workers,
            progress=progress,
            sample=parse_count(sample, "--sample"),
            seed=seed,
            remote_code=remote_code,
            **shared.given(
                head=head,
                positive_label=positive_label,
                annotations=annotations,
                clusters=clusters,
                score=score,
                positives=positives,
                hosts=hosts,
            ),
        )
    if json:
        print_json(results)
    note_result(columns=[column for result in results for column in result.columns])
    for result in results:
        state = "Mixtures can now use" if result.is_published else "The last part to finish publishes"
        print(
            f"Labelled {result.documents:,} documents. {state} {', '.join(result.columns)}.", file=sys.stderr
        )
