"""REWIRE's step for one document: prompt, generate, and keep only what is usable."""

import json
import logging
import re
from collections.abc import Callable

import pyarrow as pa

from crawlmill.core.files import digest_of
from crawlmill.core.rows import STRING
from crawlmill.data.answers import Answer
from crawlmill.models.llm import Llm, Messages, Reply
from crawlmill.stages.annotator.fidelity import fidelity, word_ranks
from crawlmill.stages.annotator.outputs import UnusableError, improved_text, is_tagged, without_tags
from crawlmill.stages.annotator.pages import Document, ask_fitted, fenced, room_for_page
from crawlmill.stages.annotator.settings import Rewriting
from crawlmill.stages.annotator.styles import PROMPTS

log = logging.getLogger(__name__)

COLUMNS = ("url", "date", "extra", "language", "source")  # of a document, that its rewrite keeps
_PLACE = re.compile(r"\{(?:page|text|document)\}|\[TEXT\]")


class Rewriter:
    schema = pa.schema(
        [("id", STRING), ("prompt_tokens", pa.int32()), ("generated_tokens", pa.int32()), ("chosen", STRING)]
    )

    def __init__(self, settings: Rewriting) -> None:
        self.settings, self.model = settings, settings.model
        self._prompt = (settings.prompt or PROMPTS[settings.style]).strip()
        # Limits and the floor are left out: a document is not paid for again because one was adjusted.
        self.digest = digest_of(settings.model, self._prompt, float(settings.temperature), settings.top_p)

    def blank_prompts(self) -> list[Messages]:
        return [self._messages("")]

    def asker(self, llm: Llm) -> Callable[[Document], Answer]:
        settings = self.settings
        word_ranks()  # a failed download must come before anything is paid for
        most = min(settings.max_tokens, llm.context // 2)
        if most < settings.max_tokens:
            log.warning("The server's context of %d tokens leaves %d for each rewrite.", llm.context, most)
        room = room_for_page(llm, self._messages(""), most)

        def ask(document: Document) -> Answer:
            def generate(shown: str) -> tuple[str, Reply]:
                # No seed: it crashes vLLM 0.32 on a CPU, and the answer is stored anyway.
                sampling = {"temperature": settings.temperature, "top_p": settings.top_p}
                return shown, llm.generate(self._messages(shown), max_tokens=most, **sampling)

            page = without_tags(document["text"])
            return self._answer(document, *ask_fitted(llm, page, settings.max_characters, room, generate))

        return ask

    def _messages(self, page: str) -> Messages:
        before, *after = _PLACE.split(self._prompt, 1)
        content = before + fenced(page) + after[0] if after else f"{before}\n\n{fenced(page)}"
        return [{"role": "user", "content": content}]

    def _answer(self, document: Document, shown: str, reply: Reply) -> Answer:
        cost = {"generated_tokens": reply.generated_tokens, "chosen": document.get("chosen", "random")}
        style = "own" if self.settings.prompt else self.settings.style
        notes: dict[str, object] = {
            "rewrite_task": self.digest,
            "generator": self.model,
            "rewrite_style": style,
            **cost,
        }
        notes["parent_source"] = document.get("source")
        try:
            text = improved_text(reply, is_tagged(self._prompt), shown)
            notes["fidelity"] = score = round(fidelity(shown, text), 4)
            if score < self.settings.min_fidelity:
                raise UnusableError("low_fidelity", f"{score:.2f}, under {self.settings.min_fidelity:g}")
            fate = {"text": text}
        except UnusableError as error:
            fate = {"dropped_by": error.reason, "drop_detail": error.detail}
        # The input's own columns stay, so that a condition on a licence, say, holds for rewrites too.
        extra = json.dumps(json.loads(document.get("extra") or "{}") | notes)
        date = document.get("date") and document["date"].isoformat()
        row = {
            "url": document["url"],
            "date": date,
            "extra": extra,
            "language": document.get("language"),
            **fate,
        }
        return {"id": document["id"], "prompt_tokens": reply.prompt_tokens, **cost, "row": row}
