"""Watches that ClickHouse answers, and that the digest's queue moves. A long queue that moves is no fault."""

from datetime import datetime, timedelta

from django.conf import settings

from attribution.alerts.messages import clock
from attribution.alerts.models import DigestProbe
from attribution.alerts.queries import count_waiting_since
from attribution.alerts.watch.stalls import DIGEST_STUCK, STORAGE_DOWN, open_stall
from attribution.incidents.conditions import Condition, clear_condition
from attribution.projects.models import Project
from attribution.web import formats
from ingest.store.arrivals import LONGEST_WAIT_IN_QUIET_PERIODS
from ingest.store.errors import StorageUnavailable
from ingest.times import to_ns

UNREACHABLE_FOR, STUCK_FOR = timedelta(minutes=2), timedelta(minutes=10)


def watch_digest(now: datetime) -> None:
    projects = Project.objects.filter(simulated=False)
    unwatched = projects.exclude(pk__in=DigestProbe.objects.values("pk"))
    DigestProbe.objects.bulk_create([DigestProbe(project=project) for project in unwatched], ignore_conflicts=True)
    probes = list(DigestProbe.objects.filter(project__in=projects).select_related("project"))
    try:
        counts = count_waiting_since({probe.pk: to_ns(probe.counted_at) for probe in probes})
    except StorageUnavailable:
        for probe in probes:
            _note_unreachable(probe, now)
    else:
        for probe in probes:
            _note_queue(probe, *counts.get(probe.pk, (0, 0)), now)


def _note_unreachable(probe: DigestProbe, now: datetime) -> None:
    probe.unreachable_since = since = probe.unreachable_since or now
    probe.save()
    if now - since >= UNREACHABLE_FOR:
        cause = f"ClickHouse has not answered since {clock(since)}, so no traces are stored or analysed."
        open_stall(probe.project, Condition(probe.pk, STORAGE_DOWN), "ClickHouse is down", cause, since, now)


def _note_queue(probe: DigestProbe, waiting: int, waiting_as_before: int, now: datetime) -> None:
    stuck = Condition(probe.pk, DIGEST_STUCK)
    if probe.unreachable_since:
        clear_condition(Condition(probe.pk, STORAGE_DOWN), now, "ClickHouse answers again.")
    has_moved = waiting_as_before < probe.waiting
    if has_moved:
        clear_condition(stuck, now, "The digest is moving again.")
    if has_moved or probe.unreachable_since or (waiting and not probe.waiting):
        probe.waiting, probe.counted_at, probe.unreachable_since = waiting, now, None
        probe.save()
    patience = STUCK_FOR + timedelta(seconds=LONGEST_WAIT_IN_QUIET_PERIODS * settings.SETTLE_SECONDS)
    if probe.waiting and now - probe.counted_at >= patience:
        cause = (
            f"Nothing has been digested since {clock(probe.counted_at)} though the queue holds "
            f"{formats.count(waiting)}, so no new incident can open."
        )
        open_stall(probe.project, stuck, "The digest is stuck", cause, probe.counted_at, now)
