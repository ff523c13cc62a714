"""Whether a resolved incident is fixed, and which versions the one named as its fix replaces."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from attribution.analysis.proportions import wilson_interval
from attribution.incidents.models import Incident
from attribution.incidents.queries.checked_runs import AroundFix, around_fix, way_of
from attribution.incidents.queries.incident_rows import IncidentRows
from attribution.incidents.queries.versions import SeenVersion, seen_versions
from attribution.web.formats import count

# A fault counts as fixed once the chance that all checked runs merely missed it is below this.
CHANCE = 0.05
MIN_CHECKED = 10

Answer = Literal["unknown", "too_early", "fixed", "back"]

# A fix may be named before it is deployed. If no run uses it within this time, new faults count again.
LONGEST_WAIT = timedelta(hours=1)
OFFERED = 8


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
    chosen = IncidentRows.of(incident)
    way = way_of(incident, chosen)
    counts = around_fix(chosen, way, incident.first_seen_at)
    needed = runs_needed(counts.matched_before, counts.checked_before)
    return Fix(*_answer(counts, needed, way.name), way.name, counts.runs, counts.checked, counts.matched, needed)


def runs_needed(matched: int, checked: int) -> int | None:
    """Assumes the low end of the former rate's interval, so that a fix is not confirmed too early."""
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


def objection(seen: Sequence[SeenVersion], dimension: str, fix: str, may_be_unseen: bool) -> str:
    """Why the name is probably mistyped, or "" if it can stand."""
    alike = [version.value for version in reversed(seen) if version.dimension == dimension]
    if fix in alike:
        return ""
    unknown = f"No run has used {named(dimension, fix)}."
    for version in reversed(seen):
        if re.search(rf"(?:^|[-_/:@ ]){re.escape(fix)}$", version.value, re.IGNORECASE):
            return f"{unknown} Did you mean {named(version.dimension, version.value)}?"
    return "" if may_be_unseen else f"{unknown} Seen: {', '.join(alike[:OFFERED]) or 'none of this kind'}."


def replaced_versions(seen: Sequence[SeenVersion], dimension: str, fix: str) -> list[str]:
    """The versions older than the fix, and all that failed, since a rollback's faulty version is newer than its fix."""
    alike = [version for version in seen if version.dimension == dimension]
    # A version that came after the last faulty one may be the fix under another name.
    last_faulty = max((index for index, version in enumerate(alike) if version.in_incident), default=0)
    place = next((index for index, version in enumerate(alike) if version.value == fix), last_faulty)
    return [
        f"{dimension}={version.value}"
        for index, version in enumerate(alike)
        if version.value != fix and (index < place or version.in_incident)
    ]


def never_arrived(incident: Incident, chosen: IncidentRows, last_fault_at: datetime) -> bool:
    """Whether the fault goes on, long after a fix was named that no run has used."""
    if incident.is_active or not (incident.replaced_versions and incident.fixed_at):
        return False
    return last_fault_at > incident.fixed_at + LONGEST_WAIT and not any(
        f"{version.dimension}={version.value}" == incident.fixed_in for version in seen_versions(chosen)
    )


def named(dimension: str, version: str) -> str:
    return f"{dimension.replace('_', ' ')} {version}"
