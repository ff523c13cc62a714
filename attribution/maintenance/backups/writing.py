"""Puts a backup on disk, and reads it back as it passes."""

import fcntl
import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Any

from attribution.maintenance.backups import archive

# `\w{8}` is the random part that `tempfile` adds. Other programs' files must not match.
_DRAFT_NAME = re.compile(r"(?:.+\.backtrail-|backtrail-[\d-]+\.tar\.)\w{8}\.partial")


def save_checked(chunks: Iterator[bytes], target: Path, report: Callable[[float], None]) -> int:
    """The file appears only once it is whole, and only its owner can read it. Returns the number of rows."""
    rows, prefix = 0, f"{target.name}.backtrail-"
    _remove_abandoned_drafts(target.parent)
    with NamedTemporaryFile(dir=target.parent, prefix=prefix, suffix=".partial", delete=False) as draft:
        try:
            fcntl.flock(draft, fcntl.LOCK_EX)
            passing = io.BufferedReader(_Copying(chunks, draft))
            manifest, pieces = archive.read(passing)
            for piece in pieces:
                rows += piece.row_count
                report(rows / (manifest.row_count or 1))
            passing.read()
            draft.flush()
            os.fsync(draft.fileno())
            Path(draft.name).replace(target)
        finally:
            Path(draft.name).unlink(missing_ok=True)
    return rows


def _remove_abandoned_drafts(folder: Path) -> None:
    """A running backup locks its draft, so an unlocked draft was left by one that was killed."""
    for draft in (path for path in folder.glob("*.partial") if _DRAFT_NAME.fullmatch(path.name)):
        with suppress(OSError), draft.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            draft.unlink()


class _Copying(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes], copy: IO[bytes]) -> None:
        self._chunks, self._copy, self._unread = filter(None, chunks), copy, io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._unread.readinto(buffer):
            return count
        self._copy.write(chunk := next(self._chunks, b""))
        self._unread = io.BytesIO(chunk)
        return self._unread.readinto(buffer)
