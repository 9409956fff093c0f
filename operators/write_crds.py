"""Prints resources.yaml as the plain definitions that Helm wants."""

import json
from pathlib import Path

import yaml

definitions = yaml.safe_load(Path(__file__).with_name("resources.yaml").read_bytes())["items"]
print("# Generated from operators/resources.yaml by `make crds`.")
print(
    yaml.safe_dump_all(
        json.loads(json.dumps(definitions)), sort_keys=False, default_flow_style=None, width=120
    ),
    end="",
)
