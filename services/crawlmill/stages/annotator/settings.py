"""What an LLM is asked, and the `annotator` section of a recipe."""

from typing import Any, Literal

from pydantic import Field, field_validator

from crawlmill.core.settings import Settings
from crawlmill.models.taxonomies import Taxonomy, load_taxonomy

ASKLLM = "askllm"
Style = Literal["rewire", "faq", "tutorial", "plain"]


class Question(Settings):
    """The defaults are WebOrganizer's, but for the few orders."""

    taxonomy: Taxonomy | Literal["askllm"]
    model: str = "meta-llama/Llama-3.1-8B-Instruct"
    orders: int = Field(8, ge=1, le=10_000)  # of the classes and examples. The server caches each once.
    seed: int = Field(42, ge=0, lt=2**32)
    max_characters: int = Field(50_000, ge=100)

    @property
    def name(self) -> str:
        return self.taxonomy if isinstance(self.taxonomy, str) else self.taxonomy.name

    @property
    def classes(self) -> list[str] | None:
        return None if isinstance(self.taxonomy, str) else list(self.taxonomy.classes)

    @field_validator("taxonomy", mode="before")
    @classmethod
    def _by_name(cls, given: Any) -> Any:
        """A recipe then holds the whole taxonomy, so the services need no file."""
        return load_taxonomy(given) if isinstance(given, str) and given != ASKLLM else given


class Rewriting(Settings):
    """The generator and its sampling are REWIRE's."""

    style: Style = "rewire"
    prompt: str | None = Field(None, min_length=1)  # in place of the style's
    model: str = "meta-llama/Llama-3.3-70B-Instruct"
    temperature: float = Field(1, ge=0, le=2)
    top_p: float = Field(0.9, gt=0, le=1)
    max_tokens: int = Field(8192, ge=16)  # reasoning included
    max_characters: int = Field(50_000, ge=100)
    min_fidelity: float = Field(0.2, ge=0, le=1)


class StreamedQuestion(Question):
    share: float = Field(gt=0, le=1)  # of the fresh documents


class StreamedRewriting(Rewriting):
    share: float = Field(gt=0, le=1)
    max_quality: float | None = None  # better documents are left alone


class AnnotatorSettings(Settings):
    questions: list[StreamedQuestion] = Field([])
    rewrite: StreamedRewriting | None = None

    @property
    def tasks(self) -> list[StreamedQuestion | StreamedRewriting]:
        return [*self.questions, *filter(None, [self.rewrite])]

    @field_validator("questions")
    @classmethod
    def _names_differ(cls, questions: list[StreamedQuestion]) -> list[StreamedQuestion]:
        if len({question.name for question in questions}) < len(questions):
            raise ValueError("two have taxonomies of the same name")
        return questions
