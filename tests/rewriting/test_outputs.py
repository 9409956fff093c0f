import random

import pytest

from crawlmill.models.llm import Reply
from crawlmill.stages.annotator.fidelity import fidelity
from crawlmill.stages.annotator.outputs import UnusableError, improved_text, is_tagged, without_tags
from crawlmill.stages.annotator.settings import Rewriting
from crawlmill.stages.annotator.styles import PROMPTS
from tests.servers.llm import tagged

TEXT = "A water mill turns the fall of a river into work. Its wheel drives two stones, which grind grain into flour."
START, END = "<improved response starts>", "<improved response ends>"
THINKING = "<thinking starts>SECRET<thinking ends>"


def parsed(output, is_tagged=True, source=""):
    try:
        return improved_text(Reply(output, True, 0, 0), is_tagged, source)
    except UnusableError as error:
        return error.reason


@pytest.mark.parametrize(
    "output",
    [
        tagged(TEXT),
        tagged(TEXT).replace("improved response ", "improved_response_").replace("thinking ", "thinking_"),
        f"Sure!\n{THINKING} Now: <Improved Response Starts>{TEXT}</improved response ends> Hope this helps.",
        f"<think>I will write {START} soon.</think>{START}{TEXT}{END}",
        f"**{START}**\n**Here is the rewritten text:**\n{TEXT}\n### {END}",
        f"[THINK]SECRET[/THINK]{START}{TEXT}{END}",
        f"Untagged reasoning. {START}Here is the improved version:\n\n{TEXT}{END}",
    ],
)
def test_only_the_improved_text_is_kept(output):
    assert parsed(output) == TEXT


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        ("", "empty"),
        (tagged(" \n"), "empty"),
        (TEXT, "untagged"),
        (f"{THINKING}{START}{TEXT}", "unclosed"),
        (f"<thinking starts>SECRET{START}{TEXT}{END}", "unclosed"),
        (f"<think>{TEXT}", "unclosed"),
        (THINKING + TEXT, "malformed"),
        (tagged(f"{TEXT}</improved response>"), "malformed"),
        (f"{START}{TEXT}{END}" * 2, "malformed"),
        (f"<thinking starts>{START}{TEXT}{END}<thinking ends>", "malformed"),
        (f"{START}{THINKING}{TEXT}{END}", "malformed"),
        (f"{END}{TEXT}{START}", "malformed"),
        (tagged(TEXT + " And it turns and turns again." * 30), "looping"),
        (tagged(TEXT + "".join(f" Step {n}: check the wheel once more." for n in range(40))), "looping"),
        (tagged(TEXT + "-" * 5000), "looping"),
        ("I'm sorry, but I can't help with that request.", "refused"),
        (tagged("I cannot rewrite this page, because it promotes gambling. " + TEXT), "refused"),
        (tagged(f"<page-0a1b2c3d>\n{TEXT}"), "echoes_prompt"),
        (tagged(f"SECRET\n**thinking ends**\n{TEXT}"), "echoes_prompt"),
    ],
)
def test_each_malformed_output_has_its_reason(output, reason):
    assert parsed(output) == reason


def test_a_cut_off_output_is_dropped_even_if_it_looks_whole():
    with pytest.raises(UnusableError) as caught:
        improved_text(Reply(TEXT, False, 0, 9), False, "")
    assert caught.value.reason == "cut_off"


def test_plain_styles_need_no_tags_and_keep_no_reasoning():
    assert [style for style, prompt in PROMPTS.items() if is_tagged(prompt)] == ["rewire"]
    for output in (
        TEXT,
        f"<think>SECRET</think>{TEXT}",
        f"SECRET</think>{TEXT}",
        THINKING + TEXT,
        tagged(TEXT),
    ):
        assert parsed(output, is_tagged=False) == TEXT


def test_what_the_source_itself_says_is_no_refusal():
    text = f"I cannot write well about mills. {TEXT}"
    assert parsed(tagged(text), source=text) == text
    text = f"I can't help but admire mills. {TEXT} That is where thinking starts."
    assert parsed(tagged(text)) == text


def test_no_arrangement_of_tags_leaks_reasoning_or_survives_in_a_page():
    rng, kept = random.Random(0), 0
    pieces = [
        START,
        END,
        THINKING,
        "<thinking starts>",
        "<thinking_ends>",
        "<think>SECRET</think>",
        TEXT,
        "<",
        ">",
    ]
    for _ in range(3000):
        output = "".join(rng.choices(pieces, k=rng.randint(1, 6)))
        for style in (True, False):
            found = parsed(output, style)
            kept += TEXT in found
            assert not any(part in found for part in ("SECRET", "starts>", "ends>", "think"))
        assert TEXT not in parsed(without_tags(output))
    assert kept > 50


SOURCE = (
    "sourdough starter tips!! feed ur starter 2x a day w/ equal flour + water by weight. keep it warm (24C). if it "
    "smells like acetone its hungry. rye flour speeds things up. ready when it doubles in 6 hrs. CLICK HERE to subscribe"
)


@pytest.mark.parametrize(
    ("rewrite", "passes"),
    [
        (
            "A sourdough starter is a culture of wild yeast and bacteria. To keep one healthy, feed it twice daily "
            "with equal weights of flour and water, and hold it near 24 degrees. A smell of acetone means that the "
            "culture has run out of food. Rye, which is rich in nutrients, makes it ferment faster. It is ready "
            "for baking once it doubles within six hours.",
            True,
        ),
        (
            "Keeping a bicycle chain clean takes ten minutes a week. Wipe it with a rag, apply a drop of oil to "
            "each link, and turn the pedals backwards. Replace the chain when it has stretched.",
            False,
        ),
        (
            "Sourdough was invented in 1849 by Captain Elias Thorne, who sailed from Liverpool to California. His "
            "bakery empire financed three railways and a famous opera house, until an earthquake ruined his heirs.",
            False,
        ),
    ],
)
def test_the_floor_keeps_a_free_rewrite_and_bars_another_subject_or_an_invention(rewrite, passes):
    assert (fidelity(SOURCE, rewrite) >= Rewriting().min_fidelity) == passes


def test_fidelity_has_its_bounds():
    assert (fidelity(SOURCE, SOURCE), fidelity(SOURCE, ""), fidelity("", "the of")) == (
        pytest.approx(1),
        0,
        0,
    )
