import json
import shutil
import subprocess
from pathlib import Path

from tests.kubernetes.rendering import render
from tests.servers.process import program

HERE = Path(__file__).parent


def test_each_alert_fires_when_it_should_and_has_a_runbook(tmp_path):
    rules = render("gpu")["PrometheusRule", "mill"]["spec"]
    (tmp_path / "rules.json").write_text(json.dumps(rules))
    cases = shutil.copy(HERE / "alerts.yaml", tmp_path)
    done = subprocess.run([program("promtool"), "test", "rules", cases], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    for rule in rules["groups"][0]["rules"]:
        assert f"alertname: {rule['alert']}\n" in Path(cases).read_text()
        assert f"## {rule['alert']}\n" in (HERE.parents[1] / "docs/runbooks.md").read_text()
