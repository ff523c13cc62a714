"""Puts guards in force and takes them out. Either way, the affected stored runs are digested again."""

from datetime import datetime

from attribution.analysis.guards.guard import Guard
from attribution.analysis.rules import ActiveGuard
from attribution.contracts.queries import queue_waiting_traces, workers_named
from attribution.incidents import timeline
from attribution.incidents.actions import RefusedError
from attribution.incidents.models import Change, Incident, SavedGuard
from attribution.trace_store import clickhouse, of_project
from ingest.store import arrivals

MOST_GUARDS = 10  # Of one incident.
BACKFILLED_RUNS = 20_000
NOT_GUARDABLE = "Only an incident that counts runs of one cause can have a guard."


def active_guards(project_id: int) -> list[ActiveGuard]:
    saved = SavedGuard.objects.filter(incident__project_id=project_id, removed=False).select_related("incident")
    return [ActiveGuard(one.guard, one.pk, one.incident.key, one.incident.environment) for one in saved]


def can_be_guarded(incident: Incident) -> bool:
    return incident.has_runs and not incident.is_overflow and not incident.merged_into_id


def add_guard(incident: Incident, actor: str, now: datetime, guard: Guard) -> SavedGuard:
    saved = save_guard(incident, actor, now, guard)
    queue_backfills()
    return saved


def save_guard(incident: Incident, actor: str, now: datetime, guard: Guard) -> SavedGuard:
    """May be part of a larger transaction. `queue_backfills` must follow its commit."""
    with timeline.changing(incident):
        if not can_be_guarded(incident):
            raise RefusedError(NOT_GUARDABLE)
        standing = list(incident.saved_guards.filter(removed=False))
        if same := next((saved for saved in standing if saved.guard == guard), None):
            return same
        if len(standing) >= MOST_GUARDS:
            raise RefusedError(f"An incident can have {MOST_GUARDS} guards. Remove one first.")
        saved = incident.saved_guards.create(document=guard.document(), created_by=actor, created_at=now)
        timeline.write(incident, Change.GUARDED, now, str(guard), actor)
    return saved


def remove_guard(saved: SavedGuard, actor: str, now: datetime) -> None:
    with timeline.changing(saved.incident):
        if SavedGuard.objects.filter(pk=saved.pk, removed=False).update(removed=True, backfill_due=True):
            timeline.write(saved.incident, Change.UNGUARDED, now, str(saved), actor)
    queue_backfills()


def queue_backfills() -> None:
    """Safe to run twice. A job calls it too, in case a request was cut short."""
    for saved in SavedGuard.objects.filter(backfill_due=True).select_related("incident"):
        incident, job = saved.incident, _job(saved)
        # A digest under way still uses the old guards, so the traces that wait now are queued once more.
        queue_waiting_traces(incident.project_id, job)
        runs = "has(guards, {guard:UInt32})"
        if not saved.removed:
            runs = f"hasAny(agents, {{workers:Array(String)}}) ORDER BY run_started_at DESC LIMIT {BACKFILLED_RUNS}"
        arrivals.queue_again(
            clickhouse(),
            incident.project_id,
            job,
            f"""SELECT run_id AS trace_id, toUnixTimestamp(toStartOfMinute(run_started_at)) AS minute
            FROM {of_project("runs FINAL")} AND environment = {{environment:String}} AND {runs}""",
            guard=saved.pk,
            environment=incident.environment,
            workers=list(workers_named(incident.project_id, saved.guard.worker)),
        )
        SavedGuard.objects.filter(pk=saved.pk, removed=saved.removed).update(backfill_due=False)


def runs_waiting(saved: SavedGuard) -> int:
    """How many stored runs it has yet to be tried on."""
    return arrivals.count_waiting(clickhouse(), saved.incident.project_id, _job(saved))


def _job(saved: SavedGuard) -> str:
    return f"guard-{saved.pk}"
