import pytest

from tests.stages.ingest.filters.support import PROSE, run, step


@pytest.mark.parametrize(
    ("func", "text", "reason"),
    [
        ("fineweb_gopher_filter", PROSE, None),
        ("fineweb_gopher_filter", PROSE + " 1" * 25, "dominant_ngram"),
        ("fineweb_gopher_filter", " ".join(PROSE.split()[:49]) + " !", "too_few_words"),
        ("fineweb_gopher_filter", f"{PROSE}\n{PROSE}", "repeated_lines"),
        ("fineweb_c4_filter", f"{PROSE} That is all.", None),
        ("fineweb_c4_filter", PROSE, "page_length"),
        ("fineweb_c4_filter", f"{PROSE} That is all.\nif (a) {{ b", "banned_substring"),
        ("fineweb_quality_filter", PROSE, None),
        ("fineweb_quality_filter", PROSE.replace(".", ","), "too_few_sentence_ends"),
        ("fineweb_quality_filter", PROSE + "".join(f"\nItem {n}." for n in range(5)), "too_many_short_lines"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_finewebs_verdicts(func, text, reason):
    assert run([text], steps=[step(func)])["dropped_by"] == [reason]


def test_finewebs_c4_rules_cut_lines():
    given = f" {PROSE} That is all.[1]\n\nToo short\nPlease enable JavaScript now\nSee our Privacy Policy"
    assert run([given], steps=[step("fineweb_c4_filter")])["text"] == [f"{PROSE} That is all."]
