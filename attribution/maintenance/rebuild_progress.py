"""Sees rebuilds through from the command line: by watching a server do the work, or by doing it."""

import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Thread

from django.db import connection
from django.utils import timezone

from attribution.jobs.leases import lease
from attribution.maintenance import rebuilds
from attribution.maintenance.models import Rebuild
from attribution.maintenance.store import MAINTENANCE_LEASE
from attribution.projects import audit
from attribution.projects.models import Project
from attribution.runs.digest import digest_waiting
from attribution.trace_store import migrate_all

PAUSE_SECONDS = 0.5


class UnknownProjectError(Exception):
    """Its message lists the slugs that exist."""


def rebuild_projects(slug: str | None, works: bool, report: Callable[[str, float], None]) -> int:
    """`works` makes this process do the work, which needs ClickHouse. Returns the number of traces."""
    if works:
        migrate_all()
    projects = list(Project.objects.filter(slug=slug) if slug else Project.objects.all())
    if slug and not projects:
        known = ", ".join(Project.objects.values_list("slug", flat=True))
        raise UnknownProjectError(f"There is no project {slug!r}. The slugs are: {known}.")
    for project in projects:
        rebuilds.request_rebuild(project)
        audit.record("the command line", "started a rebuild", project=project)
    asked = Rebuild.objects.filter(project__in=projects).select_related("project").order_by("pk")
    jobs = {job: _start(job) for job in (_advance, digest_waiting) if works}
    while unfinished := asked.filter(finished_at=None).first():
        report(f"{unfinished.project.slug}: {unfinished}", unfinished.progress)
        time.sleep(PAUSE_SECONDS)
        for job in [job for job, outcome in jobs.items() if outcome.done()]:
            jobs[job].result()
            jobs[job] = _start(job)
    # The engine must not be closed under a query.
    wait(jobs.values())
    return sum(rebuild.trace_count for rebuild in asked)


def _advance() -> None:
    with lease(MAINTENANCE_LEASE, wait=True):
        for rebuild in rebuilds.due():
            rebuilds.advance(rebuild, timezone.now())


def _start(job: Callable[[], None]) -> Future[None]:
    """Runs the job in a daemon thread, since an executor's thread would delay Ctrl-C."""
    outcome: Future[None] = Future()

    def run() -> None:
        try:
            job()
            outcome.set_result(None)
        except Exception as error:  # noqa: BLE001 - raised again in the thread that waits
            outcome.set_exception(error)
        finally:
            connection.close()

    Thread(target=run, daemon=True).start()
    return outcome
