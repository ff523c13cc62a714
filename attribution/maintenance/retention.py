"""Removes the runs that began before a project's retention, and says beforehand what that would take."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import QuerySet
from django.http import HttpRequest

from attribution.incidents.models import Incident
from attribution.jobs.leases import lease
from attribution.maintenance import erasing, usage
from attribution.maintenance.erasing_copies import set_aside_files
from attribution.maintenance.models import Retention, cutoff
from attribution.maintenance.store import erase, project_tables
from attribution.projects import audit
from attribution.projects.models import Project
from attribution.trace_store import PROJECT, clickhouse, of_project
from ingest.store.passages import begin_sweep
from ingest.store.rows import FIRST_MINUTE

# The cutoff moves once a day, but an import can bring old runs at any time.
INTERVAL = timedelta(hours=1)
CUTOFF = "toDateTime({cutoff:UInt32})"
# Records with a broken clock are stored under the first minute, which says nothing about their age.
OLD_RECORD = f"(minute > {FIRST_MINUTE} AND minute < {CUTOFF})"
OLD_PASSAGE = f"(hour > {FIRST_MINUTE} AND hour < {CUTOFF})"
OLD_RUN = f"run_started_at < {CUTOFF}"
# Records that must go with an expired run, though their own time is later or broken.
REMNANTS = f"""
SELECT key FROM {of_project("trace_index")} AND relation = 'self' AND NOT {OLD_RECORD}
    AND key IN (SELECT arrayJoin(trace_ids) FROM {of_project("runs FINAL")} AND {OLD_RUN})
UNION DISTINCT
SELECT trace_id FROM {of_project("records")} AND NOT {OLD_RECORD} GROUP BY trace_id HAVING max(received_at) < {CUTOFF}
"""


@dataclass(frozen=True, slots=True)
class Preview:
    before: datetime
    runs: int
    all_runs: int
    records: int
    estimated_bytes: int


def days_kept(project: Project) -> int | None:
    return Retention.objects.filter(project=project).values_list("days", flat=True).first()


def set_days(by: HttpRequest, project: Project, days: int | None) -> None:
    if days:
        Retention.objects.update_or_create(project=project, defaults={"days": days, "applied_at": None})
    else:
        Retention.objects.filter(project=project).delete()
    audit.record(by, "set retention", f"{days} days" if days else "keep everything")


def preview(project_id: int, days: int, now: datetime) -> Preview:
    before = cutoff(days, now)
    parameters = {"project": project_id, "cutoff": int(before.timestamp())}
    ((runs, all_runs),) = clickhouse().rows(
        f"SELECT countIf({OLD_RUN}), count() FROM {of_project('runs FINAL')}", parameters
    )
    ((records, all_records),) = clickhouse().rows(
        f"SELECT countIf({OLD_RECORD}), count() FROM {of_project('records')}", parameters
    )
    size = usage.measure(project_id).project_bytes * records // (all_records or 1)
    return Preview(before, runs, all_runs, records, size)


def due(now: datetime) -> QuerySet[Retention]:
    return Retention.objects.exclude(applied_at__gt=now - INTERVAL).select_related("project")


def apply(retention: Retention, now: datetime) -> None:
    """Safe to stop at any point. Only parts that hold expired rows are rewritten."""
    before = cutoff(retention.days, now)
    parameters = {"project": retention.project_id, "cutoff": int(before.timestamp())}
    remnants = [trace_id for (trace_id,) in clickhouse().rows(REMNANTS, parameters)]
    for step in erasing.raw_steps(retention.project_id, remnants):
        step.take()
    _erase_old_records(retention.project_id, parameters)
    # The lease waits out any job that has read an incident without this note, and would take its runs as withdrawn.
    with lease("incidents", wait=True):
        Incident.objects.filter(project_id=retention.project_id).note_expiry(before)
    derived = [table for table, columns in project_tables().items() if "run_started_at" in columns]
    # Readers follow `runs` to the other tables, so it goes first.
    for table in sorted(derived, key=lambda table: table != "runs"):
        erase(table, f"{PROJECT} AND {OLD_RUN}", parameters)
    for file in set_aside_files(retention.project):
        if file.stat().st_mtime < before.timestamp():
            file.unlink()
    Retention.objects.filter(pk=retention.pk, days=retention.days).update(applied_at=now)


def _erase_old_records(project_id: int, parameters: dict[str, int]) -> None:
    """The cutoff is on the hour, so newer records name no old passage. The sweep protects concurrent imports."""
    expiring = clickhouse().rows(f"SELECT 1 FROM {of_project('passages', OLD_PASSAGE)} LIMIT 1", parameters)
    sweep = begin_sweep(clickhouse(), project_id) if expiring else 0
    for table in ("records", "trace_index"):
        erase(table, f"{PROJECT} AND {OLD_RECORD}", parameters)
    erase("passages", f"{erasing.BEFORE_THE_SWEEP} AND {OLD_PASSAGE}", parameters | {"sweep": sweep})
    erasing.Sweep(project_id, [FIRST_MINUTE]).take()
