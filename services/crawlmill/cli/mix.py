"""The commands that cut datasets and forget pages."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from crawlmill.cli.options import (
    AllowShort,
    Json,
    Overwrite,
    StoreArgument,
    Tokenizer,
    parse_changes,
    parse_part,
)
from crawlmill.cli.terminal import note_result, print_json, progress_display
from crawlmill.core.errors import UsageError

if TYPE_CHECKING:
    from crawlmill.mixing import Options

Tokens = Annotated[str, Option(metavar="N", help="The budget, such as 1B.")]
MixtureName = Annotated[
    str,
    Option(
        metavar="NAME|FILE",
        help="best, random, dclm, mmlu, rewire and others; a YAML file; WebOrganizer's JSON.",
    ),
]
Changes = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting of the mixture.")
]
Format = Annotated[str, Option(help="webdataset, megatron, npy, parquet or jsonl.")]
EndOfText = Annotated[str | None, Option(metavar="TOKEN", help="It follows each document.")]
SequenceTokens = Annotated[
    str | None, Option(metavar="N", help="Of webdataset's sequences; 2049 by default.")
]
ShardTokens = Annotated[str | None, Option(metavar="N", help="Of each shard.")]
Seed = Annotated[int, Option(help="Decides the shuffle, random choices and ties in quality.")]


def mix(
    store: StoreArgument,
    tokens: Tokens,
    name: Annotated[str, Option(help="The dataset goes to STORE/datasets/NAME.")] = "default",
    mixture: MixtureName = "best",
    changes: Changes = None,
    format: Format = "webdataset",
    tokenizer: Tokenizer = None,
    end_of_text: EndOfText = None,
    sequence_tokens: SequenceTokens = None,
    shard_tokens: ShardTokens = None,
    seed: Seed = 0,
    pool_version: Annotated[
        str | None, Option(help="Cut from the pool as an earlier dataset saw it.")
    ] = None,
    part: Annotated[
        str | None, Option(metavar="I/N", help="Do part I of N, from 0; the last one publishes.")
    ] = None,
    allow_short: AllowShort = False,
    overwrite: Overwrite = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only show target, supply, threshold and shortfall.")
    ] = False,
    save_weights: Annotated[
        Path | None, Option(metavar="FILE", dir_okay=False, help="Write the cells' weights as a mixture.")
    ] = None,
    json: Json = False,
) -> None:
    """Cut a mixture of the pool's documents into a shuffled dataset of an exact size."""
    import yaml

    from crawlmill import mixing
    from crawlmill.cli.mix_tables import describe_dataset, print_plan
    from crawlmill.data.cutting import check_supply
    from crawlmill.data.mixture_files import load_mixture

    numbers = parse_part(part or "0/1")
    if save_weights and not save_weights.parent.is_dir():
        raise UsageError(save_weights, "its folder does not exist", "Check --save-weights.")
    options = request_options(
        mixture, changes, format, tokenizer, end_of_text, sequence_tokens, shard_tokens, seed
    )
    with progress_display() as progress:
        given: dict[str, Any] = {
            "tokens": tokens,
            "pool_version": pool_version,
            "progress": progress,
            **options,
        }
        cut: dict[str, Any] = {"name": name, "allow_short": allow_short, "overwrite": overwrite, **given}
        if dry_run:
            figures = mixing.plan(store, **given).model_dump(mode="json")
        elif dataset := mixing.mix_part(store, *numbers, **cut) if part else mixing.mix(store, **cut):
            figures = dataset.manifest
        else:
            print(f"Part {part} of {name} is done. The last part to finish publishes it.", file=sys.stderr)
            return
    if save_weights:
        cells = [
            {key: cell[key] for key in ("labels", "weight")} for cell in figures["cells"] if cell["labels"]
        ]
        names = load_mixture(mixture, options["settings"]).model_dump(include={"stores", "collections"})
        save_weights.write_text(
            yaml.safe_dump(names | {"cells": cells}, default_flow_style=None, sort_keys=False)
        )
    if json:
        print_json(figures)
    elif dry_run:
        print_plan(figures)
    if dry_run:
        check_supply(store, figures, allow_short)
    elif dataset:
        print(describe_dataset(dataset), file=sys.stderr)
        note_result(
            path=dataset.path,
            tokens=dataset.tokens,
            documents=dataset.documents,
            pool_version=figures["pool_version"],
        )


def forget(
    store: StoreArgument,
    targets: Annotated[
        list[str], Argument(metavar="URL|HOST|ID...", help="A host takes its subdomains with it.")
    ],
    recut: Annotated[bool, Option("--recut", help="Cut the datasets that hold them afresh.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only show what would go.")] = False,
    json: Json = False,
) -> None:
    """Remove pages, hosts or rows from the pool for good, keep them out of later runs, and print a receipt."""
    from crawlmill import mixing
    from crawlmill.cli.mix_tables import print_receipt

    receipt = mixing.forget(store, targets, recut=recut, dry_run=dry_run)
    (print_json if json else print_receipt)(receipt)
    if receipt.errors:
        raise typer.Exit(1)


def request_options(
    mixture: str,
    changes: list[str] | None,
    format: str,
    tokenizer: str | None,
    end_of_text: str | None,
    sequence_tokens: str | None,
    shard_tokens: str | None,
    seed: int,
) -> "Options":
    return {
        "mixture": mixture,
        "settings": parse_changes(changes),
        "format": format,
        "tokenizer": tokenizer,
        "end_of_text": end_of_text,
        "sequence_tokens": sequence_tokens,
        "shard_tokens": shard_tokens,
        "seed": seed,
    }
