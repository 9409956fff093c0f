"""Lists a repository of the Hugging Face hub. Its files are then read as any on the web."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from fsspec.utils import glob_translate

from crawlmill.core.errors import PassingSourceError, UsageError, summary_of
from crawlmill.core.source import Listed
from crawlmill.core.startup import quiet_hub
from crawlmill.models.fetch import HUB_REFERENCE
from crawlmill.stages.ingest.fetch.addresses import OUTSIDE, canonical, hub_address, is_allowed


def find(reference: str, allowed: tuple[str, ...]) -> Iterator[tuple[Listed, bool]]:
    """The files that a repository, folder or glob stands for, and whether each was named or only came upon."""
    if not (match := HUB_REFERENCE.fullmatch(reference.rstrip("/"))) or "/../" in unquote(f"{reference}/"):
        raise UsageError(
            reference, "this is not a hub reference", "Write hf://datasets/OWNER/NAME[@REVISION][/PATH]."
        )
    revision, path = match["revision"] or "main", match["file"] or ""
    root = f"{hub_address()}/{match['dataset'] or ''}{match['repo']}/resolve/{revision}/"
    if not is_allowed(canonical(root), allowed):
        raise UsageError(reference, *OUTSIDE)
    quiet_hub()
    from huggingface_hub import HfApi, hf_hub_url

    place: dict[str, Any] = {"repo_type": "dataset" if match["dataset"] else "model", "revision": revision}
    folder = re.split(r"[*?\[]", path)[0].rpartition("/")[0]
    try:
        tree = HfApi(hub_address()).list_repo_tree(match["repo"], folder or None, recursive=True, **place)
        names = [entry.path for entry in tree if hasattr(entry, "size")]
    except Exception as error:  # the client's errors and its HTTP library's have no common base
        is_wrong = getattr(getattr(error, "response", None), "status_code", None) in (401, 403, 404)
        cause = f"it cannot be listed ({summary_of(error)})"
        remedy = "Check the name and the network. A gated or private one needs HF_TOKEN."
        raise (UsageError if is_wrong else PassingSourceError)(reference, cause, remedy) from None
    matches = re.compile(glob_translate(path)).match
    for name in names:
        is_inside = (not path or name.startswith(f"{path}/")) and "/." not in f"/{name}"
        if (is_named := bool(path and matches(name))) or is_inside:
            url = hf_hub_url(match["repo"], name, endpoint=hub_address(), **place)
            yield Listed(canonical(url), allowed=allowed), is_named
