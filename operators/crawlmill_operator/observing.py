"""What a Job and its Pods tell of a step."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException
from typing import Any, Literal

from crawlmill_operator.config import Object
from crawlmill_operator.plans import Step

_GAUGE = re.compile(r'^crawlmill_job_(done|work)\{phase="([\w ]{1,40})"\} ([\d.e+]{1,30})$', re.M)

Blame = Literal["usage", "disruption", "other"]


@dataclass(frozen=True)
class Observed:
    state: Literal["Running", "Succeeded", "Failed"]
    trouble: str = ""
    progress: str = ""
    result: Object = field(default_factory=dict)
    blame: Blame = "other"  # for a failure


def observe(step: Step, job: Object, pods: list[Object], metrics_port: int) -> Observed:
    status = job.get("status", {})
    ended = {each["type"]: each for each in status.get("conditions", []) if each["status"] == "True"}
    if "Complete" in ended or (step.may_fail and ended.get("Failed", {}).get("reason") == "FailedIndexes"):
        notes = [_note(pod) for pod in pods if pod["status"].get("phase") == "Succeeded"]
        result = {_camel(key): value for note in notes for key, value in note.items() if value is not None}
        if step.promises and step.promises not in result:
            return Observed(
                "Failed", "Its Pods ended with no result, as when a takedown discards their work."
            )
        return Observed("Succeeded", result=result)
    causes = [cause for pod in pods if pod["status"].get("phase") == "Failed" and (cause := _cause(pod))]
    if "Failed" in ended:
        message, notes = ended["Failed"].get("message", "Its Job failed."), [*map(_note, pods)]
        # A Pod that is pre-empted or deleted may be gone by now, but the other ranks have stopped with it.
        is_disrupted = "DisruptionTarget" in message or not causes or any(n.get("is_stopped") for n in notes)
        is_usage = any(note.get("is_usage") for note in notes)
        blame: Blame = "usage" if is_usage else "disruption" if is_disrupted else "other"
        return Observed("Failed", causes[-1] if causes else message, blame=blame)
    running = [pod for pod in pods if pod["status"].get("phase") == "Running"]
    if step.count > 1:
        progress = f"{status.get('succeeded', 0)}/{step.count}"
    else:
        progress = next(filter(None, (_progress(pod, metrics_port) for pod in running[: step.nodes])), "")
    waits = [cause for pod in pods if pod["status"].get("phase") == "Pending" and (cause := _obstacle(pod))]
    again = [f"Trying again after: {cause}" for cause in causes[-1:] if not running]
    return Observed("Running", next(iter(waits + again), ""), progress)


def _camel(name: str) -> str:
    return re.sub("_(.)", lambda match: match[1].upper(), name)


def _ending(pod: Object) -> Object:
    states = (each["state"] for each in pod["status"].get("containerStatuses", []))
    return next((state["terminated"] for state in states if "terminated" in state), {})


def _note(pod: Object) -> dict[str, Any]:
    """What the command left as its termination message."""
    with suppress(ValueError, TypeError):
        return dict(json.loads(_ending(pod).get("message", "")))
    return {}


def _cause(pod: Object) -> str:
    if any(each["type"] == "DisruptionTarget" for each in pod["status"].get("conditions", [])):
        return ""
    if error := _note(pod).get("error"):
        return str(error)
    if not (ending := _ending(pod)):
        return str(pod["status"].get("message", ""))
    return f"{ending.get('reason', 'It ended')} with status {ending['exitCode']}. {ending.get('message', '')[-800:]}".strip()


def _obstacle(pod: Object) -> str:
    """Such as a lack of GPUs, or an image that cannot be pulled."""
    status = pod["status"]
    notes = [each["state"].get("waiting", {}) for each in status.get("containerStatuses", [])]
    notes += [each for each in status.get("conditions", []) if each.get("reason") == "Unschedulable"]
    return next((each["message"] for each in notes if each.get("message")), "")


def _progress(pod: Object, port: int) -> str:
    with suppress(OSError, HTTPException, KeyError, ValueError, IndexError):
        connection = HTTPConnection(pod["status"]["podIP"], port, timeout=1)
        try:
            connection.request("GET", "/metrics")
            found = _GAUGE.findall(connection.getresponse().read(1 << 16).decode())
        finally:
            connection.close()
        phase = found[-1][1]
        done, work = (
            {kind: float(value) for kind, name, value in found if name == phase}[key]
            for key in ("done", "work")
        )
        return (
            f"{done:.0f}/{work:.0f} sources" if phase == "Watching" else f"{phase} {done / max(work, 1):.0%}"
        )
    return ""
