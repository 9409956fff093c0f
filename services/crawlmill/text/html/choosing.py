"""Chooses a page's main text: the element with the most prose and least else, without the clutter in it."""

import numpy as np

from crawlmill.text.buffers import Flags
from crawlmill.text.html.names import (
    CELL,
    CLUTTER,
    HEADING,
    ITEM,
    LINK,
    LIST,
    MAIN,
    PARAGRAPH,
    SURE,
    UNSEEN,
    VERBATIM,
)
from crawlmill.text.html.outline import ROOT, Elements, Pieces
from crawlmill.text.html.trees import Amounts, ancestry, totals, with_descendants

# Sizes are bytes without spaces.
PROSE = 60  # a passage with so much outside links
SHORT_TEXT = 500
# What a byte counts for when hints are put to the test: in a short passage, in clutter, and unseen.
SHORT_WEIGHT, CLUTTER_WEIGHT, UNSEEN_WEIGHT = 0.3, 0.3, 0.1
NOISE_COST = 0.3  # of a short link's or short clutter's byte, where another byte earns 1
PASSAGE_COST = 10
MAIN_BONUS = 1.1
_MOST_KINDS = 8  # it keeps the time linear


def choose(elements: Elements, pieces: Pieces) -> Flags:
    traits, sizes = elements.traits[pieces.elements], pieces.sizes.astype(np.float64)
    is_link = traits & (LINK | HEADING) == LINK
    is_prose = (_in_passage(pieces, sizes * ~is_link) >= PROSE) | (traits & VERBATIM != 0)
    worth = sizes * ~is_link * np.where(is_prose, 1, SHORT_WEIGHT)
    is_seen, is_clean = _without_clutter(elements, pieces, worth)
    sizes *= is_seen
    is_inside = _best_element(elements, pieces, sizes, is_clean, is_link & ~is_prose, is_prose)
    is_chosen = is_seen & is_clean & is_inside
    return _without_margins(elements, pieces, is_chosen, is_prose)


def _in_passage(pieces: Pieces, amounts: Amounts) -> Amounts:
    return np.asarray(np.bincount(pieces.passages, amounts)[pieces.passages], np.float64)


def _without_clutter(elements: Elements, pieces: Pieces, worth: Amounts) -> tuple[Flags, Flags]:
    """The pieces that a reader sees, and those that are no clutter."""
    hints = elements.traits * ~_misjudged(elements, pieces, worth)

    def outside(traits: int) -> Flags:
        return ~with_descendants(elements.parents, hints & traits == traits)[pieces.elements]

    is_seen, is_clean = outside(UNSEEN), outside(CLUTTER)
    left = worth[is_seen & is_clean].sum()
    if left < 3 * SHORT_TEXT:
        by_tags = outside(UNSEEN | SURE), outside(CLUTTER | SURE)
        if 5 * left < worth[by_tags[0] & by_tags[1]].sum():  # this page uses its attributes in another sense
            is_seen, is_clean = by_tags
    # Passages stay or go whole, so no sentence loses a word for its class.
    return is_seen, _in_passage(pieces, pieces.sizes * is_seen * (is_clean - 0.5)) > 0


def _misjudged(elements: Elements, pieces: Pieces, worth: Amounts) -> Flags:
    """Hints do not hold for the page's main body of text, nor for elements of the same kind as those around it.

    An article may be in a `has-sidebar`, and each post of a forum is a `comment`.
    """
    is_unseen, is_clutter = elements.traits & UNSEEN != 0, elements.traits & CLUTTER != 0
    is_apart = is_unseen | is_clutter
    weights = (
        np.where(with_descendants(elements.parents, is_unseen), UNSEEN_WEIGHT, CLUTTER_WEIGHT) * is_apart
    )
    weights[ROOT] = 1
    bulk = (totals(elements.parents, pieces.elements, worth, is_apart) * weights).argmax()
    is_misjudged = ancestry(elements.parents, bulk)
    for kind in set(elements.kinds[is_misjudged & is_clutter][-_MOST_KINDS:]) - {0}:
        is_misjudged |= (elements.kinds == kind) & ~is_unseen
    return is_misjudged


def _best_element(
    elements: Elements, pieces: Pieces, sizes: Amounts, is_clean: Flags, is_menu: Flags, is_prose: Flags
) -> Flags:
    """Its pieces, less any list of nothing but links."""

    def total(amounts: Amounts) -> Amounts:
        return totals(elements.parents, pieces.elements, amounts, np.zeros(len(elements.parents), np.bool_))

    clean = sizes * is_clean
    # Clutter that is prose costs nothing, or the comments on each answer would keep a thread apart.
    gains = np.where(is_prose | is_clean & ~is_menu, clean, -NOISE_COST * sizes)
    gains -= PASSAGE_COST * clean / np.maximum(_in_passage(pieces, clean), PASSAGE_COST)
    held, best = total(clean), int((total(gains) * np.where(elements.traits & MAIN, MAIN_BONUS, 1)).argmax())
    best = best if held[best] >= SHORT_TEXT else ROOT
    is_best = np.arange(len(held)) == best
    is_link_list = (elements.traits & LIST != 0) & (total(clean * is_menu) > 0.9 * held) & (held < held[best])
    is_inside = with_descendants(elements.parents, is_best) & ~with_descendants(
        elements.parents, is_link_list
    )
    return is_inside[pieces.elements]


def _without_margins(elements: Elements, pieces: Pieces, is_chosen: Flags, is_prose: Flags) -> Flags:
    """Short lines around the prose are mostly bylines and buttons, unless they are a quarter of the text."""
    places, sizes = np.flatnonzero(is_chosen & is_prose), pieces.sizes * is_chosen
    if not len(places) or 4 * sizes[places[0] : places[-1] + 1].sum() <= 3 * sizes.sum():
        return is_chosen
    first, last, blocks = places[0], places[-1], elements.blocks[pieces.elements]
    traits, parents = elements.traits[blocks], elements.parents[blocks]
    is_typeset = traits & (PARAGRAPH | ITEM | CELL) != 0
    is_ending = is_typeset | (parents == parents[last])  # some editors make a <div> of each line
    is_chosen[:first] &= is_typeset[:first]
    is_chosen[last + 1 :] &= is_ending[last + 1 :]
    end = np.flatnonzero(is_chosen & (is_prose | (traits & HEADING == 0)))[-1]
    is_chosen[end + 1 :] = False  # headings of what was left out
    return is_chosen
