"""Reads tags, comments and scripts, and finds their ends where the HTML standard's tokenizer does."""

from crawlmill.text.buffers import Bytes
from crawlmill.text.html.names import (
    CLUTTER,
    LINK,
    SELF_CLOSING,
    TITLED,
    TRUSTED,
    UNSEEN,
    key,
    key_at,
    traits_of_word,
)
from crawlmill.text.kernel import helper, kernel
from crawlmill.text.scan import as_bytes, byte_at, find, find_byte, holds_at

_LESS, SLASH, _SPACE = b"</ "
_GREATER, _BANG, _QUESTION, _EQUALS, _QUOTE, _APOSTROPHE, _DASH, _A, _Z = b">!?=\"'-az"
_COMMENT, _COMMENT_END, _NONE, _TIGHT_NONE = map(as_bytes, ("<!--", "-->", "display: none", "display:none"))
SCRIPT, _CLASS, _ID, _ROLE, _STYLE = map(key, ("script", "class", "id", "role", "style"))
_HREF, _HIDDEN, _ARIA_HIDDEN, _TRUE = map(key, ("href", "hidden", "aria-hidden", "true"))


@helper
def peek(html: Bytes, at: int) -> int:
    """The page ends as a tag does."""
    return int(byte_at(html, at)) if at < len(html) else _GREATER


@helper
def is_letter(byte: int) -> bool:
    return _A <= byte | 32 <= _Z


@kernel
def count_tags(html: Bytes) -> int:
    """At most."""
    count = 0
    for at in range(len(html)):
        count += byte_at(html, at) == _LESS
    return count


@helper
def next_markup(html: Bytes, at: int) -> int:
    """A `<` that opens nothing is text."""
    while True:
        at = find_byte(html, at, len(html), _LESS)
        byte = peek(html, at + 1)
        if at == len(html) or is_letter(byte) or byte in (SLASH, _BANG, _QUESTION):
            return at
        at += 1


@helper
def end_of_comment(html: Bytes, at: int) -> int:
    """Or of anything else that is no tag, such as a doctype."""
    end = find_byte(html, at, len(html), _GREATER)
    if holds_at(html, at, at, len(html), _COMMENT):
        while end < len(html):
            last = end - (byte_at(html, end - 1) == _BANG and end - at > 6)
            if byte_at(html, last - 1) == _DASH and byte_at(html, last - 2) == _DASH:
                break
            end = find_byte(html, end + 1, len(html), _GREATER)
    return end + 1


@helper
def end_of_name(html: Bytes, at: int) -> int:
    while not _ends_name(peek(html, at)):
        at += 1
    return at


@helper
def _ends_name(byte: int) -> bool:
    return byte <= _SPACE or byte in (SLASH, _GREATER)


@helper
def read_attributes(html: Bytes, at: int, is_titled: bool) -> tuple[int, int, int]:
    """From the end of a tag's name: the traits that they give it, the key of its class, and the tag's end."""
    traits = by_id = class_key = 0
    while peek(html, at) != _GREATER:
        start, at = at, at + 1
        if _ends_name(peek(html, start)):
            traits |= SELF_CLOSING * (peek(html, start) == SLASH and peek(html, at) == _GREATER)
            continue
        while not _ends_name(peek(html, at)) and peek(html, at) != _EQUALS:
            at += 1
        name, at = key_at(html, start, at), _after_spaces(html, at)
        start = stop = at
        if peek(html, at) == _EQUALS:
            start, stop, at = _value(html, _after_spaces(html, at + 1))
        if name == _ID:
            by_id = _traits_of_words(html, start, stop)
        traits |= _traits_of_attribute(html, name, start, stop)
        if name == _CLASS and stop > start:
            class_key = key_at(html, start, stop)
    traits |= 0 if is_titled or traits & TITLED else by_id
    return traits & ~(CLUTTER | UNSEEN) if traits & TRUSTED else traits, class_key, at + 1


@helper
def _after_spaces(html: Bytes, at: int) -> int:
    while peek(html, at) <= _SPACE:
        at += 1
    return at


@helper
def _value(html: Bytes, at: int) -> tuple[int, int, int]:
    """Its span, and where the tag goes on."""
    first, stop = peek(html, at), at
    if first in (_QUOTE, _APOSTROPHE):
        stop = find_byte(html, at + 1, len(html), first)
        return at + 1, stop, stop + 1
    while peek(html, stop) > _SPACE and peek(html, stop) != _GREATER:
        stop += 1
    return at, stop, stop


@helper
def _traits_of_attribute(html: Bytes, name: int, start: int, stop: int) -> int:
    if name in (_CLASS, _ROLE):
        return _traits_of_words(html, start, stop)
    if name == _STYLE:
        return UNSEEN * (min(find(html, start, stop, _NONE), find(html, start, stop, _TIGHT_NONE)) < stop)
    if name == _ARIA_HIDDEN:
        return UNSEEN * (stop > start and key_at(html, start, stop) == _TRUE)
    return UNSEEN * (name == _HIDDEN) | LINK * (name == _HREF)


@helper
def _traits_of_words(html: Bytes, at: int, stop: int) -> int:
    """A capital starts a word too, as in sideBar."""
    traits = 0
    while at < stop:
        start, at = at, at + 1
        if is_letter(byte_at(html, start)):
            while at < stop and _A <= byte_at(html, at) <= _Z:
                at += 1
            traits |= traits_of_word(key_at(html, start, at))
    return traits


@helper
def end_of_raw_text(html: Bytes, at: int, name: int) -> int:
    """The start of its end tag. In a script's comment, a script that it writes has an end tag of its own."""
    is_in_comment = is_in_inner = False
    while True:
        start, at = at, find_byte(html, at, len(html), _LESS)
        if is_in_comment and find(html, start, at, _COMMENT_END) < at:
            is_in_comment = is_in_inner = False
        is_end = peek(html, at + 1) == SLASH and _is_named(html, at + 2, name)
        if at == len(html) or (is_end and not is_in_inner):
            return at
        is_in_inner = (is_in_inner and not is_end) or (is_in_comment and _is_named(html, at + 1, name))
        is_in_comment |= name == SCRIPT and holds_at(html, at, at, len(html), _COMMENT)
        at += 1


@helper
def _is_named(html: Bytes, at: int, name: int) -> bool:
    """For a name of up to eight letters."""
    stop = at
    while stop < at + 8 and is_letter(peek(html, stop)):
        stop += 1
    return stop > at and _ends_name(peek(html, stop)) and key_at(html, at, stop) == name
