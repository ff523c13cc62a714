"""What a rule would have sent, had it existed."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby

from attribution.alerts.models import Rule
from attribution.alerts.routing import applies
from attribution.incidents.models import Change, Entry, Incident

HISTORY = timedelta(days=30)


@dataclass(slots=True)
class Page:
    incident: Incident
    paged_at: datetime
    severity: str
    matched_at: datetime | None = None
    answered_at: datetime | None = None
    escalated: bool = False

    @property
    def matched(self) -> bool:
        return self.matched_at is not None


def replay(rule: Rule, escalates: bool, now: datetime) -> list[Page]:
    """Every page of the project, newest first. The rule need not be saved."""
    entries = Entry.objects.filter(incident__project_id=rule.project_id, announce=True, at__gte=now - HISTORY)
    found: list[Page] = []
    for incident, own in groupby(entries.select_related("incident").order_by("incident", "id"), lambda e: e.incident):
        page = None
        for entry in own:
            if entry.change == Change.PAGED:
                found.append(page := Page(incident, entry.at, entry.severity))
            if page and entry.change not in (Change.PAGED, Change.SEVERITY_RAISED):
                page.answered_at = page.answered_at or entry.at
            elif page and not page.matched:
                page.severity = entry.severity
                page.matched_at = entry.at if applies(rule, incident, entry.severity) else None
    patience = timedelta(minutes=rule.escalate_after_minutes)
    for page in found:
        if escalates and page.matched_at:
            page.escalated = (page.answered_at or now) - page.matched_at >= patience
    return sorted(found, key=lambda page: page.paged_at, reverse=True)
