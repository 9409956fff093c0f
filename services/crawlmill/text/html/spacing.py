"""White space, as a browser would show it."""

from crawlmill.text.buffers import Bytes
from crawlmill.text.kernel import helper
from crawlmill.text.scan import NEWLINE, as_bytes, byte_at, holds_at

NO_GAP, WORD_GAP, TAB, NEW_LINE, BLANK_LINE = range(5)  # where two meet, the larger stays

_SPACE, _TAB, _RETURN, _AMPERSAND = b" \t\r&"
_NO_BREAK, _NAMED, _NUMBERED = map(as_bytes, ("\xa0", "&nbsp;", "&#160;"))


@helper
def _space_size(html: Bytes, at: int, stop: int) -> int:
    """Zero for any other character. Control characters and no-break spaces count as spaces."""
    byte = byte_at(html, at)
    if byte == _AMPERSAND:
        return len(_NAMED) * (holds_at(html, at, at, stop, _NAMED) or holds_at(html, at, at, stop, _NUMBERED))
    if byte == _NO_BREAK[0]:
        return len(_NO_BREAK) * holds_at(html, at, at, stop, _NO_BREAK)
    return int(byte <= _SPACE)


@helper
def count_visible(html: Bytes, at: int, stop: int) -> int:
    count = 0
    while at < stop:
        size = _space_size(html, at, stop)
        count, at = count + (size == 0), at + max(size, 1)
    return count


@helper
def write_collapsed(html: Bytes, at: int, stop: int, gap: int, text: Bytes, end: int) -> tuple[int, int]:
    """Append a span to `text[:end]` after a gap. Returns the gap that is then due, and the new end."""
    while at < stop:
        size = _space_size(html, at, stop)
        if size:
            gap, at = max(gap, WORD_GAP), at + size
            continue
        if gap:
            gap, end = NO_GAP, _write_gap(gap, text, end)
        text[end] = byte_at(html, at)
        at, end = at + 1, end + 1
    return gap, end


@helper
def write_verbatim(html: Bytes, at: int, stop: int, gap: int, text: Bytes, end: int) -> tuple[int, int]:
    end = _write_gap(gap, text, end)
    while at < stop:
        byte, size = byte_at(html, at), _space_size(html, at, stop)
        if byte == _RETURN and not (at + 1 < stop and byte_at(html, at + 1) == NEWLINE):
            byte = NEWLINE
        if byte != _RETURN and not (byte == NEWLINE and gap >= NEW_LINE):
            text[end] = _SPACE if size and byte != NEWLINE and byte != _TAB else byte
            gap, end = NO_GAP, end + 1
        at += max(size, 1)
    return NO_GAP, end


@helper
def _write_gap(gap: int, text: Bytes, end: int) -> int:
    if gap in (WORD_GAP, TAB):
        text[end] = _SPACE if gap == WORD_GAP else _TAB
        return end + 1
    while gap and end and text[end - 1] <= _SPACE:  # the end of verbatim text
        end -= 1
    for _ in range(gap - TAB if end else 0):
        text[end], end = NEWLINE, end + 1
    return end
