from collections.abc import Collection
from typing import Any

from ingest.decoded import Decoded
from ingest.history.console_spans import SPAN_KINDS, STATUSES
from ingest.history.fields import Fields, finished, first, label, mapping, mappings, number, span_id_of, trace_id_of
from ingest.ids import SPAN_ID_BYTES, TRACE_ID_BYTES
from ingest.json_text import json_bytes, text_or_json
from ingest.otlp import JSON, decode_traces
from ingest.otlp.rules import Allowance, add_link
from ingest.records import STATUS_ERROR, Attributes, Records, Span, SpanEvent


def is_jaeger_trace(keys: Collection[str]) -> bool:
    return "spans" in keys and ("processes" in keys or "traceID" in keys)


def is_otlp_span(keys: Collection[str]) -> bool:
    return "start_time_unix_nano" in keys


def read_tempo(document: Fields) -> Decoded:
    """Tempo writes OTLP with its field names from before version 1."""
    resources = [
        {
            "resource": batch.get("resource"),
            "scopeSpans": [
                {"scope": first(group, "scope", "instrumentationLibrary"), "spans": group.get("spans")}
                for group in mappings(first(batch, "scopeSpans", "instrumentationLibrarySpans"))
            ],
        }
        for batch in mappings(document["batches"])
    ]
    return read_otlp({"resourceSpans": resources})


def read_otlp(document: Fields) -> Decoded:
    return decode_traces(json_bytes(document), JSON)


def read_otlp_span(span: Fields) -> Decoded:
    return read_otlp({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]})


def read_jaeger_trace(trace: Fields) -> Decoded:
    resources = {key: _resource(mapping(process)) for key, process in mapping(trace.get("processes")).items()}
    spans, allowance = [], Allowance()
    for sent in mappings(trace["spans"]):
        resource = resources.get(label(sent, "processID")) or _resource(mapping(sent.get("process")))
        allowance.add_resource(resource)
        allowance.add_scope("", 1)
        spans.append(_span(sent, resource))
    return Decoded(Records(spans))


def _resource(process: Fields) -> Attributes:
    return {"service.name": label(process, "serviceName")} | _tags(process.get("tags"))


def _tags(pairs: Any) -> Attributes:
    return {label(pair, "key"): pair.get("value") for pair in mappings(pairs)}


def _ids(holder: Fields) -> tuple[str, str]:
    """Jaeger leaves out leading zeroes."""
    trace_id, span_id = label(holder, "traceID"), label(holder, "spanID")
    return (
        trace_id and trace_id_of(trace_id.zfill(2 * TRACE_ID_BYTES)),
        span_id and span_id_of(span_id.zfill(2 * SPAN_ID_BYTES)),
    )


def _ns(fields: Fields, key: str) -> int:
    return max(round((number(fields, key) or 0) * 1000), 0)


def _span(sent: Fields, resource: Attributes) -> Span:
    tags, start_ns = _tags(sent.get("tags")), _ns(sent, "startTime")
    # Jaeger has no fields for these, and keeps them as tags.
    moved = (
        "otel.scope.name",
        "otel.library.name",
        "span.kind",
        "otel.status_code",
        "otel.status_description",
        "error",
    )
    own = {key: tags.pop(key, None) for key in moved}
    failed = own["error"] in (True, "true")
    span = Span(
        *_ids(sent),
        "",
        label(sent, "operationName"),
        start_ns,
        0 if number(sent, "duration") is None else start_ns + _ns(sent, "duration"),
        tags,
        status=STATUS_ERROR if failed else STATUSES.get(label(own, "otel.status_code"), 0),
        status_message=text_or_json(own["otel.status_description"]) or "",
        kind=SPAN_KINDS.get(label(own, "span.kind").upper(), 0),
        resource=resource,
        scope=label(own, "otel.scope.name", "otel.library.name"),
    )
    for reference in sorted(mappings(sent.get("references")), key=lambda found: found.get("refType") != "CHILD_OF"):
        trace_id, span_id = _ids(reference)
        if trace_id == span.trace_id and not span.parent_span_id:
            span.parent_span_id = span_id
        else:
            add_link(span, trace_id, span_id, {})
    for log in mappings(sent.get("logs")):
        fields = _tags(log.get("fields"))
        name = label(fields, "event", "message")
        fields.pop("event", None)
        span.events.append(SpanEvent(name, _ns(log, "timestamp"), fields))
    return finished(span)
