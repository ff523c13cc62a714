"""The parts of OTLP/JSON that are read. Other fields are ignored, as the specification requires."""

from __future__ import annotations

from typing import Generic, TypeVar

from msgspec import Struct, field

Record = TypeVar("Record")
Integer = int | str | float


class Message(Struct, rename="camel", gc=False):
    pass


class AnyValue(Message):
    string_value: str | None = None
    int_value: Integer | None = None
    double_value: float | str | None = None
    bool_value: bool | None = None
    bytes_value: str | None = None
    array_value: ArrayValue | None = None
    kvlist_value: KeyValueList | None = None


class ArrayValue(Message):
    values: tuple[AnyValue | None, ...] = ()


class KeyValue(Message):
    key: str = ""
    value: AnyValue | None = None


class KeyValueList(Message):
    values: tuple[KeyValue, ...] = ()


class Attributed(Message):
    attributes: tuple[KeyValue, ...] = ()


class SpanEvent(Attributed):
    name: str = ""
    time_unix_nano: Integer = 0


class Link(Attributed):
    trace_id: str = ""
    span_id: str = ""


class Status(Message):
    code: Integer = 0
    message: str = ""


class Span(Attributed):
    trace_id: str = ""
    span_id: str = ""
    parent_span_id: str = ""
    name: str = ""
    kind: Integer = 0
    start_time_unix_nano: Integer = 0
    end_time_unix_nano: Integer = 0
    events: tuple[SpanEvent, ...] = ()
    links: tuple[Link, ...] = ()
    status: Status | None = None
    flags: Integer = 0
    dropped_attributes_count: Integer = 0
    dropped_events_count: Integer = 0


class LogRecord(Attributed):
    trace_id: str = ""
    span_id: str = ""
    event_name: str = ""
    time_unix_nano: Integer = 0
    observed_time_unix_nano: Integer = 0
    body: AnyValue | None = None


class Scope(Message):
    name: str = ""


class ByScope(Message, Generic[Record]):
    scope: Scope = field(default_factory=Scope)
    spans: tuple[Record, ...] = ()
    log_records: tuple[Record, ...] = ()


class ByResource(Message, Generic[Record]):
    resource: Attributed = field(default_factory=Attributed)
    scope_spans: tuple[ByScope[Record], ...] | None = None
    scope_logs: tuple[ByScope[Record], ...] | None = None


class Request(Message, Generic[Record]):
    resource_spans: tuple[ByResource[Record], ...] | None = None
    resource_logs: tuple[ByResource[Record], ...] | None = None
