"""Task definitions: DCLM's own, and those of a task file in its layout."""

from collections import Counter
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from crawlmill.core.errors import UsageError
from crawlmill.core.settings import Settings, read_yaml, suggestion

Kind = Literal["multiple_choice", "schema", "language_modeling", "generation"]
GROUPS = ("core", "extended", "mmlu")

_THEIR_NAMES = {
    "icl_task_type": "kind",
    "dataset_uri": "file",
    "continuation_delimiter": "delimiter",
    "example_delimiter": "separator",
    "prompt_string": "preamble",
    "question_prelimiter": "opening",
    "cot_delimiter": "answer_mark",
    "early_stopping_criteria": "stops",
    "do_normalization": "normalises",
    "has_categories": "by_category",
}


class Task(Settings):
    name: str
    kind: Kind
    file: str  # a path, or a name to look for in the data folder
    shots: int = Field(ge=0)
    chance: float = 0
    chance_v1: float | None = None
    preamble: str = ""
    separator: str = "\n"
    opening: str = ""
    delimiter: str = " "
    answer_mark: str = ""  # between the reasoning and the answer
    stops: list[str] = Field([])
    by_category: bool = False
    normalises: bool = True  # generated answers, before they are compared

    def locate(self, data: Path | None) -> Path | None:
        if (path := Path(self.file)).is_absolute() and path.is_file():
            return path
        named = (
            [each for each in sorted(data.rglob("*.jsonl*")) if _stem(each) == _stem(path)] if data else []
        )
        if len({each.parent for each in named}) > 1:  # only their folders tell them apart
            if not path.is_absolute():
                raise UsageError(
                    self.name, f"it could be {named[0]} or {named[-1]}", "Give a narrower --data."
                )
            named = [each for each in named if each.parent.name == path.parent.name]
        return next(iter(named), None)


@cache
def dclm_tasks() -> dict[str, dict[str, Task]]:
    """By group."""
    stored = read_yaml(Path(__file__).with_name("dclm.yaml"), "DCLM's tasks", ())
    core, others = (
        {name: Task(**{"name": name, "file": name} | each) for name, each in stored[group].items()}
        for group in ("core", "others")
    )
    return {"core": core, "extended": core | others, "mmlu": {"mmlu_fewshot": others["mmlu_fewshot"]}}


def choose_tasks(names: Iterable[str]) -> list[Task]:
    """Each name is a group, a task, or a task file."""
    groups, chosen = dclm_tasks(), dict[str, Task]()
    for name in (each.strip() for given in names for each in given.split(",")):
        if name.lower() in groups:
            chosen |= groups[name.lower()]
        elif name in groups["extended"]:
            chosen[name] = groups["extended"][name]
        elif name.endswith((".yaml", ".yml")):
            chosen |= {task.name: task for task in _read_task_file(Path(name))}
        else:
            cause = f"{name} is none ({suggestion(name, [*groups, *groups['extended']])})"
            raise UsageError("tasks", cause, f"Name {', '.join(GROUPS)}, a task of DCLM's, or a YAML file.")
    return list(chosen.values())


def _read_task_file(path: Path) -> list[Task]:
    tree, remedy = read_yaml(path, f"tasks {path}", GROUPS), "docs/training.md shows the layout."
    entries = tree.get("icl_tasks") if isinstance(tree, dict) else None
    if not (entries and isinstance(entries, list) and all(isinstance(each, dict) for each in entries)):
        raise UsageError(path, "it has no list named icl_tasks", remedy)
    tasks = [
        Task.checked(each, f"{path}, task {each['name']}", remedy) for e in entries for each in _ours(e, path)
    ]
    if twice := [name for name, count in Counter(task.name for task in tasks).items() if count > 1]:
        raise UsageError(path, f"it lists {twice[0]} twice", "Give one entry a list as its num_fewshot.")
    return tasks


def _ours(entry: dict[str, Any], path: Path) -> list[dict[str, Any]]:
    """One for each number of shots. Keys that only tune llm-foundry's own runs are ignored."""
    found = {ours: entry[theirs] for theirs, ours in _THEIR_NAMES.items() if entry.get(theirs) is not None}
    if found.get("kind") in ("question_answering", "generation_task_with_answers"):
        found["kind"] = "generation"
    if "file" in found:
        found["file"] = str((path.parent / str(found["file"])).absolute())
    label, shots = entry.get("label"), entry.get("num_fewshot", 0)
    if known := dclm_tasks()["extended"].get(str(label)):
        found |= {"chance": known.chance, "chance_v1": known.chance_v1}
    counts = shots if isinstance(shots, list) else [shots]
    return [found | {"name": f"{label}_{n}shot" if len(counts) > 1 else label, "shots": n} for n in counts]


def _stem(path: Path) -> str:
    return path.name.removesuffix(".gz").removesuffix(".jsonl")
