"""Writes to the relational database that no request may wait for, such as counts and the last use of a key."""

import logging
import time
from collections.abc import Callable, Hashable
from threading import Event

from django.db import InterfaceError, OperationalError, close_old_connections

from attribution.jobs.supervision import keep_running

# A save costs more than a small request, so saves are batched.
REST_SECONDS = 0.5

logger = logging.getLogger(__name__)

_waiting: dict[Hashable, Callable[[], object]] = {}
_wanted, _started = Event(), Event()


def start() -> None:
    _started.set()
    keep_running("bookkeeping", _keep_saving)


def save_soon(subject: Hashable, save: Callable[[], object]) -> None:
    """Replaces any waiting save for this subject. If `start` was never called, saves at once."""
    _waiting[subject] = save
    if _started.is_set():
        _wanted.set()
    else:
        _save_waiting()


def _keep_saving() -> None:
    while _wanted.wait():
        _wanted.clear()
        close_old_connections()
        _save_waiting()
        time.sleep(REST_SECONDS)


def _save_waiting() -> None:
    for subject in list(_waiting):
        if save := _waiting.pop(subject, None):
            try:
                save()
            except (OperationalError, InterfaceError) as error:
                logger.warning("Counts will be saved once the database answers: %s", error)
                if _started.is_set():
                    _waiting.setdefault(subject, save)
                    _wanted.set()
                return
