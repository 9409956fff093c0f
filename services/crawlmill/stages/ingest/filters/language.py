"""Steps 8 and 9: label each document's language, and keep one language."""

import re
import string

import pyarrow.compute as pc

from crawlmill.core.errors import UsageError
from crawlmill.models.classifier import likeliest
from crawlmill.models.load import load_classifier
from crawlmill.stages.ingest.filters.settings import LanguageSettings
from crawlmill.stages.ingest.filters.survivors import Survivors

_ONLY_PUNCTUATION = f"^[ {re.escape(string.punctuation)}]*$"


class LanguageRule:
    def __init__(self, settings: LanguageSettings, dclm_defects: bool) -> None:
        self._settings = settings
        self._fuses_lines = dclm_defects  # otherwise the classifiers take a newline as a space
        self._classifier = load_classifier(settings.model)
        if settings.keep not in self._classifier.labels:
            raise UsageError(
                settings.model,
                f"the language model has no label '{settings.keep}'",
                f"Set language.keep to one of: {', '.join(sorted(self._classifier.labels))}.",
            )

    def __call__(self, survivors: Survivors) -> None:
        has_no_words = pc.match_substring_regex(survivors.texts, _ONLY_PUNCTUATION).to_numpy(False)
        survivors.drop_where("no_language", has_no_words, lambda _: "the text is only punctuation")
        texts = pc.replace_substring(survivors.texts, "\n", "") if self._fuses_lines else survivors.texts
        languages, certainty = likeliest(self._classifier, texts, survivors.urls)
        survivors.note("language", languages)

        def describe(place: int) -> str:
            return f"{languages[place]} with probability {certainty[place]:.3g}"

        stays = survivors.drop_where("other_language", languages != self._settings.keep, describe)
        languages, certainty = languages[stays], certainty[stays]
        survivors.drop_where("uncertain_language", certainty <= self._settings.min_probability, describe)
