import json
import threading
from collections import Counter

import grpc
import pytest

from crawlmill.core.store import Store
from crawlmill.data.annotations import read_annotations
from crawlmill.runtime.stream import layout, topics
from crawlmill.v1 import services_pb2 as pb
from crawlmill.v1.services_pb2_grpc import AnnotatorServiceStub
from tests.labelling.support import TAXONOMY, hobby_pages
from tests.samples import rows_in, write_jsonl
from tests.servers.llm import MODEL, page_of, reworded
from tests.servers.process import wait_until


def test_a_share_of_the_stream_is_labelled_and_rewritten_once(cluster, llm, tmp_path):
    (taxonomy := tmp_path / "hobby.yaml").write_text(json.dumps(TAXONOMY))
    annotator = {
        "questions": [{"taxonomy": str(taxonomy), "share": 1, "model": MODEL}],
        "rewrite": {"share": 0.5, "model": MODEL},
    }
    (recipe := tmp_path / "recipe.yaml").write_text(
        json.dumps({"extends": "label-only", "annotator": annotator})
    )
    for seed in (1, 2):
        rows = [{"text": row["text"], "url": row["url"]} for row in hobby_pages(seed, 30)]
        write_jsonl(tmp_path / f"in/{seed}.jsonl", rows)
    cluster.submit(tmp_path / "in", "--recipe", recipe, "--partitions", 2)
    taxonomy.unlink()
    held = threading.Event()

    def script(body):
        if len(llm.answered) >= 25:
            held.wait()
        return 400 if "host1-7." in page_of(body) else None

    llm.script = script
    cluster.serve("all", "--allow", tmp_path / "in", wait=False)
    asking = "annotator", "--llm", llm.url, "--concurrency", 2
    first = cluster.serve(*asking)
    wait_until(lambda: len(llm.answered) >= 25 and llm.at_once == 2)
    wait_until(lambda: first.metric("crawlmill_annotator_answers_total") == len(llm.answered))
    first.kill()
    held.set()
    second = cluster.serve(*asking)
    status = cluster.wait_for(lambda status: status.dead_letters and not any(s.lag for s in status.stages))
    assert {letter.stage for letter in status.dead_letters} == {"annotator"}
    assert "failed" not in status.states
    llm.script = lambda body: None
    cluster.command("retry")
    store = Store.open(cluster.store)
    wait_until(lambda: len(read_annotations(store, "hobby").read(store)[0]) == 60, pause=0.3)
    asked = {page_of(body) for body in llm.answered if not body.get("logprobs")}
    wait_until(
        lambda: len(rows_in(cluster.store)) >= 60 + len(asked) and not store.files.names("rewrites"),
        pause=0.3,
    )
    rows = {row["id"]: row for row in rows_in(cluster.store)}
    sources = Counter(rows[row["parent_id"]]["text"] for row in rows.values() if row["origin"] == "rewrite")
    assert sources == Counter(asked)
    assert 20 < len(asked) < 40
    assert len(llm.answered) == 60 + len(asked) + 2  # the two that the kill cut off

    with grpc.insecure_channel(f"127.0.0.1:{second.port}") as channel:
        stub, [page] = AnnotatorServiceStub(channel), hobby_pages(3, 1)
        documents = [{"text": page["text"]}]
        for question in ({"taxonomy": "hobby"}, {"taxonomy_yaml": json.dumps(TAXONOMY), "model": MODEL}):
            answer = stub.Annotate(pb.AnnotateRequest(documents=documents, **question))
            chances = dict(zip(answer.classes, answer.results[0].probabilities, strict=True))
            assert chances[page["extra"]["truth"]] == pytest.approx(201 / 203)
        assert stub.Rewrite(pb.RewriteRequest(documents=documents)).results[0].text == reworded(page["text"])
        with pytest.raises(grpc.RpcError, match="there is no such one"):
            stub.Annotate(pb.AnnotateRequest(documents=documents, taxonomy=str(recipe)))
    second.drain()

    options = "--documents", "all", "--model", MODEL, "--llm", llm.url
    assert f"{len(asked)} had their answer" in cluster.command("rewrite", *options).stdout
    wait_until(lambda: len(rows_in(cluster.store)) == 120, pause=0.3)


def test_a_stream_of_the_first_release_gains_the_topic(cluster, kafka, monkeypatch):
    with monkeypatch.context() as patch:
        for module in (layout, topics):
            patch.setattr(module, "SERVICES", layout.STAGES)
        patch.setattr(topics.Topics, "_add_annotator", lambda self: None)
        with cluster.stream({}) as stream:
            assert len(stream.topics.spans("dead-letters")["dead-letters"]) == 5
    assert cluster.settle().stages[-1].name == "annotator"
