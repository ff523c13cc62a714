import numpy as np

from attribution.analysis.drift.detector import Assessment, Shift
from attribution.analysis.drift.fields import Kind
from attribution.analysis.drift.measures import amount, measure_named, share
from attribution.analysis.drift.sample import Floats
from attribution.analysis.drift.tracks import Aspect, Form, Track

KIND_WORDS = {
    Kind.NUMBER: "a number",
    Kind.LABEL: "a string",
    Kind.TEXT: "free text",
    Kind.BOOLEAN: "a boolean",
    Kind.LIST: "a list",
    Kind.OBJECT: "an object",
}
TRACK_TITLES = {
    Aspect.LEVEL: "Level",
    Aspect.SPREAD: "Outside its range",
    Aspect.OTHER_LABELS: "Other values",
    Aspect.RATE: "Rate",
    Aspect.MISSING: "Missing",
    Aspect.TYPE: "Other type",
}


def track_title(track: Track) -> str:
    return TRACK_TITLES.get(track.aspect) or f"“{track.label}”"


def typical(numbers: Floats) -> float:
    """The mean, with the outer 5% on each side drawn in, so that one wild value does not move it."""
    return float(np.clip(numbers, *np.quantile(numbers, [0.05, 0.95], method="nearest")).mean())


def describe_normal(found: Assessment) -> str:
    """A phrase, such as "about 0.5"."""
    expected, track = found.expectation(0), found.scale.tracks[0]
    if found.scale.form is Form.NUMBER:
        level = found.scale.low + expected.mean * (found.scale.high - found.scale.low)
        return f"about {amount(level, measure_named(found.name).unit)}"
    return f"“{track.label}” in {share(expected.mean)}" if track.aspect is Aspect.LABEL else share(expected.mean)


def describe_sensitivity(found: Assessment) -> str:
    change = found.smallest_change()
    if found.scale.form is Form.NUMBER:
        return f"±{amount(change, measure_named(found.name).unit)}"
    return f"{'+' if found.scale.form is Form.RATE else '±'}{change * 100:.2g} points".replace("1e+02", "100")


def describe_shift(found: Assessment, shift: Shift, worker: str) -> str:
    measure, track = measure_named(found.name), found.scale.tracks[shift.row]
    subject = f"{worker}'s {measure.title}"
    before, after = found.column[: min(shift.start, found.ladder.reference_end)], found.column[shift.start : shift.end]
    was = found.expectation(shift.row).mean
    now = float(found.ladder.stretch(np.array([shift.start]), np.array([shift.end]))[1][shift.row, 0])
    verb, shares = "rose" if now > was else "fell", f"in {share(now)} of turns, against {share(was)} before"
    match track.aspect:
        case Aspect.LEVEL:
            old, new = (
                amount(typical(part.numbers[part.holds(Kind.NUMBER)]), measure.unit) for part in (before, after)
            )
            return f"{subject} {verb} from {old} to {new}."
        case Aspect.SPREAD:
            usual = f"{amount(found.scale.low, measure.unit)} to {amount(found.scale.high, measure.unit)}"
            return f"{subject} is outside {usual} {shares}."
        case Aspect.RATE:
            return f"{subject} {verb} from {share(was)} to {share(now)}."
        case Aspect.LABEL:
            return f"{subject} is “{track.label}” {shares}."
        case Aspect.OTHER_LABELS:
            ranked = after.labels[after.holds(*found.scale.kinds)].ranked()
            others = [label for label, _ in ranked if label not in found.scale.labels]
            if len(others) == 1:
                return f"{subject} is “{others[0]}” {shares}."
            return f"{subject} has uncommon values{f', such as “{others[0]}”,' if others else ''} {shares}."
        case Aspect.MISSING:
            return f"{subject} is missing or null {shares}."
    strays = [kind for kind in KIND_WORDS if kind not in found.scale.kinds]
    stray = max(strays, key=lambda kind: int(after.holds(kind).sum()))
    return f"{subject} is {KIND_WORDS[stray]} instead of {KIND_WORDS[found.scale.kinds[0]]} {shares}."
