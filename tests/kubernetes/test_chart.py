import json
import subprocess
import sys
from importlib.metadata import version

import pytest
import yaml

from crawlmill.recipe import load_recipe
from crawlmill.runtime.stream.broker import load_broker
from crawlmill_operator.config import Config
from tests.kubernetes.rendering import render
from tests.servers.kubernetes import CHART
from tests.servers.process import program


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"ingets": {}}, "ingets"),
        ({"kafka": {"external": {"password": "x"}}}, "password"),
        ({"kafka": {"mode": "external"}}, "names no broker"),
        ({"dedup": {"replicas": 3}}, "replicas"),
        ({"mixer": {"replicas": 17}}, "above partitions"),
        ({"annotator": {"replicas": 1}}, "has no LLM"),
        ({"allowedInputs": []}, "allowedInputs"),
    ],
)
def test_wrong_values_are_refused(values, cause):
    assert cause in render(**values)


@pytest.mark.parametrize("profiles", [(), ("trial",), ("gpu",)])
def test_each_profile_gives_settings_that_load(tmp_path, profiles):
    objects = render(*profiles)
    for name, content in objects["ConfigMap", "mill-config"]["data"].items():
        (tmp_path / name).write_text(content)
    assert ("WebOrganizer" in load_recipe(tmp_path / "recipe.yaml").domains.topic) == ("gpu" in profiles)
    assert load_broker(None, tmp_path / "kafka.yaml").bootstrap_servers.startswith("mill-kafka")
    assert Config.model_validate_json(objects["ConfigMap", "mill-operator"]["data"]["operator.json"]).models
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version("crawlmill")


def test_gpus_keda_and_secrets_by_reference():
    external = {
        "bootstrapServers": "b:9093",
        "securityProtocol": "SASL_SSL",
        "passwordSecret": "login",
        "caSecret": "ca",
    }
    objects = render("gpu", kafka={"mode": "external", "external": external}, keda={"prometheus": "http://p"})
    [container] = (domains := objects["Deployment", "mill-domains"]["spec"])["template"]["spec"]["containers"]
    assert (container["resources"]["limits"]["nvidia.com/gpu"], container["image"].endswith("-gpu")) == (
        1,
        True,
    )
    assert {"secretKeyRef": {"name": "login", "key": "password"}} in [
        each.get("valueFrom") for each in container["env"]
    ]
    assert ("replicas" in domains, objects["ScaledObject", "mill-domains"]["spec"]["maxReplicaCount"]) == (
        False,
        8,
    )
    assert (
        objects["StatefulSet", "mill-dedup"]["spec"]["replicas"],
        ("ScaledObject", "mill-dedup") in objects,
    ) == (8, False)
    assert "/etc/kafka/ca.crt" in json.dumps(objects["ConfigMap", "mill-config"])


def test_resources_may_be_left_out_and_the_broker_placed():
    objects = render(ingest={"resources": None}, kafka={"nodeSelector": {"disk": "fast"}})
    assert objects["StatefulSet", "mill-kafka"]["spec"]["template"]["spec"]["nodeSelector"] == {
        "disk": "fast"
    }


def test_helm_finds_no_fault_and_the_definitions_are_current():
    linted = subprocess.run([program("helm"), "lint", "--strict", CHART], capture_output=True, text=True)
    assert linted.returncode == 0, linted.stdout
    written = subprocess.check_output(
        [sys.executable, CHART.parents[1] / "operators/write_crds.py"], text=True
    )
    assert written == (CHART / "crds/resources.yaml").read_text()
