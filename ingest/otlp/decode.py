"""Turns an export request into records, one record at a time, so that a bad one fails alone."""

import time

from google.protobuf.message import DecodeError

from ingest.decoded import Decoded, UndecodableError
from ingest.otlp.from_json import JSONReader
from ingest.otlp.from_protobuf import ProtobufReader
from ingest.otlp.rules import BYTES_A_PART, InvalidRecordError, finish_log, finish_span
from ingest.values import quoted

JSON = "application/json"
PROTOBUF = "application/x-protobuf"

_MEDIA_TYPES = {JSON: JSON, PROTOBUF: PROTOBUF, "application/protobuf": PROTOBUF}


def media_type(content_type: str) -> str:
    """JSON or PROTOBUF, whatever the letter case and parameters."""
    if found := _MEDIA_TYPES.get(content_type.partition(";")[0].strip().lower()):
        return found
    raise UndecodableError(f"Content-Type must be {PROTOBUF} or {JSON}, not {quoted(content_type)}")


def decode_traces(body: bytes, content_type: str) -> Decoded:
    """Raises UndecodableError only when the body as a whole is unreadable. Bad spans are counted as rejected."""
    decoded, reader, now_ns = Decoded(), _reader(content_type), time.time_ns()
    for path, resource, scope, spans in reader.groups(body, "Spans", decoded):
        for index, sent in enumerate(spans):
            try:
                decoded.records.spans.append(finish_span(reader.span(sent, resource, scope), now_ns))
            except (InvalidRecordError, DecodeError) as error:
                decoded.reject(str(error), f"{path}.spans[{index}]")
    decoded.unpacked_bytes = reader.allowance.parts * BYTES_A_PART
    return decoded


def decode_logs(body: bytes, content_type: str) -> Decoded:
    """As `decode_traces`, for log records, which become events."""
    decoded, reader, now_ns = Decoded(), _reader(content_type), time.time_ns()
    for path, resource, _, logs in reader.groups(body, "Logs", decoded):
        for index, sent in enumerate(logs):
            try:
                decoded.records.events.append(finish_log(reader.log(sent, resource), now_ns))
            except (InvalidRecordError, DecodeError) as error:
                decoded.reject(str(error), f"{path}.logRecords[{index}]")
    decoded.unpacked_bytes = reader.allowance.parts * BYTES_A_PART
    return decoded


def decode_metrics(body: bytes, content_type: str) -> Decoded:
    """Metrics get a warning and no error, so that an exporter that sends every signal does not retry them."""
    return Decoded(reasons=["Metrics are not stored; set OTEL_METRICS_EXPORTER=none to stop sending them"])


def _reader(content_type: str) -> JSONReader | ProtobufReader:
    return JSONReader() if media_type(content_type) == JSON else ProtobufReader()
