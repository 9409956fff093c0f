"""YAML as people mean it. By its version 1.1, `no` is false, `010` is 8, and a key may be repeated."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import yaml

from crawlmill.core.errors import UsageError

MOST_YAML_BYTES = 10_000_000
_PLAIN_VALUES = {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": "[-+]?(0|[1-9][0-9_]*)",
    "float": r"[-+]?((0|[1-9][0-9_]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?",
    "merge": "<<",
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        None: [
            (f"tag:yaml.org,2002:{kind}", re.compile(f"({form})$")) for kind, form in _PLAIN_VALUES.items()
        ]
    }

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return node


def parse_yaml(content: str | bytes) -> Any:
    if len(content) > MOST_YAML_BYTES:
        raise ValueError(f"it has more than {MOST_YAML_BYTES:,} bytes, and so cannot be settings")
    return yaml.load(content, _Loader)


def line_of(content: str | bytes, keys: Iterable[object]) -> int | None:
    """Of the last of these nested keys, counting from 1."""
    node, line = yaml.compose(content, _Loader), None
    for key in keys:
        places = {}
        if isinstance(node, yaml.MappingNode):
            places = {name.value: (name, value) for name, value in node.value if isinstance(name.value, str)}
        elif isinstance(node, yaml.SequenceNode):
            places = {str(number): (each, each) for number, each in enumerate(node.value)}
        if str(key) not in places:
            return None
        start, node = places[str(key)]
        line = start.start_mark.line + 1
    return line


@contextmanager
def reporting_yaml_errors(subject: object) -> Iterator[None]:
    try:
        yield
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UsageError(subject, " ".join(str(error).split()), "Mend its YAML.") from None
