"""Reads rows of `otel_traces`, as the Collector's ClickHouse exporter writes them: with Map or with JSON columns."""

import json
import re
import time
from functools import lru_cache
from typing import Any

from ingest.decoded import Decoded
from ingest.ids import SPAN_ID_BYTES, TRACE_ID_BYTES
from ingest.otlp.rules import InvalidRecordError, add_link, finish_span, optional_id, required_id
from ingest.records import STATUS_ERROR, STATUS_OK, STATUS_UNSET, Attributes, Span, SpanEvent
from ingest.values import MAX_DEPTH, MAX_NAME_CHARS, clean_json, clean_text, quoted, too_deep

FORMAT = "JSONCompactEachRow"
COLUMNS = """
    TraceId, SpanId, ParentSpanId, SpanName, toUnixTimestamp64Nano(Timestamp), Duration, SpanKind, StatusCode,
    StatusMessage, ScopeName, ServiceName, toJSONString(ResourceAttributes), SpanAttributes,
    Events.Name, arrayMap(toUnixTimestamp64Nano, Events.Timestamp), Events.Attributes,
    Links.TraceId, Links.SpanId, Links.Attributes
"""

_KINDS = {"internal": 1, "server": 2, "client": 3, "producer": 4, "consumer": 5}
_STATUSES = {"ok": STATUS_OK, "error": STATUS_ERROR}
# A Map holds only text, so numbers are restored under these keys. Elsewhere, "42" may be an id or an answer.
_NUMERIC_KEY = re.compile(
    r"tokens$|token_count|[._](usage|cost|score)(\.|$)|((?<!ac)count|status_code|temperature|top_[pk])$", re.I
)
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d+)?(e[-+]?\d\d?)?", re.ASCII)
# A JSON column writes a map and dotted keys alike. These keys are known to hold one value, so are not flattened.
_MAP_KEY = re.compile(
    r"gen_ai\.(tool\.(call\.(arguments|result)|args|annotations)|output\.messages|input\.messages)|(in|out)put\.value"
    r"|metadata|tool\.parameters|llm\.invocation_parameters|ai\.toolCall\.(args|input|result|output)|tool_(arguments|response)"
    r"|traceloop\.entity\.(in|out)put|langfuse\.observation\.((in|out)put|(usage|cost)_details)"
    r"|mlflow\.(span(In|Out)puts|chat\.tokenUsage)"
)
# An object comes as a tuple of pairs, since a JSON column writes a key twice when both `a` and `a.b` are set.
_parse = json.JSONDecoder(object_pairs_hook=tuple, parse_constant=str, strict=False).decode


def decode_rows(body: bytes) -> Decoded:
    """`body` holds COLUMNS in FORMAT."""
    decoded, now_ns, resources = Decoded(), time.time_ns(), dict[tuple[str, str], Attributes]()
    for line in body.splitlines():
        row = []
        try:
            row = _parse(line.decode(errors="replace"))
            decoded.records.spans.append(finish_span(_span(row, resources), now_ns))
        except (InvalidRecordError, RecursionError) as error:
            decoded.reject(str(error), " ".join(["row", *map(quoted, row[:2])]))
    return decoded


def _span(row: list[Any], resources: dict[tuple[str, str], Attributes]) -> Span:
    trace_id, span_id, parent, name, start, duration, kind, status, message, scope, service, origin, pairs = row[:13]
    if (service, origin) not in resources:
        resources[service, origin] = _attributes((("service.name", service),) * bool(service) + _parse(origin), [])
    warnings: list[str] = []
    span = Span(
        required_id(trace_id, TRACE_ID_BYTES, "TraceId"),
        required_id(span_id, SPAN_ID_BYTES, "SpanId"),
        optional_id(parent, SPAN_ID_BYTES, "ParentSpanId"),
        clean_text(name, warnings, MAX_NAME_CHARS),
        max(int(start), 0),
        # The exporter subtracts without a sign, so an end before the start wraps around.
        (max(int(start), 0) + int(duration)) % 2**64,
        _attributes(pairs, warnings),
        status=_STATUSES.get(_last_word(status), STATUS_UNSET),
        status_message=clean_text(message, warnings),
        kind=_KINDS.get(_last_word(kind), 0),
        resource=resources[service, origin],
        scope=clean_text(scope, warnings, MAX_NAME_CHARS),
        warnings=warnings,
    )
    for event, at, fields in zip(*row[13:16], strict=False):
        span.events.append(
            SpanEvent(clean_text(event, warnings, MAX_NAME_CHARS), max(int(at), 0), _attributes(fields, warnings))
        )
    for linked_trace, linked_span, fields in zip(*row[16:], strict=False):
        add_link(span, linked_trace, linked_span, _attributes(fields, warnings))
    return span


def _last_word(name: object) -> str:
    """Older exporters write SPAN_KIND_SERVER, and newer ones Server."""
    return str(name).rpartition("_")[2].lower()


def _attributes(pairs: Any, warnings: list[str], prefix: str = "", depth: int = 0) -> Attributes:
    """A JSON column nests a key at its dots, which is undone here."""
    attributes: Attributes = {}
    for name, value in pairs:
        key = clean_text(prefix + name, warnings, MAX_NAME_CHARS)
        if isinstance(value, str):
            is_number = len(value) < 32 and _is_numeric(key) and _NUMBER.fullmatch(value)
            attributes[key] = json.loads(value) if is_number else clean_text(value, warnings)
        elif not isinstance(value, tuple) or (key not in attributes and _MAP_KEY.fullmatch(key)):
            attributes[key] = clean_json(_plain(value), warnings)
        elif depth < MAX_DEPTH:
            attributes |= _attributes(value, warnings, f"{key}.", depth + 1)
        else:
            attributes[key] = too_deep(warnings)
    return attributes


@lru_cache(maxsize=4096)
def _is_numeric(key: str) -> bool:
    return _NUMERIC_KEY.search(key) is not None


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return {key: _plain(item) for key, item in value}
    return [_plain(item) for item in value] if isinstance(value, list) else value
