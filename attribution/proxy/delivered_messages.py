"""Records on disk which messages a worker was given, so that none is delivered twice after a restart."""

import logging
import sqlite3
import time
from functools import cached_property
from pathlib import Path

logger = logging.getLogger(__name__)

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS worked (mark BLOB PRIMARY KEY, at REAL) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS by_age ON worked (at);
"""


class WorkedMessages:
    """Disk errors are logged, and never fail a call."""

    def __init__(self, file: Path, kept_seconds: float) -> None:
        self._file, self._kept_seconds = file, kept_seconds

    def add(self, mark: bytes) -> bool:
        """False if it was there already."""
        self._change("DELETE FROM worked WHERE at < ?", time.time() - self._kept_seconds)
        return self._change("INSERT OR IGNORE INTO worked VALUES (?, ?)", mark, time.time()) != 0

    def remove(self, mark: bytes) -> None:
        self._change("DELETE FROM worked WHERE mark = ?", mark)

    def _change(self, sql: str, *values: object) -> int | None:
        try:
            return self._database.execute(sql, values).rowcount
        except sqlite3.Error as error:
            logger.error("Message ids cannot be kept in %s: %s", self._file, error)
            return None

    @cached_property
    def _database(self) -> sqlite3.Connection:
        database = sqlite3.connect(self._file, timeout=0.1, isolation_level=None)
        database.executescript(_SCHEMA)
        return database
