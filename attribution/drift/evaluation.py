"""Brings a worker's series up to date with its turns. Safe to run twice, and to stop at any point."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime

from django.db import transaction
from django.db.models import QuerySet

from attribution import trace_store
from attribution.analysis.compliance import NO_CONTRACT_DRIFT
from attribution.analysis.drift.detector import with_early_change
from attribution.analysis.drift.measures import BUILT_IN, TRAFFIC, VIOLATION_RATE, WATCHED
from attribution.analysis.drift.sample import DAY, Sample
from attribution.analysis.findings import ViolationType
from attribution.contracts.books import contract_book
from attribution.drift import queries
from attribution.drift.models import Drift, Ending, Series, State, Watch
from attribution.drift.readings import (
    Reading,
    Spell,
    assess_series,
    has_lost_reference,
    moment,
    open_drift,
    read_series,
    read_without_reference,
)
from attribution.drift.silence import read_traffic
from attribution.jobs.leases import lease
from attribution.lineage.queries.samples import Stretch, Subject, common_fields, history_around, read_sample
from ingest.records import DRIFT_REPORTER, REPORTER_KEY, Records
from ingest.violations import MAX_LABEL_CHARS, violation_event

MAX_FIELD_SERIES = 24
# More are read than watched, since some turn out to be ids or names.
MAX_FIELDS_READ = 32
NO_FIGURES = {
    "normal": "",
    "smallest_change": "",
    "turns_needed": 0,
    "window_turns": 0,
    "window_seconds": 0,
    "trend": [],
    "explained": None,
}


def subject_of(owner: Watch | Series) -> Subject:
    return Subject(owner.project_id, owner.worker, owner.environment)


@contextmanager
def holding(watch: Watch) -> Iterator[None]:
    """Keeps an evaluation from overwriting what a responder has just accepted."""
    with lease(f"drift-project-{watch.project_id}", wait=True):
        yield


def evaluate(watch: Watch, now: datetime) -> None:
    with holding(watch):
        stored = {series.field: series for series in series_of(watch).prefetch_related("drifts")}
        # Versions are needed only to explain a drift, which most workers do not have.
        for versions in (True,) if any(series.explained for series in stored.values()) else (False, True):
            sample = _read(watch, stored, versions)
            readings = list(_readings(watch, stored, sample, now))
            if not any("explained" in reading.figures for _, reading in readings):
                break
        readings = [(series, _mark_history(watch, series, reading, sample)) for series, reading in readings]
        with transaction.atomic():
            # A spell that has ended is left out of the next reading, which may then find another spell.
            again = any(reading.spell and reading.spell.ended_at for _, reading in readings)
            _store(readings, now)
            if gone := stored.keys() - {series.field for series, _ in readings}:
                series_of(watch).filter(field__in=gone).delete()
            watch.due_at, watch.evaluated_at = now if again else None, now
            watch.first_turn_at = moment(sample.times[0]) if len(sample) else None
            watch.last_turn_at = moment(sample.times[-1]) if len(sample) else None
            watch.save(update_fields=["due_at", "evaluated_at", "first_turn_at", "last_turn_at", "silent_at"])
        if drifting := [series for series, reading in readings if reading.state is State.DRIFTING]:
            for drift in Drift.objects.filter(series__in=drifting, series__muted=False, recorded=False, ended_at=None):
                record_drift(drift, subject_of(watch), sample.times[-1])


def series_of(watch: Watch) -> QuerySet[Series]:
    return Series.objects.filter(project_id=watch.project_id, environment=watch.environment, worker=watch.worker)


def stretches_for(subject: Subject, watched: Iterable[Series]) -> list[Stretch]:
    """Includes the turns before each open drift, since they stay its reference while it lasts."""
    changes = [series.changed_at.timestamp() for series in watched if series.changed_at and series.field != TRAFFIC]
    return history_around(subject, min(changes, default=None))


def _read(watch: Watch, stored: dict[str, Series], versions: bool) -> Sample:
    subject = subject_of(watch)
    stretches = stretches_for(subject, stored.values())
    # Fields that are already watched keep their places.
    fields = dict.fromkeys([*stored, *common_fields(subject, stretches, MAX_FIELDS_READ)])
    names = [*WATCHED, *[name for name in fields if name not in BUILT_IN][:MAX_FIELDS_READ]]
    return read_sample(subject, stretches, names, versions)


def _readings(
    watch: Watch, stored: dict[str, Series], sample: Sample, now: datetime
) -> Iterator[tuple[Series, Reading]]:
    def series_for(field: str) -> Series:
        new = Series(project_id=watch.project_id, environment=watch.environment, worker=watch.worker, field=field)
        return stored.get(field, new)

    watch.silent_at = None
    if not len(sample):
        for series in stored.values():
            if current := open_drift(_drifts(series)):
                yield series, read_without_reference(series, current)
        return
    reading, watch.silent_at = read_traffic(watch, traffic := series_for(TRAFFIC), sample, now)
    yield traffic, reading
    room = MAX_FIELD_SERIES
    has_new_history = _has_new_history(watch, sample)
    for series in map(series_for, sample.columns):
        if (current := open_drift(_drifts(series))) and has_lost_reference(current, sample):
            room -= series.field not in BUILT_IN
            yield series, read_without_reference(series, current)
        elif series.field == VIOLATION_RATE and sample.unjudged:
            yield series, Reading(State.LEARNING, f"No contract has judged {watch.worker}'s turns yet.")
        elif room > 0 and (found := assess_series(series, _drifts(series), sample)):
            room -= series.field not in BUILT_IN
            yield series, read_series(series, with_early_change(found) if has_new_history else found, now)
        elif series.normal_since and sample.times[0] < series.normal_since.timestamp():
            # The series is kept while its old values are still read, or the accepted change would be reported again.
            yield series, Reading(State.STABLE, f"{watch.worker}'s {series.title} no longer holds numbers or labels.")


def _has_new_history(watch: Watch, sample: Sample) -> bool:
    return watch.first_turn_at is None or bool(sample.times[0] < watch.first_turn_at.timestamp() - DAY)


def _mark_history(watch: Watch, series: Series, reading: Reading, sample: Sample) -> Reading:
    """Marks a new drift as not live if its turns were imported, or if only late history made them stand out."""
    if not (spell := reading.spell) or not spell.live or open_drift(_drifts(series)):
        return reading
    was_seen = watch.last_turn_at is not None and spell.changed_at <= watch.last_turn_at
    if (was_seen and _has_new_history(watch, sample)) or queries.is_mostly_imported(
        subject_of(watch), spell.changed_at.timestamp() - 1
    ):
        return replace(reading, spell=replace(spell, live=False))
    return reading


def _drifts(series: Series) -> list[Drift]:
    return list(series.drifts.all()) if series.pk else []


def _store(readings: list[tuple[Series, Reading]], now: datetime) -> None:
    open_drifts = [open_drift(_drifts(series)) for series, _ in readings]
    for series, reading in readings:
        spell = reading.spell
        series.state, series.description = reading.state, reading.description
        series.changed_at = spell.changed_at if spell and not spell.ended_at else None
        for name, value in (NO_FIGURES | reading.figures).items():
            setattr(series, name, value)
    Series.objects.bulk_create(
        [series for series, _ in readings],
        update_conflicts=True,
        unique_fields=["id"],
        update_fields=["state", "description", "changed_at", *NO_FIGURES],
    )
    for (series, reading), current in zip(readings, open_drifts, strict=True):
        if spell := reading.spell:
            _store_spell(current or Drift(series=series, detected_at=now, live=spell.live), spell)
        elif current:
            current.ended_at, current.ending = now, Ending.RECOVERED if series.field == TRAFFIC else Ending.FADED
            current.save()


def _store_spell(drift: Drift, spell: Spell) -> None:
    drift.changed_at, drift.description = spell.changed_at, spell.description
    if spell.ended_at:
        drift.ended_at, drift.ending = spell.ended_at, Ending.RECOVERED
    drift.save()


def record_drift(drift: Drift, subject: Subject, turn_time: float) -> None:
    """Stores a `drift_detected` violation on the turn that completed the evidence."""
    if turn := queries.turn_at(subject, turn_time):
        now_ns = time.time_ns()
        contracts = contract_book(subject.project_id).for_worker(subject.worker, now_ns)
        report = turn | {
            "event_id": f"drift-{drift.pk}-{drift.detected_at.timestamp():.0f}",
            "contract_id": contracts[0].id if contracts else NO_CONTRACT_DRIFT,
            "worker_id": subject.worker,
            "violation_type": ViolationType.DRIFT_DETECTED.value,
            REPORTER_KEY: DRIFT_REPORTER,
            "field": drift.series.field,
        }
        fields = {name: value[:MAX_LABEL_CHARS] for name, value in report.items()} | {"message": drift.description}
        event = violation_event(fields, min(round(turn_time * 1e9), now_ns))
        trace_store.writer().write(subject.project_id, Records([], [event]), imported=not drift.live)
    Drift.objects.filter(pk=drift.pk).update(recorded=True)
