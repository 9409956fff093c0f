"""What a file's name says that it holds."""

import re
from pathlib import Path

KNOWN_NAMES = (
    "Crawlmill reads .warc, .arc, .wet, .jsonl, .json, .csv, .tsv, .html, .txt and .md files "
    "(plain, .gz, .zst or .lz4) and .parquet files."
)
SINGLE = ("html", "txt")  # a file of these is one document

# Crawlers add ".open" to a file until they close it.
_NAME = re.compile(
    r"\.(?P<format>warc|arc|wet|jsonl|ndjson|json|parquet|pq|csv|tsv|html|htm|txt|md)"
    r"(?:\.(?P<compression>gz|gzip|zst|zstd|lz4))?(?:\.open)?\Z"
)
_ALIASES = {
    "ndjson": "jsonl",
    "json": "jsonl",
    "pq": "parquet",
    "htm": "html",
    "md": "txt",
    "gz": "gzip",
    "zst": "zstd",
}


def format_of(path: Path | str) -> str | None:
    """One of warc, arc, wet, jsonl, parquet, csv, tsv, html and txt."""
    return _from_name(path, "format")


def compression_of(path: Path | str) -> str | None:
    """One of gzip, zstd and lz4."""
    return _from_name(path, "compression")


def is_listing(path: Path | str) -> bool:
    return str(path).lower().endswith((".paths", ".paths.gz"))


def _from_name(path: Path | str, group: str) -> str | None:
    match = _NAME.search(str(path).lower())
    return _ALIASES.get(match[group], match[group]) if match else None
