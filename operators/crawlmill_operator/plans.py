"""Each kind of resource as the commands that it stands for, and the resources that it waits for."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from crawlmill_operator.config import Config, Object


class InvalidError(Exception):
    """This installation cannot do what a resource asks."""


@dataclass(frozen=True)
class Step:
    name: str
    arguments: list[str]  # of `crawlmill`
    pod: str = "cpu"
    gpus: int = 0  # for each Pod
    nodes: int = 1  # under torchrun, if that makes more than one process
    count: int = 1  # of indexed Pods
    parallelism: int = 1
    may_fail: int = 0  # of those
    index_option: str | None = None  # with {} for the index
    is_endless: bool = False
    promises: str | None = None  # a key of the result, without which it has not succeeded

    @property
    def has_ranks(self) -> bool:
        return self.nodes > 1 or self.gpus > 1


@dataclass(frozen=True)
class Plan:
    steps: list[Step]
    needs: list[tuple[str, str]] = field(default_factory=list)  # kinds and names


def plan_for(resource: Object, config: Config) -> Plan:
    makers = {"Crawl": _crawl, "Dataset": _dataset, "MixtureSearch": _search, "TrainingRun": _training}
    spec = resource["spec"]
    plan = makers[resource["kind"]](resource["metadata"]["name"], spec, config)
    for step in plan.steps:
        if (gpus := step.gpus * step.nodes * step.parallelism) > config.most_gpus:
            raise InvalidError(
                f"It needs {gpus} GPUs at once, and the chart's jobs.maxGpus is {config.most_gpus}."
            )
    return Plan(plan.steps, plan.needs + [("Crawl", name) for name in spec.get("after", [])])


def _command(words: str, positional: list[str], options: Mapping[str, object]) -> list[str]:
    """No value can pass for an option: each is joined to its own, or comes after `--`."""
    given = []
    for name, values in options.items():
        for value in values if isinstance(values, list) else [values]:
            if value is not None and value is not False:
                given.append(f"--{name}" if value is True else f"--{name}={value}")
    return [*words.split(), *given, "--", *positional]


def _taken(spec: Object, *fields: str) -> Object:
    """These fields, as the options of the same names."""
    return {"".join(f"-{c.lower()}" if c.isupper() else c for c in name): spec.get(name) for name in fields}


def _changes(settings: Object | None) -> list[str]:
    return [f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in (settings or {}).items()]


def _crawl(_name: str, spec: Object, config: Config) -> Plan:
    is_endless = spec.get("watch", False)
    options = {
        "store": config.store,
        "wait": not is_endless,
        **_taken(spec, "watch", "interval", "allowDamaged"),
    }
    [word, *rest] = _command("submit", spec["inputs"], options)
    return Plan([Step("submit", [word, *config.submit_options, *rest], "submit", is_endless=is_endless)])


def _dataset(name: str, spec: Object, config: Config) -> Plan:
    fields = (
        "tokens",
        "mixture",
        "format",
        "tokenizer",
        "sequenceTokens",
        "shardTokens",
        "seed",
        "allowShort",
        "overwrite",
    )
    if named := _file_named_in(settings := spec.get("settings", {})):
        raise InvalidError(f"Its settings name a file or a store ({named}), which only the chart may do.")
    if spec.get("decontaminate"):
        settings = settings | {"decontaminate.sets": _data(config)}
    options = {"name": name, **_taken(spec, *fields), "set": _changes(settings)}
    if search := spec.get("mixtureFrom"):
        options["mixture"] = f"{config.store}/searches/{search}/mixture.yaml"
    parts, arguments = spec["parts"], _command("mix", [config.store], options)
    # Even one is a part, since a part accepts what it has cut before the pool grew.
    return Plan(
        [
            Step(
                "cut",
                arguments,
                count=parts,
                parallelism=parts,
                index_option=f"--part={{}}/{parts}",
                promises="path",
            )
        ],
        [("MixtureSearch", search)] if search else [],
    )


def _file_named_in(settings: object) -> str | None:
    if not isinstance(settings, dict):
        return settings if isinstance(settings, str) and settings.endswith(".json") else None
    # A key may be dotted, and what follows an = in one would become its value.
    keys = (key for key in settings if re.search(r"(^|\.)\s*(stores|sets)\s*($|\.)|=", key))
    return next(keys, None) or next(filter(None, map(_file_named_in, settings.values())), None)


def _search(name: str, spec: Object, config: Config) -> Plan:
    where, gpus, runs = [config.store, name], spec["gpus"], spec["runs"]
    options = _taken(
        spec,
        "tokens",
        "by",
        "mixture",
        "scale",
        "proxyTokens",
        "runs",
        "first",
        "regressor",
        "seed",
        "tokenizer",
    )
    targets = [f"{_data(config)}/{each}" if ".jsonl" in each else each for each in spec["targets"]]
    options |= {
        "target": targets,
        "data": _data(config),
        "set": _changes(spec.get("settings")),
        "prepare": True,
    }
    proxies = Step(
        "proxies",
        _command("regmix run", where, {}),
        "gpu" if gpus else "cpu",
        gpus,
        count=runs,
        parallelism=min(spec["parallelism"], runs),
        may_fail=min(runs // 4, runs - 8),  # a fit needs eight
        index_option="--index={}",
    )
    propose = Step("propose", _command("regmix propose", where, _taken(spec, "candidates")))
    return Plan([Step("prepare", _command("regmix search", where, options)), proxies, propose])


def _training(name: str, spec: Object, config: Config) -> Plan:
    gpus, nodes, pod = spec["gpus"], spec["nodes"], "gpu" if spec["gpus"] else "cpu"
    if distill := spec.get("distill"):
        if not config.models:
            raise InvalidError("A distilled model needs a folder. Set the chart's volumes.models.")
        folder, fields = (
            f"{config.models}/{name}",
            ("labels", "refine", "student", "base", "maxTokens", "epochs", "overwrite"),
        )
        options = _taken(distill, *fields) | {"output": folder}
        steps = [Step("distill", _command("distill domains", [config.store], options), pod, gpus, nodes)]
        if column := distill.get("column"):
            arguments = _command("label", [config.store], {"model": folder, "name": column})
            steps.append(Step("label", arguments, pod, min(gpus, 1)))
        return Plan(steps)
    train, scoring = spec["train"], spec.get("evaluate", {})
    options = {
        "name": name,
        **_taken(
            train,
            "dataset",
            "scale",
            "tokens",
            "seed",
            "init",
            "coolDown",
            "microBatch",
            "parallel",
            "keepEvery",
        ),
    }
    arguments = _command("train", [config.store], options | {"set": _changes(train.get("settings"))})
    steps, held_out = [Step("train", arguments, pod, gpus, nodes)], scoring.get("perplexity", [])
    if "evaluate" in spec:
        data = _data(config) if scoring.get("tasks") or not held_out else None
        options = {"store": config.store, "data": data, **_taken(scoring, "tasks", "perplexity", "limit")}
        steps.append(Step("evaluate", _command("evaluate", [name], options), pod, min(gpus, 1)))
    earlier = [("TrainingRun", each.partition("=")[0].partition("@")[0]) for each in train.get("init", [])]
    return Plan(steps, [("Dataset", each) for each in (train["dataset"], *held_out)] + earlier)


def _data(config: Config) -> str:
    if not config.evaluation_data:
        raise InvalidError("Tasks and targets need their files. Set the chart's evaluationData.")
    return config.evaluation_data
