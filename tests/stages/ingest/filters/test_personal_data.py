import random

import pytest

from crawlmill.recipe import load_recipe
from tests.stages.ingest.filters.support import run


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        ("To Jö.Doe+x@mail.Example.CO.UK, now.", "To [email], now."),
        ("(a@b.org) 8.8.8.8:53, 192.168.0.1.", "([email]) [ip]:53, [ip]."),
        ("at 2001:db8::8a2e:370:7334: and [2001:db8::1]:80", "at [ip]: and [[ip]]:80"),
        (
            "IPv6:2001:db8::7 ip:2001:db8:0:1::5 fe80::1 ...8.8.8.8 192.168.001.010",
            "IPv6:[ip] ip:[ip] [ip] ...[ip] [ip]",
        ),
        (
            "a@x.com-b@y.com 'o'brien@z.ie' a@b.com.Next 请bob@example.com获取",
            "[email]-[email] '[email]' [email].Next 请[email]获取",
        ),
        ("127.0.0.1 v1.2.3.4 1.2.3.4.5 999.1.1.1 12:30:45 a[1::2] std::map pkg@1.2.3 @user.name", None),
    ],
)
def test_addresses_are_masked(given, wanted):
    assert run([given], personal_data={})["text"] == [wanted or given]


def test_no_address_is_left_wherever_it_stands():
    rng = random.Random(0)
    addresses = ["jo_e@a-b.example.org", "203.0.113.77", "2001:db8:85a3:0:0:8a2e:370:7334"]
    texts = [
        f"é{rng.choice(' (<:=/,')}{rng.choice(addresses)}{rng.choice(['', '.', ', x', '>', '/'])}"
        for _ in range(300)
    ]
    assert not [
        text
        for text in run(texts, personal_data={})["text"]
        if "example" in text or "113" in text or "db8" in text
    ]


@pytest.mark.parametrize(
    ("recipe", "is_masked"),
    [
        ("starter", True),
        ("german", True),
        ("fineweb", True),
        ("c4", False),
        ("dclm-baseline", False),
        ("weborganizer", True),
    ],
)
def test_only_reproductions_leave_addresses(recipe, is_masked):
    assert bool(load_recipe(recipe).filters.personal_data) == is_masked
