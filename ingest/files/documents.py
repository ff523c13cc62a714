"""Tells what one JSON or protobuf document is, and decodes it."""

import json
import time
from collections.abc import Callable, Collection
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import msgspec
from google.protobuf.message import DecodeError

from ingest.decoded import Decoded
from ingest.files.pieces import Decode
from ingest.history.chat_spans import chat_records
from ingest.history.exports import Line, is_conversation, read_items, read_list, read_object
from ingest.ids import SPAN_ID_BYTES, TRACE_ID_BYTES
from ingest.lenient_json import parse_json, refuse_crowded
from ingest.otlp import JSON, PROTOBUF, decode_logs, decode_metrics, decode_traces, shallow
from ingest.trajectories.decode import decode_trajectory, is_trajectory
from ingest.values import clean_json
from ingest.violations import InvalidViolation, field_name, violation_event

_TOP_LEVEL = msgspec.json.Decoder(dict[str, msgspec.Raw] | list[msgspec.Raw])
_RECORDS_SAMPLED = 20


def decode_violation(fields: dict[str, Any]) -> Decoded:
    decoded = Decoded()
    try:
        decoded.records.events.append(violation_event(fields, time.time_ns()))
    except InvalidViolation as error:
        decoded.reject(str(error))
    return decoded


def _has(*markers: str) -> Callable[[Collection[str]], bool]:
    return lambda keys: any(marker in keys for marker in markers)


def _is_violation(keys: Collection[str]) -> bool:
    return any(field_name(key) in ("contract_id", "worker_id", "violation_type") for key in keys)


# Each kind of JSON object: a test of its top-level keys, and its decoder. The first match counts.
JSON_KINDS: list[tuple[Callable[[Collection[str]], bool], Decode]] = [
    (_has("resourceSpans", "resource_spans"), partial(decode_traces, content_type=JSON)),
    (_has("resourceLogs", "resource_logs"), partial(decode_logs, content_type=JSON)),
    (_has("resourceMetrics", "resource_metrics"), partial(decode_metrics, content_type=JSON)),
    (is_trajectory, lambda data: decode_trajectory(parse_json(data))),
    (_is_violation, lambda data: decode_violation(parse_json(data))),
]


def decode_json(data: bytes) -> Decoded:
    """Takes one object of a known kind, or a list of them."""
    decoded = decode_line(data)
    return chat_records(decoded.chat) if isinstance(decoded, Line) and decoded.chat else decoded


def decode_line(data: bytes) -> Decoded:
    """As `decode_json`, but a part of a conversation is given as a `Line`, for the caller to join to the others."""
    document = _top_level(data)
    if not isinstance(document, list):
        return _decode_object(data, document)
    if document and is_conversation([parse_json(bytes(document[0]))]):
        return _decode_history(data)
    return read_items(map(bytes, document), lambda item: _decode_object(item, _top_level(item)))


def _top_level(data: bytes) -> Any:
    """Decodes only an object's keys or a list's items, leaving their contents raw for speed."""
    refuse_crowded(data)
    try:
        return _TOP_LEVEL.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        document = parse_json(data)
    return [json.dumps(item).encode() for item in document] if isinstance(document, list) else document


def _decode_object(data: bytes, keys: Any) -> Decoded:
    # A chat log may also name its agents or its worker.
    if isinstance(keys, dict) and not ("messages" in keys and "trajectory_id" not in keys):
        for matches, decode in JSON_KINDS:
            if matches(keys):
                return decode(data)
    return Decoded() if keys == {} else _decode_history(data)


def _decode_history(data: bytes) -> Decoded:
    warnings: list[str] = []
    document = clean_json(parse_json(data), warnings)
    decoded = read_list(document) if isinstance(document, list) else read_object(document)
    decoded.reasons += warnings
    return decoded


def decode_protobuf(data: bytes) -> Decoded:
    """Traces, logs and metrics share one envelope on the wire, so only the records inside tell them apart."""
    try:
        if shallow.is_crowded(shallow.TracesData, data):
            return decode_traces(data, PROTOBUF)
        scopes = (
            scope for resource in shallow.TracesData.FromString(data).resource_spans for scope in resource.scope_spans
        )
        raws = islice((raw for scope in scopes for raw in scope.spans), _RECORDS_SAMPLED)
        records = [_Sample.of(raw) for raw in raws]
    except DecodeError:
        return decode_traces(data, PROTOBUF)
    if any(record.is_span for record in records):
        return decode_traces(data, PROTOBUF)
    # Where a span has its trace id, a metric has its name, and a log record has nothing of that type.
    if any(record.is_named for record in records):
        return decode_metrics(data, PROTOBUF)
    return decode_logs(data, PROTOBUF)


class _Sample(NamedTuple):
    is_span: bool
    is_named: bool

    @classmethod
    def of(cls, raw: bytes) -> "_Sample":
        if shallow.is_crowded(shallow.Span, raw):
            return cls(is_span=True, is_named=False)
        record = shallow.Span.FromString(raw)
        has_ids = (len(record.trace_id), len(record.span_id)) == (TRACE_ID_BYTES, SPAN_ID_BYTES)
        return cls(bool(record.start_time_unix_nano) or has_ids, bool(record.trace_id))
