"""Run under a release, as `python -m tests.releases.make_store VERSION`, to keep a store that it wrote."""

import shutil
import sys
from pathlib import Path

import crawlmill
from tests.samples import documents, rows_in, write_jsonl

if __name__ == "__main__":
    shutil.rmtree(folder := Path("/tmp/release"), ignore_errors=True)  # the store records its inputs' paths
    pages, store = write_jsonl(folder / "pages.jsonl", documents(1, 20)), folder / "kept/store"
    crawlmill.run(pages, store)
    crawlmill.forget(store, ["https://site1.example/0"])
    crawlmill.label(store, "starter/topic", name="again")
    crawlmill.mix(store, tokens="1k", format="jsonl")
    crawlmill.add_order(store, "weekly", tokens="1M")
    write_jsonl(folder / "kept/rows.jsonl", rows_in(store))
    shutil.make_archive(str(Path(__file__).with_name(sys.argv[1])), "xztar", folder / "kept")
