"""DCLM's filters, by its names and with its arguments."""

from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field
from xxhash import xxh3_64_intdigest

from crawlmill.stages.ingest.filters import measures
from crawlmill.stages.ingest.filters.heuristics import Heuristics, gopher_rules
from crawlmill.stages.ingest.filters.measures import share
from crawlmill.stages.ingest.filters.settings import HeuristicSettings, NgramSize, Share
from crawlmill.stages.ingest.filters.steps import parts
from crawlmill.stages.ingest.filters.steps.parts import Location, Splitter, keep_if, within
from crawlmill.stages.ingest.filters.survivors import Step, Survivors
from crawlmill.stages.ingest.filters.urls import domain_rule, exact_authority, term_rule
from crawlmill.text.counts import count
from crawlmill.text.segments import measure_segments


def _gopher(*reasons: str, **limits: Any) -> Step:
    rules = gopher_rules(HeuristicSettings.model_construct(None, **limits))
    return Heuristics([rule for rule in rules if rule.reason in reasons])


def url_substring_filter(
    banlist: str | list[str] | None = None,
    banlist_from_fname: str | None = None,
    ignore_chars: list[str] | None = None,
    num_banned_substrs: Annotated[int, Field(ge=1)] = 1,
    exact_domain_match: bool = False,
    match_substrings: bool = True,
    case_sensitive: bool = False,
) -> Step:
    entries, ignored = parts.banned(banlist, banlist_from_fname, case_sensitive), ignore_chars or ()
    if exact_domain_match:
        return domain_rule(entries, partial(exact_authority, ignored=ignored), case_sensitive)
    allowed = num_banned_substrs - 1
    return term_rule(
        "url_term",
        entries,
        whole_words=not match_substrings,
        allowed=allowed,
        ignored=ignored,
        keeps_case=case_sensitive,
    )


def language_filter(
    keep_languages: list[str], key: str = "language_id_whole_page_langdetect", threshold: float = 0
) -> Step:
    def apply(survivors: Survivors) -> None:
        found = _required(survivors, key)
        fails = [
            not any(_certainty(each.get(name, -1)) > threshold for name in keep_languages) for each in found
        ]
        survivors.drop_where("other_language", np.array(fails, bool), lambda place: str(found[place]))

    return apply


def _certainty(found: Any) -> Any:
    """Of a page, or the mean over its sentences."""
    return found["average_probability"] if isinstance(found, dict) else found


def quality_filter(
    key: str = "fasttext_hq_prob",
    threshold: float = 0,
    lower_better: bool = False,
    key_must_exist: bool = True,
) -> Step:
    def apply(survivors: Survivors) -> None:
        values = np.array(_required(survivors, key) if key_must_exist else survivors.recall(key), float)
        passes = values <= threshold if lower_better else values >= threshold
        survivors.drop_where("low_score", ~passes, lambda place: f"{key}: {values[place]:g}")

    return apply


def random_sampling_filter(keep_probability: Share = 0.1) -> Step:
    """By the text's hash, so that a replay decides alike."""

    def apply(survivors: Survivors) -> None:
        survivors.draws += 1
        lots = [
            xxh3_64_intdigest(text.encode(), survivors.draws) / 2**64 for text in survivors.texts.to_pylist()
        ]
        survivors.drop_where("not_sampled", np.array(lots) >= keep_probability, lambda _: "by lot")

    return apply


def page_length_filter(
    length_type: Literal["char", "word", "sentence", "line", "paragraph"],
    min_length: int = 1,
    max_length: int | None = None,
    model: Splitter = "fasttext",
    ignore_punctuation: bool = False,
    ignore_whitespace: Literal[True] = True,
    tokenizer: Literal["blingfire", "nltk"] = "blingfire",
    tokenizer_lang: str | None = None,
) -> Step:
    measure = {
        "char": pc.utf8_length,
        "word": partial(parts.count_words, model=model, ignore_punctuation=ignore_punctuation),
        "sentence": parts.count_sentences,
        "line": lambda texts: measure_segments(texts, "\n").total,
        "paragraph": lambda texts: measure_segments(texts, "\n\n").total,
    }[length_type]
    return within("page_length", f"{length_type}s", measure, min_length, max_length)


def word_length_filter(min_length: float = 0, max_length: float = 1e9) -> Step:
    return _gopher(
        "words_too_short", "words_too_long", min_mean_word_length=min_length, max_mean_word_length=max_length
    )


def symbol_ratio_filter(max_symbol_to_word_ratio: float = 0.1) -> Step:
    return _gopher("too_many_symbols", max_symbols_per_word=max_symbol_to_word_ratio)


def bullet_count_filter(max_bullet_start_ratio: Share = 0.9) -> Step:
    return _gopher("too_many_bullet_lines", max_bullet_lines=max_bullet_start_ratio)


def ellipsis_count_filter(max_ellipsis_end_ratio: Share = 0.3) -> Step:
    return _gopher("too_many_ellipsis_lines", max_ellipsis_lines=max_ellipsis_end_ratio)


def alphabetic_word_ratio_filter(max_ratio: Share = 0.2) -> Step:
    return _gopher("too_many_non_words", max_words_without_letter=max_ratio)


def stop_word_filter(count_unique: bool = False, min_stop_word: int = 2) -> Step:
    if not count_unique:
        return _gopher("too_few_stop_words", min_stop_words=min_stop_word)
    words = {*HeuristicSettings().stop_words}
    return keep_if(
        "too_few_stop_words", lambda text, _: len(words.intersection(text.lower().split())) >= min_stop_word
    )


def massive_web_repetition_filters(skip_paragraph: bool = False) -> Step:
    return _gopher(
        "repeated_lines", "dominant_ngram", "repeated_ngrams", *["repeated_paragraphs"] * (not skip_paragraph)
    )


def repetition_filter(
    granularity: Literal["line", "paragraph"] | NgramSize,
    max_fraction: float,
    count_characters: bool = True,
    ngram_char_ratio: Literal["most_common", "all"] | None = None,
    ignore_case: bool = False,
) -> Step:
    if isinstance(granularity, int):
        # Unless told, as Gopher does.
        is_top = granularity < 5 if ngram_char_ratio is None else ngram_char_ratio == "most_common"
        measurer: measures.Measurer = partial(measures.ngrams, max_n=granularity)
        title = f"share of characters in {f'the top {granularity}-gram' if is_top else f'repeated {granularity}-grams'}"
    else:
        measurer = measures.lines if granularity == "line" else measures.paragraphs
        title = (
            f"share of characters in repeated {granularity}s"
            if count_characters
            else f"share of {granularity}s repeated"
        )
    return within(
        "repetition",
        title,
        lambda t: measurer(pc.utf8_lower(t) if ignore_case else t)[title],
        most=max_fraction,
    )


def word_removal_ratio_filter(
    prev_word_count_key: str,
    new_word_count_key: str | None = None,
    max_removed_ratio: float = 0.05,
    ignore_punctuation: bool = True,
    ignore_whitespace: Literal[True] = True,
    model: Splitter = "fasttext",
) -> Step:
    def apply(survivors: Survivors) -> None:
        if new_word_count_key:  # first, so that both counts are of the same documents
            _required(survivors, new_word_count_key)
        before = np.array(_required(survivors, prev_word_count_key), np.int64)
        if new_word_count_key:
            after = np.array(_required(survivors, new_word_count_key), np.int64)
        else:
            after = parts.count_words(survivors.texts, model, ignore_punctuation)
        fails = (before == 0) | (share(before - after, before) > max_removed_ratio)
        survivors.drop_where(
            "too_much_boilerplate", fails, lambda n: f"{after[n]} of {before[n]} words are left"
        )

    return apply


def substring_filter(
    banlist: str | list[str] | None = None,
    banlist_from_fname: str | None = None,
    location: Location = "any",
    case_sensitive: bool = False,
    exact_word: bool = False,
) -> Step:
    pattern = parts.any_of(parts.banned(banlist, banlist_from_fname, case_sensitive), location, exact_word)
    find = partial(pc.extract_regex, pattern=f"{'(?i)' * (not case_sensitive)}(?P<term>{pattern})")

    def apply(survivors: Survivors) -> None:
        texts = survivors.texts
        fails = parts.matches(texts, pattern, not case_sensitive)
        survivors.drop_where(
            "banned_substring", fails, lambda n: f"it holds {find(texts[n])['term'].as_py()}"
        )

    return apply


def line_length_filter(length_type: Literal["max", "avg"] = "max", max_length: int = 1000) -> Step:
    combine = np.max if length_type == "max" else np.mean

    def measure(texts: pa.Array) -> object:
        return [combine([*map(len, text.splitlines() or [""])]) for text in texts.to_pylist()]

    return within("line_length", f"{length_type} line length", measure, most=max_length)


def alphanumeric_char_ratio_filter(max_alnum_ratio: Share = 0.25) -> Step:
    """Despite its name, the limit is a minimum."""

    def measure(texts: pa.Array) -> object:
        return share(pc.count_substring_regex(texts, r"[\pL\pN]").to_numpy(), count(texts).characters)

    return within("too_few_alphanumerics", "share of letters and digits", measure, max_alnum_ratio)


def _required(survivors: Survivors, key: str) -> list[Any]:
    """Of the documents that have it. The others are dropped."""
    values = survivors.recall(key)
    survivors.drop(
        "missing_key", {place: f"it has no {key}" for place, each in enumerate(values) if each is None}
    )
    return [each for each in values if each is not None]
