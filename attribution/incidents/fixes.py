"""Whether a resolved incident is fixed, as far as the runs since can show."""

import math
from dataclasses import dataclass
from typing import Literal

from attribution.analysis.proportions import wilson_interval
from attribution.incidents.models import Incident
from attribution.incidents.queries.checking import AroundFix, around_fix, way_of
from attribution.incidents.queries.incident_rows import IncidentRows
from attribution.web.formats import count

# That so many checked runs would all miss a fault which is still there.
CHANCE = 0.05
MIN_CHECKED = 10

Answer = Literal["unknown", "too_early", "fixed", "back"]


@dataclass(frozen=True, slots=True)
class Fix:
    answer: Answer
    summary: str
    checked_by: str  # guard, contract, rules or outcome
    runs: int
    checked: int
    matched: int
    needed: int | None  # Checked runs with no match. None where the runs that showed its former rate are gone.

    @property
    def label(self) -> str:
        return {"unknown": "Unknown", "too_early": "Too early to say", "fixed": "Yes", "back": "No"}[self.answer]


def fix_of(incident: Incident) -> Fix | None:
    """None until it has been resolved as fixed or recovered."""
    if not (incident.fixed_at and incident.has_runs) or incident.merged_into_id:
        return None
    way = way_of(incident)
    counts = around_fix(IncidentRows.of(incident), way, incident.first_seen_at)
    needed = runs_needed(counts.matched_before, counts.checked_before)
    return Fix(*_answer(counts, needed, way.name), way.name, counts.runs, counts.checked, counts.matched, needed)


def runs_needed(matched: int, checked: int) -> int | None:
    """It takes the lowest rate that the runs before the fix allow."""
    rate = wilson_interval(matched, checked)[0]
    return max(MIN_CHECKED, math.ceil(math.log(CHANCE) / math.log1p(-rate))) if rate else None


def _answer(counts: AroundFix, needed: int | None, way: str) -> tuple[Answer, str]:
    checked = f"{count(counts.checked)} checked run{'s' * (counts.checked != 1)}"
    if counts.matched:
        return "back", f"The fault is in {count(counts.matched)} of {checked} since it was resolved."
    if not counts.runs:
        return "unknown", "No run has arrived since it was resolved."
    if not counts.checked:
        why = {
            "outcome": "Without a guard, this fault shows only in runs that someone judges.",
            "guard": "None gave its guard anything to judge.",
        }.get(way, "None was recorded fully enough.")
        return "unknown", f"No run since it was resolved could be checked. {why}"
    if needed is None:
        return "too_early", f"No match in {checked}, but the runs that showed how often it happened are gone."
    if counts.checked < needed:
        return "too_early", f"No match in {checked}. At its former rate, it takes {count(needed)} to tell."
    return "fixed", f"No match in {checked}. At its former rate, {count(needed)} would almost surely have had one."
