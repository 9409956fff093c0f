"""The parts of the report about topics, formats, quality and hosts."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crawlmill.data.card import cell_name
from crawlmill.jobs.report import charts
from crawlmill.jobs.report.census import Census

MOST_CLASSES = 24  # of one column
MOST_COLUMNS = 8
MOST_HOSTS = 20
CUTS = (0.5, 0.3, 0.2, 0.1, 0.05, 0.01)
_QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)


def domain_map(census: Census) -> dict[str, Any] | None:
    if not any(topic or format_ for topic, format_ in census.cells):
        return None
    totals: tuple[Counter[str | None], Counter[str | None]] = Counter(), Counter()
    for labels, group in census.cells.items():
        for total, label in zip(totals, labels, strict=True):
            total[label] += group.tokens
    topics, formats = ([label for label, _ in total.most_common(MOST_CLASSES)] for total in totals)
    tokens, cells, places = max(totals[0].total(), 1), list[dict[str, Any]](), {}
    for (topic, format_), group in sorted(census.cells.items(), key=lambda each: -each[1].tokens):
        if topic in topics and format_ in formats:
            places[topics.index(topic), formats.index(format_)] = group.tokens / tokens, str(len(cells))
            name = cell_name({"topic": topic, "format": format_})
            cells.append({"name": name, "group": group, "share": group.tokens / tokens})
    names = ([cell_name({"": label}) for label in axis] for axis in (topics, formats))
    return {
        "chart": charts.share_map(next(names), next(names), places),
        "cells": cells,
        "is_whole": len(cells) == len(census.cells),
    }


def by_domain(sample: pa.Table) -> list[dict[str, Any]]:
    """For each column of classes: its shares, its scores, and its shares after each quality cut."""
    # Rewrites have a scorer of their own.
    rows = sample.filter(pc.field("is_kept") & (pc.field("origin") == "raw"))
    scores, tokens = rows["quality"].to_numpy(), rows["tokens"].fill_null(0).to_numpy()
    best_first = np.argsort(-scores, kind="stable")[: np.count_nonzero(~np.isnan(scores))]
    tokens_above = tokens[best_first].cumsum() - tokens[best_first]
    tops = {cut: best_first[tokens_above < cut * tokens[best_first].sum()] for cut in CUTS}
    columns = ["topic", "format", *(name for name in rows.column_names if name.startswith("label:"))]
    columns = [name for name in columns if rows[name].null_count < len(rows)] or ["origin"] * bool(
        len(best_first)
    )
    parts = []
    for column in columns[:MOST_COLUMNS]:
        coded = rows[column].combine_chunks().dictionary_encode(null_encoding="encode")
        codes, names = coded.indices.to_numpy(), coded.dictionary.to_pylist()
        sizes = np.bincount(codes, tokens)
        shown = np.argsort(-sizes, kind="stable")[:MOST_CLASSES]
        labels, shares = (
            [cell_name({"": names[code]}) for code in shown],
            (sizes / sizes.sum())[shown].tolist(),
        )
        part: dict[str, Any] = {"name": column.removeprefix("label:"), "cuts": []}
        for cut, top in tops.items():
            if len(top):
                after = np.bincount(codes[top], tokens[top], len(names))[shown] / tokens[top].sum()
                chart = charts.bars(labels, {f"best {charts.percent(cut)}": after.tolist(), "all": shares})
                part["cuts"].append({"share": cut, "chart": chart, "threshold": float(scores[top[-1]])})
        own = {
            label: scores[(codes == code) & np.isfinite(scores)]
            for label, code in zip(labels, shown, strict=True)
        }
        if spreads := {
            label: np.quantile(each, _QUANTILES).tolist() for label, each in own.items() if len(each)
        }:
            part["chart"] = charts.spreads([*spreads], [*spreads.values()], "quality")
        else:
            part["chart"] = charts.bars(labels, {"share of tokens": shares})
        parts.append(part)
    return parts


def top_hosts(census: Census) -> list[dict[str, Any]]:
    sample = census.sample
    figures = [
        ("is_kept", "count"),
        ("is_kept", "mean"),
        ("is_copy", "mean"),
        ("tokens", "sum"),
        ("quality", "mean"),
    ]
    hosts = (
        sample.filter((pc.field("host") != "") & (pc.field("origin") == "raw"))
        .group_by("host", use_threads=False)
        .aggregate(figures)
    )
    total = pc.sum(sample["tokens"]).as_py() or 1
    largest = hosts.sort_by(
        [("tokens_sum", "descending"), ("is_kept_count", "descending"), ("host", "ascending")]
    )
    return [
        {
            "name": host["host"],
            "records": round(host["is_kept_count"] / census.sampled_share),
            "kept": host["is_kept_mean"],
            "copies": host["is_copy_mean"],
            "share": (host["tokens_sum"] or 0) / total,
            "quality": host["quality_mean"],
        }
        for host in largest.slice(0, MOST_HOSTS).to_pylist()
    ]
