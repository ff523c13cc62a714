"""What a worker's turns say about one series, before anything is stored."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import msgspec
import numpy as np

from attribution.analysis.drift import state_text
from attribution.analysis.drift.detector import TURNS_TO_LEARN, Assessment, assess
from attribution.analysis.drift.ladder import LEAST_REFERENCE
from attribution.analysis.drift.sample import Sample
from attribution.analysis.lineage.attribution import explain
from attribution.analysis.lineage.symptoms import symptom_of_drift
from attribution.drift.models import Drift, Series, State
from attribution.web.formats import duration

TREND_POINTS = 30
LIVE_SECONDS = 3600


@dataclass(frozen=True, slots=True)
class Spell:
    changed_at: datetime
    description: str
    live: bool
    ended_at: datetime | None = None


@dataclass(frozen=True, slots=True)
class Reading:
    state: State
    description: str
    spell: Spell | None = None
    figures: dict[str, Any] = field(default_factory=dict)  # Further columns of the series.


def moment(time: float) -> datetime:
    return datetime.fromtimestamp(time, UTC)


def open_drift(drifts: list[Drift]) -> Drift | None:
    return next((drift for drift in drifts if drift.ended_at is None), None)


def assess_series(series: Series, drifts: list[Drift], sample: Sample) -> Assessment | None:
    """Leaves out the turns from before an accepted change and from recovered drifts, since they are not normal."""
    sample = sample.only(series.field)
    kept = np.ones(len(sample), bool)
    if series.normal_since:
        kept[: sample.place(series.normal_since.timestamp())] = False
    for drift in drifts:
        if drift.recovered_at:
            kept[sample.place(drift.changed_at.timestamp()) : sample.place(drift.recovered_at.timestamp())] = False
    current = open_drift(drifts)
    return assess(
        series.field, sample if kept.all() else sample[kept], current.changed_at.timestamp() if current else None
    )


def has_lost_reference(drift: Drift, sample: Sample) -> bool:
    """Whether the turns from before the drift have since been deleted, as a retention does."""
    return sample.place(drift.changed_at.timestamp()) < LEAST_REFERENCE


def read_without_reference(series: Series, drift: Drift) -> Reading:
    """Keeps the drift open until it is accepted, since without a reference no recovery can be seen."""
    description = f"{drift.description} The turns from before that are gone, so this stands until it is accepted."
    figures = {"normal": series.normal, "trend": series.trend, "explained": series.explained}
    figures |= {"window_turns": series.window_turns, "window_seconds": series.window_seconds}
    return Reading(State.DRIFTING, description, Spell(drift.changed_at, drift.description, drift.live), figures)


def read_series(series: Series, found: Assessment, now: datetime) -> Reading:
    window, subject = found.window(), f"{series.worker}'s {series.title}"
    figures: dict[str, Any] = {"window_turns": window.turns, "window_seconds": window.seconds, "trend": _trend(found)}
    if found.needed:
        return Reading(State.LEARNING, _learning(subject, found), figures=figures | {"turns_needed": found.needed})
    figures |= {"normal": state_text.describe_normal(found), "smallest_change": state_text.describe_sensitivity(found)}
    steady = f"{subject} is steady: {figures['normal']}."
    if (shift := found.shift) is None:
        return Reading(State.STABLE, steady, figures=figures)
    times, description = found.sample.times, state_text.describe_shift(found, shift, series.worker)
    if not found.is_drifting:
        spell = Spell(moment(times[shift.start]), description, False, moment(times[shift.end]))
        return Reading(State.STABLE, steady, spell, figures)
    if symptom := symptom_of_drift(found):
        figures["explained"] = msgspec.to_builtins(explain(series.worker, symptom))
    changed_at = moment(times[shift.start])
    # The earlier time of the change is kept, since the turn that gave it may have left the sample.
    if series.changed_at and found.sample.place(series.changed_at.timestamp()) == shift.start:
        changed_at = series.changed_at
    spell = Spell(changed_at, description, bool(now.timestamp() - times[-1] < LIVE_SECONDS))
    return Reading(State.DRIFTING, description, spell, figures)


def _learning(subject: str, found: Assessment) -> str:
    have, times = TURNS_TO_LEARN - found.needed, found.sample.times
    wait = (times[-1] - times[0]) / max(have - 1, 1) * found.needed
    pace = f", about {duration(wait)} at its pace so far" if have >= 10 and wait >= 60 else ""
    return f"Learning {subject}: {found.needed} more turn{'s' * (found.needed > 1)} needed{pace}."


def _trend(found: Assessment) -> list[float]:
    """Means over equal numbers of turns, reaching twice as far back as a drift does."""
    size = len(found.sample)
    first = max(size - max(3 * (size - found.shift.start), 240), 0) if found.shift else 0
    edges = np.linspace(first, size, min(TREND_POINTS, (size - first) // 4 + 1) + 1).astype(np.intp)
    counts, means = (rows[found.row] for rows in found.ladder.stretch(edges[:-1], edges[1:]))
    return [round(float(mean), 3) for mean in means[counts > 0]]
