"""Headless Chromium."""

import json
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


@contextmanager
def opened(file, **options):
    """The page in a laptop's window. It must make no request, and log no error."""
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=_QUIET) as browser,
    ):
        page, faults = browser.new_page(viewport={"width": 1366, "height": 768}, offline=True, **options), []
        page.on(
            "request",
            lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url),
        )
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        for event in ("pageerror", "dialog", "popup"):
            page.on(event, lambda fault: faults.append(repr(fault)))
        page.goto(Path(file).as_uri())
        yield page
        assert faults == []


def drawn(page, section):
    """The figures that are visible in it, once Plotly has drawn them."""
    places = page.locator(f"#{section} [data-chart]:visible").all()
    for place in places:
        place.locator("svg.main-svg").first.wait_for()
    return [json.loads(place.get_attribute("data-chart")) for place in places]


def table_of(page, section):
    return [
        row.locator("td").all_inner_texts() for row in page.locator(f"#{section} tr:has(td):visible").all()
    ]
