"""Sets of classes, as an annotator is told of them. See docs/domains.md."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from crawlmill.core.settings import Settings, read_yaml, suggestion
from crawlmill.core.store import PathName
from crawlmill.models.card import ColumnName

# WebOrganizer's domains (Wettig et al. 2025). A name's position is the id that pools store.
TOPICS = (
    "Adult",
    "Art & Design",
    "Software Dev.",
    "Crime & Law",
    "Education & Jobs",
    "Hardware",
    "Entertainment",
    "Social Life",
    "Fashion & Beauty",
    "Finance & Business",
    "Food & Dining",
    "Games",
    "Health",
    "History",
    "Home & Hobbies",
    "Industrial",
    "Literature",
    "Politics",
    "Religion",
    "Science & Tech.",
    "Software",
    "Sports & Fitness",
    "Transportation",
    "Travel",
)

FORMATS = (
    "Academic Writing",
    "Content Listing",
    "Creative Writing",
    "Customer Support",
    "Comment Section",
    "FAQ",
    "Truncated",
    "Knowledge Article",
    "Legal Notices",
    "Listicle",
    "News Article",
    "Nonfiction Writing",
    "About (Org.)",
    "News (Org.)",
    "About (Pers.)",
    "Personal Blog",
    "Product Page",
    "Q&A Forum",
    "Spam / Ads",
    "Structured Data",
    "Documentation",
    "Audio Transcript",
    "Tutorial",
    "User Review",
)

TAXONOMIES = {"topic": TOPICS, "format": FORMATS}
# As WebOrganizer's own files shorten some.
SHORT_NAMES = {
    "Docs.": "Documentation",
    "Support": "Customer Support",
    "Legal": "Legal Notices",
    "Q&A": "Q&A Forum",
}
_BUILT_IN = {name: Path(__file__).parents[1] / "taxonomies" / f"{name}.yaml" for name in TAXONOMIES}


def whole_taxonomy(classes: tuple[str, ...], column: str) -> tuple[str, ...]:
    """A column such as new_topic has all the topics, even if its model or its data lack some."""
    built_in = TAXONOMIES.get(column.rpartition("_")[2], ())
    return built_in if {*classes} <= {*built_in} else classes


def _as_text(value: Any) -> Any:
    """A class may well be named 1990 or true, and may have no notes."""
    if isinstance(value, bool | int | float):
        return str(value).lower()
    return " ".join(value.split()) if isinstance(value, str) else "" if value is None else value


Line = Annotated[str, BeforeValidator(_as_text)]


class Example(Settings):
    url: Line = ""
    text: str = Field(min_length=1)
    label: Line
    reason: Line = ""


class Taxonomy(Settings):
    name: ColumnName
    question: Line = Field(min_length=1)
    guidance: Line = ""
    classes: dict[Line, Line] = Field(min_length=2)  # each with its scope notes
    examples: list[Example] = Field([])

    @field_validator("classes", mode="before")
    @classmethod
    def _from_list(cls, given: Any) -> Any:
        if not isinstance(given, list | dict):
            return given
        entries = [given] if isinstance(given, dict) else given
        pairs = [pair for entry in entries for pair in _pairs(entry)]
        names = [str(_as_text(name)).lower() for name, _ in pairs]
        if "" in names or len(set(names)) < len(names):
            twice = next(name for at, name in enumerate(names) if not name or name in names[:at])
            raise ValueError(f"{twice} is given twice" if twice else "one has no name")
        return dict(pairs)

    @model_validator(mode="after")
    def _examples_fit(self) -> Self:
        for label in (example.label for example in self.examples if example.label not in self.classes):
            raise ValueError(f"examples: {label} is no class ({suggestion(label, self.classes)})")
        return self


def _pairs(entry: Any) -> list[tuple[Any, Any]]:
    """A class may be a bare name, `NAME: NOTES`, or a mapping with `name` and `notes`."""
    if not isinstance(entry, dict):
        return [(str(_as_text(entry)), "")]
    if "name" in entry and entry.keys() <= {"name", "notes"}:
        return [(str(_as_text(entry["name"])), entry.get("notes"))]
    return list(entry.items())


def load_taxonomy(name: PathName) -> Taxonomy:
    """`topic`, `format`, or a YAML file, whose own name serves if it gives none."""
    path, subject = _BUILT_IN.get(os.fspath(name), Path(name)), f"taxonomy {name}"
    tree = read_yaml(path, subject, _BUILT_IN)
    stem = re.sub("[^a-z0-9]+", "_", path.stem.lower()).strip("_")
    named = {"name": stem} | tree if isinstance(tree, dict) else tree
    return Taxonomy.checked(named, subject, "docs/domains.md shows the layout.")
