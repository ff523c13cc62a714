"""OTLP's protobuf messages, with text, attributes, spans and log records left as bytes.

The stock classes refuse a whole request for one invalid UTF-8 sequence, one damaged span or one deeply nested value.
These have the same wire format, and let the reader take each part by itself.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import DescriptorProto, FieldDescriptorProto, FileDescriptorProto
from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1 import common_pb2
from opentelemetry.proto.logs.v1 import logs_pb2
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

_BYTES_A_MESSAGE = 2**18
# A two-byte field can take 100 bytes once parsed, so a large message's fields are counted first.
MAX_FIELDS = 1_000_000
_COUNTED_FROM_BYTES = 2**20
_VARINT, _DELIMITED, _FIXED_BYTES = 0, 2, {1: 8, 5: 4}
_LEFT_AS_BYTES = (".KeyValue", ".ArrayValue", ".KeyValueList", ".Span", ".LogRecord")


def _make_shallow(message: DescriptorProto) -> None:
    for field in message.field:
        if field.type == FieldDescriptorProto.TYPE_STRING or field.type_name.endswith(_LEFT_AS_BYTES):
            field.type = FieldDescriptorProto.TYPE_BYTES
            field.ClearField("type_name")
    for nested in message.nested_type:
        _make_shallow(nested)


def _shallow_pool() -> descriptor_pool.DescriptorPool:
    pool = descriptor_pool.DescriptorPool()
    for module in (common_pb2, resource_pb2, trace_pb2, logs_pb2):
        file = FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        for message in file.message_type:
            _make_shallow(message)
        pool.Add(file)
    return pool


_POOL = _shallow_pool()


def _message(name: str) -> Any:
    return message_factory.GetMessageClass(_POOL.FindMessageTypeByName(f"opentelemetry.proto.{name}"))


def is_crowded(kind: Any, raw: bytes) -> bool:
    """Whether parsing would build more than MAX_FIELDS fields."""
    try:
        return len(raw) > _COUNTED_FROM_BYTES and _fields_left(kind.DESCRIPTOR, raw, 0, len(raw), MAX_FIELDS) < 0
    except IndexError:
        raise DecodeError("The message ends in the middle of a field") from None


def _fields_left(message: Any, raw: bytes, at: int, end: int, left: int) -> int:
    inner = _inner_messages(message)
    while at < end and (left := left - 1) >= 0:
        tag, at = _varint(raw, at)
        if tag & 7 == _DELIMITED:
            size, at = _varint(raw, at)
            if size and tag >> 3 in inner:
                left = _fields_left(inner[tag >> 3], raw, at, min(at + size, end), left)
            at += size
        elif tag & 7 == _VARINT:
            _, at = _varint(raw, at)
        else:
            at += _FIXED_BYTES.get(tag & 7, 0)
    return left


@cache
def _inner_messages(message: Any) -> dict[int, Any]:
    return {field.number: field.message_type for field in message.fields if field.message_type}


def _varint(raw: bytes, at: int) -> tuple[int, int]:
    if (number := raw[at]) < 128:
        return number, at + 1
    number = 0
    for place in range(10):
        number |= (raw[at + place] & 127) << 7 * place
        if raw[at + place] < 128:
            return number, at + place + 1
    raise DecodeError("A number has more than ten bytes")


def parser(kind: Any) -> Callable[[bytes], Any]:
    """The parser reuses one message, so each result is valid only until the next call.

    Reuse avoids protobuf's heap trim after every 10,000 frees. A message only grows, so it is replaced now and then.
    """
    message, held = kind(), 0

    def parse(raw: bytes) -> Any:
        nonlocal message, held
        if (held := held + len(raw)) > _BYTES_A_MESSAGE:
            message, held = kind(), len(raw)
        message.ParseFromString(raw)
        return message

    return parse


# These two have the wire format of the export requests.
TracesData = _message("trace.v1.TracesData")
LogsData = _message("logs.v1.LogsData")
Span = _message("trace.v1.Span")
LogRecord = _message("logs.v1.LogRecord")
KeyValue = _message("common.v1.KeyValue")
ArrayValue = _message("common.v1.ArrayValue")
KeyValueList = _message("common.v1.KeyValueList")
