"""Jobs take no arguments and find their work in stored state, so a lost message loses nothing."""

import logging
from collections.abc import Callable
from threading import Lock

from django.db import InterfaceError, OperationalError, close_old_connections
from opentelemetry import trace
from prometheus_client import Counter, Summary

from attribution.jobs.celery import app
from ingest.store.client import JOB_SECONDS, query_time_limit
from ingest.store.errors import StorageUnavailable

Job = Callable[[], None]

SECONDS = Summary("backtrail_job_seconds", "Time spent in jobs.", ["task"])
FAILURES = Counter("backtrail_job_failures", "Jobs that ended with an error.", ["task"])

logger = logging.getLogger(__name__)
tracer = trace.get_tracer(__name__)


def periodic(seconds: float, queue: str = "analysis", query_seconds: int = JOB_SECONDS) -> Callable[[Job], Job]:
    """Runs the function as a Celery task every so many seconds. It must be safe in two processes at once."""

    def schedule(job: Job) -> Job:
        name = f"{job.__module__}.{job.__name__}"
        running = Lock()

        @app.task(name=name)
        def task() -> None:
            # Skip a job that is still running, so that a hung one cannot take the threads that alerts need.
            if running.acquire(blocking=False):
                try:
                    with query_time_limit(query_seconds):
                        _run(name, job)
                finally:
                    running.release()

        # Messages expire after a few periods, so that an outage leaves no backlog.
        app.add_periodic_task(seconds, task.s(), name=name, queue=queue, expires=max(3 * seconds, 30))
        return job

    return schedule


def _run(name: str, job: Job) -> None:
    try:
        with tracer.start_as_current_span(name), SECONDS.labels(name).time(), FAILURES.labels(name).count_exceptions():
            close_old_connections()
            job()
    except (StorageUnavailable, OperationalError, InterfaceError) as error:
        logger.warning("%s will run again once its store answers: %s", name, error)
