"""Gathers the report's parts, and fills its template."""

import base64
import hashlib
import json
import re
from collections import Counter
from datetime import UTC, datetime
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from crawlmill.core.store import Store
from crawlmill.data.card import VERDICTS
from crawlmill.data.corpus import MAIN, Corpus
from crawlmill.data.dataset import INDEX, Manifest, read_manifests
from crawlmill.data.epochs import REWRITES_OF
from crawlmill.data.pool import Pool
from crawlmill.data.pool_files import row_groups
from crawlmill.data.stats import source_stats
from crawlmill.jobs.report import charts, domains, results
from crawlmill.jobs.report.census import Census, take_census

MOST_RULES = 100  # that get examples
_FOLDER = Path(__file__).parent
_COLUMNS = ["url", "source", "record", "text", "drop_detail", "quality", "parent_id", "origin", "extra"]
_LONGEST = 4000  # characters of a text that the page could show
_UNSEEN = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def store_page(store: Store) -> bytes:
    corpus, manifests = Corpus.open(store, {}), [*read_manifests(store).values()]
    parts = _pool_parts(corpus, take_census(corpus), None) | {"searches": [*results.searches(store)]}
    return _render(Path(str(store)).name, manifests, parts | {"training": results.training(store, None)})


def dataset_page(store: Store | None, manifest: Manifest) -> bytes:
    """Without its store, a dataset has only what its manifest tells."""
    parts: dict[str, Any] = {"dataset": manifest}
    if store:
        corpus = Corpus.open(store, manifest["mixture"]["stores"], manifest["pool_version"])
        census = take_census(
            corpus, row_groups(store, f"datasets/{manifest['name']}/{INDEX}", ["row", "tokens"])
        )
        parts |= _pool_parts(corpus, census, manifest) | {
            "training": results.training(store, manifest["cut"])
        }
    return _render(manifest["name"], [manifest], parts)


def _pool_parts(corpus: Corpus, census: Census, dataset: Manifest | None) -> dict[str, Any]:
    drops, domain_map = census.ordered_drops(), domains.domain_map(census)
    groups = [census.rewrites, *(group for _, group in drops[:MOST_RULES])]
    groups += [cell["group"] for cell in domain_map["cells"]] if domain_map else []
    wanted = [*census.parents.values(), *(row for group in groups for row in group.examples)]
    member = corpus.members[MAIN]
    # Another store's takedown could not delete this page, so its rows, which come after ours, are not quoted.
    own_rows = sum(file.rows for file in member.files)
    scorers = {e.measure("quality") for e in member.epochs.values() if not e.name.startswith(REWRITES_OF)} - {
        ""
    }
    sources = source_stats(Pool(corpus.store))
    return {
        "census": census,
        "drops": drops,
        "funnel": _funnel(census, dataset),
        "rows": {
            row["row"]: _example(row)
            for row in corpus.rows_at((row for row in wanted if row < own_rows), _COLUMNS)
        },
        "map": domain_map,
        "domains": domains.by_domain(census.sample),
        "has_several_scorers": len(scorers) > 1
        and not any("quality" in each.columns for each in member.labels),
        "hosts": domains.top_hosts(census),
        "sources": Counter(source.state for source in sources),
        "troubled": [source for source in sources if source.state != "finished"],
        "recipes": [*member.epochs.values()],
    }


def _funnel(census: Census, dataset: Manifest | None) -> charts.Chart:
    steps, left = {"records": census.records}, census.records
    for (section, _), group in census.ordered_drops():
        steps[f"after {section}"] = left = left - group.documents
    if dataset:
        steps["in the dataset"] = dataset["distinct_documents"] - census.forgotten
    return charts.bars([*steps], {"documents": [*steps.values()]}, ",")


def _example(row: dict[str, Any]) -> dict[str, Any]:
    fidelity = json.loads(row["extra"] or "{}").get("fidelity") if row["parent_id"] else None
    return row | {"text": (row["text"] or "")[:_LONGEST], "extra": None, "fidelity": fidelity}


def _clip(text: object, size: int) -> str:
    """To `size` bytes as the page holds it. Signs that could hide or reorder text are replaced."""
    whole = _UNSEEN.sub("\ufffd", str(text))
    shown = whole[:size]
    while (excess := len(escape(shown).encode()) - size) > 0:
        shown = shown[: -max(excess // 5, 1)]
    return shown + "…" * (shown != whole)


def _render(title: str, manifests: list[Manifest], parts: dict[str, Any]) -> bytes:
    library = (files("plotly") / "package_data/plotly.min.js").read_text("utf-8")
    scripts = library, (_FOLDER / "page.js").read_text("utf-8")
    # The browser runs these two and nothing else, whatever a crawled page says.
    hashes = (base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts)
    templates = Environment(
        loader=FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"clip": _clip, "percent": charts.percent, "count": "{:,}".format}
    page = templates.get_template("page.html").render(
        dict.fromkeys(("census", "dataset", "training", "searches")) | parts,
        title=title,
        written=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC by Crawlmill {version('crawlmill')}",
        datasets=sorted(
            map(results.mixture_of, manifests[-results.MOST_SHOWN :]), key=lambda each: not each["charts"]
        ),
        dataset_count=len(manifests),
        verdicts=VERDICTS,
        scripts=map(Markup, scripts),
        allowed_scripts=" ".join(f"'sha256-{each}'" for each in hashes),
    )
    return page.encode(errors="replace")
