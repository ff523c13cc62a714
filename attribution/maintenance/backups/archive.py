"""The backup file: a tar of a manifest, compressed pieces of each table, and last the checksums of them all.

Later releases must go on reading what this writes.
"""

import hashlib
import tarfile
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import IO, NamedTuple

import msgspec
import zstandard

FORMAT = 1
MANIFEST, CHECKSUMS = "manifest.json", "SHA256SUMS"
DATABASE, CLICKHOUSE = "database", "clickhouse"
SUFFIXES = {DATABASE: "jsonl", CLICKHOUSE: "tsv"}
PIECE_BYTES = 16 * 2**20
# Far above any piece that is written. A damaged size must not exhaust the memory.
MAX_MEMBER_BYTES = 2**30
NEWER = "It was made by a newer Backtrail ({}). Upgrade this one first."


class BackupError(Exception):
    """Its message is for the person at the command line."""


class Heading(msgspec.Struct):
    format: int
    version: str


class Manifest(Heading):
    made_at: datetime
    clock_ns: int  # ClickHouse's, before its first table was read.
    database_migrations: list[tuple[str, str]]
    clickhouse_migrations: list[str]
    columns: dict[str, dict[str, list[str]]]  # By store and table.
    sequences: dict[str, int]  # The last id that each table gave out.
    row_count: int  # An estimate, for a progress bar.
    secret_key: str  # Empty unless the server generated its own.


class Piece(NamedTuple):
    store: str
    table: str
    lines: bytes  # One line for each row.

    @property
    def row_count(self) -> int:
        return self.lines.count(b"\n")


def cut(store: str, table: str, chunks: Iterable[bytes]) -> Iterator[Piece]:
    """Regroups chunks, which may end anywhere, into pieces that end with a whole row."""
    held = bytearray()
    for chunk in chunks:
        held += chunk
        if len(held) >= PIECE_BYTES and (end := held.rfind(b"\n") + 1):
            yield Piece(store, table, bytes(held[:end]))
            del held[:end]
    if held:
        if not held.endswith(b"\n"):
            raise BackupError(f"Reading the table {table} broke off.")
        yield Piece(store, table, bytes(held))


def write(manifest: Manifest, pieces: Iterable[Piece]) -> Iterator[bytes]:
    checksums = []

    def member(name: str, content: bytes) -> bytes:
        checksums.append(_checksum(name, content))
        header = tarfile.TarInfo(name)
        header.size, header.mode, header.mtime = len(content), 0o600, int(manifest.made_at.timestamp())
        return b"".join([header.tobuf(), content, bytes(-len(content) % tarfile.BLOCKSIZE)])

    yield member(MANIFEST, msgspec.json.encode(manifest))
    for number, (store, table, lines) in enumerate(pieces):
        yield member(f"{store}/{table}/{number:06}.{SUFFIXES[store]}.zst", zstandard.compress(lines))
    yield member(CHECKSUMS, b"".join(checksums)) + bytes(2 * tarfile.BLOCKSIZE)


def read(file: IO[bytes]) -> tuple[Manifest, Iterator[Piece]]:
    """Reads forwards only. The file is proven whole only once the pieces have run out without an error."""
    members = _members(file)
    try:
        name, content = next(members)
        heading = msgspec.json.decode(content if name == MANIFEST else b"", type=Heading)
        if heading.format > FORMAT:
            raise BackupError(NEWER.format(heading.version))
        return msgspec.json.decode(content, type=Manifest), _pieces(members)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise _damaged("it has no manifest that can be read") from error


def _members(file: IO[bytes]) -> Iterator[tuple[str, bytes]]:
    checksums: list[bytes] = []
    try:
        with tarfile.open(fileobj=file, mode="r|") as archive:
            for member in archive:
                if not member.isfile() or member.size > MAX_MEMBER_BYTES or not (body := archive.extractfile(member)):
                    raise _damaged(f"{member.name!r} does not belong in it")
                content = body.read()
                if member.name == CHECKSUMS:
                    if not checksums or content != b"".join(checksums):
                        raise _damaged("its checksums do not match")
                    return
                checksums.append(_checksum(member.name, content))
                yield member.name, content
    except tarfile.TarError as error:
        raise _damaged(str(error)) from error
    raise _damaged("its end is missing")


def _pieces(members: Iterator[tuple[str, bytes]]) -> Iterator[Piece]:
    for name, content in members:
        try:
            store, table, _ = name.split("/")
            if zstandard.frame_content_size(content) > MAX_MEMBER_BYTES:
                raise _damaged(f"{name!r} is too large")
            yield Piece(store, table, zstandard.decompress(content))
        except (ValueError, zstandard.ZstdError) as error:
            raise _damaged(f"{name!r} cannot be unpacked") from error


def _checksum(name: str, content: bytes) -> bytes:
    return f"{hashlib.sha256(content).hexdigest()}  {name}\n".encode(errors="replace")


def _damaged(reason: str) -> BackupError:
    return BackupError(f"The file is damaged, or is not a Backtrail backup: {reason}.")
