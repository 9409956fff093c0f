import json
import subprocess

import yaml

from tests.servers.kubernetes import CHART, NAMESPACE
from tests.servers.process import program


def render(*profiles, **values):
    """The chart's objects by kind and name, or Helm's complaint."""
    files = [f"--values={CHART}/profiles/{name}.yaml" for name in profiles]
    command = [program("helm"), "template", "mill", CHART, f"--namespace={NAMESPACE}", *files, "--values=-"]
    done = subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)
    objects = filter(None, yaml.safe_load_all(done.stdout))
    return (
        done.stderr
        if done.returncode
        else {(each["kind"], each["metadata"]["name"]): each for each in objects}
    )
