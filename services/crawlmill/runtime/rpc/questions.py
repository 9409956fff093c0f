"""The annotator's answers to callers. Nothing is stored."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import lru_cache
from typing import Any

import orjson

from crawlmill.core.errors import UsageError
from crawlmill.core.yaml_text import parse_yaml, reporting_yaml_errors
from crawlmill.data.answers import Answer
from crawlmill.data.epochs import Epoch
from crawlmill.models.llm import Llm, Servers, UnansweredError
from crawlmill.models.taxonomies import TAXONOMIES
from crawlmill.stages.annotator.pages import Document
from crawlmill.stages.annotator.settings import ASKLLM, AnnotatorSettings, Question, Rewriting
from crawlmill.stages.annotator.tasks import task_of
from crawlmill.v1 import services_pb2 as pb

MOST_DOCUMENTS, MOST_TAXONOMY_BYTES = 1000, 200_000
_REMEDY = "See protos/crawlmill/v1/services.proto."


class Questions:
    def __init__(self, epoch: Epoch, servers: Servers) -> None:
        self._recipe = AnnotatorSettings.model_validate(epoch.recipe.get("annotator") or {})
        self._servers = replace(servers, patience=10)  # a caller can try again
        self._threads = ThreadPoolExecutor(servers.concurrency, "question")
        self._asker = lru_cache(16)(self._new_asker)

    def annotate(self, request: pb.AnnotateRequest) -> pb.AnnotateResponse:
        named = {each.name: each.model_dump(exclude={"share"}) for each in self._recipe.questions}
        known: dict[str, dict[str, Any]] = {name: {"taxonomy": name} for name in (*TAXONOMIES, ASKLLM)}
        known |= named
        if request.taxonomy_yaml:
            settings = {"taxonomy": _parse_taxonomy(request.taxonomy_yaml)}
        elif not (settings := known.get(request.taxonomy, {})):  # never a path, which would read our files
            raise UsageError("taxonomy", "there is no such one", f"Name one of {', '.join(known)}.")
        question = Question.checked(settings | _given(model=request.model), "the request", _REMEDY)
        results = [
            {"error": each} if isinstance(each, str) else {"probabilities": each["probabilities"]}
            for each in self._ask(question, request.documents)
        ]
        return pb.AnnotateResponse(classes=question.classes, results=results)

    def rewrite(self, request: pb.RewriteRequest) -> pb.RewriteResponse:
        usual = (
            self._recipe.rewrite.model_dump(include={*Rewriting.model_fields}) if self._recipe.rewrite else {}
        )
        given = _given(style=request.style, model=request.model) | ({"prompt": None} if request.style else {})

        def result(answer: Answer) -> dict[str, object]:
            fate = {key: answer["row"].get(key) for key in ("text", "dropped_by", "drop_detail")}
            notes = orjson.loads(answer["row"]["extra"])
            return fate | {"fidelity": notes.get("fidelity"), "generated_tokens": notes["generated_tokens"]}

        answers = self._ask(Rewriting.checked(usual | given, "the request", _REMEDY), request.documents)
        return pb.RewriteResponse(
            results=[{"error": a} if isinstance(a, str) else result(a) for a in answers]
        )

    def _ask(self, settings: Question | Rewriting, documents: Sequence[pb.Document]) -> list[Answer | str]:
        if len(documents) > MOST_DOCUMENTS:
            raise UsageError("the request", f"it has more than {MOST_DOCUMENTS:,} documents", "Split it.")
        ask = self._asker(type(settings), settings.model_dump_json())

        def attempt(document: pb.Document) -> Answer | str:
            try:
                return ask({"id": document.text[:1000], "text": document.text, "url": document.url or None})
            except UnansweredError as error:
                return str(error)

        return list(self._threads.map(attempt, documents))

    def _new_asker(self, kind: type[Question | Rewriting], stored: str) -> Callable[[Document], Answer]:
        task = task_of(kind.model_validate_json(stored))
        return task.asker(Llm(self._servers, task.model))


def _given(**fields: str) -> dict[str, str | None]:
    return {name: value for name, value in fields.items() if value}


def _parse_taxonomy(text: str) -> dict[str, object]:
    with reporting_yaml_errors("taxonomy_yaml"):
        if len(text) <= MOST_TAXONOMY_BYTES and isinstance(tree := parse_yaml(text), dict):
            return {"name": "given"} | tree
    cause = f"it is not a mapping of at most {MOST_TAXONOMY_BYTES:,} characters"
    raise UsageError("taxonomy_yaml", cause, "docs/domains.md shows the layout.")
