"""What the names of tags, and the words in their attributes, tell about an element."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from crawlmill.text.buffers import Bytes, Hashes, Integers
from crawlmill.text.hashing import GOLDEN_RATIO
from crawlmill.text.kernel import helper
from crawlmill.text.lookup import build_lookup, look_up
from crawlmill.text.scan import chunk_at

VOID = 1 << 0  # has no content
RAW = 1 << 1  # its content is neither markup nor text
BLOCK = 1 << 2
PARAGRAPH = 1 << 3  # a block between blank lines
CELL = 1 << 4
ROW = 1 << 5
TABLE = 1 << 6
ITEM = 1 << 7
LIST = 1 << 8
HEADING = 1 << 9
VERBATIM = 1 << 10
LINK = 1 << 11
UNSEEN = 1 << 12  # a reader does not see its text
CLUTTER = 1 << 13  # seldom part of the main text
MAIN = 1 << 14  # often holds the main text
CODE = 1 << 15
SURE = 1 << 16  # unseen or clutter by its tag, which is surer than by its attributes
TRUSTED = 1 << 17  # its attributes say nothing against it
TITLED = 1 << 18  # its id may be made from a heading
SELF_CLOSING = 1 << 19

_TAGS = {
    VOID: "area base br col embed frame hr img input link meta param source track wbr",
    RAW: "iframe noembed noframes script style textarea title",
    BLOCK: "address article aside caption center details dialog div fieldset figcaption figure footer form header hgroup "
    "legend main nav section summary",
    BLOCK | PARAGRAPH: "blockquote hr p",
    BLOCK | PARAGRAPH | HEADING: "h1 h2 h3 h4 h5 h6",
    BLOCK | PARAGRAPH | VERBATIM: "pre",
    BLOCK | CELL: "td th",
    BLOCK | ROW: "tr",
    BLOCK | PARAGRAPH | TABLE: "table",
    BLOCK | ITEM: "dd dt li",
    BLOCK | PARAGRAPH | LIST: "dl menu ol ul",
    UNSEEN
    | SURE: "annotation-xml audio canvas datalist dialog noscript object rp rt select svg template video",
    CLUTTER | SURE: "aside button figcaption footer label nav",
    TITLED: "dt section",
    MAIN: "article main",
    CODE: "code pre",
}
_WORDS = {
    CLUTTER: """
        ad ads advert advertisement author banner breadcrumb button byline caption comment commentlist
        comments complementary consent cookie cookies copyright credit dialog disclaimer
        dropdown footer latest login menu meta modal nav navbar navigation newsletter overlay pager
        pagination popular popup promo rail recommended related respond search share sharedaddy
        sharing sidebar signup skip social sponsor sponsored subscribe subscription tags toc toolbar
        tooltip widget
    """,
    MAIN: "article content entry main post story",
    # WordPress lists a post's author and categories in its class, Elementor calls every part a widget, and
    # MediaWiki hides formulas behind pictures.
    TRUSTED: "elementor hentry mathml publish",
    TITLED: "section",
}
_LOWER_CASE = 0x2020202020202020


def key(name: str) -> int:
    """Names count by their first eight bytes, in either case."""
    return int.from_bytes(name.encode()[:8], "little") | _LOWER_CASE


@helper
def key_at(html: Bytes, start: int, stop: int) -> int:
    return np.int64(chunk_at(html, start, stop)) | _LOWER_CASE  # type: ignore[return-value]


def tag_key(name: str) -> int:
    """With the length of a longer name, so that <textarea-box> is no <textarea>."""
    return key(name) + len(name) * (len(name) > 8)


@helper
def tag_key_at(html: Bytes, start: int, stop: int) -> int:
    return key_at(html, start, stop) + (stop - start) * (stop - start > 8)


def _table(names_by_traits: dict[int, str], key: Callable[[str], int]) -> tuple[Hashes, Integers]:
    """The last traits are those of a name that is not listed."""
    traits: dict[int, int] = defaultdict(int)
    for some, names in names_by_traits.items():
        for name in names.split():
            traits[key(name)] |= some
    return build_lookup(np.array(list(traits), np.uint64) * GOLDEN_RATIO), np.array([*traits.values(), 0])


_TAG_SLOTS, _TAG_TRAITS = _table(_TAGS, tag_key)
_WORD_SLOTS, _WORD_TRAITS = _table(_WORDS, key)


@helper
def traits_of_tag(name: int) -> int:
    return int(_TAG_TRAITS[look_up(_TAG_SLOTS, np.uint64(name) * GOLDEN_RATIO)])


@helper
def traits_of_word(word: int) -> int:
    return int(_WORD_TRAITS[look_up(_WORD_SLOTS, np.uint64(word) * GOLDEN_RATIO)])
