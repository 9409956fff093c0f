"""From a page's HTML, in UTF-8, to its main text."""

import re
from collections.abc import Callable
from typing import Any

from resiliparse.extract.html2text import extract_plain_text
from resiliparse.parse.html import HTMLTree

from crawlmill.core.guard import untimed
from crawlmill.text.html.main_text import main_text

_BARE: dict[str, Any] = {"alt_texts": False, "list_bullets": False, "comments": False}
_FEWEST_CHARACTERS = 400  # with less, Resiliparse has most likely taken the content for a menu
_PROSE_LINE = 70  # characters
_PROSE = re.compile(rf"^.{{{_PROSE_LINE}}}", re.MULTILINE)
_HEADINGS = 2  # lines that stay before the first of prose


def _as_dclm(html: bytes) -> str:
    return str(extract_plain_text(html.decode(errors="replace"), main_content=True))


def _tuned(html: bytes) -> str:
    tree = HTMLTree.parse(html.decode(errors="replace"))
    text = extract_plain_text(tree, main_content=True, **_BARE)
    if len(text) < _FEWEST_CHARACTERS:
        whole = extract_plain_text(tree, **_BARE)
        text = whole if len(whole) >= len(text) + _FEWEST_CHARACTERS else text
    return _without_margins(text)


def _without_margins(text: str) -> str:
    """Short lines around the prose are mostly links and bylines. Where they are a quarter of it, they are content."""
    if not (first := _PROSE.search(text)):
        return text
    start, stop = first.start(), len(text)
    for _ in range(_HEADINGS):
        start = text.rfind("\n", 0, max(start - 1, 0)) + 1
    while stop - (before := text.rfind("\n", 0, stop)) <= _PROSE_LINE:
        stop = before
    core = text[start:stop].lstrip("\n")
    return core if 4 * len(core) > 3 * len(text) else text


def _trafilatura(html: bytes) -> str:
    with untimed():
        import trafilatura

    return trafilatura.extract(html.decode(errors="replace"), include_comments=False) or ""


EXTRACTORS: dict[str, Callable[[bytes], str]] = {
    "native": main_text,
    "dclm": _as_dclm,
    "tuned": _tuned,
    "trafilatura": _trafilatura,
}
