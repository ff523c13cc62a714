import json

import grpc
import pytest
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from attribution.projects.addresses import environment_lines
from ingest.otlp import JSON
from tests.support.otlp import as_json, report, sent_span, traces_document
from tests.support.processes import free_port, wait_for
from tests.support.pulled_systems import mock_kafka
from tests.support.server import Server, migrated


@pytest.mark.parametrize("compression", [Compression.NoCompression, Compression.Gzip])
def test_the_sdk_exporter_delivers_with_only_the_printed_variables(server, monkeypatch, compression):
    for line in environment_lines(server.url, server.key):
        monkeypatch.setenv(*line.removeprefix("export ").split("=", 1))
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(compression=compression)))
    tracer = provider.get_tracer("tests")
    with tracer.start_as_current_span("plan") as root, tracer.start_as_current_span("work") as child:
        child.set_attributes({"tokens": 2**60, "tags": ["a", "b"]})
    provider.shutdown()

    stored = {span["name"]: span for span in server.get(f"/api/v1/traces/{root.context.trace_id:032x}")["spans"]}
    assert stored["work"]["parent_span_id"] == stored["plan"]["span_id"] == f"{root.context.span_id:016x}"
    assert stored["work"]["attributes"] == {"tokens": 2**60, "tags": ["a", "b"]}


def test_a_chunked_body_is_read_to_its_end(server):
    span = sent_span({"text": "x" * 700_000})
    body = as_json(traces_document(span))
    response = server.api.post("/v1/traces", content=iter([body[:9], body[9:]]), headers={"Content-Type": JSON})
    assert "Content-Length" not in response.request.headers
    assert len(server.get(f"/api/v1/traces/{span['traceId']}")["spans"][0]["attributes"]["text"]) == 700_000


def test_a_chunked_violation_is_read_to_its_end(server):
    response = server.api.post("/api/v1/violations", content=iter([as_json(report(event_id="chunked"))]))
    assert response.json()["event_ids"] == ["chunked"]


def test_a_sender_with_a_large_body_and_a_wrong_key_gets_the_answer(server):
    assert server.api.post("/v1/traces", content=b" " * 20_000_000, headers={"Authorization": "no"}).status_code == 401


def test_the_worker_reads_the_watched_folder(server):
    span = sent_span()
    (server.data_dir / "inbox" / "watched.jsonl").write_bytes(as_json(traces_document(span)) + b"\n")
    assert wait_for(lambda: server.api.get(f"/api/v1/traces/{span['traceId']}").is_success)


@pytest.fixture(scope="module")
def connected(tmp_path_factory):
    """A server with a gRPC port and a Kafka source, that port, and a producer."""
    with mock_kafka() as (producer, broker):
        producer.list_topics("spans", 30)
        port, sources = (
            free_port(),
            json.dumps([{"name": "bus", "type": "kafka", "brokers": [broker], "traces": ["spans"]}]),
        )
        with Server(
            migrated(tmp_path_factory.mktemp("connected")), "--grpc-port", port, BACKTRAIL_SOURCES=sources
        ) as server:
            yield server, port, producer


def test_the_sdk_grpc_exporter_delivers(connected):
    server, port, _ = connected
    headers, provider = f"authorization=Bearer%20{server.key}", TracerProvider()
    exporter = GrpcExporter(f"http://127.0.0.1:{port}", headers=headers, compression=grpc.Compression.Gzip)
    provider.add_span_processor(BatchSpanProcessor(exporter))
    with provider.get_tracer("tests").start_as_current_span("plan", attributes={"n": 2}) as span:
        pass
    provider.shutdown()
    (stored,) = server.get(f"/api/v1/traces/{span.context.trace_id:032x}")["spans"]
    assert (stored["name"], stored["attributes"]) == ("plan", {"n": 2})


def test_the_worker_reads_kafka(connected):
    server, _, producer = connected
    producer.produce("spans", as_json(traces_document(span := sent_span())))
    assert wait_for(lambda: server.api.get(f"/api/v1/traces/{span['traceId']}").is_success)
