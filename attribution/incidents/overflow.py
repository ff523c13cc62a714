"""Caps new incidents. The causes that find no room share a summary, which pages like any other incident."""

from collections.abc import Container
from datetime import datetime, timedelta

from attribution.incidents.causes import cause_key
from attribution.incidents.models import Incident, Source
from attribution.incidents.queries.changes import cause_sizes

FREE_ROOM = 50
COUNTED_FOR = timedelta(days=1)
# Past FREE_ROOM a cause needs two runs, doubling with each DOUBLES_EVERY further incidents. So a flood opens few
# incidents, and a real fault during it still gets one.
DOUBLES_EVERY = 10
# Environment names may hold ids, so those past this limit share one summary with no environment.
MOST_SUMMARIES = 10


def share_room(project_id: int, since_ns: int, keys: Container[int], now: datetime) -> tuple[list[int], list[int]]:
    """The new causes that get an incident, and those that do not. One with no runs left is in neither."""
    taken = _taken(project_id, now)
    admitted: list[int] = []
    left_over: list[int] = []
    for key, runs in cause_sizes(project_id, since_ns):
        if key in keys:
            (admitted if runs >= _runs_needed(taken + len(admitted)) else left_over).append(key)
    return admitted, left_over


def has_room(project_id: int, runs: int, now: datetime) -> bool:
    return runs >= _runs_needed(_taken(project_id, now))


def summaries(project_id: int, environments: set[str]) -> list[Incident]:
    """The summary incidents that cover these environments. New ones are not saved."""
    known = {
        found.environment: found for found in Incident.objects.filter(project_id=project_id, source=Source.OVERFLOW)
    }
    wanted = {}
    for environment in sorted(environments):
        name = environment if environment in known or len(known) < MOST_SUMMARIES else ""
        kind = Source.OVERFLOW
        new = Incident(
            project_id=project_id, key=cause_key(name, "", "", kind), environment=name, kind=kind, source=kind
        )
        wanted[name] = known.setdefault(name, new)
    return list(wanted.values())


def _taken(project_id: int, now: datetime) -> int:
    recent = Incident.objects.active().with_runs().filter(project_id=project_id, opened_at__gt=now - COUNTED_FOR)
    return recent.exclude(source=Source.OVERFLOW).count()


def _runs_needed(taken: int) -> int:
    return 1 if taken < FREE_ROOM else 2 << (taken - FREE_ROOM) // DOUBLES_EVERY
