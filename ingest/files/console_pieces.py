"""Finds the spans in what a program printed with OpenTelemetry's console exporter, and passes over its other output."""

import codecs
import re
from collections.abc import Iterator

from ingest.compression import MAX_BODY_BYTES
from ingest.decoded import Decoded
from ingest.files.documents import decode_line
from ingest.files.pieces import Line, Lines, Piece, Position, refusal
from ingest.history.printed_objects import as_json

# What Docker and Kubernetes can put before each line: a container's name, and a time.
_PREFIX = re.compile(rb"^(?:[\w.-]{1,100} {1,100}\| )?(?:\d{4}-\d\d-\d\dT[\d:.]{8,18}Z )?", re.MULTILINE)
_COLOUR = re.compile(rb"\x1b\[\d*m")
_PYTHON_RECORD = rb'^    "context": \{\s+"trace_id": "0x|^    "severity_text": '
_NODE_RECORD = rb"^  traceId: (\x1b\[\d+m)?'[0-9a-f]{32}'"
_RECORD = re.compile(_PYTHON_RECORD + b"|" + _NODE_RECORD, re.MULTILINE)
_NODE = re.compile(_NODE_RECORD, re.MULTILINE)


def is_console_output(head: bytes) -> bool:
    return bool(_RECORD.search(_PREFIX.sub(b"", head)))


def console_pieces(lines: Lines) -> Iterator[Piece]:
    """Both SDKs print a record from a lone `{` to a lone `}`, and indent all between."""
    body, first = bytearray(), None
    for line in lines:
        text = _PREFIX.sub(b"", line.data.removeprefix(codecs.BOM_UTF8), count=1).rstrip()
        if text.endswith(b"{") and not text.startswith(b" "):
            if first and _RECORD.search(body):
                yield _cut_short(body, first)._replace(
                    end=Position(line.end.offset - len(line.data), line.end.line - 1)
                )
            body, first = bytearray(b"{\n"), line
        elif first and text.startswith(b"}"):
            if _RECORD.search(body):
                yield Piece(bytes(body + b"}"), _decode, first.end.line, line.after)
            first = None
        elif first and text.startswith(b" ") and len(body) < MAX_BODY_BYTES:
            body += text + b"\n"
    if first:
        yield _cut_short(body, first)


def _cut_short(body: bytearray, first: Line) -> Piece:
    return Piece(bytes(body), refusal("The output stops in the middle of a span"), first.end.line, None)


def _decode(data: bytes) -> Decoded:
    return decode_line(as_json(_COLOUR.sub(b"", data).decode(errors="replace")) if _NODE.search(data) else data)
