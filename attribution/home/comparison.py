"""A measure of this period against the period before."""

from dataclasses import dataclass

from attribution.analysis.proportions import chance_of_rise
from attribution.explore.measures import Figures, Measure
from attribution.web import formats

# With three shares tested in both directions, a false arrow appears about once in thirty periods.
CHANCE = 0.005


@dataclass(frozen=True, slots=True)
class Movement:
    text: str
    tone: str = "neutral"  # Only a share that moved beyond chance is good or bad.


def movement(measure: Measure, now: Figures, before: Figures, whole_before: bool) -> Movement:
    """`whole_before` is false when the chosen runs began during the period before, so that its sums are short."""
    value, earlier = measure.of(now), measure.of(before)
    if not before.runs:
        return Movement("")
    if earlier is None:
        return Movement("unknown before")
    was = f"was {measure.text(before)}"
    if measure.adds_up and not whole_before:
        return Movement(f"{was} (partial)")
    if value is None or measure.is_floor(now) or measure.is_floor(before) or measure.text(now) == measure.text(before):
        return Movement(was)
    arrow = "↑" if value > earlier else "↓"
    if measure.counted:
        lower, higher = (before, now) if value > earlier else (now, before)
        if chance_of_rise(*measure.counts(lower), *measure.counts(higher)) >= CHANCE:
            return Movement(was)
        return Movement(f"{arrow} from {measure.text(before)}", "bad" if value > earlier else "good")
    size = f"{formats.percent(abs(value / earlier - 1), 0)} " if earlier else ""
    return Movement(f"{arrow} {size}from {measure.text(before)}")
