"""Reads OTLP/JSON. A well-formed request is decoded in one pass; any other is repaired and read record by record."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec
from opentelemetry.proto.trace.v1 import trace_pb2

from ingest.decoded import Decoded, UndecodableError
from ingest.ids import SPAN_ID_BYTES, TRACE_ID_BYTES
from ingest.lenient_json import parse_json, refuse_crowded
from ingest.otlp import json_schema as schema
from ingest.otlp.rules import (
    ITEMS_A_PART,
    REMOTE_PARENT,
    Allowance,
    Group,
    InvalidRecordError,
    SignalName,
    add_link,
    note_dropped,
    optional_id,
    required_id,
)
from ingest.records import Attributes, Event, Span, SpanEvent
from ingest.values import MAX_DEPTH, MAX_NAME_CHARS, clean_float, clean_int, clean_text, quoted, storable, too_deep

_DECODERS: dict[str, msgspec.json.Decoder[Any]] = {
    "Spans": msgspec.json.Decoder(schema.Request[schema.Span]),
    "Logs": msgspec.json.Decoder(schema.Request[schema.LogRecord]),
}
# Stock protobuf libraries write enums by name, and can write fields in snake_case.
_ENUMS = dict(trace_pb2.Span.SpanKind.items()) | dict(trace_pb2.Status.StatusCode.items())
_SNAKE_CASE = re.compile(r"_([a-z])")
# Inside a text the quotation mark would be escaped, so this finds only keys.
_SNAKE_CASE_KEY = re.compile(rb'_[a-z]++"\s*+:')
_ENDPOINTS = {"resourceSpans": "/v1/traces", "resourceLogs": "/v1/logs", "resourceMetrics": "/v1/metrics"}


class JSONReader:
    def __init__(self) -> None:
        self.allowance = Allowance()

    def groups(self, body: bytes, signal: SignalName, decoded: Decoded) -> Iterator[Group]:
        allowance = self.allowance
        for outer, by_resource in enumerate(_resources(body, signal, decoded)):
            path = f"resource{signal}[{outer}]"
            allowance.begin_resource()
            resource = _attributes(by_resource.resource.attributes, [], allowance)
            allowance.add_resource(resource)
            scopes = by_resource.scope_spans if signal == "Spans" else by_resource.scope_logs
            if scopes is None:
                decoded.reject(f"scope{signal} is missing", path, count=0)
            for inner, by_scope in enumerate(scopes or ()):
                scope = _name(by_scope.scope.name, [])
                records = by_scope.spans if signal == "Spans" else by_scope.log_records
                allowance.add_scope(scope, len(records))
                yield Group(f"{path}.scope{signal}[{inner}]", resource, scope, records)

    def span(self, sent: Any, resource: Attributes, scope: str) -> Span:
        self.allowance.begin_record()
        return _span(_typed(sent, schema.Span), resource, scope, self.allowance)

    def log(self, sent: Any, resource: Attributes) -> Event:
        self.allowance.begin_record()
        return _log(_typed(sent, schema.LogRecord), resource, self.allowance)


def _resources(body: bytes, signal: str, decoded: Decoded) -> Iterable[schema.ByResource[Any]]:
    key, attribute = f"resource{signal}", f"resource_{signal.lower()}"
    refuse_crowded(body)
    with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        resources = None if _SNAKE_CASE_KEY.search(body) else getattr(_DECODERS[signal].decode(body), attribute)
        if resources is not None:
            return list(resources)
    document = parse_json(body, _repaired) if body.strip() else {}
    if not isinstance(document, dict):
        raise UndecodableError(f"The JSON must be an object with {key}")
    if document and key not in document:
        if other := next((name for name in _ENDPOINTS if name in document), None):
            raise UndecodableError(f"The JSON holds {other}, not {key}: send it to {_ENDPOINTS[other]}")
        decoded.reject(f"The JSON has no {key}, so nothing was stored", count=0)
    try:
        return getattr(msgspec.convert(document, schema.Request[Any]), attribute) or ()
    except (msgspec.ValidationError, RecursionError, UnicodeEncodeError) as error:
        raise UndecodableError(f"The JSON is not an OTLP export request: {error}") from None


def _repaired(fields: dict[str, Any]) -> dict[str, Any]:
    """Drops nulls and camel-cases keys. A sender's own attribute keys are values in OTLP, so they are not renamed."""
    return {
        name: storable(value) if type(value) is str else value
        for key, value in fields.items()
        if value is not None
        and ((name := _SNAKE_CASE.sub(lambda match: match[1].upper(), storable(key))) == key or not fields.get(name))
    }


def _typed(sent: Any, kind: type[schema.Record]) -> schema.Record:
    try:
        return sent if type(sent) is kind else msgspec.convert(sent, kind)
    except (msgspec.ValidationError, RecursionError, UnicodeEncodeError) as error:
        raise InvalidRecordError(str(error)) from None


def _span(sent: schema.Span, resource: Attributes, scope: str, allowance: Allowance) -> Span:
    allowance.add_parts(len(sent.events) + len(sent.links))
    warnings: list[str] = []
    span = Span(
        required_id(sent.trace_id, TRACE_ID_BYTES, "traceId"),
        required_id(sent.span_id, SPAN_ID_BYTES, "spanId"),
        optional_id(sent.parent_span_id, SPAN_ID_BYTES, "parentSpanId"),
        _name(sent.name, warnings),
        _time(sent.start_time_unix_nano, "startTimeUnixNano"),
        _time(sent.end_time_unix_nano, "endTimeUnixNano"),
        _attributes(sent.attributes, warnings, allowance),
        kind=_enum(sent.kind, "SPAN_KIND_"),
        resource=resource,
        scope=scope,
        warnings=warnings,
        remote_parent=bool(sent.flags) and _whole(sent.flags) & REMOTE_PARENT == REMOTE_PARENT,
    )
    if sent.dropped_attributes_count or sent.dropped_events_count:
        note_dropped(span, _whole(sent.dropped_attributes_count), _whole(sent.dropped_events_count))
    if sent.status:
        span.status = _enum(sent.status.code, "STATUS_CODE_")
        span.status_message = clean_text(sent.status.message, warnings)
    for event in sent.events:
        time_ns = _time(event.time_unix_nano, "events[].timeUnixNano")
        span.events.append(
            SpanEvent(_name(event.name, warnings), time_ns, _attributes(event.attributes, warnings, allowance))
        )
    for link in sent.links:
        add_link(span, link.trace_id, link.span_id, _attributes(link.attributes, warnings, allowance))
    return span


def _log(sent: schema.LogRecord, resource: Attributes, allowance: Allowance) -> Event:
    return Event(
        trace_id=optional_id(sent.trace_id, TRACE_ID_BYTES, "traceId"),
        span_id=optional_id(sent.span_id, SPAN_ID_BYTES, "spanId"),
        event_id="",
        name=_name(sent.event_name, []),
        time_ns=_time(sent.time_unix_nano, "timeUnixNano")
        or _time(sent.observed_time_unix_nano, "observedTimeUnixNano"),
        attributes=_attributes(sent.attributes, [], allowance),
        body=_value(sent.body, [], allowance, 0),
        resource=resource,
    )


def _whole(sent: schema.Integer) -> int:
    """0 for a count or flags that cannot be read, which are not worth losing the span for."""
    number = _number(sent, [])
    return number if isinstance(number, int) else 0


def _name(text: str, warnings: list[str]) -> str:
    return clean_text(text, warnings, MAX_NAME_CHARS)


def _enum(sent: schema.Integer, prefix: str) -> int:
    if not isinstance(sent, str):
        return int(sent) if 0 <= sent < len(_ENUMS) else 0
    return (
        int(sent) if len(sent) == 1 and sent.isdecimal() else _ENUMS.get(prefix + sent.upper().removeprefix(prefix), 0)
    )


def _time(sent: schema.Integer, field: str) -> int:
    try:
        if 0 <= (time_ns := int(sent or 0)) < 2**64:
            return time_ns
    except (ValueError, OverflowError):
        pass
    raise InvalidRecordError(f"{field} must be nanoseconds since 1970, not {quoted(sent)}")


def _attributes(
    pairs: Sequence[schema.KeyValue], warnings: list[str], allowance: Allowance, depth: int = 0
) -> Attributes:
    allowance.add_parts(len(pairs))
    return {
        clean_text(pair.key, warnings, MAX_NAME_CHARS): _value(pair.value, warnings, allowance, depth) for pair in pairs
    }


def _value(sent: schema.AnyValue | None, warnings: list[str], allowance: Allowance, depth: int) -> Any:
    if sent is None:
        return None
    if sent.string_value is not None:
        return clean_text(sent.string_value, warnings)
    if sent.int_value is not None:
        return _number(sent.int_value, warnings)
    if sent.double_value is not None:
        number = _number(sent.double_value, warnings)
        return float(number) if isinstance(number, int) else number
    if sent.bytes_value is not None:
        return clean_text(sent.bytes_value, warnings)
    if depth >= MAX_DEPTH and (sent.array_value or sent.kvlist_value):
        return too_deep(warnings)
    if sent.array_value:
        allowance.add_parts(len(sent.array_value.values) // ITEMS_A_PART + 1)
        return [_value(item, warnings, allowance, depth + 1) for item in sent.array_value.values]
    if sent.kvlist_value:
        return _attributes(sent.kvlist_value.values, warnings, allowance, depth + 1)
    return sent.bool_value


def _number(sent: schema.Integer, warnings: list[str]) -> int | float | str:
    if not isinstance(sent, float):
        try:
            return clean_int(int(sent))
        except ValueError:
            pass
    try:
        return clean_float(float(sent))
    except ValueError:
        warnings.append(f"The value {quoted(sent)} was sent as a number, and is kept as text.")
        return clean_text(str(sent), warnings)
