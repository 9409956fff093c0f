"""The image, the chart and the trial example, on real Pods."""

import json
import shutil
import time
from collections import Counter

from fastwarc.warc import ArchiveIterator, WarcRecordType

from tests.cluster.node import ADDRESS, start_node
from tests.samples import rows_in, write_jsonl
from tests.servers.kubernetes import CHART, ControlPlane
from tests.servers.process import wait_until

VALUES = {
    "image": {"repository": "localhost/crawlmill", "tag": "test"},
    "kafka": {"image": "localhost/kafka:test"},
    "volumes": {"inputs": "inputs"},
    "evaluationData": "/inputs/evals",
}


def test_real_pages_go_through_pods_to_a_model_and_a_mixture(real_data, tmp_path):
    inputs, store = tmp_path / "inputs", tmp_path / "data/store"
    shutil.copytree(real_data / "crawl", inputs / "crawl", ignore=shutil.ignore_patterns("*.jsonl.gz"))
    write_jsonl(
        inputs / "evals/target.jsonl", [{"text": "The patient's blood pressure fell after treatment."}]
    )
    with ControlPlane(tmp_path, ADDRESS) as cluster:
        start_node(cluster.start())
        for name, claim in (("inputs", "inputs"), ("data", "mill-store"), ("kafka", "data-mill-kafka-0")):
            cluster.volume(name, claim, tmp_path / name)
        claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        cluster.apply(
            {
                "apiVersion": "v1",
                "kind": "PersistentVolumeClaim",
                "metadata": {"name": "inputs"},
                "spec": claim,
            }
        )
        install = "upgrade", "--install", "mill", CHART, "--values", CHART / "profiles/trial.yaml"
        cluster.helm(*install, values=VALUES)
        cluster.kubectl("apply", "--filename", CHART / "examples/trial.yaml")
        started, shown = time.monotonic(), set()

        def reached(condition):
            statuses = {each["metadata"]["name"]: each.get("status", {}) for each in cluster.get("crawlmill")}
            for name, status in statuses.items():
                if (line := f"{name}: {status.get('message')} {status.get('progress', '')}") not in shown:
                    shown.add(line)
                    print(f"{time.monotonic() - started:4.0f} s  {line}", flush=True)
                assert status.get("phase") != "Failed"
            return condition(statuses) and statuses

        def wait(condition, seconds):
            try:
                return wait_until(lambda: reached(condition), seconds, 1)
            except AssertionError:
                print(
                    cluster.kubectl("get", "pods"),
                    cluster.kubectl("logs", "--selector=app.kubernetes.io/name", "--prefix", check=False),
                )
                raise

        # In the midst of the crawl, dedup dies and the recipe changes.
        wait(lambda _: any(store.glob("submissions/*.json")) and any(store.glob("dedup/*/*.json")), 300)
        assert cluster.get("crawl/pages")["status"]["phase"] == "Running"
        cluster.kubectl("delete", "pod", "mill-dedup-0", "--force", "--grace-period=0")
        assert "recipe-check" in cluster.helm(
            *install, values=VALUES | {"recipe": {"dedpu": {}}}, check=False
        )
        assert "did you mean dedup" in cluster.kubectl("logs", "job/mill-recipe-check")
        logs = cluster.kubectl("logs", "--selector=app.kubernetes.io/name", "--tail=-1", check=False)
        cluster.helm(*install, values=VALUES | {"recipe": {"filters": {"heuristics": {"min_words": 60}}}})
        wait(lambda _: (store / "runs/tiny/run.json").exists(), 500)
        second = "--selector=crawlmill.dev/step=train,batch.kubernetes.io/job-completion-index=1"
        cluster.kubectl("delete", "pod", second, "--wait=false")
        done = wait(lambda now: all(each.get("phase") == "Succeeded" for each in now.values()), 900)
        print(cluster.kubectl("get", "crawlmill"))
        logs += cluster.kubectl("logs", "--selector=app.kubernetes.io/name", "--tail=-1", check=False)
        assert "Beginning again" in cluster.kubectl("describe", "trainingrun/tiny")

    records = [
        record.record_id.strip("<>")
        for path in inputs.glob("crawl/*")
        for record in ArchiveIterator(str(path), WarcRecordType.response)
    ]
    rows = rows_in(store)
    assert Counter(row["source_record_id"].strip("<>") for row in rows) == Counter(records)
    assert (
        {row["epoch"] for row in rows},
        json.loads((store / "epochs/current.json").read_text())["epoch"],
    ) == ({1}, 2)
    results = {name: status["result"] for name, status in done.items()}
    assert (results["pages"]["records"], results["topics"]["runs"]) == (len(records), 8)
    assert min(results[name]["tokens"] for name in ("best", "learnt")) >= 20_000
    assert results["tiny"]["perplexity"]["held-out"] < 20_000
    assert "Serving" in logs
    assert "Handler 'jobs' succeeded" in logs  # the operator watches, and does not only poll
    assert "Compiling kernels" not in logs
