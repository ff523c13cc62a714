"""Converts a shift in any measure to a `Symptom`, against which changes are tested."""

import numpy as np

from attribution.analysis.drift.detector import Assessment
from attribution.analysis.drift.fields import Kind
from attribution.analysis.drift.ladder import contrast
from attribution.analysis.drift.measures import amount, measure_named, share
from attribution.analysis.drift.sample import Flags, Floats, Sample
from attribution.analysis.drift.state_text import typical
from attribution.analysis.drift.tracks import Aspect, Form, Scale, fit_scale
from attribution.analysis.lineage.attribution import LEAST_EVIDENCE, Symptom, steepest_rise

LEAST_TURNS_BEFORE = 10


def symptom_of_drift(found: Assessment) -> Symptom | None:
    if (shift := found.shift) is None:
        return None
    turns = found.counted[shift.row] & (np.arange(len(found.sample)) < shift.end)
    return _symptom(found.name, found.sample, found.scale, shift.row, turns, shift.start)


def symptom_since(name: str, sample: Sample, since: float) -> Symptom | None:
    """None unless the measure shifted. For a rate, the split is found from the turns, not from `since`."""
    split = sample.place(since)
    if name not in sample.columns or len(sample) <= LEAST_TURNS_BEFORE:
        return None
    column = sample.columns[name]
    if (scale := fit_scale(name, column[: max(split, LEAST_TURNS_BEFORE)])) is None:
        return None
    values, counted = scale.read(column)
    if scale.form is Form.RATE:
        split = steepest_rise(values[0])
    evidence = contrast(
        *_totals(values[:, :split], counted[:, :split]), *_totals(values[:, split:], counted[:, split:])
    )
    row = int(evidence.argmax())
    symptom = _symptom(name, sample, scale, row, counted[row], split)
    if symptom is None or (scale.form is Form.RATE and symptom.shift < 0):
        return None
    places = np.arange(len(symptom.values))
    return symptom if symptom.fit(places >= symptom.split, places >= 0) >= LEAST_EVIDENCE else None


def _totals(values: Floats, counted: Flags) -> tuple[Floats, Floats]:
    counts = counted.sum(axis=1).astype(float)
    return counts, values.sum(axis=1) / np.maximum(counts, 1)


def _symptom(name: str, sample: Sample, scale: Scale, row: int, turns: Flags, split: int) -> Symptom | None:
    kept = sample.only(name)[turns]
    column, split = kept.columns[name], int(turns[:split].sum())
    values = scale.read(column)[0][row]
    if not 0 < split < len(kept) or values[:split].mean() == values[split:].mean():
        return None

    def describe(group: Flags) -> str:
        if scale.tracks[row].aspect is Aspect.LEVEL:
            return amount(typical(column.numbers[group & column.holds(Kind.NUMBER)]), measure_named(name).unit)
        return share(float(values[group].mean()))

    return Symptom(kept, values, split, describe)
