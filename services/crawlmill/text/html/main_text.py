"""The main text of a page."""

import re
from html import unescape

import numpy as np

from crawlmill.text.buffers import Bytes, Flags, Integers
from crawlmill.text.html.choosing import choose
from crawlmill.text.html.names import VERBATIM
from crawlmill.text.html.outline import Elements, Pieces, outline
from crawlmill.text.html.spacing import NO_GAP, write_collapsed, write_verbatim
from crawlmill.text.kernel import kernel

_ENDLESS_NUMBER = re.compile(r"&#\d{99,}")  # Python refuses to read the longest


def main_text(page: bytes) -> str:
    """Of a page in UTF-8."""
    html = np.frombuffer(page, np.uint8)
    elements, pieces = outline(html)
    return as_text(html, elements, pieces, choose(elements, pieces)) if len(pieces.starts) else ""


def as_text(html: Bytes, elements: Elements, pieces: Pieces, is_chosen: Flags) -> str:
    is_verbatim = elements.traits[pieces.elements] & VERBATIM != 0
    written = _write(html, pieces.starts, pieces.stops, pieces.gaps, is_chosen, is_verbatim)
    text = _ENDLESS_NUMBER.sub("\ufffd", str(written.data, "utf-8", "replace"))
    return unescape(text).replace("\xa0", " ").strip()


@kernel
def _write(
    html: Bytes, starts: Integers, stops: Integers, gaps: Integers, is_chosen: Flags, is_verbatim: Flags
) -> Bytes:
    text = np.empty(len(html), np.uint8)  # no gap is longer than the markup that it stands for
    gap, end = NO_GAP, 0
    for piece in range(len(starts)):
        gap = max(gap, gaps[piece])
        if is_chosen[piece] and is_verbatim[piece]:
            gap, end = write_verbatim(html, starts[piece], stops[piece], gap, text, end)
        elif is_chosen[piece]:
            gap, end = write_collapsed(html, starts[piece], stops[piece], gap, text, end)
    return text[:end]
