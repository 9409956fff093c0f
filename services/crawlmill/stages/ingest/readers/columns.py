"""Which of an input's columns hold a document's text, id, URL and date."""

from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from crawlmill.core.errors import SourceError
from crawlmill.stages.ingest.readers.settings import ReadSettings


class Names(NamedTuple):
    text: str = "text"
    id: str = "id"
    url: str = "url"
    date: str = "date"


def wanted_names(settings: ReadSettings) -> Names:
    return Names(settings.text_column, settings.id_column, settings.url_column, settings.date_column)


@lru_cache(64)
def names_among(columns: tuple[str, ...], wanted: Names) -> Names:
    """Case and surrounding spaces count only where they tell two columns apart. Of `a|b`, the first that is there."""

    def spelling(choices: str) -> str:
        for name in (choices, *choices.split("|")):
            alike = [column for column in columns if column.strip().lower() == name.lower()]
            if name in alike or len(alike) == 1:
                return name if name in alike else alike[0]
        return choices

    return Names(*map(spelling, wanted))


def lacking(path: str, columns: Collection[str], wanted: Names) -> SourceError | None:
    """A file must have the text, and any other column that was named."""
    for role, name in names_among(tuple(columns), wanted)._asdict().items():
        if name not in columns and (role == "text" or role not in name.split("|")):
            found = ", ".join(ascii(each)[:50] for each in list(columns)[:30]) or "none"
            remedy = f"Name the column that holds the {role}: --set read.{role}_column=NAME."
            return SourceError(path, f"it has no {name!r} column (found: {found})", remedy)
    return None


def check_header(path: str, columns: list[str], wanted: Names) -> Names:
    if error := lacking(path, columns, wanted):
        raise error
    if len({*columns}) < len(columns):
        raise SourceError(path, "two of its columns have the same name", "Rename one of them.")
    return names_among(tuple(columns), wanted)
