from collections.abc import Callable, Iterable
from itertools import groupby
from operator import attrgetter
from typing import Any

from google.protobuf.internal.containers import RepeatedCompositeFieldContainer
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord, LogsData
from opentelemetry.proto.trace.v1 import trace_pb2

from ingest.otlp.rules import REMOTE_PARENT
from ingest.records import UPSTREAM_TRACE_KEY, VIOLATION_EVENT, Attributes, Event, Span


def encode_traces(spans: Iterable[Span]) -> bytes:
    """A body for POST /v1/traces. Spans keep their order."""
    request = trace_pb2.TracesData()
    for (resource, scope), group in groupby(spans, attrgetter("resource", "scope")):
        by_resource = request.resource_spans.add()
        _set_attributes(by_resource.resource.attributes, resource)
        add = by_resource.scope_spans.add(scope={"name": scope}).spans.add
        for span in group:
            _add_span(add, span)
    return request.SerializeToString()


def encode_logs(events: Iterable[Event]) -> bytes:
    """A body for POST /v1/logs."""
    request = LogsData()
    for resource, group in groupby(events, attrgetter("resource")):
        by_resource = request.resource_logs.add()
        _set_attributes(by_resource.resource.attributes, resource)
        add = by_resource.scope_logs.add().log_records.add
        for event in group:
            _add_log_record(add, event)
    return request.SerializeToString()


def _add_span(add: Callable[..., trace_pb2.Span], span: Span) -> None:
    encoded = add(
        trace_id=bytes.fromhex(span.trace_id),
        span_id=bytes.fromhex(span.span_id),
        parent_span_id=bytes.fromhex(span.parent_span_id),
        name=span.name,
        kind=span.kind,
        start_time_unix_nano=span.start_ns,
        end_time_unix_nano=span.end_ns,
        status={"code": span.status, "message": span.status_message},
        flags=REMOTE_PARENT if span.remote_parent else 0,
    )
    _set_attributes(encoded.attributes, span.attributes)
    for event in span.events:
        _set_attributes(encoded.events.add(name=event.name, time_unix_nano=event.time_ns).attributes, event.attributes)
    for link in span.links:
        target = encoded.links.add(trace_id=bytes.fromhex(link.trace_id), span_id=bytes.fromhex(link.span_id))
        _set_attributes(target.attributes, link.attributes)


def _add_log_record(add: Callable[..., LogRecord], event: Event) -> None:
    # A report filed under its upstream trace must not come back claiming that trace as its own.
    filed_upstream = (
        event.name == VIOLATION_EVENT
        and "trace_id" not in event.attributes
        and event.attributes.get(UPSTREAM_TRACE_KEY) == event.trace_id
    )
    encoded = add(
        trace_id=b"" if filed_upstream else bytes.fromhex(event.trace_id),
        span_id=bytes.fromhex(event.span_id),
        event_name=event.name,
        time_unix_nano=event.time_ns,
    )
    _set_attributes(encoded.attributes, event.attributes)
    _set_value(encoded.body, event.body)


def _set_attributes(pairs: "RepeatedCompositeFieldContainer[KeyValue]", attributes: Attributes) -> None:
    for key, value in attributes.items():
        _set_value(pairs.add(key=key).value, value)


def _set_value(target: AnyValue, value: Any) -> None:
    match value:
        case str():
            target.string_value = value
        case bool():
            target.bool_value = value
        case int():
            target.int_value = value
        case float():
            target.double_value = value
        case list() | tuple():
            target.array_value.SetInParent()
            for item in value:
                _set_value(target.array_value.values.add(), item)
        case dict():
            target.kvlist_value.SetInParent()
            _set_attributes(target.kvlist_value.values, value)
