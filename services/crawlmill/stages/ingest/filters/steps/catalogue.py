"""From a step's name to its function: one of ours, or one that an installed package offers."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache
from importlib.metadata import entry_points
from typing import Any

from pydantic import create_model

from crawlmill.core.errors import UsageError
from crawlmill.core.settings import Settings, suggestion
from crawlmill.stages.ingest.filters.steps import enrichers, filters, fineweb, modifiers
from crawlmill.stages.ingest.filters.survivors import Step

ENTRY_POINTS = "crawlmill.steps"
OURS: dict[str, Callable[..., Step]] = {
    name: function
    for module in (enrichers, filters, fineweb, modifiers)
    for name, function in inspect.getmembers(module, inspect.isfunction)
    if function.__module__ == module.__name__ and not name.startswith("_")
}


def build_step(step: Mapping[str, Any]) -> Step:
    return _function(step["func"])(**arguments_of(step))


def arguments_of(step: Mapping[str, Any]) -> dict[str, Any]:
    """Checked against the function's signature. Raises ValueError."""
    name, given = str(step.get("func")), {key: value for key, value in step.items() if key != "func"}
    try:
        return dict(_signature(name).checked(given, name, ""))
    except UsageError as error:
        raise ValueError(f"{name}: {error.cause}") from None


@cache
def _function(name: str) -> Callable[..., Step]:
    if name in OURS:
        return OURS[name]
    if name not in (offered := entry_points(group=ENTRY_POINTS)).names:
        raise ValueError(
            f"{name} is no step of ours or of an installed package ({suggestion(name, [*OURS, *offered.names])})"
        )
    try:
        return offered[name].load()  # type: ignore[no-any-return]
    except Exception as error:
        raise ValueError(f"{name} cannot be loaded from {offered[name].value} ({error!r})") from error


@cache
def _signature(name: str) -> type[Settings]:
    fields: dict[str, Any] = {
        each.name: (
            Any if each.annotation is each.empty else each.annotation,
            ... if each.default is each.empty else each.default,
        )
        for each in inspect.signature(_function(name), eval_str=True).parameters.values()
    }
    return create_model(name, __base__=Settings, **fields)
