"""Begins a search: pins the pool, finds what it can supply, and tokenizes the proxies' data once."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from crawlmill.core.errors import CrawlmillError, UsageError
from crawlmill.core.reporting import Progress
from crawlmill.data.corpus import Corpus
from crawlmill.data.cutting import Cut
from crawlmill.data.dataset import read_manifest
from crawlmill.data.mixture import Mixture
from crawlmill.data.request import Request
from crawlmill.data.selection import select
from crawlmill.jobs.regmix.mixtures import MOST_UPSAMPLING, SAMPLED_UPSAMPLING, flattened
from crawlmill.jobs.regmix.search import Domain, Search, Setup, Wish

MOST_DOMAINS = 1000


def start(
    search: Search, wish: Wish, runs: int, targets: Mapping[str, Path], progress: Progress | None
) -> None:
    store, name = search.store, f"{search.folder}/search.json"
    if is_new := not store.files.exists(name):
        corpus = Corpus.open(store, wish.mixture.stores)
        domains = _domains(corpus, wish, progress)
        for file, digest in zip(targets.values(), wish.targets, strict=True):
            store.files.write(target_file(search, digest, file.name.endswith(".gz")), file.read_bytes())
        record = Setup(
            wish=wish, runs=runs, pool_version=corpus.pin(), domains=domains, target_names=[*targets]
        )
        store.create_json(name, record.model_dump(mode="json"))
    record = Setup.model_validate(store.read_json_if_there(name))
    if changed := [key for key, value in wish if value != getattr(record.wish, key)]:
        raise UsageError(
            f"search {search.name}", f"it was begun with another {changed[0]}", "Give it a new name."
        )
    if runs != record.runs:
        store.write_json(name, record.model_dump(mode="json") | {"runs": runs})
    request, manifest = _bank_request(search), read_manifest(store, search.bank) or {}
    # One that differs was left by a deleted search of this name.
    if is_new or manifest.get("request") != request.digest():
        Cut(
            store,
            request,
            allow_short=True,
            overwrite=True,
            pool_version=record.pool_version,
            progress=progress,
        ).run()


def target_file(search: Search, digest: str, is_zipped: bool) -> str:
    """In the store, so that a run on any machine has it."""
    return f"{search.folder}/targets/{digest}.jsonl{'.gz' * is_zipped}"


def _domains(corpus: Corpus, wish: Wish, progress: Progress | None) -> list[Domain]:
    if wish.mixture.axes or wish.mixture.temperature != 1:
        raise UsageError("mixture", "it has weights, which the search is to find", "Leave them out.")
    proxy_tokens = wish.proxy_tokens
    natural = Mixture.model_validate(
        wish.mixture.model_dump() | {"weights": dict.fromkeys(wish.by, "natural")}
    )
    request = Request(name="plan", budget=wish.budget, mixture=natural, tokenizer=wish.tokenizer)
    with select(corpus, request, progress=progress) as selection:
        cells = [cell for cell in selection.plan.cells if cell.supply]
    if not 1 < len(cells) <= MOST_DOMAINS:
        cause = f"it makes {len(cells):,} domain(s) with any supply"
        raise UsageError(" × ".join(wish.by), cause, f"Search over 2 to {MOST_DOMAINS:,}.")
    supply, shares = (np.array([getattr(cell, name) for cell in cells]) for name in ("supply", "pool_share"))
    upsampling = wish.mixture.max_upsampling or MOST_UPSAMPLING
    caps = np.minimum(supply * wish.mixture.repeats / wish.budget, upsampling * shares).clip(max=1)
    shares = shares / shares.sum()
    proxy_caps = np.minimum(
        supply / proxy_tokens, np.maximum(SAMPLED_UPSAMPLING * flattened(shares), caps)
    ).clip(max=1)
    for limits, tokens, option in (
        (caps, wish.budget, "--tokens"),
        (proxy_caps, proxy_tokens, "--proxy-tokens"),
    ):
        if limits.sum() <= 1:
            cause = (
                f"it can give {int(limits.sum() * tokens):,} tokens, which leaves no choice for {tokens:,}"
            )
            raise CrawlmillError(corpus.store, cause, f"Add input, or lower {option}.")
    return [
        Domain(labels=cell.labels, share=share, cap=cap, proxy_cap=proxy_cap)
        for cell, share, cap, proxy_cap in zip(cells, shares, caps, proxy_caps, strict=True)
    ]


def _bank_request(search: Search) -> Request:
    """As much of each domain as one proxy may take, at random from what passes the quality rule."""
    wish, domains = search.record.wish, search.record.domains
    stored = wish.mixture.model_dump()
    mixture = stored | {
        "cells": [{"labels": each.labels, "weight": each.proxy_cap} for each in domains],
        "quality": stored["quality"] | {"order": "random", "temperature": 0},
        "repeats": 1,
        "max_upsampling": None,
    }
    budget = math.ceil(wish.proxy_tokens * search.column("proxy_cap").sum())
    return Request(
        name=search.bank,
        budget=budget,
        seed=wish.seed,
        mixture=mixture,
        format="npy",
        tokenizer=wish.tokenizer,
    )
