"""The filters' section of a recipe. A value exactly at a limit passes, unless its field says otherwise."""

from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    StringConstraints,
    model_validator,
)

from crawlmill.core.settings import Settings, unless_default
from crawlmill.models.fetch import BUILT_IN_DETECTOR

FILE_ARGUMENTS = ("banlist_from_fname", "model_filename", "tokenizer_filename")  # of steps

Share = Annotated[float, Field(ge=0, le=1)]
NgramSize = Annotated[int, Field(ge=2, le=32)]
Word = Annotated[str, StringConstraints(to_lower=True, pattern=r"^\S+$")]
Phrase = Annotated[str, StringConstraints(to_lower=True, pattern=r"^\S([^\n]*\S)?$")]


class BanList(Settings):
    entries: tuple[Phrase, ...] = ()
    files: tuple[str, ...] = ()  # references to UTF-8 files with an entry on each line


class UrlSettings(Settings):
    """Steps 2 to 5."""

    domains: BanList = BanList()
    strict_terms: BanList = BanList()  # anywhere in the URL, once its dots and hyphens are gone
    hard_terms: BanList = BanList()  # as a whole word
    soft_terms: BanList = BanList()  # as whole words, several of them
    max_soft_terms: NonNegativeInt = 1  # distinct ones


class ExplicitSettings(Settings):
    """A family of terms scores 2 if only adult sites use it, and 1 if it is merely crude."""

    max_url_score: NonNegativeInt = 3
    max_text_score: NonNegativeInt = 4
    max_terms_per_kb: NonNegativeFloat = 2  # a text is dropped only if it passes this limit too


class CleanupSettings(Settings):
    """Steps 6 and 7."""

    remove_urls: bool = True
    max_newlines: PositiveInt | None = Field(default=2, le=100)  # in a row


class LanguageSettings(Settings):
    """Steps 8 and 9."""

    model: str = BUILT_IN_DETECTOR
    keep: str = "en"
    min_probability: float = Field(default=0.65, ge=0, lt=1)  # a text needs more than this


class HeuristicSettings(Settings):
    """Steps 10 to 17: Gopher's rules."""

    language: str = "en"  # that the stop words and limits are meant for
    min_words: NonNegativeInt = 50
    max_words: PositiveInt = 100_000
    min_mean_word_length: NonNegativeFloat = 3  # characters
    max_mean_word_length: NonNegativeFloat = 10
    max_symbols_per_word: NonNegativeFloat = 0.1
    max_bullet_lines: Share = 0.9
    max_ellipsis_lines: Share = 0.3
    max_words_without_letter: Share = 0.2
    stop_words: tuple[Word, ...] = ("the", "be", "to", "of", "and", "that", "have", "with")
    min_stop_words: NonNegativeInt = 2
    max_repeated_lines: Share = 0.3
    max_repeated_paragraphs: Share = 0.3
    max_repeated_line_characters: Share = 0.2
    max_repeated_paragraph_characters: Share = 0.2
    # By n. Occurrences may overlap, so the top n-gram's share can exceed 1.
    max_top_ngram_characters: dict[NgramSize, NonNegativeFloat] = Field(default={2: 0.2, 3: 0.18, 4: 0.16})
    max_repeated_ngram_characters: dict[NgramSize, Share] = Field(
        default={5: 0.15, 6: 0.14, 7: 0.13, 8: 0.12, 9: 0.11, 10: 0.1}
    )

    @model_validator(mode="after")
    def _can_keep_something(self) -> Self:
        if self.min_words > self.max_words or self.min_mean_word_length > self.max_mean_word_length:
            raise ValueError("a minimum is above its maximum, which would drop every document")
        if self.min_stop_words and not self.stop_words:
            raise ValueError("stop_words is empty, which would drop every document; set min_stop_words to 0")
        return self


class LineEditSettings(Settings):
    """Steps 18 to 26."""

    language: str = "en"  # of the counter words and the phrases
    max_uppercase: Share = 0.5  # of a line's characters
    max_digits: Share = 0.999999
    counter_words: tuple[Word, ...] = (
        *("likes", "shares", "comments", "retweets", "reposts", "quotes"),
        *("bookmarks", "upvotes", "downvotes", "downloads", "views", "followers"),
    )
    min_line_words: NonNegativeInt = 2
    phrases_anywhere: tuple[Phrase, ...] = ("items in cart",)
    phrases_at_end: tuple[Phrase, ...] = ("read more...",)
    phrases_at_start: tuple[Phrase, ...] = ("sign-in",)
    max_phrase_line_words: NonNegativeInt = 10  # longer lines keep their phrases
    max_removed_words: Share = 0.05


class PersonalDataSettings(Settings):
    """What takes the place of each kind of address. Null leaves it."""

    email: str | None = "[email]"
    ip: str | None = "[ip]"


def _checked_step(step: dict[str, Any]) -> dict[str, Any]:
    from crawlmill.stages.ingest.filters.steps.catalogue import arguments_of  # it brings numba with it

    arguments_of(step)
    return step


class FilterSettings(Settings):
    """The sections run in this order. A null section is switched off."""

    urls: UrlSettings | None = UrlSettings()
    explicit: ExplicitSettings | None = ExplicitSettings()
    cleanup: CleanupSettings | None = CleanupSettings()
    language: LanguageSettings | None = LanguageSettings()
    heuristics: HeuristicSettings | None = HeuristicSettings()
    line_edits: LineEditSettings | None = LineEditSettings()
    steps: tuple[Annotated[dict[str, Any], AfterValidator(_checked_step)], ...] = unless_default(())
    personal_data: PersonalDataSettings | None = unless_default(None)
    dclm_defects: bool = False  # decide exactly as DCLM's code does, where that is not what it meant

    @model_validator(mode="after")
    def _languages_agree(self) -> Self:
        for name, rules in (("heuristics", self.heuristics), ("line_edits", self.line_edits)):
            if self.language and rules and rules.language != self.language.keep:
                raise ValueError(
                    f"language.keep is '{self.language.keep}', but {name} is meant for '{rules.language}'; "
                    f"give {name} that language's words and set {name}.language, or set {name} to null"
                )
        return self

    def files(self) -> list[str]:
        """The reference of every model and list file that these settings use."""
        urls, language = self.urls, self.language
        lists = (urls.domains, urls.strict_terms, urls.hard_terms, urls.soft_terms) if urls else ()
        models = [language.model] if language and language.model != BUILT_IN_DETECTOR else []
        models += [step[key] for step in self.steps for key in FILE_ARGUMENTS if step.get(key)]
        return [*(file for ban_list in lists for file in ban_list.files), *models]
