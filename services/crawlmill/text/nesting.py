"""Finds the places where HTML may be nested too deeply, before a parser spends quadratic time on it.

This only counts unclosed tags. Sloppy markup inflates that count, so the caller must confirm.
"""

import numpy as np

from crawlmill.text.buffers import Bytes, Integers
from crawlmill.text.kernel import helper, kernel
from crawlmill.text.scan import find_byte

BLOCK, INLINE = 10, 1
# Old pages leave thousands of these open, which costs the parser little.
_INLINE_TAGS = "a b big code em font i nobr s small span strike strong sub sup tt u"
# These are empty, or are closed by the next of their kind.
_FLAT_TAGS = (
    "area base body br circle col dd dt embed head hr html img input li line link meta option p param path "
    "polygon rect source stop tbody td th tr track use wbr"
)
_WEIGHTS = dict.fromkeys(_INLINE_TAGS.split(), INLINE) | dict.fromkeys(_FLAT_TAGS.split(), 0)
_SLOTS = 2039  # a prime under which no two standard tags of different weight share a slot
_STRIDE = 512  # bytes, which cannot hold 256 tags
_LESS, _GREATER, _SLASH, _SPACE, _LOWER_A, _LOWER_Z = b"<>/ az"


def weight_of(tag: str) -> int:
    return _WEIGHTS.get(tag, BLOCK)


def _slot(tag: str) -> int:
    return int.from_bytes(tag.encode()[-7:]) % _SLOTS


_SCRIPT = _slot("script")
_SLOT_WEIGHTS = np.full(_SLOTS, BLOCK, np.int8)
_SLOT_WEIGHTS[[_slot(tag) for tag in _WEIGHTS]] = list(_WEIGHTS.values())


def suspect_offsets(html: bytes, max_depth: int) -> Integers:
    """The tag at which the count passes `max_depth`, and each at which it has grown by another quarter."""
    return _suspect_offsets(np.frombuffer(html, np.uint8), max_depth * BLOCK)


@kernel
def _suspect_offsets(html: Bytes, threshold: int) -> Integers:
    offsets = np.empty(128, np.int64)  # the threshold outgrows any page sooner than this fills
    unclosed = np.zeros(_SLOTS, np.int32)
    found = weight = 0
    in_script = False
    start = find_byte(html, 0, len(html), _LESS) if _may_exceed(html, threshold // BLOCK) else len(html)
    while start + 1 < len(html):
        closes = html[start + 1] == _SLASH
        slot = _name_slot(html, start + 1 + closes)
        if slot == _SCRIPT:
            in_script = not closes
        elif slot and not in_script and (unclosed[slot] or not closes):
            step = -1 if closes else 1
            unclosed[slot] += step
            weight += step * _SLOT_WEIGHTS[slot]
            if weight > threshold:
                offsets[found] = start
                found += 1
                threshold += threshold // 4
        start = find_byte(html, start + 1, len(html), _LESS)
    return offsets[:found]


@helper
def _may_exceed(html: Bytes, max_depth: int) -> bool:
    """Clears ordinary pages at memory speed, by setting start tags against end tags whatever their names."""
    eighths = np.int64(0)
    for start in range(0, len(html) - 1, _STRIDE):
        span, following = html[start : start + _STRIDE], html[start + 1 : start + 1 + _STRIDE]
        tags = closing = np.uint8(0)  # so narrow that the loop takes a whole vector at a time
        for position in range(len(following)):
            tags = np.uint8(tags + (span[position] == _LESS))
            closing = np.uint8(closing + ((span[position] == _LESS) & (following[position] == _SLASH)))
        eighths += 8 * (np.int64(tags) - np.int64(closing))
        if eighths > 8 * max_depth:
            return True
        # An end tag may close nothing, so it counts for less.
        eighths = max(eighths - 7 * np.int64(closing), np.int64(0))
    return False


@helper
def _name_slot(html: Bytes, start: int) -> int:
    """Zero if no tag name starts here."""
    if start == len(html) or not _LOWER_A <= html[start] | 32 <= _LOWER_Z:
        return 0
    name = 0
    for position in range(start, min(start + 32, len(html))):
        byte = html[position]
        if byte <= _SPACE or byte == _GREATER or byte == _SLASH:  # noqa: SIM109
            break
        name = (name << 8 | byte | 32) & (1 << 56) - 1
    return name % _SLOTS
