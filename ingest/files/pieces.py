"""A file is read as a series of pieces, each of which can be decoded, or fail, by itself."""

import io
from collections import deque
from collections.abc import Callable, Iterator
from typing import IO, NamedTuple

from ingest.compression import CHUNK_BYTES, MAX_BODY_BYTES, too_large
from ingest.decoded import Decoded, UndecodableError

Decode = Callable[[bytes], Decoded]


class Position(NamedTuple):
    """How many uncompressed bytes, and how many lines or length-prefixed messages, lie before a place in a file."""

    offset: int = 0
    line: int = 0


class Piece(NamedTuple):
    data: bytes
    decode: Decode
    line: int  # Where it starts, from 1. A file that is all one piece has no lines, and gives 0.
    end: Position | None  # None at the end of a file, when a writer could still add to this piece.


def refusal(reason: str) -> Decode:
    def decode(_: bytes) -> Decoded:
        raise UndecodableError(reason)

    return decode


class Line(NamedTuple):
    data: bytes
    end: Position
    oversized: bool = False

    @property
    def ended(self) -> bool:
        return self.data.endswith((b"\n", b"\r"))

    @property
    def after(self) -> Position:
        """Where to resume. A line break that is still to come belongs to this line."""
        return self.end if self.ended else self.end._replace(line=self.end.line - 1)

    def piece(self, decode: Decode) -> Piece:
        decode = refusal(str(too_large(MAX_BODY_BYTES))) if self.oversized else decode
        return Piece(self.data, decode, self.end.line, self.end if self.ended else None)


class Lines:
    """The lines of a stream positioned at `start`. Lines can be put back."""

    def __init__(self, stream: IO[bytes], start: Position) -> None:
        # Latin-1 maps bytes to characters one to one, so this splits at CR, LF and CRLF and changes nothing.
        self._text = io.TextIOWrapper(stream, "latin-1", newline="")
        self._position = start
        self._returned: deque[Line] = deque()

    def __iter__(self) -> Iterator[Line]:
        return self

    def __next__(self) -> Line:
        if self._returned:
            return self._returned.popleft()
        text = self._text.readline(MAX_BODY_BYTES + 1)
        if not (size := len(text)):
            raise StopIteration
        oversized = size > MAX_BODY_BYTES
        while oversized and text and not text.endswith(("\n", "\r")):
            text = self._text.readline(CHUNK_BYTES)
            size += len(text)
        self._position = Position(self._position.offset + size, self._position.line + 1)
        return Line((text[-1:] if oversized else text).encode("latin-1"), self._position, oversized)

    def put_back(self, lines: list[Line]) -> None:
        self._returned.extendleft(reversed(lines))
