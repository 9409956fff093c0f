"""Steps 2 to 5: drop documents by their URL. A document with no URL passes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh3_64_intdigest

from crawlmill.core.hosts import with_parents
from crawlmill.data.lots import is_among
from crawlmill.stages.ingest.filters.lists import entries_of
from crawlmill.stages.ingest.filters.settings import UrlSettings
from crawlmill.stages.ingest.filters.survivors import Step, Survivors
from crawlmill.text.buffers import Hashes
from crawlmill.text.terms import Terms


def url_rules(settings: UrlSettings, dclm_defects: bool) -> Iterator[Step]:
    names_of = partial(exact_authority, ignored=["www"]) if dclm_defects else host_and_parents
    yield domain_rule(entries_of(settings.domains), names_of)
    strict = entries_of(settings.strict_terms)
    if not dclm_defects:  # otherwise a term with a dot or a hyphen can never match
        strict = filter(None, (_without(term, "-.") for term in strict))
    yield term_rule("url_strict_term", strict, whole_words=False, allowed=0, ignored="-.")
    yield term_rule("url_hard_term", entries_of(settings.hard_terms), whole_words=True, allowed=0)
    yield term_rule(
        "url_soft_terms", entries_of(settings.soft_terms), whole_words=True, allowed=settings.max_soft_terms
    )


def domain_rule(
    entries: Iterable[str], names_of: Callable[[str], list[str]], keeps_case: bool = False
) -> Step:
    domains = _hashes(entries)  # so millions take 8 bytes each
    domains.sort()

    def apply(survivors: Survivors) -> None:
        given = enumerate(
            authorities(survivors.urls if keeps_case else pc.utf8_lower(survivors.urls)).to_pylist()
        )
        names = [(place, name) for place, authority in given if authority for name in names_of(authority)]
        listed = np.flatnonzero(is_among(_hashes(name for _, name in names), domains))
        survivors.drop("banned_domain", {names[index][0]: f"{names[index][1]} is listed" for index in listed})

    return apply if len(domains) else lambda _: None


def term_rule(
    reason: str,
    entries: Iterable[str],
    *,
    whole_words: bool,
    allowed: int,
    ignored: Sequence[str] = (),
    keeps_case: bool = False,
) -> Step:
    """So many distinct terms are `allowed` in a URL, from which the `ignored` strings are deleted first."""
    terms = Terms(entries)

    def apply(survivors: Survivors) -> None:
        urls = survivors.urls if keeps_case else pc.utf8_lower(survivors.urls)
        for each in ignored:
            urls = pc.replace_substring(urls, each, "")
        found = {
            place: sorted({*names}) for place, names in terms.find(urls, whole_words=whole_words).items()
        }
        survivors.drop(
            reason,
            {n: f"the URL holds {', '.join(names)}" for n, names in found.items() if len(names) > allowed},
        )

    return apply if terms.names else lambda _: None


def authorities(urls: pa.Array) -> pa.Array:
    """Each URL's host, with any user and port. The scheme may be missing."""
    return pc.struct_field(pc.extract_regex(urls, r"^(?:[^/?#]*//)?(?P<authority>[^/?#]*)"), "authority")


def _hashes(names: Iterable[str]) -> Hashes:
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, names)), np.uint64)


def exact_authority(authority: str, ignored: Sequence[str]) -> list[str]:
    return [_without(authority, ignored)]


def _without(text: str, parts: Sequence[str]) -> str:
    return reduce(lambda rest, part: rest.replace(part, ""), parts, text)


def host_and_parents(authority: str) -> list[str]:
    return with_parents(authority.rpartition("@")[2].partition(":")[0].rstrip("."))
