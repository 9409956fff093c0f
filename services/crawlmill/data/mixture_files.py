"""Mixtures by name, from YAML, and from WebOrganizer's JSON."""

import glob
import json
import logging
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from crawlmill.core.errors import UsageError
from crawlmill.core.settings import merge, nest, suggestion
from crawlmill.core.store import PathName, Store
from crawlmill.core.yaml_text import MOST_YAML_BYTES, parse_yaml, reporting_yaml_errors
from crawlmill.data.mixture import FROM_THE_POOL, Mixture, spelt_out
from crawlmill.data.published import NAMES

log = logging.getLogger(__name__)

MixtureName = PathName | Mapping[str, Any]
"""A built-in name, a file, or what such a file would hold."""

BUILT_IN: dict[str, dict[str, Any]] = {
    "best": {},
    "random": {"quality": {"order": "random"}},
    "dclm": {"quality": {"top": 0.1, "order": "random"}},
    "implicit": {"weights": {"topic": "implicit", "format": "implicit"}, "quality": {"order": "random"}},
    "rewire": {
        "weights": {"origin": {"raw": 1, "rewrite": 1}},
        "quality": {"top": 0.1, "per": "origin", "order": "random"},
    },
    "holdout": {"split": "holdout", "quality": {"order": "random"}},
    **{name: {"weights": {"topic": name, "format": name}} for name in NAMES},
    **{f"{name}-{column}s": {"weights": {column: name}} for name in NAMES for column in ("topic", "format")},
}
_REMEDY = "docs/mixtures.md lists the settings."


def load_mixture(given: MixtureName, changes: Mapping[str, Any] | None = None) -> Mixture:
    """With `changes` by dotted key. Paths in a file start from its folder, and come back absolute."""
    name = "mixture" if isinstance(given, Mapping) else f"mixture {os.fspath(given)}"
    tree = _placed(dict(given), Path(), name) if isinstance(given, Mapping) else _read(os.fspath(given), name)
    for dotted, value in (changes or {}).items():
        # A label may have dots of its own, as in weights.topic.Software Dev.
        section, column, *label = [*dotted.split(".", 2), ""]
        if section == "weights" and label[1:] and (kind := _weights(tree).get(column)) in FROM_THE_POOL:
            cause = f"its weights of {column} are {kind}, so {dotted} alone cannot change"
            raise UsageError(name, cause, "Write them out with --save-weights, and change that file.")
        tree = _extend(tree, _placed(nest(dotted.split(".", 2), value), Path(), name))
    return Mixture.checked(tree, name, _REMEDY)


def _read(reference: str, name: str) -> dict[str, Any]:
    if reference in BUILT_IN:
        return BUILT_IN[reference]
    path = Path(reference).expanduser()
    tree = _parse(path, name)
    if isinstance(tree, list):
        return _from_weborganizer(tree, _column_of(path), name)
    if not isinstance(tree, dict):
        raise UsageError(name, "it is not a mapping of settings", _REMEDY)
    return _placed(tree, path.parent, name)


def _parse(path: Path, name: str) -> Any:
    try:
        content = _content(path)
        with suppress(ValueError, RecursionError):
            if isinstance(entries := json.loads(content), list):  # it may be indented by tabs
                return entries
        with reporting_yaml_errors(name):
            return parse_yaml(content.expandtabs() if path.suffix == ".json" else content)
    except OSError as error:
        cause = f"it is neither built in nor a readable file ({suggestion(path.name, BUILT_IN)})"
        raise UsageError(name, cause, f"{path}: {error.strerror}.") from None


def _content(path: Path) -> bytes:
    """A search leaves its mixture in the store, which may be on S3."""
    if path.parts[:1] != ("s3:",):
        with path.open("rb") as file:
            return file.read(10 * MOST_YAML_BYTES)  # JSON may be longer than YAML; what is cut is refused
    return Store.at(f"s3://{'/'.join(path.parts[1:-1])}").files.read(path.name)


def _placed(tree: dict[str, Any], folder: Path, name: str) -> dict[str, Any]:
    """With all that it refers to read in or made absolute, so that it means the same in any process."""
    tree = dict(tree)
    base = str(tree.pop("extends", "best"))
    if base not in BUILT_IN:
        raise UsageError(name, f"it extends {base} ({suggestion(base, BUILT_IN)})", _REMEDY)

    def place(path: object) -> str:
        return str(path) if "://" in str(path) else str((folder / Path(str(path)).expanduser()).resolve())

    if isinstance(stores := tree.get("stores"), dict):
        tree["stores"] = {key: place(location) for key, location in stores.items()}
    if isinstance(weights := tree.get("weights"), dict):
        tree["weights"] = dict(weights)
        for column, file in weights.items():
            if isinstance(file, str) and file.endswith(".json"):
                read = _from_weborganizer(_parse(Path(place(file)), name), column, name)
                tree["weights"][column] = read.get("weights", {}).get(column)
    if isinstance(section := tree.get("decontaminate"), dict) and (sets := section.get("sets")):
        patterns = map(place, sets if isinstance(sets, list) else [sets])
        tree["decontaminate"] = section | {"sets": [file for each in patterns for file in _expand(each)]}
    return _extend(BUILT_IN[base], tree)


def _expand(pattern: str) -> list[str]:
    if Path(pattern).is_dir():
        return sorted(map(str, Path(pattern).rglob("*.jsonl*"))) or [pattern]
    return [pattern] if Path(pattern).exists() else sorted(glob.glob(pattern)) or [pattern]  # noqa: PTH207


def _column_of(path: Path) -> str | None:
    """A file of plain ids does not say what they are ids of, but its name may."""
    named = [column for column in ("topic", "format", "cluster") if column in path.name.lower()]
    return named[0] if len(named) == 1 else None


def _from_weborganizer(entries: Any, column: str | None, name: str) -> dict[str, Any]:
    try:
        entries = [
            entry if "domain" in entry else entry | {"domain": [entry["topic_id"], entry["format_id"]]}
            for entry in entries
        ]
        if all(isinstance(entry["domain"], list) for entry in entries) and entries:
            pairs = [dict(zip(("topic", "format"), entry["domain"], strict=True)) for entry in entries]
            return {"cells": [pair | {"weight": e["weight"]} for pair, e in zip(pairs, entries, strict=True)]}
        weights = {entry["domain"]: entry["weight"] for entry in entries}
    except (TypeError, KeyError, ValueError):
        remedy = 'Each entry is {"domain": ID, "weight": W}, or has [TOPIC, FORMAT] as its domain.'
        raise UsageError(name, "it is not one of WebOrganizer's lists", remedy) from None
    if len(weights) < len(entries):
        raise UsageError(name, "a domain is listed twice", "Keep one.")
    if column is None:
        log.warning("The ids of %s are taken as topics. Otherwise write weights: {COLUMN: FILE.json}.", name)
    return {"weights": {column or "topic": weights}}


def _weights(tree: dict[str, Any]) -> dict[str, Any]:
    return weights if isinstance(weights := tree.get("weights"), dict) else {}


def _extend(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """A change to one weight leaves the others, also of a table that is given by its name."""
    for column in _weights(base).keys() & _weights(changes).keys():
        with suppress(ValueError):  # validation reports it
            base, changes = (
                tree | {"weights": tree["weights"] | {column: spelt_out(column, tree["weights"][column])}}
                for tree in (base, changes)
            )
    merged: dict[str, Any] = merge(base, changes)
    return merged
