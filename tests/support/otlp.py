"""OTLP documents written by hand, so that tests can send what no encoder would."""

import base64
import json

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from attribution import trace_store
from tests.support.spans import MS, ZERO_NS, new_span_id, new_trace_id


def pairs(values):
    """Takes text, or an AnyValue as a dict."""
    return [{"key": k, "value": {"stringValue": v} if isinstance(v, str) else v} for k, v in values.items()]


def sent_span(values=None, **fields):
    times = {"startTimeUnixNano": str(ZERO_NS), "endTimeUnixNano": str(ZERO_NS + 5 * MS)}
    ids = {"traceId": new_trace_id(), "spanId": new_span_id()}
    return ids | times | {"name": "lookup", "attributes": pairs(values or {})} | fields


def traces_document(*spans):
    resource = {"attributes": pairs({"service.name": "shop"})}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"scope": {"name": "kit"}, "spans": spans}]}]}


def logs_document(*records):
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}


def as_json(document, **options):
    return json.dumps(document, **options).encode()


def as_protobuf(document):
    def base64_ids(fields):
        ids = ("traceId", "spanId", "parentSpanId")
        return {k: base64.b64encode(bytes.fromhex(v)).decode() if k in ids else v for k, v in fields.items()}

    message = TracesData() if "resourceSpans" in document else LogsData()
    return ParseDict(json.loads(as_json(document), object_hook=base64_ids), message).SerializeToString()


def report(**fields):
    required = {"contract_id": "refund-quote", "worker_id": "pricing", "violation_type": "obligation_fail"}
    return required | {"upstream_trace_id": "5b8efff798038103d269b633813fc60c"} | fields


def stored_names(project):
    """The name of every stored span and event, once for each time that it was written."""
    sql = "SELECT name FROM records FINAL WHERE project_id = {id:UInt32} ORDER BY name"
    return [name for (name,) in trace_store.clickhouse().rows(sql, {"id": project.id})]
