"""Masks e-mail and IP addresses."""

import re
from contextlib import suppress
from ipaddress import ip_address

import pyarrow as pa
import pyarrow.compute as pc

from crawlmill.core.rows import STRING
from crawlmill.stages.ingest.filters.settings import PersonalDataSettings
from crawlmill.stages.ingest.filters.survivors import Step, Survivors

# Arrow finds the few texts that may hold one, and Python, which can look around, edits those.
_SUSPECT = r"@[^\s@]+\.|\d\.\d+\.\d+\.\d|[0-9a-fA-F]:[0-9a-fA-F]*:[0-9a-fA-F]*:|[0-9a-fA-F]::[0-9a-fA-F]+:"
_EMAIL = re.compile(r"(?<![\w.%+-])[\w.%+-]++@(?:[\w-]{1,63}+\.){1,8}[^\W\d_]{2,24}")
_IPV6 = r"(?<![\w:.])[0-9a-f]{1,4}(?::[0-9a-f]{0,4}){3,7}(?:\.\d{1,3}){0,3}(?<!:)(?!\w)"
_IP = re.compile(_IPV6 + r"|(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?!\w|\.\d)", re.IGNORECASE | re.ASCII)


def masking(settings: PersonalDataSettings) -> Step:
    def masked_ip(match: re.Match[str]) -> str:
        with suppress(ValueError):
            address = ip_address(match[0])
            if settings.ip is not None and not (address.is_loopback or address.is_unspecified):
                return settings.ip
        return match[0]

    def masked(text: str) -> str:
        text = _EMAIL.sub(lambda match: match[0] if settings.email is None else settings.email, text)
        return _IP.sub(masked_ip, text)

    def apply(survivors: Survivors) -> None:
        if (suspect := pc.match_substring_regex(survivors.texts, _SUSPECT)).true_count:
            edited = pa.array(map(masked, survivors.texts.filter(suspect).to_pylist()), STRING)
            survivors.texts = pc.replace_with_mask(survivors.texts, suspect, edited)

    return apply
