"""Splits JSON Lines, and JSON that is printed over many lines, into documents."""

import codecs
import re
from collections.abc import Iterator

import msgspec

from ingest.compression import MAX_BODY_BYTES, too_large
from ingest.decoded import Decoded, UndecodableError
from ingest.files.documents import decode_line
from ingest.files.pieces import Line, Lines, Piece, Position

# A string that is left open runs to the end of its line.
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?')
_VALIDATE = msgspec.json.Decoder(msgspec.Raw).decode
_REMARKS = (b"#", b"//", b"```")
_BEFORE_A_VALUE = (b"[", b",", b":")


def json_pieces(lines: Lines) -> Iterator[Piece]:
    for line in lines:
        data = line.data.removeprefix(codecs.BOM_UTF8).strip()
        if _is_document(data):
            yield Piece(data, decode_line, line.end.line, line.after)
        elif data.startswith((b"{", b"[")) and _depth(data) > 0:
            yield _long_document(line, lines)
        elif (data and not data.startswith(_REMARKS)) or line.oversized:
            yield line.piece(_decode_loose)


def _decode_loose(data: bytes) -> Decoded:
    return decode_line(data.rstrip(b", \r\n"))


def _is_document(data: bytes) -> bool:
    try:
        _VALIDATE(data)
    except (msgspec.DecodeError, RecursionError):
        return False
    return data.startswith((b"{", b"["))


def _depth(data: bytes) -> int:
    """How many more brackets a line opens than it closes."""
    bare = _STRING.sub(b"", data)
    return bare.count(b"{") + bare.count(b"[") - bare.count(b"}") - bare.count(b"]")


def _long_document(first: Line, lines: Lines) -> Piece:
    """Gathers lines until the brackets close, or the next document clearly begins."""
    body, depth = bytearray(first.data), _depth(first.data)
    before, last = first, first
    end: Position | None = None
    for line in lines:
        if line.data.startswith(b"{") and not last.data.rstrip().endswith(_BEFORE_A_VALUE):
            lines.put_back([line])
            end = last.end
            break
        body += line.data
        if len(body) > MAX_BODY_BYTES or line.oversized:
            raise UndecodableError(f"{too_large(MAX_BODY_BYTES)}, one JSON document a line")
        if line.data.strip():
            before, last = last, line
        if (depth := depth + _depth(line.data)) <= 0:
            return Piece(bytes(body), decode_line, first.end.line, line.after)
    # If a JSON Lines record was cut after a comma, the next record was taken for a value inside it. Put it back.
    if last is not first and before is first and _is_document(last.data):
        lines.put_back([last])
        body, end = bytearray(first.data), end and first.end
    return Piece(bytes(body).rstrip(), decode_line, first.end.line, end)
