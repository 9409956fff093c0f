"""The gRPC services through grpcurl and the generated stubs, and the metrics through Prometheus."""

import base64
import json
import subprocess
import sys
from pathlib import Path

import grpc
import pyarrow as pa
import pytest

from crawlmill.core.errors import UsageError
from crawlmill.runtime.rpc.listener import Listener
from crawlmill.runtime.rpc.stage_calls import read_table, write_table
from crawlmill.runtime.stream import metrics
from crawlmill.v1.services_pb2 import ProcessRequest
from crawlmill.v1.services_pb2_grpc import BatchServiceStub
from tests.samples import documents, rows_in, write_jsonl
from tests.servers.certificates import make_certificate
from tests.servers.process import program, wait_until
from tests.servers.prometheus import Prometheus
from tests.servers.web import WebServer
from tests.stream.cluster import Cluster

ROOT = Path(__file__).parents[2]
TOKEN = "the-token-of-the-test-server"


def grpcurl(service, method, request=None, options=("-plaintext",)):
    """The answer, or the error as text."""
    data = ["-emit-defaults", "-d", json.dumps(request)] if request is not None else []
    command = [
        program("grpcurl"),
        "-connect-timeout",
        "3",
        *options,
        *data,
        f"127.0.0.1:{service.port}",
        method,
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    return done.stderr if done.returncode else json.loads(done.stdout) if data else done.stdout


def call(service, method, **request):
    return grpcurl(service, f"crawlmill.v1.{method}", request)


@pytest.fixture(scope="module")
def served(kafka, tmp_path_factory):
    """All services, with one source submitted over gRPC."""
    folder = tmp_path_factory.mktemp("served")
    source = write_jsonl(folder / "in/a.jsonl", documents(0, 40))
    with Cluster(kafka.address, folder / "store", folder) as cluster, WebServer(folder) as web:
        service = cluster.serve("all", "--allow", folder / "in", "--allow", f"{web.url}/in")
        assert len(call(service, "IngestService/Submit", inputs=[str(source)])["sent"]) == 1
        cluster.settle()
        service.cluster, service.web, service.rows = cluster, web, rows_in(cluster.store)
        service.kept = [row for row in service.rows if row["text"]]
        yield service


def test_reflection_health_and_status(served):
    names = {name.rpartition(".")[2] for name in grpcurl(served, "list").split()}
    assert {f"{name}Service" for name in ("Ingest", "Dedup", "Quality", "Domains", "Batch", "Status")} < names
    assert grpcurl(served, "grpc.health.v1.Health/Check", {}) == {"status": "SERVING"}
    status = call(served, "StatusService/GetStatus", all_sources=True)
    assert (status["states"], status["sources"][0]["records"]) == ({"finished": "1"}, "40")


def test_scores_and_labels_are_those_of_the_pool(served):
    given = [{"text": row["text"], "url": row["url"]} for row in served.kept]
    assert call(served, "QualityService/Score", documents=given)["scores"] == pytest.approx(
        [row["quality"] for row in served.kept]
    )
    results = call(served, "DomainsService/Classify", documents=given)["results"]
    labels = [(each["topic"]["name"], each["format"]["id"]) for each in results]
    assert labels == [(row["topic"], row["format_id"]) for row in served.kept]
    assert call(served, "QualityService/Score") == {"scores": []}
    assert len(call(served, "DomainsService/Classify", documents=[{}])["results"]) == 1
    assert call(served, "DedupService/Check")["results"] == []


def test_a_page_is_extracted_and_filtered(served):
    text = served.kept[0]["text"].replace("\n", " ") + " Café."
    page = f"<meta charset=latin-1><nav><a href=/>Home</a></nav><main><p>{text}</p></main>"
    assert call(served, "IngestService/Extract", html=page)["text"] == text
    assert (
        call(served, "IngestService/Extract", body=base64.b64encode(page.encode("latin-1")).decode())["text"]
        == text
    )
    short = call(served, "IngestService/Extract", html=f"<p>{text[:150]}</p>")
    assert (short["dropped_by"], short["text"], short["extracted_text"]) == (
        "too_few_words",
        "",
        text[:150].strip(),
    )
    assert call(served, "IngestService/Extract", html="")["dropped_by"] == "empty_text"
    assert "InvalidArgument" in call(served, "IngestService/Extract")


def test_asking_dedup_teaches_it_nothing(served):
    texts = [served.kept[0]["text"], documents(5, 1)[0]["text"], ""]
    for _ in range(2):
        answer = call(served, "DedupService/Check", texts=texts)
        assert [(each["duplicate"], each["seen_share"]) for each in answer["results"]] == [
            (True, 1),
            (False, 0),
            (False, 0),
        ]
        assert (answer["shards_checked"], answer["shards"]) == ([0], 1)


def test_bulk_callers_send_arrow(served):
    with grpc.insecure_channel(f"127.0.0.1:{served.port}") as channel:

        def process(stage, content):
            return read_table(
                BatchServiceStub(channel).Process(ProcessRequest(stage=stage, arrow=content)).arrow
            )

        given = write_table(pa.Table.from_pylist(served.kept).select(["text", "url"]))
        for stage, column in {
            "ingest": "text",
            "quality": "quality",
            "domains": "topic",
            "mixer": "tokens",
        }.items():
            assert process(stage, given)[column].to_pylist() == [row[column] for row in served.kept]
        assert process("dedup", given)["duplicate"].to_pylist() == [True] * len(served.kept)
        pages = write_table(pa.table({"html": ["<p>one</p>", None]}))
        assert process("ingest", pages)["extracted_text"].to_pylist() == ["one", None]
        wrong = [b"junk", write_table(pa.table({"body": ["x"]})), write_table(pa.table({"text": [b"\xff"]}))]
        for stage, content in [("", given), *(("quality", content) for content in wrong)]:
            with pytest.raises(grpc.RpcError) as raised:
                process(stage, content)
            assert raised.value.code() == grpc.StatusCode.INVALID_ARGUMENT


def test_prometheus_scrapes_figures_that_match_the_pool(served, tmp_path):
    with Prometheus(tmp_path, [served.metrics_port]) as prometheus:
        ask = prometheus.ask
        wait_until(lambda: ask("up == 1"), pause=0.5)
        tokens, dropped = sum(row["tokens"] for row in served.kept), len(served.rows) - len(served.kept)
        assert ask("crawlmill_records_total") == [40] * 5
        assert (
            ask('crawlmill_documents_total{stage="mixer"}')
            == ask("crawlmill_quality_count")
            == [len(served.kept)]
        )
        assert ask('crawlmill_text_bytes_total{stage="dedup"}') == [
            sum(len(row["text"]) for row in served.kept)
        ]
        assert ask("crawlmill_tokens_total") == ask("sum(crawlmill_domain_tokens_total)") == [tokens]
        assert ask("sum(crawlmill_drops_total)") == [dropped]
        assert ask("crawlmill_lag") == [0] * 6
        assert ask("crawlmill_batch_seconds_count") == [1] * 5
        assert 0 < ask("crawlmill_filter_fill_ratio")[0] < 1
        assert 0 < ask("time() - crawlmill_pool_commit_timestamp_seconds")[0] < 600


def test_the_manual_lists_every_metric():
    manual = (ROOT / "docs/metrics.md").read_text()
    names = [family.name for family in metrics.REGISTRY.collect() if family.name.startswith("crawlmill")]
    assert names
    assert [name for name in names if f"`{name.removeprefix('crawlmill_')}" not in manual] == []


def test_submit_reads_nothing_outside_the_allowed_prefixes(served):
    folder, web = served.cluster.folder, served.web
    secret = write_jsonl(folder / "in-private/b.jsonl", documents(1, 3))
    (folder / "in/link.jsonl").symlink_to(secret)
    web.redirects = {"/in/moved.jsonl": f"{web.url}/in-private/b.jsonl"}
    for given in (
        secret,
        folder / "in/../in-private/b.jsonl",
        folder / "in/link.jsonl",
        f"{web.url}/in/moved.jsonl",
    ):
        assert "InvalidArgument" in call(served, "IngestService/Submit", inputs=[str(given)])
    assert [path for path, _ in web.requests if "private" in path] == []
    assert call(served, "StatusService/GetStatus")["states"] == {"finished": "1"}


def test_a_token_guards_all_but_the_health_check(cluster):
    service = cluster.serve("ingest", environment={"CRAWLMILL_TOKEN": TOKEN})
    compiled = "-plaintext", "-import-path", ROOT / "protos", "-proto", "crawlmill/v1/services.proto"
    for header in ((), ("-H", "authorization: Bearer wrong")):
        assert "Unauthenticated" in grpcurl(
            service, "crawlmill.v1.StatusService/GetStatus", {}, (*compiled, *header)
        )
    assert "Unauthenticated" in grpcurl(service, "list")
    with grpc.insecure_channel(f"127.0.0.1:{service.port}") as channel:
        wait_until(lambda: channel.unary_unary("/grpc.health.v1.Health/Check")(b"") == b"\x08\x01")  # SERVING
    known = "-plaintext", "-H", f"authorization: Bearer {TOKEN}"
    assert "QualityService" not in grpcurl(service, "list", options=known)
    assert "PermissionDenied" in grpcurl(
        service, "crawlmill.v1.IngestService/Submit", {"inputs": ["/a"]}, known
    )
    assert TOKEN not in service.log.read_text()


def test_mutual_tls_admits_only_known_clients(cluster, certificates, tmp_path):
    known, stranger = (make_certificate(tmp_path, name) for name in ("known", "stranger"))
    tls = "--tls-cert", certificates.cert, "--tls-key", certificates.key, "--tls-client-ca", known.authority
    service = cluster.serve("quality", *tls)
    for client in (known, stranger, None):
        options = [
            "-cacert",
            certificates.authority,
            *(["-cert", client.cert, "-key", client.key] if client else []),
        ]
        assert ("QualityService" in grpcurl(service, "list", options=options)) == (client is known)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1"])
def test_a_listener_beyond_loopback_needs_a_token_or_client_certificates(host, certificates):
    """Nothing is bound here."""
    for options in ({}, {"certificate": certificates.cert, "key": certificates.key}, {"token": ""}):
        with pytest.raises(UsageError):
            Listener(host, 1, 2, **options)
    assert TOKEN not in repr(Listener(host, 1, 2, TOKEN))


def test_the_protos_are_clean_and_their_code_is_current(tmp_path):
    subprocess.run([program("buf"), "lint", ROOT / "protos"], check=True)
    outputs = [f"--{kind}_out={tmp_path}" for kind in ("python", "pyi", "grpc_python")]
    protos = sorted(ROOT.glob("protos/crawlmill/v1/*.proto"))
    subprocess.run(
        [sys.executable, "-m", "grpc_tools.protoc", f"-I{ROOT / 'protos'}", *outputs, *protos], check=True
    )
    made, committed = (
        {p.name: p.read_text() for p in top.glob("crawlmill/v1/*_pb2*")}
        for top in (tmp_path, ROOT / "services")
    )
    assert made == committed, "run `make protos`"
