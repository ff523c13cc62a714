"""Tells a file's format from its first bytes. Names are no guide: the Collector writes any format to any name."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import IO, Any

from ingest.compression import CHUNK_BYTES, MAX_BODY_BYTES, inflated_chunks, sniff_encoding
from ingest.decoded import UndecodableError
from ingest.files.binary_pieces import prefixed_pieces, whole_protobuf
from ingest.files.console_pieces import console_pieces, is_console_output
from ingest.files.csv_pieces import csv_pieces, find_header
from ingest.files.json_pieces import json_pieces
from ingest.files.pieces import Lines, Piece, Position
from ingest.history.format_hints import other_format, unknown_file

_HEAD_BYTES = 2**16
# A request starts with field 1's tag, which is also a line feed. Unlike text, it then has field 2's tag.
_PROTOBUF = re.compile(rb"\n.*\x12", re.DOTALL)
_JSON_START = re.compile(rb"\s*(\{|\[\s*([{\]]|$))")
_JSON_LINE = re.compile(rb"^(\{|\[\s*\{)", re.MULTILINE)


def pieces(file: IO[bytes], start: Position) -> Iterator[Piece]:
    """Raises UndecodableError where the rest of the file cannot be read."""
    encoding = sniff_encoding(file.read(4))
    head = _head(file, encoding)
    stream = partial(_stream_from, file, encoding, start.offset)
    text = head.removeprefix(codecs.BOM_UTF8)
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise UndecodableError("The file is UTF-16; save it as UTF-8")
    if other := other_format(text):
        raise UndecodableError(other)
    if head and head[0] <= MAX_BODY_BYTES >> 24:
        return prefixed_pieces(stream(), start)
    if _PROTOBUF.match(head):
        return whole_protobuf(stream())
    if is_console_output(text):
        return console_pieces(Lines(stream(), start))
    if not _JSON_START.match(text) and text.strip():
        if header := find_header(text):
            return csv_pieces(Lines(stream(), start), header)
        if not _JSON_LINE.search(text) or b"\0" in text[:100]:
            raise UndecodableError(unknown_file(text))
    return json_pieces(Lines(stream(), start))


def _head(file: IO[bytes], encoding: str) -> bytes:
    file.seek(0)
    head = b""
    # Damage is reported when reading reaches it, after what lies before it.
    with suppress(UndecodableError):
        for chunk in inflated_chunks(file, encoding):
            if len(head := head + chunk) >= _HEAD_BYTES:
                break
    return head[:_HEAD_BYTES]


def _stream_from(file: IO[bytes], encoding: str, offset: int) -> IO[bytes]:
    file.seek(offset if encoding == "identity" else 0)
    stream = io.BufferedReader(_ChunkStream(inflated_chunks(file, encoding)), CHUNK_BYTES)
    while encoding != "identity" and offset and (skipped := stream.read(min(offset, CHUNK_BYTES))):
        offset -= len(skipped)
    return stream


class _ChunkStream(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(rest))
        buffer[:size], self._rest = rest[:size], rest[size:]
        return size
