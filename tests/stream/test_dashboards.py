import json
import math
import sys

import crawlmill
from tests.kubernetes.rendering import render
from tests.labelling.support import TAXONOMY
from tests.samples import documents, write_jsonl
from tests.servers.kubernetes import NAMESPACE
from tests.servers.llm import MODEL
from tests.servers.process import Server, free_ports, wait_until
from tests.servers.prometheus import Prometheus


def test_every_query_has_data_from_a_real_run(cluster, llm, tmp_path):
    boards = map(json.loads, render()["ConfigMap", "mill-dashboards"]["data"].values())
    queries = {panel["title"]: panel["targets"][0]["expr"] for board in boards for panel in board["panels"]}
    assert len(queries) == 20
    questions = json.dumps([{"taxonomy": TAXONOMY, "share": 1, "model": MODEL}])
    service = cluster.serve(
        "all", "--llm", llm.url, "--partitions", 1, "--set", f"annotator.questions={questions}"
    )
    [port] = free_ports(1)
    with Prometheus(tmp_path, [service.metrics_port, port], namespace=NAMESPACE) as prometheus:
        cluster.submit(write_jsonl(tmp_path / "first.jsonl", documents(1, 30)), "--wait")
        crawlmill.add_order(cluster.store, "daily", tokens="1M")
        crawlmill.mix(cluster.store, tokens="3k", format="npy")
        settings = "--scale=tiny", "--set=epochs=10000", "--set=batch=1", "--set=context=8", "--set=width=8"
        environment = {
            "CRAWLMILL_METRICS": f"127.0.0.1:{port}",
            "CRAWLMILL_RESULT": str(tmp_path / "result"),
            "OMP_NUM_THREADS": "1",
        }
        command = sys.executable, "-m", "crawlmill", "train", cluster.store, *settings
        with Server(command, tmp_path / "train.log", lambda: True, environment) as training:
            wait_until(lambda: prometheus.ask("crawlmill_annotator_answers_total"), pause=0.5)
            cluster.submit(write_jsonl(tmp_path / "second.jsonl", documents(2, 30)), "--wait")

            def silent():
                """Dead letters and lag may well be zero."""
                spans = {
                    title: q.replace("$__rate_interval", "2m").replace("$__range", "2m")
                    for title, q in queries.items()
                }
                least = {title: -1 if title.startswith(("Lag", "Dead")) else 0 for title in queries}
                return [
                    t for t, q in spans.items() if not any(least[t] < v < math.inf for v in prometheus.ask(q))
                ]

            try:
                wait_until(lambda: not silent(), 60, 1)
            finally:
                assert not silent()
            training.process.terminate()
            assert training.process.wait(30) == 1
    assert "was stopped at step" in json.loads((tmp_path / "result").read_text())["error"]
