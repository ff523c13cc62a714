"""What makes a span or a log record acceptable, in either encoding."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, NoReturn

from ingest.decoded import TooLargeError
from ingest.history.names import UNTIMED_KEY
from ingest.ids import SPAN_ID_BYTES, TRACE_ID_BYTES, id_bytes
from ingest.json_text import json_bytes, json_or_text
from ingest.records import (
    DROPPED_ATTRIBUTES_KEY,
    DROPPED_EVENTS_KEY,
    EVALUATION_EVENT,
    OUTCOME_EVENT,
    STATUS_ERROR,
    STATUS_UNSET,
    VIOLATION_EVENT,
    Attributes,
    Event,
    Link,
    Span,
)
from ingest.times import from_ns
from ingest.values import MAX_INT, MAX_NAME_CHARS, clean_text, content_id, quoted
from ingest.violations import InvalidViolation, read_violation, violation_attributes, violation_event

# Far above a Collector's batch of 8,192. Without it, a body of tiny records would take gigabytes to hold.
MAX_RECORDS = 200_000
MAX_REPEATED_BYTES = 128 * 2**20
# A part is an attribute, an event or a link. It can be sent in two bytes, and takes over a hundred to hold.
MAX_PARTS, MAX_RECORD_PARTS = 2_000_000, 250_000
ITEMS_A_PART = 4
# One part takes as much memory as this many bytes of real records.
BYTES_A_PART = 40
MAX_WARNINGS = 10
# The span flag bits for "it is known whether the parent is remote" and "the parent is remote".
REMOTE_PARENT = 0x300

# As in resourceSpans and scopeLogs.
SignalName = Literal["Spans", "Logs"]

_PARTS = "attributes, events and links"
_LAST_SPAN_KIND = 5
_YEAR_2000_NS = 946_684_800 * 10**9
_CLOCK_TOLERANCE_NS = 600 * 10**9


class InvalidRecordError(ValueError):
    """The message starts with the name of the field."""


class Group(NamedTuple):
    """The records of one scope, still as their reader found them."""

    path: str
    resource: Attributes
    scope: str
    records: Sequence[Any]


class Allowance:
    """Refuses a request that would take too much memory."""

    def __init__(self) -> None:
        self._records = self._repeated_bytes = self._resource_bytes = 0
        self.parts = self._parts_before = 0
        self._refusal: type[ValueError] = TooLargeError

    def begin_resource(self) -> None:
        self._parts_before, self._refusal = self.parts, TooLargeError

    def begin_record(self) -> None:
        self._parts_before, self._refusal = self.parts, InvalidRecordError

    def add_parts(self, count: int) -> None:
        """Call this before building the parts."""
        self.parts += count
        if self.parts - self._parts_before > MAX_RECORD_PARTS:
            self.refuse_crowded()
        if self.parts > MAX_PARTS:
            raise TooLargeError(f"The request holds more than {MAX_PARTS:,} {_PARTS}; send smaller batches")

    def refuse_crowded(self) -> NoReturn:
        # Charge a whole record's allowance, which bounds the time spent on many such records.
        self.parts = self._parts_before + MAX_RECORD_PARTS
        refusal = self._refusal if self.parts <= MAX_PARTS else TooLargeError
        raise refusal(f"A record or resource holds more than {MAX_RECORD_PARTS:,} {_PARTS}")

    def add_resource(self, resource: Attributes) -> None:
        self._resource_bytes = len(json_bytes(resource))
        self.add_scope("", 0)

    def add_scope(self, name: str, records: int) -> None:
        self._records += records or 1
        # A resource and a scope are sent once, and stored with each of their records.
        self._repeated_bytes += records * (self._resource_bytes + len(name))
        if self._records > MAX_RECORDS:
            raise TooLargeError(f"The request holds more than {MAX_RECORDS:,} records; send smaller batches")
        if self._repeated_bytes > MAX_REPEATED_BYTES:
            raise TooLargeError("The resource attributes are too large for this many records; send smaller batches")


def optional_id(sent: bytes | str, size: int, field: str) -> str:
    """Takes protobuf's bytes or JSON's text. Empty and all zeroes both mean that there is none."""
    if not sent:
        return ""
    raw = sent if isinstance(sent, bytes) else id_bytes(sent, size)
    if raw is None:
        raise InvalidRecordError(f"{field} must be {2 * size} hex digits, not {quoted(sent)}")
    if len(raw) != size:
        raise InvalidRecordError(f"{field} must be {size} bytes, not {len(raw)}")
    return raw.hex() if any(raw) else ""


def required_id(sent: bytes | str, size: int, field: str) -> str:
    if type(sent) is bytes and len(sent) == size and sent[0]:
        return sent.hex()
    if found := optional_id(sent, size, field):
        return found
    raise InvalidRecordError(f"{field} is all zeroes" if sent else f"{field} is missing")


def add_link(span: Span, trace_id: bytes | str, span_id: bytes | str, attributes: Attributes) -> None:
    try:
        target = required_id(trace_id, TRACE_ID_BYTES, "traceId"), required_id(span_id, SPAN_ID_BYTES, "spanId")
    except InvalidRecordError as error:
        span.warnings.append(f"A link was left out: its {error}.")
    else:
        span.links.append(Link(*target, attributes))


def note_dropped(span: Span, attributes: int, events: int) -> None:
    for count, key, what in ((attributes, DROPPED_ATTRIBUTES_KEY, "attribute"), (events, DROPPED_EVENTS_KEY, "event")):
        if 0 < count <= MAX_INT:
            span.attributes[key] = count
            span.warnings.append(
                f"The sender dropped {count:,} of its {what}s. Raise OTEL_SPAN_{what.upper()}_COUNT_LIMIT there."
            )


def finish_span(span: Span, now_ns: int) -> Span:
    if not _YEAR_2000_NS <= span.start_ns <= span.end_ns <= now_ns + _CLOCK_TOLERANCE_NS:
        span.warnings += _clock_warnings(span, now_ns)
        span.start_ns, span.end_ns = min(span.start_ns, MAX_INT), min(span.end_ns, MAX_INT)
    if not 0 <= span.kind <= _LAST_SPAN_KIND:
        span.kind = 0
    if not STATUS_UNSET <= span.status <= STATUS_ERROR:
        span.status = STATUS_UNSET
    for event in span.events:
        event.time_ns = min(event.time_ns, MAX_INT)
        if event.name == VIOLATION_EVENT:
            try:
                report = read_violation(event.attributes, span.trace_id, span.span_id)
                event.attributes = violation_attributes(report, event.attributes)
            except InvalidViolation as error:
                span.warnings.append(f"A {VIOLATION_EVENT} event was not counted: {error}.")
    del span.warnings[MAX_WARNINGS:]
    return span


def _clock_warnings(span: Span, now_ns: int) -> list[str]:
    warnings = []
    if span.end_ns < span.start_ns:
        problem = "ends before it starts" if span.end_ns else "has no end time"
        warnings.append(f"The span {problem}, so its duration is unknown.")
    if span.start_ns < _YEAR_2000_NS and UNTIMED_KEY not in span.resource:
        problem = (
            "starts before the year 2000: its times may not be in nanoseconds" if span.start_ns else "has no start time"
        )
        warnings.append(f"The span {problem}.")
    if max(span.start_ns, span.end_ns) > now_ns + _CLOCK_TOLERANCE_NS:
        latest = from_ns(max(span.start_ns, span.end_ns))
        warnings.append(
            f"The span is dated {latest:%Y-%m-%d %H:%M} UTC, after it arrived: the sender's clock is ahead."
        )
    return warnings


def finish_log(log: Event, now_ns: int) -> Event:
    """Takes a log record as it was sent, with no `event_id`, and with a time of 0 if it had none."""
    log.name = clean_text(log.name or str(log.attributes.get("event.name") or ""), [], MAX_NAME_CHARS)
    log.time_ns = min(log.time_ns, MAX_INT)
    if log.name == VIOLATION_EVENT:
        return _violation_log(log, now_ns)
    if not log.trace_id and log.name not in (EVALUATION_EVENT, OUTCOME_EVENT):
        raise InvalidRecordError("traceId is missing: only violations and evaluations are kept without a trace")
    log.event_id = content_id(log.span_id, log.name, log.time_ns, log.attributes, log.body)
    log.time_ns = log.time_ns or now_ns
    return log


def _violation_log(log: Event, now_ns: int) -> Event:
    fields = {**_body_fields(log.body), **log.attributes}
    fields.pop("event.name", None)
    try:
        event = violation_event(fields, log.time_ns or now_ns, log.trace_id, log.span_id)
    except InvalidViolation as error:
        raise InvalidRecordError(str(error)) from None
    event.body, event.resource = log.body, log.resource
    return event


def _body_fields(body: Any) -> Attributes:
    """Logging libraries put structured data in the body, as a map or as JSON text."""
    if isinstance(body, str):
        body = json_or_text(body)
    return body if isinstance(body, dict) else {}
