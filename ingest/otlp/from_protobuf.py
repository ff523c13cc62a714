"""Reads OTLP/protobuf. Every span passes through here, so measure before and after a change."""

import base64
from collections.abc import Iterator, Sequence
from typing import Any

from google.protobuf.message import DecodeError

from ingest.decoded import Decoded, TooLargeError, UndecodableError
from ingest.ids import SPAN_ID_BYTES, TRACE_ID_BYTES
from ingest.otlp import shallow
from ingest.otlp.rules import (
    ITEMS_A_PART,
    REMOTE_PARENT,
    Allowance,
    Group,
    SignalName,
    add_link,
    note_dropped,
    optional_id,
    required_id,
)
from ingest.records import Attributes, Event, Span, SpanEvent
from ingest.values import MAX_DEPTH, MAX_NAME_CHARS, clean_float, clean_text, too_deep

# Attributes this short (a model, a kind, an agent's name) recur from span to span, and are parsed once.
_RECURRING_BYTES, _MOST_RECURRING = 120, 2**15
_recurring: dict[bytes, tuple[str, Any]] = {}
# Long attributes, such as instructions, recur too. They are looked up by length, to avoid hashing them.
_LONG_BYTES, _MOST_LONG = 2048, 64
# Each level of nesting holds a copy of all that is inside it.
_COPIED_BYTES_A_PART = 256
_ENVELOPES = {"Spans": (shallow.TracesData, "spans"), "Logs": (shallow.LogsData, "log_records")}


class ProtobufReader:
    def __init__(self) -> None:
        self.allowance = Allowance()
        self._names: dict[bytes, str] = {}
        self._long: dict[int, tuple[bytes, tuple[str, Any]]] = {}
        self._span, self._log, self._pair = map(shallow.parser, (shallow.Span, shallow.LogRecord, shallow.KeyValue))

    def groups(self, body: bytes, signal: SignalName, decoded: Decoded) -> Iterator[Group]:
        envelope, records = _ENVELOPES[signal]
        allowance = self.allowance
        try:
            if shallow.is_crowded(envelope, body):
                raise TooLargeError(f"The request holds more than {shallow.MAX_FIELDS:,} records, scopes and resources")
            for outer, by_resource in enumerate(getattr(envelope.FromString(body), f"resource_{signal.lower()}")):
                allowance.begin_resource()
                resource = self.attributes(by_resource.resource.attributes, [])
                allowance.add_resource(resource)
                for inner, by_scope in enumerate(getattr(by_resource, f"scope_{signal.lower()}")):
                    scope, raws = self._name(by_scope.scope.name, []), getattr(by_scope, records)
                    allowance.add_scope(scope, len(raws))
                    yield Group(f"resource{signal}[{outer}].scope{signal}[{inner}]", resource, scope, raws)
        except DecodeError:
            hint = " It looks like JSON: check the Content-Type." if body.lstrip().startswith(b"{") else ""
            raise UndecodableError(f"The data is not valid protobuf for an OTLP export request.{hint}") from None

    def span(self, raw: bytes, resource: Attributes, scope: str) -> Span:
        sent = self._span(self._record(shallow.Span, raw))
        # A slice is a list. Iterating the container itself ends in an IndexError, which costs more than the copy.
        events, links = sent.events, sent.links
        if count := len(events) + len(links):
            self.allowance.add_parts(count)
        warnings: list[str] = []
        span = Span(
            required_id(sent.trace_id, TRACE_ID_BYTES, "traceId"),
            required_id(sent.span_id, SPAN_ID_BYTES, "spanId"),
            optional_id(sent.parent_span_id, SPAN_ID_BYTES, "parentSpanId"),
            self._name(sent.name, warnings),
            sent.start_time_unix_nano,
            sent.end_time_unix_nano,
            self.attributes(sent.attributes[:], warnings),
            kind=sent.kind,
            resource=resource,
            scope=scope,
            warnings=warnings,
            remote_parent=sent.flags & REMOTE_PARENT == REMOTE_PARENT,
        )
        if sent.dropped_attributes_count or sent.dropped_events_count:
            note_dropped(span, sent.dropped_attributes_count, sent.dropped_events_count)
        if sent.HasField("status"):
            status = sent.status
            span.status = status.code
            span.status_message = clean_text(status.message.decode("utf-8", "replace"), warnings)
        for event in events[:] if count else ():
            attributes = self.attributes(event.attributes[:], warnings)
            span.events.append(SpanEvent(self._name(event.name, warnings), event.time_unix_nano, attributes))
        for link in links[:] if count else ():
            add_link(span, link.trace_id, link.span_id, self.attributes(link.attributes[:], warnings))
        return span

    def log(self, raw: bytes, resource: Attributes) -> Event:
        sent = self._log(self._record(shallow.LogRecord, raw))
        return Event(
            trace_id=optional_id(sent.trace_id, TRACE_ID_BYTES, "traceId"),
            span_id=optional_id(sent.span_id, SPAN_ID_BYTES, "spanId"),
            event_id="",
            name=self._name(sent.event_name, []),
            time_ns=sent.time_unix_nano or sent.observed_time_unix_nano,
            attributes=self.attributes(sent.attributes[:], []),
            body=self.value(sent.body, [], 0),
            resource=resource,
        )

    def attributes(self, raws: Sequence[bytes], warnings: list[str], depth: int = 0) -> Attributes:
        self.allowance.add_parts(len(raws))
        known = _recurring.get
        return dict(
            [(len(raw) <= _RECURRING_BYTES and known(raw)) or self._parse(raw, warnings, depth) for raw in raws]
        )

    def _parse(self, raw: bytes, warnings: list[str], depth: int) -> tuple[str, Any]:
        size = len(raw)
        if size >= _LONG_BYTES and (alike := self._long.get(size)) and alike[0] == raw:
            return alike[1]
        sent = self._pair(raw)
        key, value = sent.key, sent.value
        name = self._names.get(key) or self._name(key, warnings)
        if size > _RECURRING_BYTES and (text := value.string_value):
            pair = name, clean_text(text.decode("utf-8", "replace"), warnings)
            if size >= _LONG_BYTES and not warnings:
                if len(self._long) >= _MOST_LONG:
                    self._long.clear()
                self._long[size] = raw, pair
            return pair
        pair = name, self.value(value, warnings, depth)
        if size <= _RECURRING_BYTES and not depth and not isinstance(pair[1], (list, dict)):
            if len(_recurring) >= _MOST_RECURRING:
                _recurring.clear()
            _recurring[raw] = pair
        return pair

    def value(self, sent: Any, warnings: list[str], depth: int) -> Any:
        if text := sent.string_value:
            return clean_text(text.decode("utf-8", "replace"), warnings)
        if number := sent.int_value:
            return number
        match sent.WhichOneof("value"):
            case "int_value":
                return 0
            case "string_value":
                return ""
            case "bool_value":
                return sent.bool_value
            case "double_value":
                return clean_float(sent.double_value)
            case "bytes_value":
                return clean_text(base64.b64encode(sent.bytes_value).decode(), warnings)
            case "array_value" | "kvlist_value" if depth >= MAX_DEPTH:
                return too_deep(warnings)
            case "array_value":
                items = self._nested(shallow.ArrayValue, sent.array_value)
                self.allowance.add_parts(len(items) // ITEMS_A_PART + 1)
                return [self.value(item, warnings, depth + 1) for item in items]
            case "kvlist_value":
                return self.attributes(self._nested(shallow.KeyValueList, sent.kvlist_value), warnings, depth + 1)
        return None

    def _record(self, kind: Any, raw: bytes) -> bytes:
        self.allowance.begin_record()
        if shallow.is_crowded(kind, raw):
            self.allowance.refuse_crowded()
        return raw

    def _nested(self, kind: Any, raw: bytes) -> Any:
        self.allowance.add_parts(len(raw) // _COPIED_BYTES_A_PART)
        if shallow.is_crowded(kind, raw):
            self.allowance.refuse_crowded()
        return kind.FromString(raw).values

    def _name(self, raw: bytes, warnings: list[str]) -> str:
        if (name := self._names.get(raw)) is None:
            name = clean_text(raw.decode("utf-8", "replace"), warnings, MAX_NAME_CHARS)
            if len(raw) <= _RECURRING_BYTES:
                self._names[raw] = name
        return name
