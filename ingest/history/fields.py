"""Reads the fields of an export, in which any may be missing, null, or JSON inside a text."""

import re
import time
from contextlib import suppress
from functools import partial
from typing import Any

from ingest.decoded import UndecodableError
from ingest.ids import SPAN_ID_BYTES, TRACE_ID_BYTES, typed_id
from ingest.json_text import NOT_JSON, from_json
from ingest.otlp.rules import finish_span
from ingest.records import Attributes, Span
from ingest.times import read_time, to_ns
from ingest.values import MAX_NAME_CHARS, clean_json, clean_text, content_id, quoted

Fields = dict[str, Any]

_LONGEST_TIME = 64
_LARGEST_EXACT = 2**53
_CAPITAL = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")


def first(fields: Fields, *keys: str) -> Any:
    return next((value for key in keys if (value := fields.get(key)) is not None and value != ""), None)


def label(fields: Fields, *keys: str) -> str:
    value = first(fields, *keys)
    return clean_text(str(value), [], MAX_NAME_CHARS) if isinstance(value, str | int | float) else ""


def number(fields: Fields, *keys: str) -> int | float | None:
    with suppress(TypeError, ValueError, OverflowError):
        if abs(found := float(first(fields, *keys))) < _LARGEST_EXACT:
            return int(found) if found.is_integer() else found
    return None


def parsed(value: Any) -> Any:
    """The object or list that a text holds, or else the value as it is."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(*NOT_JSON):
            return clean_json(from_json(value), [])
    return value


def mapping(value: Any) -> Fields:
    return found if isinstance(found := parsed(value), dict) else {}


def listed(value: Any) -> list[Any]:
    return found if isinstance(found := parsed(value), list) else []


def mappings(value: Any) -> list[Fields]:
    return [item for item in listed(value) if isinstance(item, dict)]


def present(attributes: Attributes) -> Attributes:
    return {key: value for key, value in attributes.items() if value is not None and value != ""}


def snake_case(fields: Fields) -> Fields:
    """A tool's API, SDK and tables spell one field as startTime, start_time and Start Time."""
    return {snake_name(key): value for key, value in fields.items()}


def snake_name(name: str) -> str:
    return _CAPITAL.sub("_", name).lower().replace(" ", "_")


def time_ns(fields: Fields, *keys: str) -> int:
    if (written := first(fields, *keys)) is None:
        return 0
    try:
        return to_ns(read_time(str(written).strip()[:_LONGEST_TIME]))
    except ValueError as error:
        raise UndecodableError(f"The time {quoted(written)} {error}") from None


def trace_id_of(written: str) -> str:
    """A hex id or a UUID keeps its digits, so that it can be pasted into the search. Any other is hashed."""
    return _id(written, TRACE_ID_BYTES)


def span_id_of(written: str) -> str:
    return _id(written, SPAN_ID_BYTES)


def _id(written: str, size: int) -> str:
    typed = typed_id(written, size) if written else ""
    return content_id(written)[: 2 * size] if typed is None else typed


def finished(span: Span) -> Span:
    """Applies the same checks and limits to a converted span as to one sent over OTLP."""
    if not span.trace_id or not span.span_id:
        raise UndecodableError(f"The span {quoted(span.name)} has no {'id' if span.trace_id else 'trace id'}")
    cleaned = partial(clean_text, warnings=span.warnings)
    span.name, span.end_ns = cleaned(span.name, limit=MAX_NAME_CHARS), max(span.end_ns, 0)
    span.attributes = {
        cleaned(key, limit=MAX_NAME_CHARS): cleaned(value) if isinstance(value, str) else value
        for key, value in span.attributes.items()
        if value is not None
    }
    return finish_span(span, time.time_ns())
