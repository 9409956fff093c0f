"""The gRPC methods. They only translate between messages and tables."""

import logging
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import grpc
import pyarrow as pa
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from kafka.errors import KafkaError

from crawlmill.core.errors import CrawlmillError, PassingSourceError, UsageError
from crawlmill.data.epochs import Epoch
from crawlmill.models.llm import AwayError
from crawlmill.runtime.rpc.questions import Questions
from crawlmill.runtime.rpc.stage_calls import StageCalls, read_table, write_table
from crawlmill.runtime.stream.driver import Role
from crawlmill.runtime.stream.roles.dedup import Deduplicating, Shard
from crawlmill.runtime.stream.status import read_status
from crawlmill.runtime.stream.stream import Stream
from crawlmill.runtime.stream.submit import submit
from crawlmill.stages.ingest.sources import find_inputs
from crawlmill.v1 import services_pb2 as pb

log = logging.getLogger(__name__)

_SERVICES = {
    "ingest": "IngestService",
    "dedup": "DedupService",
    "quality": "QualityService",
    "domains": "DomainsService",
    "annotator": "AnnotatorService",
}


class _RefusedError(Exception):
    """Carries a status code and its message."""


@dataclass(frozen=True)
class Servicer:
    stream: Stream
    roles: Mapping[str, Role]
    epoch: Epoch
    answers: StageCalls
    allowed: Sequence[str]
    downloads: int
    questions: Questions

    def extract(self, request: pb.ExtractRequest) -> pb.ExtractResponse:
        if not (form := request.WhichOneof("page")):
            raise UsageError("the request", "it has no page", "Set html or body.")
        page = {
            "html": getattr(request, form),
            "url": request.url or None,
            "content_type": request.content_type,
        }
        return pb.ExtractResponse(**self.answers.ingest(pa.Table.from_pylist([page])).to_pylist()[0])

    def submit(self, request: pb.SubmitRequest) -> pb.SubmitResponse:
        if not self.allowed:
            raise _RefusedError(grpc.StatusCode.PERMISSION_DENIED, "Start the server with --allow PREFIX.")
        if not request.inputs:
            raise UsageError("inputs", "none was given", "Name a file, a folder or a URL.")
        files = find_inputs(list(request.inputs), str(self.stream.store), self.allowed)
        done = submit(self.stream, files, self.epoch, self.downloads)
        return pb.SubmitResponse(sent=done.sent, finished=done.finished, errors=map(str, done.errors))

    def check(self, request: pb.CheckRequest) -> pb.CheckResponse:
        shards = self._shards()
        results = self.answers.dedup(pa.table({"text": list(request.texts)}), [*shards.values()]).to_pylist()
        return pb.CheckResponse(results=results, shards_checked=shards, shards=self.stream.layout.shards)

    def score(self, request: pb.ScoreRequest) -> pb.ScoreResponse:
        scores = self.answers.label(_table(request.documents), "quality")["quality"]
        return pb.ScoreResponse(scores=scores.fill_null(math.nan).to_pylist())

    def classify(self, request: pb.ClassifyRequest) -> pb.ClassifyResponse:
        def label(row: dict[str, Any], axis: str) -> dict[str, Any] | None:
            return row[axis] and {
                "id": row[f"{axis}_id"],
                "name": row[axis],
                "confidence": row[f"{axis}_confidence"],
            }

        rows = self.answers.label(_table(request.documents), "domains").to_pylist()
        return pb.ClassifyResponse(
            results=[{axis: label(row, axis) for axis in ("topic", "format")} for row in rows]
        )

    def annotate(self, request: pb.AnnotateRequest) -> pb.AnnotateResponse:
        return self.questions.annotate(request)

    def rewrite(self, request: pb.RewriteRequest) -> pb.RewriteResponse:
        return self.questions.rewrite(request)

    def process(self, request: pb.ProcessRequest) -> pb.ProcessResponse:
        stage = request.stage or " ".join(self.roles)
        if stage not in self.roles:
            raise UsageError("stage", "this server does not run it", f"Name one of: {', '.join(self.roles)}.")
        if stage == "annotator":
            raise UsageError("stage", "the annotator takes no tables", "Call AnnotatorService.")
        given = read_table(request.arrow)
        if stage == "ingest":
            rows = self.answers.ingest(given)
        elif stage == "dedup":
            shards = self._shards()
            checked = {"shards_checked": ",".join(map(str, shards)), "shards": str(self.stream.layout.shards)}
            rows = self.answers.dedup(given, [*shards.values()]).replace_schema_metadata(checked)
        else:
            rows = self.answers.label(given, "tokenizer" if stage == "mixer" else stage)
        return pb.ProcessResponse(arrow=write_table(rows))

    def getstatus(self, request: pb.GetStatusRequest) -> pb.GetStatusResponse:
        status = read_status(self.stream)
        sources = status.most_urgent(None if request.all_sources else 100)
        return pb.GetStatusResponse(**asdict(replace(status, sources=sources)))

    def _shards(self) -> dict[int, Shard]:
        role = self.roles["dedup"]
        if not (isinstance(role, Deduplicating) and (shards := role.shards)):
            raise _RefusedError(grpc.StatusCode.UNAVAILABLE, "This replica holds no shard at present.")
        return shards


def mount(server: grpc.Server, servicer: Servicer, health_servicer: health.HealthServicer) -> list[str]:
    """Add the services of the stages that this process runs, and return their names."""
    names = [_SERVICES[stage] for stage in servicer.roles if stage in _SERVICES] + [
        "BatchService",
        "StatusService",
    ]
    services = [pb.DESCRIPTOR.services_by_name[name] for name in names]
    for service in services:
        handlers = {
            method.name: grpc.unary_unary_rpc_method_handler(
                partial(_call, getattr(servicer, method.name.lower())),
                GetMessageClass(method.input_type).FromString,
                GetMessageClass(method.output_type).SerializeToString,
            )
            for method in service.methods
        }
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service.full_name, handlers)])
    full_names = [service.full_name for service in services]
    health_pb2_grpc.add_HealthServicer_to_server(health_servicer, server)
    reflection.enable_server_reflection([*full_names, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
    return full_names


def _call(method: Callable[[Any], Any], request: object, context: grpc.ServicerContext) -> Any:
    try:
        return method(request)
    except _RefusedError as error:
        code, message = error.args
    except UsageError as error:
        code, message = grpc.StatusCode.INVALID_ARGUMENT, str(error)
    except (KafkaError, OSError, PassingSourceError, AwayError) as error:
        code, message = grpc.StatusCode.UNAVAILABLE, str(error)
    except CrawlmillError as error:
        code, message = grpc.StatusCode.FAILED_PRECONDITION, str(error)
    except Exception:
        log.exception("A call failed.")
        code, message = grpc.StatusCode.INTERNAL, "The call failed. The server's log has the cause."
    return context.abort(code, message[:2000])


def _table(documents: Iterable[pb.Document]) -> pa.Table:
    return pa.table(
        {"text": [each.text for each in documents], "url": [each.url or None for each in documents]}
    )
