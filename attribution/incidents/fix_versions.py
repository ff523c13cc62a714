"""The version that a responder names as the fix: whether it exists, and which others it replaces."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta

from attribution.incidents.models import Incident
from attribution.incidents.queries.incident_rows import IncidentRows
from attribution.incidents.queries.versions import SeenVersion, seen_versions

# A fix may be named before it is deployed. One that no run has used by then excuses no further fault.
LONGEST_WAIT = timedelta(hours=1)
OFFERED = 8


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
    """Those that appeared before the fix, and those that failed: after a rollback, the faulty one is the newer."""
    alike = [version for version in seen if version.dimension == dimension]
    # A version that came after the last faulty one may be the fix, under another name than it was given.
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
