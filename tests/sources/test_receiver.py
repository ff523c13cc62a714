import gzip
import zlib
from unittest.mock import Mock

import pytest
import zstandard
from django.db import OperationalError
from django.test import Client
from google.rpc.status_pb2 import Status

from attribution import trace_store
from attribution.projects import keys
from attribution.projects.models import Scope
from attribution.sources import ledger, otlp
from attribution.sources.memory_budget import Budget
from attribution.sources.models import Arrivals, Rejection
from ingest.compression import MAX_BODY_BYTES
from ingest.otlp import JSON, PROTOBUF
from ingest.otlp.export_kinds import SIGNALS
from ingest.store.errors import Overloaded, StorageUnavailable
from tests.support.otlp import as_json, as_protobuf, logs_document, sent_span, stored_names, traces_document

DOCUMENT = traces_document(sent_span())
BODY = as_json(DOCUMENT)


def post(client, body=BODY, content_type=JSON, path="/v1/traces", **headers):
    return client.generic("POST", path, body, headers=headers, CONTENT_TYPE=content_type)


def client_with(project, scope, **options):
    return Client(headers={"Authorization": f"Bearer {keys.issue(project, 'k', scope, **options)[1]}"})


@pytest.mark.parametrize(
    ("body", "sent_type", "answer_type", "answer"),
    [(BODY, "Application/JSON; charset=utf-8", JSON, b"{}"), (as_protobuf(DOCUMENT), PROTOBUF, PROTOBUF, b"")],
    ids=["json", "protobuf"],
)
def test_success_is_an_empty_answer_in_the_type_of_the_request(api, project, body, sent_type, answer_type, answer):
    response = post(api, body, sent_type)
    assert (response.status_code, response["Content-Type"], response.content) == (200, answer_type, answer)
    assert stored_names(project) == ["lookup"]


@pytest.mark.parametrize(
    ("encoding", "compress"),
    [
        ("gzip", gzip.compress),
        ("GZIP", lambda body: gzip.compress(body[:50]) + gzip.compress(body[50:])),
        ("deflate", zlib.compress),
        ("zstd", lambda body: zstandard.compress(body[:50]) + zstandard.compress(body[50:])),
    ],
)
def test_a_compressed_body_is_inflated_and_one_cut_short_refused(api, project, encoding, compress):
    assert post(api, compress(BODY)[:-3], content_encoding=encoding).status_code == 400
    assert post(api, compress(BODY), content_encoding=encoding).status_code == 200
    assert stored_names(project) == ["lookup"]


@pytest.mark.parametrize(("encoding", "compress"), [("gzip", gzip.compress), ("zstd", zstandard.compress)])
def test_the_size_limit_holds_after_inflating(api, encoding, compress):
    body = compress(b" " * 2**20) * (MAX_BODY_BYTES // 2**20 + 1)
    assert post(api, body, content_encoding=encoding).status_code == 413


def test_rejected_records_are_reported_as_a_partial_success(api, project):
    partial = post(api, as_json(traces_document(sent_span(), sent_span(spanId="")))).json()["partialSuccess"]
    assert (partial["rejectedSpans"], stored_names(project)) == ("1", ["lookup"])
    assert "spanId is missing" in partial["errorMessage"]
    response = post(api, as_protobuf(logs_document({"eventName": "x"})), PROTOBUF, "/v1/logs")
    assert SIGNALS["logs"].read_response(response.content)[0] == 1


def test_metrics_get_a_warning_and_no_error(api):
    response = post(api, b"\n\0", PROTOBUF, "/v1/metrics")
    rejected, message = SIGNALS["metrics"].read_response(response.content)
    assert (response.status_code, rejected) == (200, 0)
    assert "OTEL_METRICS_EXPORTER=none" in message


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        ({"body": b"\xff\xff"}, 400, "not valid protobuf"),
        ({"body": gzip.compress(b"")}, 400, "Content-Encoding must say"),
        ({"content_encoding": "gzip"}, 400, "not valid gzip"),
        ({"content_encoding": "br"}, 415, "'br'"),
        ({"authorization": "Bearer wrong"}, 401, "Bearer KEY"),
    ],
)
def test_a_refusal_is_a_status_message_that_names_the_cause(api, options, status, cause):
    response = post(api, content_type=PROTOBUF, **options)
    assert (response.status_code, response["Content-Type"]) == (status, PROTOBUF)
    assert cause in Status.FromString(response.content).message


def test_other_types_methods_and_scopes_are_refused(api, project):
    assert post(api, content_type="text/plain").status_code == 415
    assert api.get("/v1/traces").status_code == 405
    assert post(client_with(project, Scope.READ)).status_code == 403
    assert stored_names(project) == []


@pytest.mark.parametrize(("fault", "status"), [(Overloaded("busy"), 429), (StorageUnavailable("disk full"), 503)])
def test_a_fault_of_storage_asks_for_a_retry_and_counts_nothing(api, monkeypatch, fault, status):
    def fail(*_, **__):
        raise fault

    monkeypatch.setattr(trace_store.writer(), "write", fail)
    response = post(api)
    assert (response.status_code, response.json()["message"]) == (status, str(fault))
    assert int(response["Retry-After"]) > 0
    assert (Arrivals.objects.get().spans, Rejection.objects.get().temporary) == (0, True)


def test_a_key_that_cannot_be_checked_gets_a_retry_and_not_a_refusal(api, monkeypatch):
    def fail(_):
        raise OperationalError

    monkeypatch.setattr(keys, "authenticate", fail)
    assert post(api).status_code == 503


def test_a_key_over_its_rate_limit_is_told_when_to_retry(project):
    client = client_with(project, Scope.INGEST, rate_limit=1)
    refused = [response for _ in range(40) if (response := post(client, b"{}")).status_code != 200]
    assert (refused[0].status_code, refused[0]["Retry-After"]) == (429, "1")


def test_while_memory_is_spoken_for_only_the_oldest_request_goes_on(api, monkeypatch):
    budget = Budget(100)
    monkeypatch.setattr(otlp, "RECEIVING", budget)
    with budget.share() as claim:
        claim(500)
        assert post(api).status_code == 429
    assert post(api).status_code == 200


def test_the_import_header_marks_records_as_history(api, project, clickhouse):
    post(api, x_backtrail_import="true")
    assert clickhouse.value(f"SELECT imported FROM records WHERE project_id = {project.id}")


def test_counts_that_the_database_cannot_take_are_saved_later(api, project, monkeypatch):
    with monkeypatch.context() as locked:
        locked.setattr(ledger, "_save", Mock(side_effect=OperationalError))
        assert [post(api).status_code for _ in range(2)] == [200, 200]
    assert post(api).status_code == 200
    assert sum(Arrivals.objects.filter(project=project).values_list("spans", flat=True)) == 3
