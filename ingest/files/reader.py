"""Reads a file into batches of records, in bounded memory."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from msgspec import Struct, field

from ingest.compression import MAX_BODY_BYTES, TruncatedError
from ingest.decoded import Decoded, UndecodableError
from ingest.files.formats import pieces
from ingest.files.pieces import Piece, Position, refusal
from ingest.history.chat_logs import Conversations
from ingest.history.chat_spans import chat_records
from ingest.history.exports import Line
from ingest.history.scores import SpanScores
from ingest.lenient_json import InvalidJSONError
from ingest.records import Records

BATCH_BYTES = 4 * 2**20
BATCH_ITEMS = 5_000
UNREADABLE_FOLDER = "The folder cannot be read; check its permissions"

_START = Position()
_WHOLE_FILE = Piece(b"", refusal(""), 0, None)
_UNFINISHED = Piece(b"", refusal(""), 0, None)
_ENOUGH_TO_JUDGE_BYTES = 4096
_HIDDEN = (".", "~$")
# What downloads, copies and editors call a file that is not ready, or not the real one.
_UNFINISHED_SUFFIXES = (".tmp", ".part", ".partial", ".crdownload", ".swp", "~")


class Problem(Struct):
    file: str
    line: int  # In a length-prefixed file, the number of the message. 0 for the file as a whole.
    reason: str
    rejected: int = 1  # A line that cannot be parsed counts as one record, and a warning as none.
    data: bytes = b""
    at_end: bool = False  # The problem lies past the batch's position, and may go away if the file grows.

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file

    def __str__(self) -> str:
        return f"{self.place}: {self.reason}"


class Batch(Struct):
    position: Position  # Once this batch is stored, reading can resume here.
    records: Records = field(default_factory=Records)
    problems: list[Problem] = []
    size: int = 0  # Of the input that it was decoded from.
    bytes_read: int = 0  # Of the file as it is on disk, from its start.
    waiting: bool = False  # The file's end was left unread, because it may be half written.


def find_files(folder: Path) -> list[Path]:
    """The files in and below a folder, without hidden and temporary ones.

    A folder that cannot be read is listed in place of its files, so that opening it reports the problem.
    """
    found: list[Path] = []

    def note_unread(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            found.append(Path(error.filename))

    for parent, folders, names in os.walk(folder, onerror=note_unread):
        if not os.access(parent, os.X_OK):
            found.append(Path(parent))
            folders.clear()
            continue
        # Only root may read a volume's lost+found.
        folders[:] = [name for name in folders if not name.startswith(_HIDDEN) and name != "lost+found"]
        ready = (name for name in names if not name.startswith(_HIDDEN) and not name.endswith(_UNFINISHED_SUFFIXES))
        found += filter(os.path.isfile, (Path(parent, name) for name in ready))
    return sorted(found)


def read_records(path: Path, scores: SpanScores | None = None) -> Iterator[Batch]:
    """Yields at least one batch. Unreadable input, even a missing file, is reported as a `Problem`, not raised."""
    try:
        with path.open("rb") as file:
            yield from read_batches(file, str(path), scores=scores)
    except OSError as error:
        is_folder = os.path.isdir(path)  # noqa: PTH112 - Path.is_dir raises where permission is denied
        reason = UNREADABLE_FOLDER if is_folder else error.strerror or str(error)
        yield Batch(_START, problems=[Problem(str(path), 0, reason)])


def read_batches(
    file: IO[bytes], name: str, start: Position = _START, growing: bool = False, scores: SpanScores | None = None
) -> Iterator[Batch]:
    """With `growing`, an end that looks half written is left for later, and not reported as a problem.

    The position never passes such an end, nor a line that later lines may add to, so a slow writer loses nothing. Files
    that share `scores` may score each other's spans: call `last_batch` after the last of them.
    """
    batch, own_scores = Batch(start), scores or SpanScores()
    try:
        for piece, decoded in _joined(_decoded(pieces(file, start), growing), growing):
            if piece is _UNFINISHED:
                batch.waiting = True
                break
            own_scores.hold(decoded.records)
            _add(batch, piece, decoded, name)
            if batch.size >= BATCH_BYTES or len(batch.records) + len(batch.problems) >= BATCH_ITEMS:
                batch.bytes_read, reached = file.tell(), batch.position
                if own_scores.waiting:  # They are only in memory, so a reader that stops here must read them again.
                    batch.position = start
                yield batch
                batch = Batch(reached)
    except UndecodableError as error:
        if growing and (isinstance(error, TruncatedError) or file.tell() < _ENOUGH_TO_JUDGE_BYTES):
            batch.waiting = True
        else:
            batch.problems.append(Problem(name, 0, str(error), at_end=True))
    if scores is None:
        _add(batch, _WHOLE_FILE, own_scores.placed(), name)
    batch.bytes_read = file.tell()
    yield batch


def last_batch(scores: SpanScores) -> Batch:
    """The scores that had to wait until every file was read."""
    batch = Batch(_START)
    _add(batch, _WHOLE_FILE, scores.placed(), "The annotations")
    return batch


def _decoded(found: Iterator[Piece], growing: bool) -> Iterator[tuple[Piece, Decoded]]:
    """Once a piece has no end position, later pieces lose theirs too."""
    held = False
    for piece in found:
        held = held or piece.end is None
        if held and growing:
            yield _UNFINISHED, Decoded()
            return
        line = piece.line
        try:
            decoded = piece.decode(piece.data)
        except InvalidJSONError as error:
            decoded, line = Decoded(rejected=1, reasons=[error.problem]), line + error.line - 1
        except UndecodableError as error:
            decoded = Decoded(rejected=1, reasons=[str(error)])
        yield Piece(piece.data, piece.decode, line, None if held else piece.end), decoded


def _joined(found: Iterator[tuple[Piece, Decoded]], growing: bool) -> Iterator[tuple[Piece, Decoded]]:
    """Holds back conversations that span several lines, until the file ends or too much is held."""
    conversations, held = Conversations(), False
    try:
        for piece, decoded in found:
            if isinstance(decoded, Line) and decoded.chat and decoded.chat.messages:
                if growing:
                    yield _UNFINISHED, Decoded()
                    return
                held = True
                conversations.add(decoded.chat)
            yield (piece._replace(end=None) if held else piece), decoded
            if conversations.size > MAX_BODY_BYTES:
                yield from _whole(conversations)
                conversations = Conversations()
    except UndecodableError:
        yield from _whole(conversations)
        raise
    yield from _whole(conversations)


def _whole(conversations: Conversations) -> Iterator[tuple[Piece, Decoded]]:
    return ((_WHOLE_FILE, chat_records(log)) for log in conversations)


def _add(batch: Batch, piece: Piece, decoded: Decoded, name: str) -> None:
    batch.records.extend(decoded.records)
    batch.size += max(len(piece.data), decoded.unpacked_bytes)
    batch.position = piece.end or batch.position
    if decoded.reasons:
        at_end = piece.end is None
        batch.problems.append(Problem(name, piece.line, decoded.message, decoded.rejected, piece.data, at_end))
