"""Chooses a page's main text: the element with the most prose and least else, without the clutter in it."""

import numpy as np

from crawlmill.text.buffers import Flags
from crawlmill.text.html.names import (
    ASIDE,
    CELL,
    CLUTTER,
    HEADING,
    ITEM,
    LINK,
    LIST,
    MAIN,
    PARAGRAPH,
    UNSEEN,
    VERBATIM,
)
from crawlmill.text.html.outline import ROOT, Elements, Pieces
from crawlmill.text.html.trees import Amounts, ancestry, totals, with_descendants

# Sizes are bytes without spaces.
PROSE = 60  # a passage with so much outside links
SHORT_TEXT = 500
# What prose counts for under a hint against it, when the hint is put to the test.
CLUTTER_WEIGHT, UNSEEN_WEIGHT = 0.3, 0.1
NOISE_COST = 0.3  # of a link's or clutter's byte, where another byte earns 1
PASSAGE_COST = 10
MAIN_BONUS = 1.1
_MOST_LOOKS = 8  # it keeps the time linear


def choose(elements: Elements, pieces: Pieces) -> Flags:
    traits, sizes = elements.traits[pieces.elements], pieces.sizes.astype(np.float64)
    is_link = traits & (LINK | HEADING) == LINK
    is_prose = (_in_passage(pieces, sizes * ~is_link) >= PROSE) | (traits & VERBATIM != 0)
    is_seen, is_clean = _without_clutter(elements, pieces, sizes * (is_prose & ~is_link))
    sizes *= is_seen
    is_inside = _best_element(elements, pieces, sizes, is_clean, is_link & ~is_prose)
    is_chosen = is_seen & is_clean & is_inside
    return _without_margins(elements, pieces, is_chosen, is_prose)


def _in_passage(pieces: Pieces, amounts: Amounts) -> Amounts:
    return np.asarray(np.bincount(pieces.passages, amounts)[pieces.passages], np.float64)


def _without_clutter(elements: Elements, pieces: Pieces, prose: Amounts) -> tuple[Flags, Flags]:
    """The pieces that a reader sees, and those that are no clutter."""
    hints = elements.traits * ~_misjudged(elements, pieces, prose)

    def outside(trait: int) -> Flags:
        return ~with_descendants(elements.parents, hints & trait != 0)[pieces.elements]

    is_seen, is_clean, is_in_body = outside(UNSEEN), outside(CLUTTER), outside(ASIDE)
    left, possible = prose[is_seen & is_clean].sum(), prose[is_seen & is_in_body].sum()
    if left < min(possible / 5, 3 * SHORT_TEXT):  # this page uses its classes in another sense
        is_clean = is_in_body
    # Passages stay or go whole, so no sentence loses a word for its class.
    return is_seen, _in_passage(pieces, pieces.sizes * is_seen * (is_clean - 0.5)) > 0


def _misjudged(elements: Elements, pieces: Pieces, prose: Amounts) -> Flags:
    """Hints do not hold for the page's main body of prose, nor for elements that look as those around it do.

    An article may be in a `has-sidebar`, and each post of a forum is a `comment`.
    """
    is_unseen, is_clutter = elements.traits & UNSEEN != 0, elements.traits & CLUTTER != 0
    is_apart = is_unseen | is_clutter
    weights = (
        np.where(with_descendants(elements.parents, is_unseen), UNSEEN_WEIGHT, CLUTTER_WEIGHT) * is_apart
    )
    weights[ROOT] = 1
    bulk = (totals(elements.parents, pieces.elements, prose, is_apart) * weights).argmax()
    is_misjudged = ancestry(elements.parents, bulk)
    for look in set(elements.looks[is_misjudged & is_clutter][-_MOST_LOOKS:]) - {0}:
        is_misjudged |= (elements.looks == look) & ~is_unseen
    return is_misjudged


def _best_element(
    elements: Elements, pieces: Pieces, sizes: Amounts, is_clean: Flags, is_menu: Flags
) -> Flags:
    """Its pieces, less any list of nothing but links."""

    def total(amounts: Amounts) -> Amounts:
        return totals(elements.parents, pieces.elements, amounts, np.zeros(len(elements.parents), np.bool_))

    clean = sizes * is_clean
    gains = np.where(is_clean & ~is_menu, sizes, -NOISE_COST * sizes)
    gains -= PASSAGE_COST * clean / np.maximum(_in_passage(pieces, clean), 1)
    held, best = total(clean), int((total(gains) * np.where(elements.traits & MAIN, MAIN_BONUS, 1)).argmax())
    best = best if held[best] >= SHORT_TEXT else ROOT
    is_best = np.arange(len(held)) == best
    is_link_list = (elements.traits & LIST != 0) & (total(clean * is_menu) > 0.9 * held) & (held < held[best])
    is_inside = with_descendants(elements.parents, is_best) & ~with_descendants(
        elements.parents, is_link_list
    )
    return is_inside[pieces.elements]


def _without_margins(elements: Elements, pieces: Pieces, is_chosen: Flags, is_prose: Flags) -> Flags:
    """Bare short lines around the prose are mostly bylines and buttons, unless they are a quarter of the text."""
    if len(places := np.flatnonzero(is_chosen & is_prose)):
        first, stop, sizes = places[0], places[-1] + 1, pieces.sizes * is_chosen
        if 4 * sizes[first:stop].sum() > 3 * sizes.sum():
            traits = elements.traits[elements.blocks[pieces.elements]]
            is_chosen[:first] &= traits[:first] & PARAGRAPH != 0
            is_chosen[stop:] &= (traits[stop:] & (ITEM | CELL | PARAGRAPH) != 0) & (
                traits[stop:] & HEADING == 0
            )
    return is_chosen
