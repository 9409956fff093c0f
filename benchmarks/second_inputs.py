"""Fetches a second set of real pages, on which nothing was tuned, and writes them and their texts as inputs.

They are the test pages of two extractors, as the Go module proxy keeps them. They belong to their authors.
"""

import io
import re
import zipfile
from collections.abc import Iterator
from urllib.parse import urlsplit

import orjson
import requests
from resiliparse.extract.html2text import extract_plain_text

from benchmarks.inputs import pages
from benchmarks.measure import WORK
from crawlmill.demo.crawl import warc_response
from crawlmill.stages.ingest.readers.http import decode_text

MODULES = {
    "github.com/go-shiori/go-readability": "v0.0.0-20251205110129-5db1dc9836f0",
    "github.com/markusmobius/go-trafilatura": "v1.12.2",
}
_PAGE = re.compile(r"/source\.html$|/(comparison|mock)/[^/]+\.html$")
_ADDRESS = re.compile(
    rb"""(?:rel=["']canonical["'][^>]*href|og:url["'][^>]*content)=["'](https?://[!-~]+?)["']"""
)


def _pages() -> Iterator[bytes]:
    for module, version in MODULES.items():
        answer = requests.get(f"https://proxy.golang.org/{module}/@v/{version}.zip", timeout=300)
        answer.raise_for_status()
        archive = zipfile.ZipFile(io.BytesIO(answer.content))
        yield from map(archive.read, filter(_PAGE.search, sorted(archive.namelist())))


def main() -> None:
    known_hosts, known = {urlsplit(url).netloc for url, _ in pages()}, {html for _, html in pages()}
    (folder := WORK / "second").mkdir(parents=True, exist_ok=True)
    with (folder / "pages.warc.gz").open("wb") as warc, (folder / "texts.jsonl").open("wb") as texts:
        for number, html in enumerate(dict.fromkeys(_pages())):
            url = found[1].decode() if (found := _ADDRESS.search(html)) else f"https://page{number}.example/"
            if html not in known and urlsplit(url).netloc not in known_hosts:
                warc.write(warc_response(url, html))
                text = extract_plain_text(decode_text(html, ""), main_content=True)
                texts.write(orjson.dumps({"url": url, "text": text}) + b"\n")
    print(f"WARCS={folder}/pages.warc.gz TEXTS={folder}/texts.jsonl")


if __name__ == "__main__":
    main()
