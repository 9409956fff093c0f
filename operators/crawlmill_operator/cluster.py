"""The operator's calls to the API server."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from kubernetes import client, config

from crawlmill_operator.config import Object

GROUP, VERSION = "crawlmill.dev", "v1alpha1"
PLURALS = {
    "Crawl": "crawls",
    "Dataset": "datasets",
    "MixtureSearch": "mixturesearches",
    "TrainingRun": "trainingruns",
}
_PATIENCE: dict[str, Any] = {"_request_timeout": 30}


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Cluster:
    def __init__(self, namespace: str) -> None:
        try:
            config.load_incluster_config()
        except config.ConfigException:
            config.load_kube_config()
        self._namespace, self._objects, self._core = namespace, client.CustomObjectsApi(), client.CoreV1Api()
        self._jobs = "batch", "v1", namespace, "jobs"

    def resources(self, kind: str) -> list[Object]:
        place = GROUP, VERSION, self._namespace, PLURALS[kind]
        return list(self._objects.list_namespaced_custom_object(*place, **_PATIENCE)["items"])

    def jobs(self, selector: str) -> list[Object]:
        return list(
            self._objects.list_namespaced_custom_object(*self._jobs, label_selector=selector, **_PATIENCE)[
                "items"
            ]
        )

    def pods(self, job: Object) -> list[Object]:
        """Oldest first."""
        selector = f"batch.kubernetes.io/controller-uid={job['metadata']['uid']}"
        answer = self._core.list_namespaced_pod(
            self._namespace, label_selector=selector, _preload_content=False, **_PATIENCE
        )
        return sorted(json.loads(answer.data)["items"], key=lambda pod: pod["metadata"]["creationTimestamp"])

    def create_job(self, job: Object) -> str | None:
        """Returns why it was refused, as by a quota. One that is there already is no refusal."""
        try:
            self._objects.create_namespaced_custom_object(*self._jobs, job, **_PATIENCE)
        except client.ApiException as error:
            if error.status in (400, 403, 422):
                return str(json.loads(error.body)["message"])
            if error.status != 409:
                raise
        return None

    def delete_job(self, job: Object) -> None:
        with suppress(client.ApiException):
            name = job["metadata"]["name"]
            self._objects.delete_namespaced_custom_object(
                *self._jobs, name, propagation_policy="Background", **_PATIENCE
            )

    def write_status(self, resource: Object, status: Object) -> None:
        """Refused if the resource has changed since it was read."""
        place = GROUP, VERSION, self._namespace, PLURALS[resource["kind"]], resource["metadata"]["name"]
        self._objects.replace_namespaced_custom_object_status(
            *place, resource | {"status": status}, **_PATIENCE
        )

    def post_event(self, resource: Object, reason: str, message: str, is_warning: bool) -> None:
        subject = {key: resource[key] for key in ("apiVersion", "kind")}
        subject |= {key: resource["metadata"][key] for key in ("name", "namespace", "uid")}
        event = {
            "metadata": {"generateName": f"{subject['name']}."},
            "involvedObject": subject,
            "type": "Warning" if is_warning else "Normal",
            "reason": reason,
            "message": message[:1024],
            "source": {"component": "crawlmill-operator"},
            **dict.fromkeys(("firstTimestamp", "lastTimestamp"), now()),
        }
        self._core.create_namespaced_event(self._namespace, event, **_PATIENCE)
