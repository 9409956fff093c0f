"""A step as a Job."""

from copy import deepcopy

from crawlmill_operator.cluster import GROUP
from crawlmill_operator.config import Config, Object
from crawlmill_operator.plans import Step

OURS = {"app.kubernetes.io/managed-by": "crawlmill-operator"}
REVISION = f"{GROUP}/revision"
ATTEMPTS = 4
_INDEX = "$(JOB_COMPLETION_INDEX)"
_WRONG_USAGE = 2  # the exit status that no second attempt can mend


def job_name(resource: Object, step: Step) -> str:
    """With part of the uid, so that a resource made again under the same name never finds the old one's."""
    return f"{resource['metadata']['name']}-{step.name}-{resource['metadata']['uid'][:5]}"


def job_for(resource: Object, step: Step, config: Config) -> Object:
    name, template = job_name(resource, step), deepcopy(config.pods[step.pod])
    labels = {
        **OURS,
        f"{GROUP}/{resource['kind'].lower()}": resource["metadata"]["name"],
        f"{GROUP}/step": step.name,
    }
    template["metadata"]["labels"] |= labels
    template["spec"] |= {"restartPolicy": "Never", "subdomain": config.service}
    [container] = template["spec"]["containers"]
    container["args"] = _arguments(step, f"{name}-0.{config.service}")
    if step.gpus:
        container.setdefault("resources", {}).setdefault("limits", {})["nvidia.com/gpu"] = step.gpus
    disruption = {"type": "DisruptionTarget", "status": "True"}
    wrong_usage = {"operator": "In", "values": [_WRONG_USAGE]}
    spec = {
        "template": template,
        "completionMode": "Indexed",
        "completions": step.count * step.nodes,
        "parallelism": step.parallelism * step.nodes,
        "podReplacementPolicy": "Failed",  # a Pod that is saving its checkpoint must not meet its successor
        "podFailurePolicy": {
            "rules": [
                {"action": "FailJob" if step.has_ranks else "Ignore", "onPodConditions": [disruption]},
                {"action": "FailIndex" if step.may_fail else "FailJob", "onExitCodes": wrong_usage},
            ]
        },
        **_patience(step),
    }
    owner = {key: resource[key] for key in ("apiVersion", "kind")} | {"controller": True}
    owner |= {key: resource["metadata"][key] for key in ("name", "uid")}
    metadata = {
        "name": name,
        "labels": labels,
        "annotations": {REVISION: config.revision},
        "ownerReferences": [owner],
    }
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}


def _patience(step: Step) -> Object:
    if step.may_fail:
        return {"backoffLimitPerIndex": ATTEMPTS - 1, "maxFailedIndexes": step.may_fail}
    if step.has_ranks:  # they can only begin together, so the operator makes the whole Job again
        return {"backoffLimit": 0}
    return {"backoffLimit": 2**31 - 1 if step.is_endless else (ATTEMPTS - 1) * step.count}


def _arguments(step: Step, first_node: str) -> list[str]:
    # The kubelet would replace $(NAME) by that variable, which may hold a secret.
    arguments = [each.replace("$", "$$") for each in step.arguments]
    if step.index_option:
        arguments.insert(arguments.index("--"), step.index_option.format(_INDEX))
    if not step.has_ranks:
        return ["crawlmill", *arguments]
    master = first_node if step.nodes > 1 else "127.0.0.1"
    ranks = [
        f"--nnodes={step.nodes}",
        f"--nproc-per-node={step.gpus or 1}",
        f"--node-rank={_INDEX}",
        f"--master-addr={master}",
        "--shutdown-timeout=110",  # to save a checkpoint, within the Pod's grace period
    ]
    return ["python", "-m", "torch.distributed.run", *ranks, "-m", "--", "crawlmill", *arguments]
