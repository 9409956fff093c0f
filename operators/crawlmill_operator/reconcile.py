"""Moves each resource one step towards its end. All that it knows is in the cluster, so it may be cut off anywhere."""

import logging
from collections.abc import Mapping

from kubernetes.client import ApiException

from crawlmill_operator.cluster import PLURALS, Cluster, now
from crawlmill_operator.config import Config, Object
from crawlmill_operator.jobs import ATTEMPTS, OURS, REVISION, job_for, job_name
from crawlmill_operator.observing import Observed, observe
from crawlmill_operator.plans import InvalidError, plan_for

log = logging.getLogger(__name__)

Resources = Mapping[tuple[str, str], Object]


def reconcile_all(cluster: Cluster, config: Config) -> None:
    resources = {
        (kind, each["metadata"]["name"]): each for kind in PLURALS for each in cluster.resources(kind)
    }
    jobs = {job["metadata"]["name"]: job for job in cluster.jobs(",".join(map("=".join, OURS.items())))}
    for key, resource in resources.items():
        if _phase(resource) != "Succeeded" and "deletionTimestamp" not in resource["metadata"]:
            try:
                _publish(cluster, resource, _advance(cluster, config, resource, resources, jobs))
            except Exception as error:  # one resource must not hold up the others
                has_just_changed = isinstance(error, ApiException) and error.status in (404, 409)
                if not has_just_changed:
                    log.exception("%s %s could not be reconciled.", *key)


def _phase(resource: Object) -> str | None:
    return dict(resource.get("status", {})).get("phase")


def _advance(
    cluster: Cluster, config: Config, resource: Object, resources: Resources, jobs: Mapping[str, Object]
) -> Object:
    """Returns the new status, less its conditions."""
    earlier = resource.get("status", {})
    finished, result = earlier.get("finishedSteps", []), earlier.get("result", {})
    failures = earlier.get("failures", 0)  # of whole Jobs, in this step

    def status(phase: str, reason: str, message: str, **more: str) -> Object:
        return {
            "phase": phase,
            "reason": reason,
            "message": message,
            "finishedSteps": finished,
            "result": result,
            "failures": failures,
            **more,
        }

    try:
        plan = plan_for(resource, config)
    except InvalidError as error:
        return status("Failed", "Invalid", str(error))
    for step in (step for step in plan.steps if step.name not in finished):
        name, seen = job_name(resource, step), Observed("Running")
        if job := jobs.get(name):
            seen = observe(step, job, cluster.pods(job), config.metrics_port)
            is_outdated = job["metadata"]["annotations"][REVISION] != config.revision
            # A watcher would go on submitting under the old recipe, and ends well when its Pod is deleted.
            if step.is_endless and (is_outdated or seen.state == "Succeeded"):
                cluster.delete_job(job)
                seen = Observed("Running")
            elif step.has_ranks and seen.state == "Failed" and seen.blame != "usage" and failures < ATTEMPTS:
                failures += seen.blame == "other"
                if failures < ATTEMPTS:
                    cluster.delete_job(job)
                    seen = Observed("Running", f"Beginning again after: {seen.trouble}")
        elif not finished and (obstacle := _unmet(plan.needs, resources)):
            return status("Waiting", "Waiting", obstacle)
        elif refusal := cluster.create_job(job_for(resource, step, config)):
            return status("Waiting", "JobRefused", f"Its Job was refused: {refusal}")
        else:
            failures %= ATTEMPTS  # someone has deleted the failed Job
        place = {"step": step.name, "job": name, "progress": seen.progress}
        if seen.state == "Failed":
            return status(
                "Failed", "JobFailed", f"{seen.trouble} To try again, delete the Job {name}.", **place
            )
        if seen.state == "Running":
            message = seen.trouble or f"The Job {name} is at work."
            return status("Running", "Hindered" if seen.trouble else "Running", message, **place)
        finished, result, failures = [*finished, step.name], result | seen.result, 0
    return status("Succeeded", "Succeeded", "It is done.")


def _unmet(needs: list[tuple[str, str]], resources: Resources) -> str | None:
    for kind, name in needs:
        if not (needed := resources.get((kind, name))):
            return f"It waits for the {kind} {name}, which does not exist."
        if needed["spec"].get("watch"):
            return f"It waits for the {kind} {name}, which watches its inputs and so never completes."
        if (phase := _phase(needed)) != "Succeeded":
            return f"It waits for the {kind} {name}" + (", which has failed." if phase == "Failed" else ".")
    return None


def _publish(cluster: Cluster, resource: Object, status: Object) -> None:
    earlier = resource.get("status", {})
    before = {each["type"]: each for each in earlier.get("conditions", [])}
    status["conditions"] = []
    for kind, phase in (("Ready", "Succeeded"), ("Failed", "Failed")):
        value = str(status["phase"] == phase)
        since = before[kind]["lastTransitionTime"] if before.get(kind, {}).get("status") == value else now()
        facts = {"reason": status["reason"], "message": status["message"], "lastTransitionTime": since}
        status["conditions"].append({"type": kind, "status": value, **facts})
    status["observedGeneration"] = resource["metadata"]["generation"]
    if status != earlier:
        cluster.write_status(resource, status)
    if status["message"] != earlier.get("message"):
        is_warning = status["reason"] in ("Invalid", "JobFailed", "JobRefused", "Hindered")
        cluster.post_event(resource, status["reason"], status["message"], is_warning)
