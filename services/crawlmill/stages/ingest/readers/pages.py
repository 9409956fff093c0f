"""Turns an archive's records into rows, with the main text of their pages."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime

import orjson
from resiliparse.parse.html import HTMLTree

from crawlmill.core.guard import Guard
from crawlmill.stages.ingest.readers import http, parts
from crawlmill.stages.ingest.readers.extractors import EXTRACTORS
from crawlmill.stages.ingest.readers.rows import DropError, Flaw, Row, bare_url, blank, parse_date, too_large
from crawlmill.stages.ingest.readers.settings import ReadSettings
from crawlmill.stages.ingest.readers.stream import Record
from crawlmill.text import nesting

_HTML_TYPES = ("text/html", "application/xhtml")
_VAGUE_TYPES = re.compile(r"[^/]*$|\*/\*|unknown/|(?:text|application)/(?:xml|octet-stream|http|unknown)")
_HTML_OPENING = re.compile(rb"<(?:!doctype\s+html|html|head|body)[\s>]", re.IGNORECASE)
_ANY_TAG = re.compile(rb"\s*<[^?]")
_PROBE = "crawlmill-probe"


@dataclass(slots=True)
class _Page:
    identity: tuple[str | None, str | None, datetime | None]
    extra: str | None
    flaw: Flaw | None
    body: bytes = b""
    content_type: str = ""
    is_html: bool = False
    strict_utf8: bool = False
    suspects: Iterable[int] = ()  # offsets at which it may be nested too deeply


def rows_of(
    records: Iterable[Record],
    parse_head: Callable[[bytes], http.Headers],
    settings: ReadSettings,
    guard: Guard,
) -> list[Row]:
    """A row for each record. Compressed bodies can hold any amount, so this may stop short to bound memory.

    Parsing a page empties the processor's caches, so all the small steps are done first, in one go.
    """
    most = parts.SLACK * parts.HTML_BYTES
    pages, size = [], 0
    for record in records:
        pages.append(_unwrap(record, parse_head(record.head), settings))
        if (size := size + len(pages[-1].body)) > most:
            break
    rows: list[Row] = []
    size = 0
    for number, page in enumerate(pages):
        try:
            text = _text(page, settings, guard, number)
        except DropError as drop:
            rows.append((*page.identity, None, *drop.flaw, page.extra))
            continue
        rows.append((*page.identity, text, None, None, page.extra))
        if (size := size + len(text)) > most:  # the indents of nested lists can outgrow the page
            break
    return rows


def _unwrap(record: Record, fields: http.Headers, settings: ReadSettings) -> _Page:
    url, date = bare_url(fields.get("warc-target-uri")), parse_date(fields.get("warc-date"))
    truncated = fields.get("warc-truncated")
    extra = None if truncated is None else orjson.dumps({"WARC-Truncated": truncated}).decode()
    page = _Page((fields.get("warc-record-id"), url, date), extra, record.flaw)
    if page.flaw:
        return page
    try:
        if fields.get("warc-type", "").lower() == "conversion":
            page.body, page.strict_utf8 = _unless_binary(record.body), True
        else:
            page.body, page.content_type = _payload(record.body, fields, settings)
            page.is_html = settings.dclm_defects or not page.content_type.startswith("text/plain")
            page.strict_utf8 = settings.dclm_defects
    except DropError as drop:
        page.flaw = drop.flaw
    if page.is_html and settings.extractor != "native":  # whose time is linear at any depth
        page.suspects = nesting.suspect_offsets(page.body, settings.max_depth)
    return page


def _payload(block: bytes, fields: http.Headers, settings: ReadSettings) -> tuple[bytes, str]:
    """A response's decoded body and its content type."""
    status, headers, body = http.split_response(block)
    if settings.drop_http_errors and status is not None and status // 100 != 2:
        raise DropError("http_status", f"status {status}")
    content_type = (fields if status is None else headers).get("content-type", "").lower().lstrip("\"'")
    is_text = settings.dclm_defects or content_type.startswith((*_HTML_TYPES, "text/plain"))
    if not (is_text or _VAGUE_TYPES.match(content_type)):
        raise DropError("not_html", content_type[:100])
    body = http.decode_body(body, headers, settings.max_record_bytes, "warc-truncated" in fields)
    if not (is_text or _HTML_OPENING.search(body, 0, 1024) or (not content_type and _ANY_TAG.match(body))):
        raise DropError("not_html", content_type[:100] or "no content type")
    return body if settings.dclm_defects else _unless_binary(body), content_type


def _unless_binary(body: bytes) -> bytes:
    if http.is_binary(body):
        raise DropError("not_html", "binary content")
    return body


def _text(page: _Page, settings: ReadSettings, guard: Guard, number: int) -> str:
    if page.flaw:
        raise DropError(*page.flaw)
    if number in guard.blamed:
        raise DropError(guard.blamed[number], "the parser did not finish this page")
    with guard.watch(number, settings.page_cpu_seconds):
        body = _if_utf8(page.body) if page.strict_utf8 else http.as_utf8(page.body, page.content_type)
        for offset in page.suspects:
            if _depth_at_end(page.body[:offset]) > settings.max_depth:
                raise DropError("too_deep", f"elements nested more than {settings.max_depth:,} deep")
        text = EXTRACTORS[settings.extractor](body) if page.is_html else body.decode(errors="replace")
    if len(text) > settings.max_record_bytes:
        raise DropError(*too_large(settings.max_record_bytes))
    if flaw := blank(text):
        raise DropError(*flaw)
    return text


def _if_utf8(body: bytes) -> bytes:
    try:
        body.decode()
    except UnicodeDecodeError as error:
        raise DropError("invalid_unicode", f"not UTF-8 at byte {error.start:,}") from None
    return body


def _depth_at_end(opening: bytes) -> float:
    """Asks the parser itself, which alone knows what sloppy markup leaves open."""
    tree = HTMLTree.parse(f"{opening.decode('latin-1')}<{_PROBE}>")
    node, weight = tree.document.query_selector(_PROBE), 0
    while node is not None and node.tag != "body":
        node, weight = node.parent, weight + nesting.weight_of(node.tag)
    return weight / nesting.BLOCK
