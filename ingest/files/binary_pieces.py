"""Splits the Collector's binary output into messages, each of which follows its length as 4 big-endian bytes."""

from collections.abc import Iterator
from typing import IO

from ingest.compression import MAX_BODY_BYTES, inflate, too_large
from ingest.decoded import Decoded, UndecodableError
from ingest.files.documents import decode_json, decode_protobuf
from ingest.files.pieces import Piece, Position, refusal

_PREFIX_BYTES = 4


def prefixed_pieces(stream: IO[bytes], start: Position) -> Iterator[Piece]:
    offset, number = start
    while prefix := stream.read(_PREFIX_BYTES):
        number, size = number + 1, int.from_bytes(prefix)
        if size > MAX_BODY_BYTES:
            raise UndecodableError(f"Message {number} claims {size:,} bytes: the file is damaged from there on")
        data = stream.read(size)
        if len(prefix) + len(data) < _PREFIX_BYTES + size:
            yield Piece(data, refusal("The file ends in the middle of a message"), number, None)
            return
        offset += _PREFIX_BYTES + size
        yield Piece(data, _decode_message, number, Position(offset, number))


def whole_protobuf(stream: IO[bytes]) -> Iterator[Piece]:
    """One request body. Nothing in it marks its end."""
    data = stream.read(MAX_BODY_BYTES + 1)
    if len(data) > MAX_BODY_BYTES:
        raise too_large(MAX_BODY_BYTES)
    yield Piece(data, decode_protobuf, 0, None)


def _decode_message(data: bytes) -> Decoded:
    data = inflate(data)
    decoded = decode_json(data) if data.startswith(b"{") else decode_protobuf(data)
    decoded.unpacked_bytes = max(decoded.unpacked_bytes, len(data))
    return decoded
