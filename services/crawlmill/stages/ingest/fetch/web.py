"""Downloads over HTTP and HTTPS."""

import gzip
import os
import re
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from email.utils import mktime_tz, parsedate_tz
from functools import partial
from typing import IO
from urllib.parse import urljoin

import requests
import urllib3
import xxhash

from crawlmill.core.errors import SourceError, UsageError
from crawlmill.core.source import Listed, Source
from crawlmill.stages.ingest.fetch.addresses import OUTSIDE, canonical, hub_address, is_allowed, locate
from crawlmill.stages.ingest.fetch.failures import Backoff, TryAgainError, changed, missing, persist
from crawlmill.stages.ingest.fetch.remote_file import BLOCK, Blocks, Download
from crawlmill.stages.ingest.readers.formats import compression_of

STALL_SECONDS = 30.0
MAX_REDIRECTS = 10
MAX_COPY_BYTES = 8 * 10**9

_BY_CONTENT = "content:"  # opens the stamp of a file whose server tells no version
_HEADERS = {"User-Agent": "crawlmill", "Accept-Encoding": "identity", "Connection": "close"}
_PASSING_STATUSES = {403, 408, 425, 429, *range(500, 600)}  # Common Crawl throttles with 403 too
_CONTENT_RANGE = re.compile(r"bytes (\d{1,18})-(\d{1,18})/(\d{1,18}|\*)")
_DOWNLOAD_IT = "Download it, and name the copy."


def describe(listed: Listed) -> Listed:
    """The size and version, if the server tells both. HEAD would do, but not every server answers it."""

    def ask() -> Listed:
        with _get(listed, range(1)) as response:
            size = 0 if response.status_code == 416 else _extent(listed.path, response)[1]
            stamp = _stamp(response) if size and not _coding(response) else None
            return Listed(listed.path, size, stamp, listed.allowed)

    return persist(listed.path, ask)


def identify(listed: Listed) -> tuple[int, str]:
    """The size and version. Where the server does not tell them, the content does."""
    listed = describe(listed)
    if listed.size and listed.stamp:
        return listed.size, listed.stamp
    with persist(listed.path, partial(_copy, listed)) as copy:
        return copy.seek(0, os.SEEK_END), _content_stamp(copy)


@contextmanager
def downloads(source: Source) -> Iterator[Download]:
    if not source.stamp.startswith(_BY_CONTENT):
        yield partial(_download, source)
        return
    # Only the whole of such a file shows its version, so none of it may be used sooner.
    with persist(source.path, partial(_copy, source, source.size)) as copy:
        if _content_stamp(copy) != source.stamp:
            raise changed(source.path)
        yield lambda start, stop: (os.pread(copy.fileno(), BLOCK, at) for at in range(start, stop, BLOCK))


def _download(source: Source, start: int, stop: int) -> Blocks:
    backoff = Backoff(source.path)
    while start < stop:
        try:
            with _get(source, range(start, stop)) as response:
                if response.status_code == 416:
                    raise changed(source.path)
                span, size = _extent(source.path, response)
                if _stamp(response) != source.stamp or size not in (None, source.size) or _coding(response):
                    raise changed(source.path)
                span = span or range(source.size)
                if start not in span or min(start + BLOCK, source.size) > span.stop:
                    raise SourceError(source.path, "the server sent the wrong range", _DOWNLOAD_IT)
                for passed in range(span.start, start, BLOCK):  # the server ignores ranges
                    _read(response, min(BLOCK, start - passed))
                while start < (end := min(start + BLOCK, source.size)) <= span.stop:
                    block, start = _read(response, end - start), end
                    backoff.reset()
                    yield block
        except TryAgainError as failure:
            backoff.wait(failure)


def _read(response: requests.Response, count: int) -> bytes:
    data: bytes = response.raw.read(count)
    if len(data) < count:
        raise TryAgainError("the download was cut short")
    return data


def _copy(file: Listed | Source, least: int = 0) -> IO[bytes]:
    """The whole file in a temporary one, without any compression that was added for the transfer."""
    with _get(file) as response, ExitStack() as stack:
        coding = _coding(response)
        if coding not in ("", "gzip", "x-gzip") or response.status_code != 200:
            cause = f"the server sent it with status {response.status_code} and encoding {coding[:20]!r}"
            raise SourceError(file.path, cause, _DOWNLOAD_IT)
        copy = _spool(file.path, response.raw.read, stack)
        try:
            # Some servers call a .gz file an encoding of its content, and others compress it a second time.
            if coding and (compression_of(file.path) != "gzip" or _is_compressed_twice(copy)):
                with copy as encoded:
                    encoded.seek(0)
                    copy = _spool(file.path, gzip.GzipFile(fileobj=encoded, mode="rb").read, stack)
        except (EOFError, gzip.BadGzipFile, zlib.error):
            raise TryAgainError("the download was cut short or garbled") from None
        is_framed = "Content-Length" in response.headers or response.raw.chunked
        if copy.seek(0, os.SEEK_END) < least and not is_framed:
            raise TryAgainError("the download was cut short")
        stack.pop_all()
        return copy


def _spool(path: str, read: Callable[[int], bytes], stack: ExitStack) -> IO[bytes]:
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    while block := read(BLOCK):
        if copy.tell() + copy.write(block) > MAX_COPY_BYTES:
            cause = f"its server does not allow streaming, and it has more than {MAX_COPY_BYTES:,} bytes"
            raise SourceError(path, cause, _DOWNLOAD_IT)
    return copy


def _is_compressed_twice(copy: IO[bytes]) -> bool:
    copy.seek(0)
    return gzip.GzipFile(fileobj=copy, mode="rb").read(2) == b"\x1f\x8b"


def _content_stamp(copy: IO[bytes]) -> str:
    copy.seek(0)
    digest = xxhash.xxh3_128()
    while block := copy.read(BLOCK):
        digest.update(block)
    return _BY_CONTENT + digest.hexdigest()


def _stamp(response: requests.Response) -> str | None:
    return response.headers.get("ETag") or response.headers.get("Last-Modified")


def _coding(response: requests.Response) -> str:
    return response.headers.get("Content-Encoding", "").lower().removeprefix("identity")


def _extent(path: str, response: requests.Response) -> tuple[range | None, int | None]:
    """Which bytes the response holds, if not all, and the size of the file, if it is told."""
    if response.status_code == 200:
        return None, response.raw.length_remaining
    match = _CONTENT_RANGE.fullmatch(response.headers.get("Content-Range", ""))
    if not match:
        raise SourceError(path, "the server did not say which range it sent", _DOWNLOAD_IT)
    return range(int(match[1]), int(match[2]) + 1), None if match[3] == "*" else int(match[3])


class _Session(requests.Session):
    def get_redirect_target(self, resp: requests.Response) -> None:
        """Redirects are followed by `_get`, which checks each one first."""


@contextmanager
def _get(file: Listed | Source, span: range | None = None) -> Iterator[requests.Response]:
    """A response with status 200, 206 or 416. The library's errors quote URLs, so none is passed on."""
    url, headers = locate(file.path), _HEADERS | ({"Range": f"bytes={span[0]}-{span[-1]}"} if span else {})
    try:
        with _Session() as session:
            for _ in range(MAX_REDIRECTS + 1):
                with session.get(
                    url, headers=headers | _hub_token(url), stream=True, timeout=STALL_SECONDS
                ) as response:
                    if not response.is_redirect:
                        _check_status(file.path, response)
                        yield response
                        return
                    url = _redirect(file, url, response.headers["Location"])
    except (requests.Timeout, urllib3.exceptions.TimeoutError):
        raise TryAgainError(f"the server was silent for {STALL_SECONDS:g} s") from None
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            remedy = "If it comes from your own authority, name that one's file in REQUESTS_CA_BUNDLE."
            raise SourceError(file.path, "the server's certificate is not trusted", remedy) from None
        if isinstance(error, ValueError):
            raise SourceError(file.path, "the address or the answer is malformed", "Check the URL.") from None
        refused = isinstance(error, requests.RequestException)
        raise TryAgainError("the server cannot be reached" if refused else "the download was cut") from None
    raise SourceError(file.path, f"it is redirected more than {MAX_REDIRECTS} times", "Check the URL.")


def _hub_token(url: str) -> dict[str, str]:
    """For the hub alone, and not for the hosts that it redirects to."""
    token = os.environ.get("HF_TOKEN")
    return {"Authorization": f"Bearer {token}"} if token and url.startswith(f"{hub_address()}/") else {}


def _redirect(file: Listed | Source, url: str, location: str) -> str:
    try:
        target = urljoin(url, location)
        place = canonical(re.split("[?#]", target)[0])
    except (UsageError, ValueError):
        place = ""
    if not place.startswith("https://" if url.startswith("https://") else ("http://", "https://")):
        raise SourceError(file.path, "it is redirected to an unsafe or malformed URL", _DOWNLOAD_IT) from None
    if not is_allowed(place, file.allowed):
        cause = f"it is redirected to a place on {place.split('/')[2]} outside the allowed prefixes"
        raise SourceError(file.path, cause, OUTSIDE[1])
    return target


def _check_status(path: str, response: requests.Response) -> None:
    status = response.status_code
    if status in (404, 410):
        raise missing(path)
    if status in _PASSING_STATUSES:
        raise TryAgainError(f"the server answered {status}", _retry_after(response))
    if status not in (200, 206, 416):
        raise SourceError(path, f"the server answered {status}", "Check the URL. Credentials go in ~/.netrc.")


def _retry_after(response: requests.Response) -> float:
    given = response.headers.get("Retry-After", "").strip()
    if given.isdecimal():
        return float(given)
    date = parsedate_tz(given)
    return max(mktime_tz(date) - time.time(), 0) if date and date[0] <= 9999 else 0
