"""A page's elements and the pieces of text in them, with the end tags that sloppy markup leaves out."""

from typing import NamedTuple

import numpy as np

from crawlmill.text.buffers import Bytes, Integers
from crawlmill.text.html.markup import (
    SCRIPT,
    SLASH,
    count_tags,
    end_of_comment,
    end_of_name,
    end_of_raw_text,
    is_letter,
    next_markup,
    peek,
    read_attributes,
)
from crawlmill.text.html.names import (
    BLOCK,
    CELL,
    CLUTTER,
    CODE,
    HEADING,
    ITEM,
    LINK,
    LIST,
    PARAGRAPH,
    RAW,
    ROW,
    SELF_CLOSING,
    SURE,
    TABLE,
    TITLED,
    UNSEEN,
    VERBATIM,
    VOID,
    tag_key,
    tag_key_at,
    traits_of_tag,
)
from crawlmill.text.html.spacing import BLANK_LINE, NEW_LINE, NO_GAP, TAB, WORD_GAP, count_visible
from crawlmill.text.kernel import helper, kernel

ROOT = 0
_INHERITED = LINK | VERBATIM | CODE | HEADING
_FARTHEST = 64  # open elements that a tag may close. It keeps the time linear.
_A, _P, _BR, _BODY, _HTML, _HEAD = map(tag_key, ("a", "p", "br", "body", "html", "head"))
_ANNOTATION = tag_key("annotation")


class Elements(NamedTuple):
    """In the page's order, so each follows its parent."""

    names: Integers
    kinds: Integers  # the same for those of one name whose classes begin alike, and 0 without a class
    traits: Integers
    parents: Integers
    blocks: Integers  # itself, or the nearest block around it


class Pieces(NamedTuple):
    """The text between one tag and the next."""

    starts: Integers
    stops: Integers
    sizes: Integers  # bytes, without spaces
    elements: Integers
    gaps: Integers  # before it
    passages: Integers  # a number that changes where a block starts or ends


def outline(html: Bytes) -> tuple[Elements, Pieces]:
    most = count_tags(html) + 1
    elements = np.empty((len(Elements._fields), most), np.int64)
    pieces = np.empty((len(Pieces._fields), most), np.int64)
    element_count, piece_count = _outline(html, elements, pieces)
    return Elements(*elements[:, :element_count]), Pieces(*pieces[:, :piece_count])


@kernel
def _outline(html: Bytes, element_rows: Integers, piece_rows: Integers) -> tuple[int, int]:
    elements = Elements(element_rows[0], element_rows[1], element_rows[2], element_rows[3], element_rows[4])
    pieces = Pieces(piece_rows[0], piece_rows[1], piece_rows[2], piece_rows[3], piece_rows[4], piece_rows[5])
    _open(elements, ROOT, ROOT, 0, 0, BLOCK)
    at, current, element_count, count, gap, passage = 0, ROOT, 1, 0, NO_GAP, 0
    while at < len(html):
        start, at = at, next_markup(html, at)
        size = count_visible(html, start, at)
        if size or (at > start and elements.traits[current] & VERBATIM):
            pieces.starts[count], pieces.stops[count], pieces.sizes[count] = start, at, size
            pieces.elements[count], pieces.gaps[count], pieces.passages[count] = current, gap, passage
            count, gap = count + 1, NO_GAP
        elif at > start:
            gap = max(gap, WORD_GAP)

        is_end = peek(html, at + 1) == SLASH
        start = at + 1 + is_end
        if not is_letter(peek(html, start)):
            at = end_of_comment(html, at)
            continue
        at = end_of_name(html, start)
        name = tag_key_at(html, start, at)
        traits = traits_of_tag(name)
        is_titled = (traits & TITLED | (traits | elements.traits[current]) & HEADING) != 0
        hints, class_key, at = read_attributes(html, at, is_titled)
        if name == _BR:
            gap = BLANK_LINE if gap >= NEW_LINE else NEW_LINE
        elif traits & BLOCK:
            gap, passage = max(gap, _gap_around(traits)), count
        # Browsers heed the slash of <svg/> and of what is in it. To ignore it could hide the rest of the page.
        is_empty = traits & VOID or (hints & SELF_CLOSING and not traits & BLOCK and name != SCRIPT)
        if is_end:
            current = _after_end_tag(elements, current, name, traits)
        elif traits & RAW:
            at = at if is_empty else end_of_raw_text(html, at, name)
        elif not (is_empty or name in (_BODY, _HTML, _HEAD)):
            parent = _parent_for(elements, current, name, traits)
            current, element_count = element_count, element_count + 1
            traits |= hints if name == _A else hints & ~LINK
            _open(elements, current, parent, name, class_key, traits)
    return element_count, count


@helper
def _open(elements: Elements, new: int, parent: int, name: int, class_key: int, traits: int) -> None:
    traits |= elements.traits[parent] & _INHERITED if new else 0
    is_in_heading = traits & (HEADING | BLOCK) == HEADING
    if traits & CODE or is_in_heading:  # a comment in code, or a question on a button
        traits &= ~CLUTTER
    if name == _ANNOTATION and parent + 1 < new:  # a formula's TeX says more than the symbols before it
        elements.traits[parent + 1] |= UNSEEN | SURE
    elements.names[new], elements.parents[new], elements.traits[new] = name, parent, traits
    elements.kinds[new] = class_key + 31 * name if class_key else 0
    elements.blocks[new] = new if traits & BLOCK else elements.blocks[parent]


@helper
def _gap_around(traits: int) -> int:
    return BLANK_LINE if traits & PARAGRAPH else TAB if traits & CELL else NEW_LINE


@helper
def _parent_for(elements: Elements, current: int, name: int, traits: int) -> int:
    """A block ends a paragraph, and a heading, link, item, cell or row ends the last of its kind."""
    if name == _A and elements.traits[current] & LINK:
        return _close_inline(elements, current, name, BLOCK)
    block, kind = elements.blocks[current], traits & (ITEM | CELL | ROW)
    is_next_heading = traits & traits_of_tag(elements.names[block]) & HEADING
    if traits & BLOCK and (elements.names[block] == _P or is_next_heading):
        current = elements.parents[block]
    if not kind:
        return current
    return _close_block(elements, current, name, kind, LIST | TABLE if kind == ITEM else TABLE)


@helper
def _after_end_tag(elements: Elements, current: int, name: int, traits: int) -> int:
    if traits & BLOCK:
        return _close_block(elements, current, name, traits & HEADING, TABLE)
    # The end of <b> leaves the blocks in it open. If these did too, all that follows would be a link, or unseen.
    ends_blocks = name == _A or traits & (UNSEEN | CLUTTER) != 0
    return _close_inline(elements, current, name, TABLE if ends_blocks else BLOCK)


@helper
def _close_block(elements: Elements, current: int, name: int, kind: int, barrier: int) -> int:
    """The parent of the nearest open block of that name or kind. `current` if there is none within the barrier."""
    block = elements.blocks[current]
    for _ in range(_FARTHEST):
        if elements.names[block] == name or (kind and traits_of_tag(elements.names[block]) & kind):
            return int(elements.parents[block])
        if elements.traits[block] & barrier or block == ROOT:
            break
        block = elements.blocks[elements.parents[block]]
    return current


@helper
def _close_inline(elements: Elements, current: int, name: int, barrier: int) -> int:
    element = current
    for _ in range(_FARTHEST):
        if elements.names[element] == name:
            return int(elements.parents[element])
        if elements.traits[element] & barrier or element == ROOT:
            break
        element = elements.parents[element]
    return current
