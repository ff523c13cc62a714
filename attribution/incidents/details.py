"""The costly facts about an incident: its onset and its typical runs."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from attribution.incidents import evidence
from attribution.incidents.models import Incident
from attribution.incidents.overflow import FREE_ROOM
from attribution.incidents.queries import runs
from attribution.incidents.queries.counts import Tally, variety
from attribution.incidents.queries.incident_rows import IncidentRows
from attribution.web.formats import count

GROWTH = 1.25
SHORTEST_WAIT = timedelta(seconds=30)
LONGEST_WAIT = timedelta(minutes=5)

MIN_RUNS = 5
# Traffic alone rises this much in a morning, so a smaller step says nothing about the fault.
MIN_FACTOR = 10
MIN_LOG_LIKELIHOOD = 12


def is_outdated(incident: Incident, counted: Tally, now: datetime) -> bool:
    """Describing is costly, so it is repeated less often as an incident grows and ages."""
    if incident.described_at is None:
        return True
    # The good runs that it is compared with may arrive after its own.
    if incident.is_active and now - incident.described_at >= max(
        SHORTEST_WAIT, incident.described_at - incident.opened_at
    ):
        return True
    if counted.runs == incident.described_runs:
        return counted.bad != incident.bad_count and min(counted.bad, incident.bad_count) < evidence.KEPT_RUNS
    is_slight = incident.described_runs < counted.runs < GROWTH * incident.described_runs
    return not is_slight or now - incident.described_at >= LONGEST_WAIT


def describe(incident: Incident, chosen: IncidentRows, counted: Tally, now: datetime) -> None:
    surge = surge_start(runs.start_times(chosen))
    began_at = datetime.fromtimestamp(surge, UTC) if surge else counted.current_since
    typical = runs.typical_runs(chosen, began_at, evidence.KEPT_RUNS)
    evidence.keep(incident, typical)
    facts: dict[str, object] = {"described_at": now, "described_runs": counted.runs, "needs_explaining": True}
    if typical:
        facts["downstream"] = [worker.replace("\0", "") for worker, _ in runs.reach(chosen).downstream]
        preface = _preface(chosen) if incident.is_overflow else ""
        facts["cause"] = preface + typical[0].reason.replace("\0", "")
    if counted.current and not (incident.expired_before and not surge and incident.began_at < incident.expired_before):
        facts["began_at"] = incident.began_at = began_at
    Incident.objects.filter(pk=incident.pk).update(**facts)


def _preface(chosen: IncidentRows) -> str:
    causes, workers = variety(chosen)
    hint = " Agent names that hold ids can do this." if workers > FREE_ROOM else ""
    return f"{count(causes)} {'causes are' if causes > 1 else 'cause is'} counted here.{hint} For example: "


def surge_start(places: Sequence[tuple[int, float]]) -> float | None:
    """When a rare fault suddenly became frequent, if it did.

    `places` are (how many came before, time) of some of the runs, in order, with the first and the last.
    """
    if not places:
        return None
    start, end, total = places[0][1], places[-1][1], places[-1][0] + 1
    best, found = _fit(total, end - start) + MIN_LOG_LIKELIHOOD, None
    for before, time in places[1:]:
        after = total - before
        if after >= MIN_RUNS and _rate(after, end - time) >= MIN_FACTOR * _rate(before, time - start):
            fit = _fit(before, time - start) + _fit(after, end - time)
            if fit > best:
                best, found = fit, time
    return found


def _rate(count: int, seconds: float) -> float:
    # Normal traffic comes in bunches, so no span counts as shorter than a minute.
    return count / max(seconds, 60)


def _fit(count: int, seconds: float) -> float:
    """The log-likelihood of a Poisson process, without the terms that every split shares."""
    return count * math.log(_rate(count, seconds))
