"""What the chart tells the operator. Images, accounts and secrets come from here alone, never from a resource."""

from typing import Any

from pydantic import BaseModel, ConfigDict

Object = dict[str, Any]
"""Of Kubernetes, as JSON."""


class Config(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    namespace: str
    store: str
    submit_options: list[str]  # the recipe, the stream's layout, and the allowed inputs
    revision: str  # changes with those
    models: str | None  # a folder that all Pods share
    evaluation_data: str | None
    service: str  # headless, by which a Job's Pods find each other
    metrics_port: int
    most_gpus: int  # for one resource at a time
    pods: dict[str, Object]  # templates: `submit`, `cpu` and `gpu`
    interval: float = 15
