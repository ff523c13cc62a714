"""A ticket proves access to the data folder. A backup holds every project, so no project's key may authorise one."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.conf import settings

from attribution.projects import tokens

VALID_SECONDS = 60


@contextmanager
def issue() -> Iterator[str]:
    # A command that was killed leaves its ticket behind.
    for file in Path(settings.DATA_DIR).glob("backup-ticket-*"):
        with suppress(FileNotFoundError):
            if time.time() - file.stat().st_mtime > VALID_SECONDS:
                file.unlink()
    ticket = tokens.generate()
    _file(ticket).touch(mode=0o600)
    try:
        yield ticket
    finally:
        _file(ticket).unlink(missing_ok=True)


def redeem(ticket: str) -> bool:
    """A ticket works once."""
    try:
        age = time.time() - _file(ticket).stat().st_mtime
        _file(ticket).unlink()
    except FileNotFoundError:
        return False
    return age < VALID_SECONDS


def _file(ticket: str) -> Path:
    return Path(settings.DATA_DIR) / f"backup-ticket-{tokens.digest(ticket)}"
