"""Puts a crawled page into a prompt, as text and within the context."""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

import pyarrow as pa
import xxhash

from crawlmill.core.errors import UsageError
from crawlmill.data.answers import Answer
from crawlmill.models.llm import Llm, Messages, TooLongError

Document = dict[str, Any]
"""A row of the pool, with at least `id`, `url` and `text`."""
Result = TypeVar("Result")

CUT_MARK = "\n[The page is cut here.]"
FEWEST_TOKENS = 64  # of a page, for it to be worth asking about
_URL_CHARACTERS = 200
_SPARE_TOKENS = 16  # tokens merge differently where texts join


class Task(Protocol):
    """One thing to ask about any number of documents."""

    model: str
    digest: str  # changes whenever the answers would
    schema: pa.Schema  # of an answer

    def blank_prompts(self) -> list[Messages]:
        """Each different beginning of a prompt, with an empty page."""

    def asker(self, llm: Llm) -> Callable[[Document], Answer]: ...


def fenced(text: str, url: str | None = None) -> str:
    """The fence is named after the content's hash, so a page cannot hold its own closing line."""
    page = f"URL: {' '.join(url[:_URL_CHARACTERS].split())}\n\n{text}" if url else text
    name = f"page-{xxhash.xxh32_hexdigest(page.encode())}"
    return f"<{name}>\n{page}\n</{name}>"


def room_for_page(llm: Llm, blank: Messages, answer_tokens: int) -> int:
    room = llm.context - llm.prompt_size(blank) - answer_tokens - _SPARE_TOKENS
    if room < FEWEST_TOKENS:
        cause = f"its context of {llm.context:,} tokens leaves no room for a page after the prompt"
        raise UsageError(llm.url, cause, "Raise vLLM's --max-model-len, or shorten the prompt.")
    return room


def ask_fitted(llm: Llm, text: str, characters: int, room: int, ask: Callable[[str], Result]) -> Result:
    """`ask` gets as much of the text as fits, and half as much whenever the server finds it too long."""
    shown = llm.as_plain_text(text[:characters])
    is_cut = len(text) > characters
    while True:
        try:
            fitting = llm.cut(shown, room)
            is_cut, shown = is_cut or len(fitting) < len(shown), fitting
            return ask(shown + CUT_MARK * is_cut)
        except TooLongError:
            if len(shown) < FEWEST_TOKENS:
                raise
            is_cut, shown = True, shown[: len(shown) // 2]
