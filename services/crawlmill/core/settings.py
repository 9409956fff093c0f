"""Settings as users write them: recipes, mixtures, taxonomies."""

from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
)
from pydantic_core import ErrorDetails

from crawlmill.core.errors import UsageError
from crawlmill.core.sizes import count_in
from crawlmill.core.yaml_text import MOST_YAML_BYTES, line_of, parse_yaml, reporting_yaml_errors


class Settings(BaseModel):
    """Immutable, and closed so that a misspelt key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @field_validator("*", mode="wrap")
    @classmethod
    def _with_typed_counts(cls, value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        """Any whole number may be written as 2M."""
        try:
            return validate(value)
        except ValidationError as error:
            if not (
                isinstance(value, str)
                and error.errors()[0]["type"] == "int_parsing"
                and (count := count_in(value))
            ):
                raise
            return validate(count)

    @classmethod
    def checked(cls, tree: Any, subject: object, remedy: str, file: bytes = b"{}") -> Self:
        """With the YAML `file` that the tree came from, each complaint names its line."""
        try:
            return cls.model_validate(tree)
        except ValidationError as error:
            # Of a union's complaints, the one that it is not a keyword only confuses.
            errors = [each for each in error.errors() if "literal[" not in str(each["loc"])]
            causes = "; ".join(_place(file, each) + _describe(cls, each) for each in errors[:5])
            raise UsageError(subject, causes, remedy) from None


def unless_default(default: Any, **limits: Any) -> Any:
    """A field that is written out only when it is set, so that adding it changes no stored digest."""
    return Field(default, exclude_if=lambda value: value == default, **limits)


def read_yaml(path: Path, subject: str, built_in: Iterable[str]) -> Any:
    return read_yaml_file(path, subject, built_in)[0]


def read_yaml_file(path: Path, subject: str, built_in: Iterable[str]) -> tuple[Any, bytes]:
    """Its tree and its content."""
    try:
        with reporting_yaml_errors(subject), path.expanduser().open("rb") as file:
            return parse_yaml(content := file.read(MOST_YAML_BYTES + 1)), content
    except OSError as error:
        cause = f"it is neither built in nor a readable file ({error.strerror})"
        raise UsageError(subject, cause, f"Name a YAML file or one of {', '.join(built_in)}.") from None


def merge(base: Any, changes: Any) -> Any:
    if isinstance(base, dict) and isinstance(changes, dict):
        return base | {key: merge(base.get(key), value) for key, value in changes.items()}
    return changes


def nest(keys: list[str], value: Any) -> Any:
    return {keys[0]: nest(keys[1:], value)} if keys else value


def suggestion(name: str, known: Iterable[str]) -> str:
    by_case = {each.lower(): each for each in sorted(known)}
    starting = [each for each in by_case if name and each.startswith(name.lower())]
    if nearest := starting or get_close_matches(name.lower(), by_case, 1):
        return f"did you mean {by_case[nearest[0]]}?"
    return f"there are {', '.join([*by_case.values()][:24])}" if by_case else "there is none"


def _place(file: bytes, error: ErrorDetails) -> str:
    line = line_of(file, (part for part in error["loc"] if "[" not in str(part)))
    return f"line {line}: " if line else ""


def _describe(section: type[BaseModel], error: ErrorDetails) -> str:
    path = [str(part) for part in error["loc"] if "[" not in str(part)]
    if error["type"] not in ("extra_forbidden", "invalid_key"):
        return ": ".join(filter(None, [".".join(path), error["msg"].removeprefix("Value error, ")]))
    for key in path[:-1]:
        if key in section.model_fields:
            section = next(_sections_in(section.model_fields[key].annotation), section)
    return f"{'.'.join(path)} is not a setting ({suggestion(path[-1], section.model_fields)})"


def _sections_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _sections_in(argument)


def with_options(settings: Mapping[str, Any] | None, **options: Any) -> dict[str, Any]:
    """For settings that are options of their own too. An option that is None was not given."""
    return {**(settings or {}), **{name: value for name, value in options.items() if value is not None}}
