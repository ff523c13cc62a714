"""Runs threads for the life of the process, restarting and reporting any that end."""

import logging
import time
from collections import deque
from collections.abc import Callable
from threading import Thread

RESTART_SECONDS = 2
# How long a thread's end is reported, and how many ends in that time mean that restarting is useless.
REMEMBERED_SECONDS, HOPELESS_ENDS = 120, 5

logger = logging.getLogger(__name__)

_ends: dict[str, deque[float]] = {}


def keep_running(name: str, work: Callable[[], object]) -> None:
    _ends[name] = ends = deque[float](maxlen=HOPELESS_ENDS)

    def run() -> None:
        while True:
            try:
                work()
            except BaseException:  # Celery ends its threads with SystemExit.
                logger.exception("The %s thread failed, and is started again", name)
            else:
                logger.error("The %s thread ended, and is started again", name)
            ends.append(time.monotonic())
            time.sleep(RESTART_SECONDS)

    Thread(target=run, name=name, daemon=True).start()


def recent_ends() -> dict[str, int]:
    """How often each thread has ended lately."""
    since = time.monotonic() - REMEMBERED_SECONDS
    return {name: sum(end > since for end in tuple(ends)) for name, ends in tuple(_ends.items())}


def is_failing() -> bool:
    return HOPELESS_ENDS in recent_ends().values()
