"""The file that says what a folder written by `distill` holds."""

import re
from pathlib import Path
from typing import Annotated, Literal

import orjson
from pydantic import AfterValidator, Field

from crawlmill.core.errors import UsageError
from crawlmill.core.settings import Settings

CARD = "crawlmill.json"
NAME_PATTERN = "[a-z][a-z0-9_]{0,39}"


def _as_column_name(name: str) -> str:
    if not re.fullmatch(NAME_PATTERN, name):
        raise ValueError(
            f"{name!r} is not a small letter and then up to 39 small letters, digits and underscores"
        )
    return name


ColumnName = Annotated[str, AfterValidator(_as_column_name)]


class Teacher(Settings):
    reference: str  # on the hub, or a folder inside this one
    digest: str
    head: str


class Card(Settings):
    format_version: Literal[1] = 1
    kind: Literal["linear", "encoder", "cascade"]
    heads: dict[ColumnName, tuple[str, ...]] = Field(min_length=1)
    max_tokens: int = 0  # an encoder's
    threshold: float = 0  # a cascade's
    teachers: dict[str, Teacher] = Field({})  # a cascade's, by its own heads

    def save(self, folder: Path) -> None:
        (folder / CARD).write_text(self.model_dump_json(indent=2), "utf-8")


def read_card(folder: Path) -> Card | None:
    remedy = "Get the folder again, or upgrade Crawlmill."
    try:
        return Card.checked(orjson.loads((folder / CARD).read_text("utf-8-sig")), folder / CARD, remedy)
    except FileNotFoundError:
        return None
    except ValueError as error:
        raise UsageError(folder / CARD, f"it is not JSON ({error})", remedy) from None
