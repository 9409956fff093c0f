"""Masks e-mail and IP addresses."""

import re
from contextlib import suppress
from ipaddress import ip_address

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crawlmill.core.rows import STRING
from crawlmill.stages.ingest.filters.settings import PersonalDataSettings
from crawlmill.stages.ingest.filters.survivors import Step, Survivors
from crawlmill.text.lines import join_lines, split_lines

# Arrow finds the few lines that may hold one, and Python, which can look around, edits those.
_SUSPECT = r"@[^\s@]+\.|\d\.\d+\.\d+\.\d|[0-9a-fA-F]:[0-9a-fA-F]*:[0-9a-fA-F]*:|[0-9a-fA-F]{4}::[0-9a-fA-F]"
_LETTERS = "0-9A-Za-zÀ-ӿ"  # not those of scripts without spaces, whose sentences run up to an address
_NAME = f"[{_LETTERS}_.%+'-]"
_EMAIL = re.compile(
    rf"(?:(?<!{_NAME})|(?<=\.[a-z]{{3}})(?=-))['.-]*+(?P<address>{_NAME}{{1,256}}+@(?:[{_LETTERS}-]{{1,63}}+\.){{1,8}}"
    r"(?:[a-zа-я]{2,24}|[A-Z]{2,24}(?![a-z])|Com|Org|Net|Edu|Gov))"
)
_IPV6 = r"(?<![\w.])(?<!\b[0-9a-f]{4}:)[0-9a-f]{1,4}(?::[0-9a-f]{0,4}){2,7}(?:\.\d{1,3}){0,3}(?<!:)(?!\w)"
_IPV4 = r"(?<!\w)(?<!\d\.)\d{1,3}(?:\.\d{1,3}){3}(?!\w|\.\d)"
_IP = re.compile(f"{_IPV6}|{_IPV4}", re.IGNORECASE | re.ASCII)


def masking(settings: PersonalDataSettings) -> Step:
    def masked_ip(match: re.Match[str]) -> str:
        with suppress(ValueError):
            address = ip_address(re.sub(r"\b0+(?=\d)", "", match[0]))
            # A slice such as a[1::2] is a valid address too.
            is_code = match[0].count(":") == 2 and not re.match(r"(?i)(?:[23f]\w{3})::", match[0])
            if settings.ip is not None and not (is_code or address.is_loopback or address.is_unspecified):
                return settings.ip
        return match[0]

    def masked_email(match: re.Match[str]) -> str:
        return (
            match[0] if settings.email is None else match[0].removesuffix(match["address"]) + settings.email
        )

    def masked(line: str) -> str:
        return _IP.sub(masked_ip, _EMAIL.sub(masked_email, line))

    def apply(survivors: Survivors) -> None:
        if (suspect := pc.match_substring_regex(survivors.texts, _SUSPECT)).true_count:
            lines, firsts = split_lines(survivors.texts.filter(suspect))
            holds_one = pc.match_substring_regex(lines, _SUSPECT)
            edited = pa.array(map(masked, lines.filter(holds_one).to_pylist()), STRING)
            texts = join_lines(
                pc.replace_with_mask(lines, holds_one, edited), firsts, np.ones(len(lines), np.bool_)
            )
            survivors.texts = pc.replace_with_mask(survivors.texts, suspect, texts)

    return apply
