"""Perplexity under a KenLM model of SentencePiece pieces, as CCNet measures it."""

import re
from collections.abc import Callable

import pyarrow as pa

from crawlmill.core.errors import UsageError
from crawlmill.core.extras import require
from crawlmill.models.fetch import fetch

# CCNet's models were trained on text with these replacements. Each key lists the signs that it replaces.
_PLAIN_SIGNS = {
    '"': "„”“«»「」《》",
    ",": "，、",
    "'": "´’",
    ":": "∶：",
    "-": "–━►",
    " - ": "—",
    ". ": "．",
    "...": "…",
    **dict(zip(".?!();~<>[]%", "。？！（）；～〈〉【】％", strict=True)),
    "": "".join(map(chr, [*range(0x20), *range(0x7F, 0xA0)])),  # newlines too, so a text is one sentence
}
_REPLACEMENTS = {sign: plain for plain, signs in _PLAIN_SIGNS.items() for sign in signs}
_REPLACED = re.compile(rf"[\d{''.join(_REPLACEMENTS)}]")


def normalize(text: str) -> str:
    """Every digit becomes a zero."""
    return _REPLACED.sub(lambda found: _REPLACEMENTS.get(found[0], "0"), text.strip())


def load_perplexity(model: str, tokenizer: str) -> Callable[[pa.Array], list[float]]:
    require("kenlm", model)
    import kenlm
    from sentencepiece import SentencePieceProcessor

    config, files = kenlm.Config(), (str(fetch(model)), str(fetch(tokenizer)))
    config.show_progress, config.arpa_complain = False, kenlm.ARPALoadComplain.NONE
    try:
        ngrams, pieces = kenlm.Model(files[0], config), SentencePieceProcessor(files[1])
    except (OSError, RuntimeError, UnicodeError) as error:
        remedy = "Give a KenLM model, binary or ARPA, and the SentencePiece model that it was trained with."
        raise UsageError(f"{model} and {tokenizer}", str(error)[-300:], remedy) from error

    def perplexities(texts: pa.Array) -> list[float]:
        split = (pieces.encode(normalize(text), out_type=str) for text in texts.to_pylist())
        return [round(ngrams.perplexity(" ".join(each)), 1) for each in split]

    return perplexities
