"""Skims HTML for a few words, many times faster than a parser. In any doubt it takes them for found."""

from collections.abc import Iterable

import numpy as np

from crawlmill.text.buffers import Bytes, Hashes
from crawlmill.text.kernel import helper, kernel
from crawlmill.text.scan import as_bytes, byte_at, find_byte

_LESS, _GREATER, _AMPERSAND, _HASH, _SPACE, _ESCAPE, _A, _X, _Z, _ZERO, _NINE = b"<>&# \x1baxz09"
_BANG, _SLASH, _QUESTION, _DASH = b"!/?-"
_SCRIPT, _STYLE, _COMMENT = map(as_bytes, ("script", "style", "!--"))
_UNSURE = -1


def word_keys(words: Iterable[str]) -> Hashes:
    """Of words in small ASCII letters. Longer ones count by their last eight."""
    return np.array([int.from_bytes(word.encode()[-8:]) for word in words], np.uint64)


def text_lacking(html: bytes, keys: Hashes, needed: int) -> bytes:
    """All the text between its tags, if the words occur there fewer than `needed` times. Otherwise nothing."""
    return _text_lacking(np.frombuffer(html, np.uint8), keys, needed).tobytes()


@kernel
def _text_lacking(html: Bytes, keys: Hashes, needed: int) -> Bytes:
    text = np.empty(len(html), np.uint8)
    at = size = found = 0
    word = joined = np.uint64(0)  # the latest letters: since a tag, and across tags as in <b>T</b>he
    while at < len(html):
        byte, after = byte_at(html, at), at + 1
        if _is_letter(byte):
            letter = np.uint64(byte | 32)
            word, joined = word << np.uint64(8) | letter, joined << np.uint64(8) | letter
        else:
            if joined:
                found += _is_among(word, keys) or _is_among(joined, keys)
            word = np.uint64(0)
            if byte == _LESS and _opens_markup(html, after):
                byte, after = _SPACE, _end_of_markup(html, after)
            else:
                joined = np.uint64(0)
            # With NUL or ESC, the charset is one in which these bytes mean something else.
            if found >= needed or after == _UNSURE or byte in (0, _ESCAPE) or _may_spell_a_letter(html, at):
                return text[:0]
        if byte > _SPACE or (size and text[size - 1] != _SPACE):
            text[size], size = max(byte, _SPACE), size + 1
        at = after
    found += _is_among(word, keys) or _is_among(joined, keys)
    return text[: size * (found < needed)]


@helper
def _is_letter(byte: int) -> bool:
    return _A <= byte | 32 <= _Z


@helper
def _is_among(word: np.uint64, keys: Hashes) -> bool:
    is_found = False
    for index in range(len(keys)):
        is_found |= keys[index] == word
    return is_found


@helper
def _opens_markup(html: Bytes, at: int) -> bool:
    return at < len(html) and (
        _is_letter(byte_at(html, at)) or byte_at(html, at) in (_BANG, _SLASH, _QUESTION)
    )


@helper
def _is_named(html: Bytes, at: int, name: Bytes) -> bool:
    """In either case."""
    is_same = at + len(name) < len(html)
    for index in range(len(name)):
        is_same = is_same and byte_at(html, at + index) | 32 == name[index]
    return is_same


@helper
def _end_of_markup(html: Bytes, at: int) -> int:
    """Past a tag, a comment, or a whole script or style sheet. `at` follows its `<`."""
    end = find_byte(html, at, len(html), _GREATER)
    if _is_named(html, at, _COMMENT):
        while end < len(html) and byte_at(html, end - 1) not in (_DASH, _BANG):
            end = find_byte(html, end + 1, len(html), _GREATER)
    elif end < len(html) and byte_at(html, end - 1) != _SLASH:
        if _is_named(html, at, _SCRIPT) and _ends_name(html, at + len(_SCRIPT)):
            end = _closing(html, end, _SCRIPT)
        elif _is_named(html, at, _STYLE) and _ends_name(html, at + len(_STYLE)):
            end = _closing(html, end, _STYLE)
    return end + 1 if end < len(html) else _UNSURE


@helper
def _ends_name(html: Bytes, at: int) -> bool:
    return bool(byte_at(html, at) <= _SPACE or byte_at(html, at) == _GREATER)


@helper
def _closing(html: Bytes, at: int, name: Bytes) -> int:
    """The `>` of the next end tag of that name."""
    while at < len(html) and not (_is_named(html, at + 2, name) and byte_at(html, at + 1) == _SLASH):
        at = find_byte(html, at + 1, len(html), _LESS)
    return find_byte(html, at, len(html), _GREATER)


@helper
def _may_spell_a_letter(html: Bytes, at: int) -> bool:
    """As &#116; and &#x74; do."""
    if byte_at(html, at) != _AMPERSAND or at + 3 >= len(html) or byte_at(html, at + 1) != _HASH:
        return False
    base = 16 if byte_at(html, at + 2) | 32 == _X else 10
    code, at = 0, at + 2 + (base == 16)
    while at < len(html) and code < 128:
        byte = byte_at(html, at)
        digit = (
            byte - _ZERO if _ZERO <= byte <= _NINE else (byte | 32) - _A + 10 if _is_letter(byte) else base
        )
        if digit >= base:
            break
        code, at = code * base + digit, at + 1
    return code < 128 and _is_letter(code)
