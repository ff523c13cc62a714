"""Watches what the sources deliver, through their counts in the relational database."""

from bisect import bisect_left
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median_high

from django.db.models import F, OuterRef, Q, QuerySet, Subquery

from attribution.alerts.messages import clock
from attribution.alerts.watch.stalls import SILENT, SOURCE_FAILING, open_stall
from attribution.analysis.excerpts import excerpt, sentence
from attribution.incidents.conditions import Condition, clear_condition
from attribution.incidents.models import Incident
from attribution.incidents.models import Source as IncidentSource
from attribution.projects.models import Project
from attribution.sources.models import Arrivals, Rejection, Source

FAILING_MINUTES, FAILING_WINDOW = 5, timedelta(minutes=30)
# Older records are history that is being loaded, whichever way they come.
LIVE_LAG_SECONDS = 3600
ABANDONED_AFTER = timedelta(days=7)

_MOSTLY_STORED = Q(last_at__isnull=False, rejected__lte=F("spans") + F("events"))

SHORTEST_SILENCE = timedelta(minutes=10)
# Traffic is expected only well inside the usual busy hours, since a working day may start late or end early.
LEEWAY = timedelta(hours=2)
LONGEST_STEADY_GAP = timedelta(minutes=30)
GAPS_IN_A_SILENCE = 3
DAY, WEEK, HOUR = timedelta(days=1), timedelta(weeks=1), timedelta(hours=1)
UNBROKEN_GAP = timedelta(minutes=2)


def watch_traffic(now: datetime) -> None:
    arrivals = Arrivals.objects.exclude(source=Source.IMPORT)
    live = arrivals.filter(last_at__isnull=False).exclude(lag_seconds__gt=LIVE_LAG_SECONDS)
    latest = live.filter(project=OuterRef("pk"), minute__gt=now - ABANDONED_AFTER).order_by("-minute").values("minute")
    projects = Project.objects.filter(simulated=False).annotate(last=Subquery(latest[:1])).in_bulk()
    conditions = Incident.objects.filter(project__in=projects, source=IncidentSource.CONDITION)

    failing = conditions.active().filter(kind=SOURCE_FAILING).values("project")
    recent = arrivals.filter(project__in=projects, minute__gt=now - FAILING_WINDOW)
    troubled = recent.filter(~_MOSTLY_STORED | Q(project__in=failing))
    for project_id, source in troubled.values_list("project", "source").distinct():
        _watch_source(projects[project_id], Source(source), now)

    silences = {incident.project_id: incident for incident in conditions.filter(kind=SILENT)}
    for project in projects.values():
        if project.last:
            _watch_silence(project, live, project.last, silences.get(project.id), now)


def _watch_source(project: Project, source: Source, now: datetime) -> None:
    condition = Condition(project.id, SOURCE_FAILING, source.value)
    minutes = Arrivals.objects.filter(project=project, source=source).values_list("minute", flat=True)
    last_good = minutes.filter(_MOSTLY_STORED).order_by("-minute").first()
    failing = (minutes.filter(minute__gt=last_good) if last_good else minutes).order_by("minute")
    if (since := failing.first()) is None:
        clear_condition(condition, now, "Its deliveries are stored again.")
    elif failing.filter(minute__gt=now - FAILING_WINDOW).count() >= FAILING_MINUTES:
        latest = Rejection.objects.filter(project=project, source=source).order_by("-last_at").first()
        reason = f": {excerpt(latest.reason)}" if latest else ""
        cause = sentence(f"Most or all of what it delivered since {clock(since)} was refused{reason}")
        open_stall(project, condition, f"Ingest is failing: {source.label}", cause, since, now)


def _watch_silence(
    project: Project, live: QuerySet[Arrivals], last: datetime, incident: Incident | None, now: datetime
) -> None:
    condition = Condition(project.id, SILENT)
    if now - last < SHORTEST_SILENCE:
        if incident and incident.is_active:
            clear_condition(condition, now, "Traffic is arriving again.")
        return
    is_reported = incident and incident.last_seen_at > last
    minutes = live.filter(project=project).order_by("minute").values_list("minute", flat=True)
    if not is_reported and is_stalled(list(minutes.distinct()), now):
        cause = f"Nothing has arrived since {clock(last)}, though traffic was steady, so faults now go unseen."
        open_stall(project, condition, "Ingest has gone silent", cause, last, now)


def is_stalled(minutes: Sequence[datetime], now: datetime) -> bool:
    """`minutes` are those in which something arrived, in order."""
    if not minutes or (silence := now - minutes[-1]) < SHORTEST_SILENCE:
        return False
    if (gap := _usual_gap(minutes, now, [WEEK * weeks for weeks in range(1, 5)])) is not None:
        return _outlasts(silence, gap)
    # Without a whole week to go by, traffic that fails to start in the morning may be a weekend. So the silence must
    # also have begun at a busy time.
    days = [DAY * days for days in range(1, 7)]
    gap, gap_at_start = _usual_gap(minutes, now, days), _usual_gap(minutes, minutes[-1], days)
    if gap is not None and gap_at_start is not None:
        return _outlasts(silence, max(gap, gap_at_start))
    # The first day shows no pattern of nights yet. Users leave gradually, so only an abrupt stop counts as a fault.
    return _longest_gap(minutes, minutes[-1] - HOUR, minutes[-1]) <= UNBROKEN_GAP


def _outlasts(silence: timedelta, gap: timedelta) -> bool:
    return gap <= LONGEST_STEADY_GAP and silence >= GAPS_IN_A_SILENCE * gap


def _usual_gap(minutes: Sequence[datetime], moment: datetime, shifts: list[timedelta]) -> timedelta | None:
    """The median, over earlier days, of the longest pause around this time. None if the history is too short."""
    known = [moment - shift for shift in shifts if moment - shift - LEEWAY >= minutes[0]]
    return median_high(_longest_gap(minutes, then - LEEWAY, then + LEEWAY) for then in known) if known else None


def _longest_gap(minutes: Sequence[datetime], start: datetime, end: datetime) -> timedelta:
    inside = minutes[bisect_left(minutes, start) : bisect_left(minutes, end)]
    return max(later - earlier for earlier, later in pairwise([start, *inside, end]))
