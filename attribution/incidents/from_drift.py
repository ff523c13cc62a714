"""Drift as incidents: one for each worker, however many of its series moved."""

from collections import defaultdict
from datetime import datetime, timedelta

from django.db.models import Q

from attribution.analysis.drift.measures import BAD_OUTCOME_RATE, ROOT_RATE, TRAFFIC, VIOLATION_RATE
from attribution.analysis.text.words import spellings_among
from attribution.drift.models import Drift, Ending, Series
from attribution.drift.models import State as SeriesState
from attribution.incidents import timeline
from attribution.incidents.conditions import Condition, clear_condition, open_condition
from attribution.incidents.models import Cursor, Incident, Resolution, Severity, Source
from attribution.incidents.queries.changes import changed_causes

DRIFT, SILENCE = "drift", "silence"
# Drift in these series opens no incident, since the faulty runs that they count have their own.
RATES_OF_FAULTS = (VIOLATION_RATE, ROOT_RATE, BAD_OUTCOME_RATE)
HISTORY = "It was found in history that was imported or arrived late."
UNFOUNDED = "Further turns do not bear it out, or put it down to another agent, or its series is no longer watched."
SYMPTOM = "It is a symptom of {}."
# A drift's page waits this long, since the fault behind it takes longer to page and is more informative.
WAIT_FOR_FAULT = timedelta(minutes=5)
SAME_ONSET = timedelta(hours=1)


def follow_drift(now: datetime) -> None:
    # By project and key, which is the same for all spellings of a worker.
    spells: dict[tuple[int, int], list[Drift]] = defaultdict(list)
    ongoing = Drift.objects.filter(ended_at=None, series__muted=False).exclude(series__field__in=RATES_OF_FAULTS)
    for spell in ongoing.select_related("series__project").defer("series__trend").order_by("changed_at", "pk"):
        spells[spell.series.project_id, _condition(spell.series).key].append(spell)
    active = {(each.project_id, each.key): each for each in Incident.objects.active().filter(source=Source.DRIFT)}
    for ended in (active[key] for key in active.keys() - spells.keys()):
        condition = Condition(ended.project_id, ended.kind, environment=ended.environment, worker=ended.worker)
        clear_condition(condition, now, *_ending(ended, now))
    for key, found in spells.items():
        _keep_open(_condition(found[0].series), found, active.get(key), now)


def page_fault(fault: Incident, now: datetime, reason: str) -> None:
    """Takes over the page of a related drift that is at least as severe, or else pages. The fault must be locked."""
    drifts = Incident.objects.active().filter(
        project_id=fault.project_id,
        environment=fault.environment,
        source=Source.DRIFT,
        kind=DRIFT,
        paged_at__isnull=False,
    )
    for drift in drifts.of_workers(fault.worker, *fault.downstream).select_for_update().order_by("pk"):
        if _began_together(fault, drift) and Severity(drift.severity).rank >= Severity(fault.severity).rank:
            timeline.take_over_page(fault, drift, now, reason)
            timeline.close(drift, Resolution.MERGED, now, SYMPTOM.format(fault))
            return
    timeline.page(fault, now, reason)


def related_drift(incident: Incident) -> list[Series]:
    """The incident's own worker comes first, and output fields come before built-in series."""
    change = incident.explanation and incident.explanation.change
    workers = [incident.worker, *([change.worker] if change else []), *incident.downstream]
    drifting = Series.objects.filter(
        project=incident.project, environment=incident.environment, state=SeriesState.DRIFTING, muted=False
    )
    found = [
        series
        for series in drifting.select_related("project")
        if spellings_among(workers, series.worker) or spellings_among([incident.worker], _condition(series).worker)
    ]
    own = spellings_among((series.worker for series in found), incident.worker)
    return sorted(found, key=lambda series: (series.worker not in own, series.field.startswith("$"), series.pk))


def ended_drift(incident: Incident) -> list[Drift]:
    """The drifts of a resolved incident. Its series cannot say, as they may have learnt a new normal."""
    return (
        _spells_of(incident, incident.resolved_at) if incident.source == Source.DRIFT and incident.resolved_at else []
    )


def _spells_of(incident: Incident, until: datetime) -> list[Drift]:
    spells = Drift.objects.filter(
        Q(ended_at=None) | Q(ended_at__gte=incident.opened_at) | Q(description=incident.cause),
        series__project_id=incident.project_id,
        series__environment=incident.environment,
        detected_at__lte=until,
    ).exclude(series__field__in=RATES_OF_FAULTS)
    return [
        spell
        for spell in spells.select_related("series__project").order_by("changed_at", "pk")
        if (spell.series.field == TRAFFIC) == (incident.kind == SILENCE)
        # A settled series no longer names the upstream worker that moved it, so its description is matched too.
        and (spell.description == incident.cause or _concerns(spell.series, incident.worker))
    ]


def _concerns(series: Series, worker: str) -> bool:
    change = series.explanation and series.explanation.change
    return bool(spellings_among([series.worker, change.worker] if change else [series.worker], worker))


def _ending(incident: Incident, now: datetime) -> tuple[str, Resolution, str]:
    """The timeline's text, the resolution and the responder, once none of its series is left to alert on."""
    spells = _spells_of(incident, now)
    ended = [spell for spell in spells if spell.ended_at]
    for spell in sorted(spells, key=lambda spell: spell.description != incident.cause):
        if spell.ending == Ending.ACCEPTED:
            return f"Accepted as the new normal: {spell.description}", Resolution.ACCEPTED, spell.accepted_by
        # Another series may have been muted all along.
        if not spell.ended_at and spell.series.muted and (spell.description == incident.cause or not ended):
            return f"Muted, and still going on: {spell.description}", Resolution.MUTED, spell.series.muted_by
    if any(spell.ending != Ending.FADED for spell in ended):
        return "The drift has ended.", Resolution.RECOVERED, ""
    return UNFOUNDED, Resolution.WITHDRAWN, ""


def _condition(series: Series) -> Condition:
    """Drift that an upstream change explains belongs to the upstream worker."""
    change = series.explanation and series.explanation.change
    is_silence = series.field == TRAFFIC
    worker = change.worker if change and not is_silence else series.worker
    return Condition(
        series.project_id, SILENCE if is_silence else DRIFT, "", series.environment, worker, "", Source.DRIFT
    )


def _keep_open(condition: Condition, spells: list[Drift], incident: Incident | None, now: datetime) -> None:
    lead = min(spells, key=lambda spell: (not spell.live, spell.series.field.startswith("$")))
    faults = _faults_of(condition, spells)
    paged = [fault for fault in faults if fault.paged_at]
    if incident is None and (paged or _may_be_a_symptom(condition, spells, faults, now)):
        return
    if incident and (same := [fault for fault in paged if fault.is_active and _began_together(fault, incident)]):
        _merge(incident, same[0], now)
        return
    quiet = "Another incident has paged for this agent." if paged else "" if lead.live else HISTORY
    series = lead.series
    is_unchanged = incident and (incident.cause, incident.explained) == (lead.description, series.explained)
    if incident and is_unchanged and (incident.paged_at or incident.is_snoozed_at(now) or quiet):
        return
    is_silence = condition.kind == SILENCE
    opened = open_condition(
        condition,
        f"{condition.worker} has gone silent" if is_silence else f"{condition.worker} is drifting",
        lead.description,
        now,
        since=_since(condition, spells),
        severity=Severity.MEDIUM if is_silence or (series.explanation and series.explanation.change) else Severity.LOW,
        link=series.get_absolute_url(),
        quiet_because=quiet,
    )
    Incident.objects.active().filter(pk=opened.pk).update(explained=series.explained)


def _merge(drift: Incident, fault: Incident, now: datetime) -> None:
    """It leaves `merged_into` unset, since the worker's next drift may have nothing to do with this fault."""
    # The fault is locked first, as in `page_fault`.
    with timeline.changing(fault), timeline.changing(drift):
        if fault.is_active and drift.is_active:
            timeline.hand_over_pages(drift, fault)
            timeline.close(drift, Resolution.MERGED, now, SYMPTOM.format(fault))


def _began_together(fault: Incident, drift: Incident) -> bool:
    return abs(fault.began_at - drift.began_at) < SAME_ONSET


def _since(condition: Condition, spells: list[Drift]) -> datetime:
    """The earliest change that a responder has not already resolved, if there is one."""
    incidents = Incident.objects.filter(project_id=condition.project_id, key=condition.key)
    resolved_at = incidents.values_list("resolved_at", flat=True).first()
    later = (spell.changed_at for spell in spells if resolved_at is None or spell.changed_at > resolved_at)
    return next(later, spells[0].changed_at)


def _faults_of(condition: Condition, spells: list[Drift]) -> list[Incident]:
    """The incidents that the drift may be a symptom of. If one has paged, the drift needs no page of its own."""
    incidents = Incident.objects.with_runs().filter(
        Q(resolved_at=None) | Q(resolved_at__gte=max(spell.changed_at for spell in spells)),
        project_id=condition.project_id,
        environment=condition.environment,
    )
    reached = incidents.only("state", "worker", "downstream", "paged_at", "began_at", "last_seen_at").order_by("pk")
    return [
        each
        for each in reached
        if condition.kind == DRIFT and spellings_among([each.worker, *each.downstream], condition.worker)
    ]


def _may_be_a_symptom(condition: Condition, spells: list[Drift], faults: list[Incident], now: datetime) -> bool:
    """Whether it is new, and the worker has had faults since the change which may yet page."""
    if condition.kind != DRIFT or now - max(spell.detected_at for spell in spells) >= WAIT_FOR_FAULT:
        return False
    if any(fault.last_seen_at >= spells[0].changed_at for fault in faults):
        return True
    # The turns that showed the drift may hold causes that have not been followed yet.
    followed = Cursor.objects.filter(project_id=condition.project_id).values_list("written_ns", flat=True).first()
    unfollowed = changed_causes({condition.project_id: followed or 0})
    workers = (cause.names["worker"] for cause in unfollowed if cause.names["environment"] == condition.environment)
    return bool(spellings_among(workers, condition.worker))
