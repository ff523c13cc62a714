from django.utils import timezone

from attribution.incidents.from_drift import follow_drift
from attribution.incidents.from_runs import follow
from attribution.incidents.guards.in_force import queue_backfills
from attribution.incidents.suspect_changes import find_suspect_changes
from attribution.jobs.leases import lease
from attribution.jobs.periodic import periodic


@periodic(seconds=2, queue="alerts")
def follow_causes() -> None:
    with lease("incidents") as held:
        if held:
            follow(timezone.now())


@periodic(seconds=4)
def explain_incidents() -> None:
    with lease("incident-changes") as held:
        if held:
            find_suspect_changes()


@periodic(seconds=60)
def backfill_guards() -> None:
    queue_backfills()


@periodic(seconds=10)
def follow_drifts() -> None:
    with lease("drift-incidents") as held:
        if held:
            follow_drift(timezone.now())
