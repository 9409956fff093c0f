import ctypes
import mmap
import random
import re

import numpy as np
import pytest
from resiliparse.parse.html import HTMLTree

from benchmarks.extraction import labelled_pages, overlap
from crawlmill.stages.ingest.readers.extractors import EXTRACTORS
from crawlmill.text.html.main_text import as_text, main_text
from crawlmill.text.html.outline import outline

STORY = [
    f"Paragraph {n} tells at some length how the river leaves the hills and carries silt to the plain."
    for n in range(9)
]
ARTICLE, TEXT = "".join(f"<p>{line}</p>" for line in STORY), "\n\n".join(STORY)
OTHER = "<p>These words are as long as those of a real paragraph, but they belong to something else on the page.</p>"
MENU = f"<ul>{'<li><a href=/about/>About us</a>' * 9}</ul>"
FRAGMENTS = [
    *[
        "<p>",
        "</p>",
        "<div",
        "</div>",
        "<b>",
        "</b>",
        "<br/>",
        "<li>",
        "<a href=",
        "</a>",
        "<pre>",
        "</pre>",
        "<h1>",
    ],
    *["<script>", "</script>", "<SCRIPT ", "</script", "<style>", "</style>", "<textarea>", "</textarea>"],
    *[
        "<!--",
        "-->",
        "--!>",
        "-",
        "<!",
        "<?",
        "</",
        "<",
        ">",
        "/",
        "=",
        "'",
        '"',
        " ",
        "\n",
        "word",
        "é",
        "\xa0",
    ],
    *["&amp;", "&nbsp;", "&#233;", " class=", " style=", " aria-hidden="],
]


def whole_text(html):
    data = np.frombuffer(html, np.uint8)
    elements, pieces = outline(data)
    return as_text(data, elements, pieces, np.ones(len(pieces.starts), bool))


def parsed_text(html):
    tree = HTMLTree.parse(f"<body>{html}")
    for node in list(tree.document.query_selector_all("iframe,noembed,noframes,script,style,textarea,title")):
        node.decompose()
    return tree.body.text


def visible(text):
    return re.sub(r"[\s\0- ]", "", text)


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("a\n  <b>b</b>c <i> d</i>&nbsp;\xa0e", "a bc d e"),
        ("<h1>a</h1><p>b<br>c<br> <br>d<p>&nbsp;<p>e", "a\n\nb\nc\n\nd\n\ne"),
        ("<div>a</div><div>b</div><ul><li>c<li>d</ul>e", "a\nb\n\nc\nd\n\ne"),
        ("<table><tr><th>a<th>b<tr><td>c</td> <td>d</table>", "a\tb\nc\td"),
        ("a<pre>\nif b:\r\n    <i>c</i>\n\n\t<i>d</i>\n</pre>e  f", "a\n\nif b:\n    c\n\n\td\n\ne f"),
        ("1 < 2 &amp;lt; &eacute;&#x41;&#150; &nonsense; R&D", "1 < 2 &lt; éA– &nonsense; R&D"),
        ("a&#" + "9" * 5000 + "b", "a\ufffdb"),
        ("<title>no</title><a title='>no' href=x>a</a><!-- <p>no -->b<?no?>", "ab"),
        ("a<script><!-- write('<script>no</script>no') --></script>b<style>p{}</STYLE >c", "abc"),
        ("<svg><title/></svg>a<iframe src='x'/>b<script/>no</script>c", "abc"),
        ("<pre>a\rb\r\rc</pre>", "a\nb\n\nc"),
        ("a<script>no", "a"),
        ("a<p title='no", "a"),
    ],
)
def test_text_is_laid_out_as_a_browser_shows_it(html, text):
    assert whole_text(html.encode()) == text


@pytest.mark.parametrize(
    "html",
    [
        f"{MENU}<div>{ARTICLE}</div>{MENU}",
        f"<nav>{OTHER}</nav><main>{ARTICLE}</main><footer>{OTHER}</footer>",
        f"<div>By someone</div>{ARTICLE}<div><div>Print this</div></div><h2>More</h2>",
        f"<article>{ARTICLE}<div class='x relatedPosts'>{OTHER}</div>{MENU}</article>",
        f"{ARTICLE}<ol id=comments>{f'<li class=comment>{OTHER * 2}' * 9}</ol>",
        f"{ARTICLE}<div hidden>{OTHER}</div><div style='top:0;display: none'>{OTHER}</div><svg><text>no</text></svg>",
        f"<div class=has-sidebar>{ARTICLE}<div class=sidebar>{OTHER}</div></div>",
        f"<div class='post category-social-media hentry'>{ARTICLE}</div>".join(
            [f"<div class=ad>{OTHER}</div>"] * 2
        ),
        "".join(f"<div hidden id=S:{n}><p>{line}</div>" for n, line in enumerate(STORY)),
        f"<div>Loading</div><noscript>{ARTICLE}</noscript>",
        "".join(f"<div class=comment>{line}</div><p>" for line in STORY),
        f"<button>Never closed{ARTICLE}",
        f"<div><a href=/><div>Home</a></div><table><tr><td class=menu>{OTHER}</div><td><font>{ARTICLE}",
        f"<ul><li class=ad>{OTHER}<li>{ARTICLE}</ul>",
        f"<p class=meta>Today<div>{ARTICLE}</div>",
    ],
)
def test_the_main_text_is_found(html):
    assert main_text(html.encode()) == TEXT


@pytest.mark.parametrize(
    ("html", "text"),
    [
        (
            "<p>Ask <a class=author href=x>Ada</a> about it<span hidden>, not this</span>.",
            "Ask Ada about it.",
        ),
        ("<pre>x = 1  <i class=hljs-comment># at first</i></pre>", "x = 1  # at first"),
        ("<ul><li>Salt<li>Two eggs</ul>", "Salt\nTwo eggs"),
        ("<p>The end.</p>", "The end."),
        ("<div>and miles</div><div>to go&#xa0;on</div>", "and miles\nto go on"),
        (f"<table>{'<tr><td>1950<td>4.2' * 500}</table>", "\n".join(["1950\t4.2"] * 500)),
        ("<section id=cookies><h2><b id=Social_life>Life</b></h2><p>Yes.</section>", "Life\n\nYes."),
        ("<h2><button>Why?</button></h2><p>So.</p>", "Why?\n\nSo."),
        ("<form><p class=elementor-widget>Text</p></form><textarea-box></textarea-box>", "Text"),
        (
            "<p>It is <i class=mwe-math-mathml-inline style='display: none'><math><semantics><mfrac><mn>1</mn><mn>2</mn>"
            "</mfrac><annotation-xml>no</annotation-xml><annotation>1/2</annotation></semantics></math></i>.</p>",
            "It is 1/2.",
        ),
    ],
)
def test_hints_and_short_lines_make_no_holes(html, text):
    assert main_text(f"{ARTICLE}{html}{ARTICLE}".encode()) == f"{TEXT}\n\n{text}\n\n{TEXT}"
    assert main_text(f"{ARTICLE}{html}".encode()) == f"{TEXT}\n\n{text}"


def test_short_text_is_found_in_a_wrapper_and_before_prose():
    verses = [f"Verse {n} of a poem" for n in range(60)]
    poem = f"<div class='widget Blog'><div>{'</div><div>'.join(verses)}</div></div><div class=sidebar>{OTHER}</div>"
    assert main_text(poem.encode()).splitlines() == verses
    assert main_text(f"<ul><li>Two eggs</ul>{ARTICLE}".encode()) == f"Two eggs\n\n{TEXT}"


def test_comments_do_not_keep_the_answers_of_a_thread_apart():
    answer = f"<div>{ARTICLE}<ul>{f'<li class=comment>{OTHER}' * 30}</ul></div>"
    assert main_text((answer * 2).encode()) == f"{TEXT}\n\n{TEXT}"


@pytest.mark.parametrize("seed", range(5))
def test_any_markup_has_the_characters_that_a_full_parser_finds(seed):
    rng = random.Random(seed)
    for _ in range(2000):
        html = "".join(rng.choices(FRAGMENTS, k=rng.randrange(25))) + " "
        assert visible(whole_text(html.encode())) == visible(parsed_text(html)), html


def test_nothing_past_the_end_of_a_page_is_read():
    """Each ends where memory does, so that would crash."""
    memory, rng, end = mmap.mmap(-1, 2 * mmap.PAGESIZE), random.Random(0), mmap.PAGESIZE
    assert ctypes.CDLL(None).mprotect(ctypes.byref(ctypes.c_char.from_buffer(memory), end), end, 0) == 0
    for _ in range(200):
        html = "".join(rng.choices(FRAGMENTS, k=12)).encode()
        for size in range(len(html)):
            memory[end - size : end] = html[:size]
            assert main_text(memoryview(memory).toreadonly()[end - size : end]) == main_text(html[:size])


@pytest.mark.parametrize(
    "repeated",
    [
        "<div>",
        "<b></i>",
        "<li></ul>",
        "<td><div>",
        "<a href>x",
        "<script><!--</script>",
        "<p a=",
        "<!-->",
        "<",
        "<i class=ad>x",
    ],
)
def test_the_largest_page_is_read_whatever_its_markup(repeated):
    """In quadratic time, it would never end."""
    assert main_text(f"{ARTICLE}{repeated * (4_000_000 // len(repeated))}".encode())


def test_real_pages_have_the_characters_that_a_full_parser_finds(real_data):
    for page in labelled_pages(real_data)[::4]:
        if b"<template" not in page.html:  # the parser keeps its content apart
            assert visible(whole_text(page.html)) == visible(
                parsed_text(page.html.decode(errors="replace"))
            ), page.url


def test_it_is_nearer_to_the_main_text_of_real_pages_than_resiliparse_is(real_data):
    pages = [page for page in labelled_pages(real_data) if page.is_held_out]
    native, tuned = (
        np.mean([overlap(EXTRACTORS[name](p.html), p) for p in pages], 0) for name in ("native", "tuned")
    )
    assert (native > tuned).all()
