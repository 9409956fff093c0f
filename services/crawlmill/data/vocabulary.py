"""A dataset's tokenizer."""

from functools import cached_property, lru_cache

from crawlmill.core.errors import CrawlmillError
from crawlmill.core.settings import Settings
from crawlmill.data.corpus import Corpus
from crawlmill.models.fetch import digest
from crawlmill.models.tokenizer import Tokenizer


class Vocabulary(Settings):
    """A dataset's tokenizer, as its manifest records it."""

    model: str
    digest: str
    size: int
    end_of_text: str
    end_of_text_id: int
    padding_id: int

    @cached_property
    def tokenizer(self) -> Tokenizer:
        _check_unchanged(self.model, self.digest)
        return load_tokenizer(self.model, self.digest, self.end_of_text)


@lru_cache(2)
def load_tokenizer(model: str, _digest: str, end_of_text: str | None) -> Tokenizer:
    return Tokenizer(model, end_of_text)


def choose_vocabulary(corpus: Corpus, named: str | None = None, end_of_text: str | None = None) -> Vocabulary:
    """By default, the one that counted the pool."""
    epochs = [epoch for member in corpus.members.values() for epoch in reversed(member.epochs.values())]
    [counted], settings = epochs[0].models["tokenizer"], epochs[0].recipe["tokenizer"]
    model = named or counted.reference
    if not named:
        _check_unchanged(model, counted.digest)
    is_the_pools = digest(model) == counted.digest
    tokenizer = load_tokenizer(
        model, digest(model), end_of_text or (settings["end_of_text"] if is_the_pools else None)
    )
    # The recipe's default suits DCLM's vocabulary, but not every other.
    has_padding = is_the_pools and settings["padding_id"] < tokenizer.vocabulary_size
    return Vocabulary(
        model=model,
        digest=digest(model),
        size=tokenizer.vocabulary_size,
        end_of_text=tokenizer.end_of_text,
        end_of_text_id=tokenizer.end_of_text_id,
        padding_id=settings["padding_id"] if has_padding else tokenizer.end_of_text_id,
    )


def _check_unchanged(model: str, expected: str) -> None:
    if digest(model) != expected:
        raise CrawlmillError(model, "it has changed since it counted the tokens", "Restore it.")
