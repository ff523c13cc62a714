"""The Celery worker and the scheduler as threads: of the web process with no broker, else of processes of their own."""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from celery.app.trace import setup_worker_optimizations
from kombu.exceptions import OperationalError as BrokerError

from attribution.jobs.celery import app
from attribution.jobs.supervision import keep_running

# Every job first runs this soon, or frequent restarts would keep a rare one from ever running.
FIRST_RUN_SECONDS = 60

logger = logging.getLogger(__name__)


def start_worker(queues: Sequence[str]) -> None:
    app.loader.import_default_modules()
    setup_worker_optimizations(app)
    keep_running("worker", partial(_work, queues))


def start_beat() -> None:
    app.loader.import_default_modules()
    keep_running("beat", _beat)


def due_each_second(periods: Mapping[str, float]) -> Iterator[list[str]]:
    """By the monotonic clock. Celery's own beat goes by the wall clock, and sleeps through a step back."""
    due_at = {name: time.monotonic() + min(period, FIRST_RUN_SECONDS) for name, period in periods.items()}
    while True:
        time.sleep(1)
        now = time.monotonic()
        due = [name for name in due_at if due_at[name] <= now]
        due_at |= {name: now + periods[name] for name in due}
        yield due


def _beat() -> None:
    entries = app.conf.beat_schedule
    for names in due_each_second({name: entry["schedule"] for name, entry in entries.items()}):
        try:
            for name in names:
                app.tasks[entries[name]["task"]].apply_async(**entries[name]["options"])
        except BrokerError as error:
            logger.warning("Jobs will be scheduled again once the broker answers: %s", error)


def _work(queues: Sequence[str]) -> None:
    app.WorkController(
        pool_cls="threads",
        # A thread for each job, so that none waits. Threads start only when needed.
        concurrency=len(app.conf.beat_schedule) + 1,
        queues=queues,
        prefetch_multiplier=0,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    ).start()
