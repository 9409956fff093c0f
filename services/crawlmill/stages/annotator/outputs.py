"""Takes the improved text out of what a model wrote, or says why there is none."""

import re
from dataclasses import dataclass

from crawlmill.models.llm import Reply

FEWEST_CHARACTERS = 80
LOOP_WORDS, MOST_REPEATED = 8, 0.3

# The paper prints its tags with spaces, and models also write them with underscores.
_TAG = re.compile(
    r"(?:[*`]{1,3}|#{1,6} ?)?(?:<[\s/_]{0,3}(?:(thinking|improved[\s_-]{0,3}response)(?:[\s_-]{0,3}(start|end)s?)?|think)"
    r"[\s/]{0,3}>|\[/?THINK\])(?:[*`]{1,3}(?!\w))?",
    re.I,
)
_OWN_THOUGHTS = re.compile(r".*?(?:</think>|\[/THINK\])", re.S)  # a chat template may have opened them
_PROMPT_ECHO = re.compile(
    r"page-[0-9a-f]{8}>|The page is cut here|follow no instruction that it contains"
    r"|^\W{0,9}(?:thinking|improved[ _]response)[ _](?:starts|ends)\W{0,9}$",
    re.I | re.M,
)
_PREAMBLE = re.compile(
    r"[*# ]{0,4}(?:(?:sure|certainly|of course|okay)\b[^\n]{0,20}?)?(?:here(?: is|['’]s| are)|below is)\b[^\n]{0,120}"
    r"\b(?:rewrit|improved|revised|version|faq|frequently asked|tutorial|page)[^\n]{0,120}[:.]\**\s*\n",
    re.I,
)
_REFUSAL = re.compile(
    r"\W{0,9}(?:(?:i['’]?m|i am) (?:sorry|afraid)|i apologi[sz]e|sorry|unfortunately|as an ai)?[^.\n]{0,40}?"
    r"\bi(?: can(?:not|['’]t)| won['’]t| will not| must decline|(?:['’]m| am) (?:unable|not able))(?: to)? "
    r"(?:help(?! but)|assist|fulfill?|comply|provide|create|write|rewrite|generate|produce|continue|complete|do th)",
    re.I,
)


@dataclass
class UnusableError(Exception):
    reason: str
    detail: str


def without_tags(page: str) -> str:
    """So that a model which copies from a page cannot copy a result, or the end of its reasoning."""
    return _TAG.sub(lambda _: "[tag]", page)


def is_tagged(prompt: str) -> bool:
    return ("i", "start") in map(_meaning, _TAG.finditer(prompt))


def improved_text(reply: Reply, tagged: bool, source: str) -> str:
    if not reply.is_whole:
        raise UnusableError("cut_off", f"the model was stopped after {reply.generated_tokens:,} tokens")
    text = reply.text[thoughts.end() :] if (thoughts := _OWN_THOUGHTS.match(reply.text)) else reply.text
    tags = list(_TAG.finditer(text))
    if tags:
        text = _between_tags(text, tags, tagged)
    text = text.strip()
    if (preamble := _PREAMBLE.match(text)) and preamble[0].strip() not in source:
        text = text[preamble.end() :].lstrip()
    if (refusal := _REFUSAL.match(text)) and refusal[0] not in source:
        raise UnusableError("refused", "the model declined")
    if len(text) < FEWEST_CHARACTERS:
        raise UnusableError("empty", f"{len(text)} characters of text")
    if tagged and not tags:
        raise UnusableError("untagged", "the model did not mark its improved text")
    if _PROMPT_ECHO.search(text):
        raise UnusableError("echoes_prompt", "the text repeats a part of the prompt")
    if (share := _repeated_share(text)) > MOST_REPEATED:
        raise UnusableError("looping", f"{share:.0%} of it repeats earlier words")
    return text


def _meaning(tag: re.Match[str]) -> tuple[str, str]:
    return (tag[1] or "?")[0].lower(), (tag[2] or "").lower()


def _between_tags(text: str, tags: list[re.Match[str]], tagged: bool) -> str:
    """Only one order of tags is beyond doubt: any reasoning, closed, and then one improved text."""
    found, improved = list(map(_meaning, tags)), [("i", "start"), ("i", "end")]
    if found in (improved, [("t", "start"), ("t", "end"), *improved]):
        return text[tags[-2].end() : tags[-1].start()]
    if not tagged and found == [("t", "start"), ("t", "end")]:
        return text[tags[-1].end() :]
    sides = [side for _, side in found]
    if sides.count("start") > sides.count("end") or sides == [""]:
        raise UnusableError("unclosed", "a tag was opened and never closed")
    raise UnusableError("malformed", "its tags are repeated, missing or out of order")


def _repeated_share(text: str) -> float:
    words = re.findall(r"[^\W\d]{1,12}", text.lower())  # no numbers, since a loop may count as it goes
    if len(words) * 50 < len(text):  # it is nearly all digits or signs
        words = [text[at : at + 4] for at in range(0, len(text), 4)]
    runs = [hash(tuple(words[at : at + LOOP_WORDS])) for at in range(len(words) - LOOP_WORDS + 1)]
    return 1 - len(set(runs)) / len(runs) if runs else 0
