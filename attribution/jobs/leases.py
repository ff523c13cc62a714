"""Locks across threads and processes. A holder that dies loses its lock at once, so none needs a time limit."""

import fcntl
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import OperationalError, connection


@contextmanager
def lease(name: str, wait: bool = False) -> Iterator[bool]:
    """Yields whether the caller holds the lock. With `wait` it always does."""
    hold = _advisory_lock if connection.vendor == "postgresql" else _file_lock
    with hold(_number(name), wait) as held:
        yield held


def confirm(name: str) -> None:
    """Raises unless the caller still holds the lock. A PostgreSQL lock is silently lost with its connection."""
    if connection.vendor != "postgresql":
        return
    with connection.cursor() as cursor:
        cursor.execute(
            """SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid() AND granted
            AND (classid::bigint << 32 | objid::bigint) = %s""",
            [_number(name)],
        )
        if not cursor.fetchone():
            raise OperationalError(f"The lock {name} was lost.")


def _number(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:7])


@contextmanager
def _advisory_lock(number: int, wait: bool) -> Iterator[bool]:
    with connection.cursor() as cursor:
        cursor.execute("SELECT true, pg_advisory_lock(%s)" if wait else "SELECT pg_try_advisory_lock(%s)", [number])
        held = cursor.fetchone()[0]
        try:
            yield held
        finally:
            if held:
                cursor.execute("SELECT pg_advisory_unlock(%s)", [number])


@contextmanager
def _file_lock(number: int, wait: bool) -> Iterator[bool]:
    folder = settings.DATA_DIR / "locks"
    folder.mkdir(exist_ok=True)
    with (folder / f"{number:x}").open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
            held = True
        except BlockingIOError:
            held = False
        yield held
