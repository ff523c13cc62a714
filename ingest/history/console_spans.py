"""Spans as the OpenTelemetry SDKs' console exporters print them. Phoenix gives its own in the Python SDK's shape."""

import time
from collections.abc import Collection
from typing import Any

from ingest.decoded import Decoded, UndecodableError
from ingest.history.calls import KIND_KEY, with_metadata
from ingest.history.fields import (
    Fields,
    finished,
    first,
    label,
    listed,
    mapping,
    mappings,
    number,
    present,
    snake_case,
    span_id_of,
    time_ns,
    trace_id_of,
)
from ingest.history.scores import PHOENIX, Score
from ingest.json_text import text_or_json
from ingest.otlp.rules import InvalidRecordError, add_link, finish_log
from ingest.records import (
    EVALUATION_EVENT,
    OUTCOME_EVENT,
    STATUS_ERROR,
    STATUS_OK,
    VIOLATION_EVENT,
    Attributes,
    Event,
    Records,
    Span,
    SpanEvent,
)

SPAN_KINDS = {"INTERNAL": 1, "SERVER": 2, "CLIENT": 3, "PRODUCER": 4, "CONSUMER": 5}
STATUSES = {"OK": STATUS_OK, "ERROR": STATUS_ERROR}

# Phoenix parses these into objects, where OpenInference sends JSON text.
_JSON_ENDINGS = ("metadata", "parameters", "json_schema", "variables", ".arguments", ".value", "definitions")
_JSON_KEYS = (
    "gen_ai.input.messages",
    "gen_ai.output.messages",
    "gen_ai.system_instructions",
    "gen_ai.tool.call.result",
)
_ANNOTATION_NAME = ".annotation.name"


def is_span(keys: Collection[str]) -> bool:
    named = "context" in keys or "context.trace_id" in keys or ("span_kind" in keys and "trace_id" in keys)
    return named and "start_time" in keys


def is_node_span(keys: Collection[str]) -> bool:
    return all(key in keys for key in ("trace_id", "id", "timestamp", "duration", "attributes"))


def is_log(keys: Collection[str]) -> bool:
    return "body" in keys and "severity_text" in keys


def is_annotation(keys: Collection[str]) -> bool:
    named = "annotator_kind" in keys or "annotation_name" in keys
    return named and any(key in keys for key in ("span_id", "trace_id", "context.span_id"))


def read_span(fields: Fields) -> Decoded:
    """Takes an object, or a data frame's row, which has a column for each attribute."""
    columns = {key.removeprefix("attributes."): value for key, value in fields.items() if key.startswith("attributes.")}
    fields = snake_case(fields)
    ids = snake_case(mapping(fields.get("context"))) | present(fields)
    attributes = with_metadata(_flattened(mapping(fields.get("attributes")) | columns))
    if (kind := label(fields, "span_kind")) not in ("", "UNKNOWN"):
        attributes.setdefault(KIND_KEY, kind)
    _judge_annotations(attributes)
    status, resource = mapping(fields.get("status")) | present(fields), mapping(fields.get("resource"))
    span = Span(
        trace_id_of(label(ids, "context.trace_id", "trace_id")),
        span_id_of(label(ids, "context.span_id", "span_id")),
        span_id_of(label(fields, "parent_id")),
        label(fields, "name"),
        time_ns(fields, "start_time"),
        time_ns(fields, "end_time"),
        attributes,
        [
            SpanEvent(label(event, "name"), time_ns(event, "timestamp"), _flattened(mapping(event.get("attributes"))))
            for event in mappings(fields.get("events"))
        ],
        status=STATUSES.get(label(status, "status_code").upper(), 0),
        status_message=text_or_json(first(status, "description", "status_message")) or "",
        kind=SPAN_KINDS.get(label(fields, "kind").removeprefix("SpanKind."), 0),
        resource=mapping(resource.get("attributes")) or resource or PHOENIX,
        scope=label(mapping(fields.get("instrumentation_scope")), "name"),
    )
    for link in mappings(fields.get("links")):
        target = mapping(link.get("context"))
        _link(span, label(target, "trace_id"), label(target, "span_id"), link)
    return Decoded(Records([finished(span)]))


def read_node_span(fields: Fields) -> Decoded:
    start_ns, status = _from_microseconds(fields, "timestamp"), mapping(fields.get("status"))
    span = Span(
        trace_id_of(label(fields, "traceId")),
        span_id_of(label(fields, "id")),
        span_id_of(label(mapping(fields.get("parentSpanContext")), "spanId") or label(fields, "parentId")),
        label(fields, "name"),
        start_ns,
        start_ns + _from_microseconds(fields, "duration"),
        mapping(fields.get("attributes")),
        [
            SpanEvent(label(event, "name"), _from_pair(event.get("time")) or start_ns, mapping(event.get("attributes")))
            for event in mappings(fields.get("events"))
        ],
        status=int(number(status, "code") or 0),
        status_message=text_or_json(status.get("message")) or "",
        kind=int(number(fields, "kind") or 0) + 1,  # The API counts from 0, and OTLP from 1.
        resource=mapping(mapping(fields.get("resource")).get("attributes")),
        scope=label(mapping(first(fields, "instrumentationScope", "instrumentationLibrary")), "name"),
    )
    for link in mappings(fields.get("links")):
        target = mapping(link.get("context"))
        _link(span, label(target, "traceId"), label(target, "spanId"), link)
    return Decoded(Records([finished(span)]))


def read_log(fields: Fields) -> Decoded:
    """Some instrumentations send a model call's messages as log records. A program's ordinary logs are skipped."""
    trace_id, attributes = trace_id_of(label(fields, "trace_id", "traceId")), mapping(fields.get("attributes"))
    name = label(fields, "event_name", "eventName") or label(attributes, "event.name")
    if not trace_id and name not in (VIOLATION_EVENT, EVALUATION_EVENT, OUTCOME_EVENT):
        return Decoded()
    event = Event(
        trace_id,
        span_id_of(label(fields, "span_id", "spanId")),
        "",
        name,
        time_ns(fields, "timestamp", "observed_timestamp"),
        attributes,
        fields.get("body"),
        mapping(mapping(fields.get("resource")).get("attributes")),
    )
    try:
        return Decoded(Records([], [finish_log(event, time.time_ns())]))
    except InvalidRecordError as error:
        raise UndecodableError(str(error)) from None


def read_annotation(fields: Fields) -> Decoded:
    """An annotation on a span may not name its trace. `SpanScores` finds that later."""
    fields = snake_case(fields)
    result = {key.removeprefix("result."): value for key, value in fields.items()} | mapping(fields.get("result"))
    name = label(fields, "annotation_name", "name")
    score = Score(name, number(result, "score"), label(result, "label"), result.get("explanation"))
    trace_id = trace_id_of(label(fields, "trace_id", "context.trace_id"))
    span_id = span_id_of(label(fields, "span_id", "context.span_id"))
    return Decoded(Records([], [score.event(trace_id, span_id, time_ns(fields, "updated_at", "created_at"))]))


def _link(span: Span, trace_id: str, span_id: str, link: Fields) -> None:
    add_link(span, trace_id_of(trace_id), span_id_of(span_id), mapping(link.get("attributes")))


def _from_microseconds(fields: Fields, key: str) -> int:
    return max(round(number(fields, key) or 0), 0) * 1000


def _from_pair(written: Any) -> int:
    match listed(written):
        case [int(seconds), int(nanoseconds)]:
            return max(seconds * 10**9 + nanoseconds, 0)
    return 0


def _flattened(fields: Fields, prefix: str = "") -> Attributes:
    """Undoes Phoenix's nesting of dotted keys."""
    attributes: Attributes = {}
    for name, value in fields.items():
        key = f"{prefix}{name}"
        if not isinstance(value, dict | list):
            # A data frame keeps whole numbers as floats in a column that has gaps.
            attributes[key] = number(fields, name) if "token" in key and isinstance(value, float) else value
        elif key.endswith(_JSON_ENDINGS) or key in _JSON_KEYS:
            attributes[key] = text_or_json(value)
        elif isinstance(value, dict):
            attributes |= _flattened(value, f"{key}.")
        elif any(isinstance(item, dict) for item in value):
            attributes |= _flattened(dict(zip(map(str, range(len(value))), value, strict=True)), f"{key}.")
        else:
            attributes[key] = value
    return attributes


def _judge_annotations(attributes: Attributes) -> None:
    """Adds verdicts to the annotations in a Phoenix download's span attributes."""
    for key in [key for key in attributes if key.endswith(_ANNOTATION_NAME)]:
        start = key.removesuffix("name")
        score = Score(label(attributes, key), number(attributes, f"{start}score"), label(attributes, f"{start}label"))
        attributes[f"{start}label"] = score.verdict or score.label or None
