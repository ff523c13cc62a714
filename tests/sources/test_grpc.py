import socket
from threading import Event

import click
import grpc
import pytest
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status

from attribution import trace_store
from attribution.projects import keys
from attribution.projects.models import Scope
from attribution.server import grpc_port
from attribution.sources import otlp_grpc
from ingest.compression import MAX_BODY_BYTES
from ingest.otlp.export_kinds import SIGNALS
from ingest.store.errors import Overloaded, StorageUnavailable
from tests.support.otlp import as_protobuf, logs_document, sent_span, stored_names, traces_document
from tests.support.processes import free_port

BODY = as_protobuf(traces_document(sent_span()))
TRACES, LOGS, METRICS = otlp_grpc.SERVICES


@pytest.fixture
def export(transactional_db, project):
    address = f"127.0.0.1:{free_port()}"
    stop = otlp_grpc.start(address, shared=False)
    with grpc.insecure_channel(address) as channel:

        def call(body=BODY, service=TRACES, scope=Scope.INGEST, **options):
            secret = keys.issue(project, "k", scope)[1] if scope else "unknown"
            metadata = [("authorization", f"Bearer {secret}")]
            return channel.unary_unary(f"/{service}/Export")(body, 60, metadata, **options)

        call.channel = channel
        yield call
    stop()


def refusal(export, *arguments, **options):
    with pytest.raises(grpc.RpcError) as raised:
        export(*arguments, **options)
    return raised.value


def test_each_signal_is_answered_as_over_http(export, project):
    mixed = as_protobuf(traces_document(sent_span({"text": "x" * 5_000_000}), sent_span(spanId="")))
    rejected, reason = SIGNALS["traces"].read_response(export(mixed))
    assert (rejected, "spanId is missing" in reason) == (1, True)
    assert export(as_protobuf(logs_document({"traceId": "ab" * 16, "eventName": "note"})), LOGS) == b""
    assert "not stored" in SIGNALS["metrics"].read_response(export(b"", METRICS))[1]
    assert stored_names(project) == ["lookup", "note"]


def test_calls_that_never_send_their_message_hold_up_no_other(export, project):
    metadata, ended = [("authorization", f"Bearer {keys.issue(project, 'k', Scope.INGEST)[1]}")], Event()
    silent = export.channel.stream_unary(f"/{TRACES}/Export")
    stalled = [silent.future(iter(ended.wait, True), metadata=metadata) for _ in range(2 * otlp_grpc.THREADS)]
    try:
        assert export() == b""
        assert not any(call.done() for call in stalled)
    finally:
        ended.set()
    assert {call.code().name for call in stalled} == {"INVALID_ARGUMENT"}


def test_a_final_refusal_has_its_code_and_no_retry_info(export, project):
    refusals = [
        refusal(export, scope=None),
        refusal(export, scope=Scope.READ),
        refusal(export, b"\xff\xff"),
        refusal(export, bytes(MAX_BODY_BYTES + 1), compression=grpc.Compression.Gzip),
    ]
    codes = ["UNAUTHENTICATED", "PERMISSION_DENIED", "INVALID_ARGUMENT", "RESOURCE_EXHAUSTED"]
    assert [(error.code().name, error.trailing_metadata()) for error in refusals] == [(code, ()) for code in codes]
    assert stored_names(project) == []


@pytest.mark.parametrize(("fault", "seconds"), [(Overloaded, 1), (StorageUnavailable, 5)])
def test_a_passing_fault_says_when_to_retry(export, monkeypatch, fault, seconds):
    def fail(*_):
        raise fault("Not now")

    monkeypatch.setattr(trace_store.writer(), "write", fail)
    error, retry = refusal(export), RetryInfo()
    trailers = dict(error.trailing_metadata())
    assert Status.FromString(trailers["grpc-status-details-bin"]).details[0].Unpack(retry)
    assert (error.code().name, retry.retry_delay.seconds) == ("UNAVAILABLE", seconds)
    assert RetryInfo.FromString(trailers["google.rpc.retryinfo-bin"]) == retry


@pytest.mark.parametrize("processes", [1, 2])
def test_a_taken_port_is_never_shared_and_is_an_error_only_if_chosen(monkeypatch, capsys, processes):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as other:
        monkeypatch.setattr(grpc_port, "DEFAULT_PORT", taken := other.getsockname()[1])
        assert grpc_port.pick("127.0.0.1", None, processes) is None
        assert capsys.readouterr().err.count("\n") == 1
        with pytest.raises(click.ClickException, match=f"cannot listen on 127.0.0.1:{taken}"):
            grpc_port.pick("127.0.0.1", taken, processes)
        with pytest.raises(RuntimeError):
            otlp_grpc.start(f"127.0.0.1:{taken}", shared=False)
