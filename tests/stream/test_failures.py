"""Dead letters, lost offsets and wrong set-ups, on a real broker."""

import json
import os
import shutil
import time
from contextlib import closing

import pytest
from kafka import KafkaAdminClient, OffsetAndMetadata, TopicPartition
from kafka.admin import ConfigResource

import crawlmill
from crawlmill.core.errors import CrawlmillError
from crawlmill.data.epochs import read_epoch
from crawlmill.models.fetch import fetch
from crawlmill.runtime.stream.broker import load_broker
from crawlmill.runtime.stream.envelope import new_envelope
from crawlmill.runtime.stream.sender import Sender
from crawlmill.runtime.stream.stream import open_stream
from crawlmill.stages.ingest.sources import list_file, source_id
from crawlmill.v1.envelope_pb2 import Envelope, Source
from tests.samples import documents, rows_in, write_jsonl
from tests.servers.kafka import PASSWORD, USER, kafka_server
from tests.servers.process import free_ports, wait_until
from tests.servers.web import WebServer
from tests.stream.cluster import Cluster


def send(stream, reader, partition, message):
    with closing(Sender(stream)) as sender:
        sender.send(reader, partition, message)
        sender.flush()


def by_id(rows):
    return sorted(rows, key=lambda row: row["id"])


def test_failed_batches_block_nothing_stop_the_stage_in_the_end_and_come_back_once(cluster, tmp_path):
    model = shutil.copy(fetch("starter/quality"), tmp_path / "quality.npz")
    rows = documents(0, 4000)  # two batches, each above the message limit
    poisoned, healthy = (
        write_jsonl(tmp_path / "a.jsonl", rows),
        write_jsonl(tmp_path / "b.jsonl", documents(1, 5)),
    )
    crawlmill.run(poisoned, tmp_path / "local", settings={"quality.model": str(model)})
    cluster.submit(poisoned, "--set", f"quality.model={model}", "--partitions", 1, "--message-bytes", 200_000)
    cluster.submit(healthy, "--recipe", "starter")
    os.rename(model, tmp_path / "elsewhere")  # noqa: PTH104
    cluster.serve("ingest", "dedup", "domains", "mixer")

    strict = cluster.serve("quality", "--max-dead-letters", 1)
    assert strict.process.wait(120) == 1
    assert "it stops with 1 dead letters" in strict.logs()[-1]["message"]
    cluster.serve("quality")
    status = cluster.settle()
    assert status.states == {"failed": 1, "finished": 1}
    assert [(letter.stage, letter.batch) for letter in status.dead_letters] == [
        ("quality", n) for n in (1, 2)
    ]
    assert f"quality: {poisoned}, batch 2: {model}" in cluster.command("status").stdout
    assert len(rows_in(cluster.store)) == 5

    os.rename(tmp_path / "elsewhere", model)  # noqa: PTH104
    assert "Sent 2 dead letter(s) back, and gave up 0" in cluster.command("retry", "--give-up").stderr
    status = cluster.settle()
    assert (status.states, status.dead_letters) == ({"finished": 2}, [])
    assert by_id(row for row in rows_in(cluster.store) if row["epoch"] == 1) == by_id(
        rows_in(tmp_path / "local")
    )
    assert json.loads(cluster.command("retry", "--json").stdout) == {"sent": 0, "given_up": 0}


def test_bad_sources_and_stray_messages_cost_nothing_else(cluster, tmp_path):
    good, changed, cut = (write_jsonl(tmp_path / f"in/{n}.jsonl", documents(n, 5)) for n in range(3))
    cut.write_bytes(cut.read_bytes()[:-50])
    (tmp_path / "in/wrong.warc").write_text("<html>503 Slow Down</html>")
    outside, unasked = (
        write_jsonl(tmp_path / name, documents(7, 2)) for name in ("outside.jsonl", "in/.x.jsonl")
    )
    cluster.submit(tmp_path / "in", outside, "--partitions", 1)
    write_jsonl(changed, documents(1, 6))
    with cluster.stream() as stream:
        forged = new_envelope(
            stream.layout,
            read_epoch(stream.store, 1),
            Source(id=source_id(list_file(unasked)), path=str(unasked)),
        )
        send(stream, "ingest", 0, forged.SerializeToString())
        for stage in ("dedup", "domains", "mixer"):
            send(stream, stage, 0, b"\xff not an envelope")
    for _ in range(2):  # repeats do not count towards the limit
        cluster.submit(tmp_path / "in/wrong.warc")
    cluster.serve("all", "--allow", tmp_path / "in", "--max-dead-letters", 5)
    status = cluster.settle()
    assert status.states == {"finished": 1, "damaged": 1, "failed": 3}
    causes = " ".join(letter.cause for letter in status.dead_letters)
    for cause in (
        "has changed since",
        "not in WARC format",
        "allowed",
        "no record of this source",
        "no envelope",
    ):
        assert cause in causes
    assert {row["source"] for row in rows_in(cluster.store)} == {str(good), str(cut)}
    assert "middle of a line" in cluster.submit(cut, "--wait", status=1).stderr

    cluster.command("retry", "--give-up")
    cluster.submit(changed, "--wait", timeout=120)
    status = cluster.settle()
    assert (status.states, status.dead_letters) == ({"finished": 2, "damaged": 1, "given up": 3}, [])
    cluster.submit(cut, tmp_path / "in/wrong.warc", "--wait", "--allow-damaged", timeout=120)
    assert cluster.settle().states == status.states


def test_no_topic_is_made_while_brokers_are_missing(cluster):
    with (
        pytest.raises(CrawlmillError, match="1 of its 3 brokers"),
        open_stream(
            cluster.store, load_broker(None, cluster.config).model_copy(update={"min_brokers": 3}), {}
        ),
    ):
        pass


@pytest.mark.parametrize("stage", ["quality", "mixer"])
def test_a_missing_offset_is_fatal(stage, cluster):
    with cluster.stream({"partitions": 1}) as stream:
        send(stream, stage, 0, b"unread")
        stream.topics.delete_before(stage, {0: 1})
    service = cluster.serve(stage, wait=False)
    assert service.process.wait(120) == 1
    assert "offset 0, which Kafka does not hold" in service.logs()[-1]["message"]


def test_committed_messages_are_no_lag_even_if_they_are_still_there(cluster, kafka):
    with cluster.stream({}) as stream, closing(KafkaAdminClient(bootstrap_servers=kafka.address)) as admin:
        for _ in range(3):
            send(stream, "quality", 0, b"")
        place = TopicPartition(stream.layout.topic("quality"), 0)
        admin.alter_group_offsets(stream.layout.group("quality"), {place: OffsetAndMetadata(2, "", -1)})
        assert stream.topics.backlogs()["quality"].lag == 1


def test_a_newer_envelope_stops_the_stage_and_stays(cluster):
    with cluster.stream({}) as stream:
        send(stream, "dedup", 0, Envelope(format_version=2, stream_id=stream.layout.id).SerializeToString())
        service = cluster.serve("dedup", wait=False)
        assert service.process.wait(120) == 1
        assert "Upgrade Crawlmill" in service.logs()[-1]["message"]
        assert stream.topics.backlogs()["dedup"].lag == 1


def test_topics_are_created_safe_and_refused_once_they_are_not(cluster, kafka, tmp_path):
    source = write_jsonl(tmp_path / "a.jsonl", documents(0, 1))
    cluster.submit(source, "--shards", 2, "--topic-prefix", "named")
    assert "fixed --shards at 2" in cluster.submit(source, "--shards", 3, status=2).stderr
    with closing(KafkaAdminClient(bootstrap_servers=kafka.address)) as admin:
        topics = admin.describe_topics([name for name in admin.list_topics() if name.startswith("named.")])
        widths = {topic["name"].rpartition(".")[2]: len(topic["partitions"]) for topic in topics}
        assert widths == {
            "sources": 16,
            "extracted": 2,
            "deduped": 16,
            "scored": 16,
            "labeled": 16,
            "annotate": 16,
            "dead-letters": 6,
        }
        [scored] = [topic["name"] for topic in topics if topic["name"].endswith(".scored")]
        # Another store shares no topic with it, whatever its prefix.
        with Cluster(kafka.address, tmp_path / "other", tmp_path).stream({"topic_prefix": "named"}) as other:
            assert other.topics.backlogs()["ingest"].lag == 0
        admin.alter_configs([ConfigResource("TOPIC", scored, {"retention.ms": "60000"})])
        assert "retention.ms is 60000" in cluster.submit(source, status=1).stderr
        admin.delete_topics([scored])
    assert "does not have the topics" in cluster.command("status", status=1).stderr


def test_no_broker_is_a_clear_error_that_leaves_no_store(tmp_path):
    cluster = Cluster(f"127.0.0.1:{free_ports(1)[0]}", tmp_path / "store", tmp_path, request_timeout_ms=2000)
    failed = cluster.submit(write_jsonl(tmp_path / "a.jsonl", documents(0, 1)), status=1)
    assert "error: Kafka at 127.0.0.1" in failed.stderr
    assert not cluster.store.exists()


def test_sasl_over_tls_works_and_no_secret_is_written(
    kafka, certificates, s3, s3_prefix, tmp_path, monkeypatch
):
    secure = {"security_protocol": "SASL_SSL", "sasl_mechanism": "PLAIN", "sasl_plain_username": USER}
    source = write_jsonl(tmp_path / "a.jsonl", documents(0, 5))
    with Cluster(
        kafka.secure_address, s3_prefix, tmp_path, **secure, ssl_cafile=str(certificates.authority)
    ) as cluster:
        monkeypatch.setenv("CRAWLMILL_KAFKA_PASSWORD", f"not-{PASSWORD}")
        written = [cluster.submit(source, status=1).stderr]
        monkeypatch.setenv("CRAWLMILL_KAFKA_PASSWORD", PASSWORD)
        service = cluster.serve("all")
        written += [cluster.submit(source, "--wait", timeout=200).stderr]
        service.drain()
        cluster.config.write_text(f"sasl_plain_password: '{PASSWORD}\nx: [")
        written += [cluster.submit(source, status=2).stderr, service.log.read_text()]
    crawlmill.mix(s3_prefix, tokens=1)
    bucket, _, prefix = s3_prefix.removeprefix("s3://").partition("/")
    for stored in s3.client.list_objects_v2(Bucket=bucket, Prefix=prefix)["Contents"]:
        written.append(
            s3.client.get_object(Bucket=bucket, Key=stored["Key"])["Body"].read().decode("latin-1")
        )
    for secret in (PASSWORD, s3.environment["AWS_SECRET_ACCESS_KEY"]):
        assert not any(secret in text for text in written)


def test_draining_ends_a_downloads_pause_and_leaves_the_source_waiting(cluster, tmp_path):
    write_jsonl(tmp_path / "web/a.jsonl", documents(0, 1))
    with WebServer(tmp_path / "web") as web:
        cluster.submit(f"{web.url}/a.jsonl")
        web.fail(*[503] * 100)
        ingest = cluster.serve("ingest", environment={"CRAWLMILL_FETCH_PATIENCE": "100000"})
        wait_until(lambda: "Trying again" in ingest.log.read_text())
        ingest.drain()
    assert cluster.wait_for(bool).states == {"waiting": 1}


def test_an_idle_stage_notices_that_the_broker_is_gone(tmp_path):
    with kafka_server(tmp_path) as broker, Cluster(broker.address, tmp_path / "store", tmp_path) as cluster:
        quality = cluster.serve("quality")
        wait_until(lambda: "Working on" in quality.log.read_text())
        time.sleep(2)
        broker.kill()
        wait_until(lambda: "The broker failed" in quality.log.read_text())
        assert quality.process.poll() is None
