"""How a source is named, and whether that name lies under the allowed prefixes."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote, unquote

from crawlmill.core.errors import UsageError

MIRROR_VARIABLE = "CRAWLMILL_COMMON_CRAWL"
COMMON_CRAWL = "https://data.commoncrawl.org"
CRAWL_FOLDER = "crawl-data/"
HUB = "hf://"
OUTSIDE = "it is outside the allowed prefixes", "Name a source under one of them, or have it added."

# The second form is what pathlib makes of a URL.
_URL_OPENING = re.compile(r"\s*(?:[a-z][a-z0-9+.-]*://|(?:https?|s3|cc):/)", re.IGNORECASE)
_URL = re.compile(r"(https?|s3|cc)://([^/]*)(.*)", re.IGNORECASE | re.DOTALL)
# Strict, so that no two parsers can disagree about the host.
_HOST = re.compile(r"(?:[\w.-]+|\[[0-9a-fA-F:]+\])(?::\d{1,5})?", re.ASCII)
_NAME = re.compile(r"[\w.-]+", re.ASCII)
_DOT_SEGMENT = re.compile(r"[/\\]\.\.?(?:[/\\;\0?#]|\s*\Z)")
_CONTROL = re.compile("[\0-\x1f\x7f\ud800-\udfff]")
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}
_CREDENTIALS = "Give credentials in ~/.netrc for a web server, or in the AWS_* variables for S3."


def is_url(path: str) -> bool:
    return bool(_URL_OPENING.match(path))


def is_capped(path: str) -> bool:
    """Whether the source is read as one stream, because a web server should see few connections."""
    return path.startswith(("http://", "https://", "cc://"))


def canonical(url: str) -> str:
    """The one spelling of a URL. One that may hold a secret, or that servers read differently, is refused."""
    match = _URL.fullmatch(url)
    if not match or _CONTROL.search(url):
        raise _refusal(url, "it is not a URL that can be read", "Use s3://, https://, http:// or cc://.")
    scheme, host, path = match[1].lower(), match[2], match[3]
    is_web = scheme in _DEFAULT_PORTS
    if re.search(r"\?.*=" if scheme == "s3" else "[?#]", url):
        cause = "a query may hold a secret, and the names of sources are stored and logged"
        raise _refusal(url, cause, f"Leave the query out. {_CREDENTIALS}")
    if not (_HOST if is_web else _NAME).fullmatch(host):
        if "@" in url:
            raise _refusal(url, "it holds credentials, which would be stored and logged", _CREDENTIALS)
        raise _refusal(url, "it names no valid host, bucket or crawl", "Check its spelling.")
    if _DOT_SEGMENT.search(unquote(unquote(f"/{host}{path}"))):
        raise _refusal(url, "its path holds '.' or '..'", "Write the path out in full.")
    if is_web:
        host = host.lower().removesuffix(_DEFAULT_PORTS[scheme])
    return f"{scheme}://{host}{path if scheme == 's3' else quote(path, safe='/%:@!$&()*+,;=')}"


def source_name(url: str) -> str:
    """A file of Common Crawl has one name, and so one id, however it was given."""
    url, official = canonical(url), f"{COMMON_CRAWL}/{CRAWL_FOLDER}"
    return f"cc://{url.removeprefix(official)}" if url.startswith(official) else url


def locate(url: str) -> str:
    """The URL to request."""
    if not url.startswith("cc://"):
        return url
    mirror = canonical(os.environ.get(MIRROR_VARIABLE) or COMMON_CRAWL)
    return f"{mirror.rstrip('/')}/{CRAWL_FOLDER}{url.removeprefix('cc://')}"


def hub_address() -> str:
    return os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")


def check_prefixes(prefixes: Sequence[str]) -> tuple[str, ...]:
    """The prefixes in a form that means the same in every process."""
    if "" in prefixes:
        raise UsageError("allowed prefixes", "one of them is empty", "Name a folder or a URL.")
    return tuple(
        prefix if prefix == "cc://" else source_name(prefix) if is_url(prefix) else absolute(prefix)
        for prefix in prefixes
    )


def absolute(path: str) -> str:
    return str(Path(os.path.expanduser(path)).absolute())  # noqa: PTH111 - Path's raises for an unknown user


def is_allowed(path: str, allowed: Sequence[str]) -> bool:
    """`path` is absolute or canonical. The answer does not depend on whether it exists."""
    if not allowed:
        return True
    if is_url(path):
        return is_under(locate(path), [locate(prefix) for prefix in allowed if is_url(prefix)])
    named = [prefix for prefix in allowed if not is_url(prefix)]
    real = [os.path.realpath(prefix) for prefix in named]
    is_written_inside = ".." not in path.split("/") and is_under(path, named + real)
    return is_written_inside and is_under(os.path.realpath(path), real)


def is_under(path: str, prefixes: Sequence[str]) -> bool:
    return any(f"{path}/".startswith(f"{prefix.rstrip('/')}/") for prefix in prefixes)


def _refusal(url: str, cause: str, remedy: str) -> UsageError:
    """Names the URL without whatever may be credentials or a query."""
    opening = _URL_OPENING.match(url)
    scheme = opening[0] if opening else ""
    rest, *query = re.split("[?#]", url.removeprefix(scheme), maxsplit=1)
    shown = "..." if "@" in "".join(query) else rest.rpartition("@")[2]
    return UsageError(_CONTROL.sub(" ", scheme + shown), cause, remedy)
