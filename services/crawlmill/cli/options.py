"""Options that several commands share."""

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from crawlmill.core.errors import UsageError
from crawlmill.core.sizes import count_in


def count_option(meaning: str, least: int = 1, most: int = 10**9) -> Any:
    """For a whole number that may be written as 2M."""

    def parse(given: str) -> int:
        if not least <= (count := count_in(given) or 0) <= most:
            raise BadParameter(f"{given} is not a count from {least:,} to {most:,}, such as 512 or 2M")
        return count

    return Option(parser=parse, metavar="N", help=meaning)


RECIPES = "One of `crawlmill recipe list`, or a YAML file of ours or of DCLM's."
DOWNLOADS, CONCURRENCY, TIMEOUT = 8, 256, 1800

Inputs = Annotated[
    list[str],
    Argument(
        help="WARC, WET, ARC, JSON, Parquet, CSV, HTML or text: paths, globs, s3://, https://, hf:// or cc://."
    ),
]
StoreArgument = Annotated[str, Argument(help="A store's folder or s3:// prefix.")]
Tokenizer = Annotated[
    str | None, Option(help="A tokenizer.json, its folder or OWNER/NAME. The pool's by default.")
]
AllowShort = Annotated[
    bool, Option("--allow-short", help="Cut the dataset even if the pool holds too few tokens.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace a different dataset of the same name.")]
Json = Annotated[bool, Option("--json", help="Print JSON on stdout, for programs.")]
StoreOption = Annotated[str, Option(help="The folder or s3:// prefix for the pool and its datasets.")]
Changes = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting of the recipe.")
]
WorkerCount = Annotated[int | None, Option(min=1, help="Processes that read; one for each core by default.")]

StreamRecipe = Annotated[str | None, Option(help=f"{RECIPES} By default, the one last named to this store.")]
Kafka = Annotated[
    str | None,
    Option(metavar="HOST:PORT", envvar="CRAWLMILL_KAFKA", help="Brokers; 127.0.0.1:9092 by default."),
]
KafkaConfig = Annotated[
    Path | None,
    Option(
        exists=True, dir_okay=False, envvar="CRAWLMILL_KAFKA_CONFIG", help="YAML with SASL and TLS settings."
    ),
]
Downloads = Annotated[int, Option(min=1, help="The most web downloads at once, over all replicas.")]
Shards = Annotated[int | None, Option(min=1, max=10_000, help="For a new store: dedup's shards (1).")]
Partitions = Annotated[
    int | None, Option(min=1, max=10_000, help="For a new store: the most replicas of each other stage (16).")
]
MessageBytes = Annotated[
    int | None, count_option("For a new store: Kafka's message limit (8M).", 200_000, 100_000_000)
]
TopicPrefix = Annotated[str | None, Option(help="For a new store: how its topics and groups begin.")]

Llm = Annotated[
    list[str] | None,
    Option(
        metavar="URL",
        help="vLLM; CRAWLMILL_LLM or http://127.0.0.1:8000 by default. Repeat it for other models.",
    ),
]
Concurrency = Annotated[int, Option(min=1, max=4096, help="The most requests that the LLM has at once.")]
Timeout = Annotated[float, Option(min=0.1, help="Seconds that one answer may take.")]
Where = Annotated[
    list[str] | None,
    Option(metavar="KEY=VALUE", help="Only such documents, as in topic=Health or quality.max=0.5."),
]
RemoteCode = Annotated[bool, Option("--remote-code", help="Let the model run code of its own.")]


def parse_part(part: str) -> tuple[int, int]:
    if not (numbers := re.fullmatch(r"(\d+)/(\d+)", part)):
        raise UsageError("part", f"{part!r} is not I/N", "Write it like --part 0/4.")
    return int(numbers[1]), int(numbers[2])


def given(**options: object) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def parse_changes(changes: list[str] | None) -> dict[str, Any]:
    return dict(map(_parse_change, changes or []))


def parse_where(conditions: list[str] | None) -> dict[str, Any]:
    if len(parsed := parse_changes(conditions)) < len(conditions or []):
        raise UsageError(
            "--where", "a column is named twice", "Give it a list, as in 'topic=[Health, Games]'."
        )
    return parsed


def _parse_change(change: str) -> tuple[str, Any]:
    import yaml

    from crawlmill.core.yaml_text import parse_yaml

    key, equals, value = change.partition("=")
    if not (key and equals and value):
        raise UsageError(
            change, "this is not KEY=VALUE", "Write it like dedup.threshold=0.7 or topic=Health."
        )
    try:
        return key.strip(), parse_yaml(value)
    except yaml.YAMLError:
        raise UsageError(change, "its value is not YAML", "Put the value in quotes.") from None
