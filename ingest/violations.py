"""Violation reports: one reader for those that come by REST, in files, as span events and as log records."""

import math
import re
import unicodedata
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import partial
from typing import Any

import msgspec

from ingest.ids import SPAN_ID_BYTES, TRACE_ID_BYTES, typed_id
from ingest.records import VIOLATION_EVENT, Attributes, Event
from ingest.times import read_time, to_ns
from ingest.values import MAX_INT, clean_json, clean_text, content_id, quoted, storable

VIOLATION_TYPES = ("precondition_fail", "obligation_fail", "evidence_missing", "drift_detected")
REQUIRED_FIELDS = ("contract_id", "worker_id", "violation_type")
MAX_LABEL_CHARS = 200
MAX_MESSAGE_CHARS = 10_000

_NOT_A_LETTER = re.compile(r"[\W_]+")
_AMBIGUOUS_COMMA = re.compile(r"[1-9]\d{0,2},\d{3}")
_NOT_MEASURED = ("nan", "n/a", "na", "null", "none", "-")


class InvalidViolation(ValueError):  # noqa: N818
    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field} {problem}")
        self.field = field


class ViolationReport(msgspec.Struct, frozen=True, omit_defaults=True):
    """Text that was not given is "". Ids are lower-case hex, and at least one of the two trace ids is set."""

    contract_id: str
    worker_id: str
    violation_type: str
    upstream_trace_id: str = ""
    remedy_path: str = ""
    latency_overhead_ms: float | None = None
    event_id: str = ""
    timestamp: datetime | None = None
    trace_id: str = ""
    span_id: str = ""
    field: str = ""
    message: str = ""
    contract_version: int | str | None = None
    schema_version: str = ""
    business_policy_version: str = ""
    model_version: str = ""


def _letters(name: str) -> str:
    return _NOT_A_LETTER.sub("", name).lower()


_FIELDS = {_letters(name): name for name in ViolationReport.__struct_fields__}
_TYPES = {_letters(name): name for name in VIOLATION_TYPES}


def field_name(spelling: str) -> str | None:
    """The field meant by "Contract ID", "contractId" or "contract.id"."""
    return _FIELDS.get(_letters(spelling))


def read_violation(fields: Mapping[str, Any], trace_id: str = "", span_id: str = "") -> ViolationReport:
    """`trace_id` and `span_id` are those of the span or log record that carries the report, if one does."""
    values: dict[str, Any] = {}
    for spelling, sent in fields.items():
        name = field_name(spelling)
        if name and (value := _read_field(name, sent)) != "" and values.setdefault(name, value) != value:
            raise InvalidViolation(name, "is given twice, with different values")
    for name in REQUIRED_FIELDS:
        if name not in values:
            raise InvalidViolation(name, "is required")
    if values.setdefault("trace_id", trace_id) == trace_id:
        values.setdefault("span_id", span_id)
    if not values["trace_id"] and "upstream_trace_id" not in values:
        raise InvalidViolation("upstream_trace_id", "is required when the event has no trace_id of its own")
    return ViolationReport(**values)


def violation_attributes(report: ViolationReport, fields: Mapping[str, Any]) -> Attributes:
    """The report's fields in their normal form, beside whatever else the sender added."""
    extras = {key: value for key, value in fields.items() if not field_name(key) and value not in (None, "")}
    return {**clean_json(extras, []), **msgspec.to_builtins(report)}


def violation_event(fields: Mapping[str, Any], now_ns: int, trace_id: str = "", span_id: str = "") -> Event:
    """`now_ns` dates a report that has no timestamp. It is not part of the id, so a retry is the same event."""
    report = read_violation(fields, trace_id, span_id)
    attributes = violation_attributes(report, fields)
    return Event(
        trace_id=report.trace_id or report.upstream_trace_id,
        span_id=report.span_id,
        event_id=report.event_id or content_id(attributes),
        name=VIOLATION_EVENT,
        time_ns=to_ns(report.timestamp) if report.timestamp else now_ns,
        attributes=attributes,
    )


def _read_field(name: str, sent: Any) -> Any:
    if isinstance(sent, list) and name in ("remedy_path", "field") and all(isinstance(item, str) for item in sent):
        sent = ", ".join(sent)
    if isinstance(sent, bool | list | Mapping):
        raise InvalidViolation(name, "must be text or a number")
    text = "" if sent is None else storable(str(sent)).strip()
    if name == "message":
        return clean_text(text, [], MAX_MESSAGE_CHARS)
    if len(text) > (limit := MAX_MESSAGE_CHARS if name == "field" else MAX_LABEL_CHARS):
        raise InvalidViolation(name, f"is longer than {limit:,} characters")
    try:
        return _READERS[name](text) if text and name in _READERS else text
    except ValueError as error:
        raise InvalidViolation(name, f"{quoted(text)} {error}") from None


def _read_type(text: str) -> str:
    if kind := _TYPES.get(_letters(text)):
        return kind
    raise ValueError(f"is not one of {', '.join(VIOLATION_TYPES)}")


def _read_id(text: str, size: int) -> str:
    if (found := typed_id(text, size)) is None:
        raise ValueError(f"is not {2 * size} hex digits or a traceparent")
    return found


def _read_milliseconds(text: str) -> float | str:
    digits = unicodedata.normalize("NFKC", text).lower().removesuffix("ms").replace(" ", "")
    if digits in _NOT_MEASURED:
        return ""
    if _AMBIGUOUS_COMMA.fullmatch(digits):
        raise ValueError("has a comma that could mark decimals or thousands; write it without one")
    decimal_comma = digits.count(",") == 1 and digits.rfind(",") > digits.rfind(".")
    try:
        number = float(digits.replace(".", "").replace(",", ".") if decimal_comma else digits.replace(",", ""))
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise ValueError("is not a number of milliseconds, zero or more")
    return number


def _read_version(text: str) -> int | str:
    digits = text.lower().removeprefix("v").removesuffix(".0")
    return int(digits) if digits.isdecimal() and int(digits) <= MAX_INT else text


_READERS: dict[str, Callable[[str], Any]] = {
    "violation_type": _read_type,
    "upstream_trace_id": partial(_read_id, size=TRACE_ID_BYTES),
    "trace_id": partial(_read_id, size=TRACE_ID_BYTES),
    "span_id": partial(_read_id, size=SPAN_ID_BYTES),
    "latency_overhead_ms": _read_milliseconds,
    "timestamp": read_time,
    "contract_version": _read_version,
}
