"""Incidents that have no runs, such as stalled ingest. Whoever watches the condition opens and clears it."""

from dataclasses import dataclass
from datetime import datetime

from django.db import transaction

from attribution.incidents import timeline
from attribution.incidents.causes import cause_key
from attribution.incidents.models import Change, Incident, Resolution, Severity, Source
from attribution.incidents.owners import refresh_owner


@dataclass(frozen=True, slots=True)
class Condition:
    """Conditions with the same key share one incident."""

    project_id: int
    kind: str  # In snake case.
    subject: str = ""
    environment: str = ""
    worker: str = ""
    contract: str = ""
    source: Source = Source.CONDITION

    @property
    def key(self) -> int:
        return cause_key(self.environment, self.worker, self.contract, self.kind, self.subject)


def open_condition(
    condition: Condition,
    title: str,
    cause: str,
    now: datetime,
    *,
    since: datetime | None = None,
    severity: Severity = Severity.HIGH,
    link: str = "",
    quiet_because: str = "",
) -> Incident:
    """Pages once however often it is called, and not at all with `quiet_because`. A later rise is announced.

    Once a responder has resolved it, the incident regresses only if the condition began (`since`) after that.
    """
    since = since or now
    with transaction.atomic():
        names = ("kind", "subject", "environment", "worker", "contract", "source")
        times = {"first_seen_at": since, "last_seen_at": now, "opened_at": now, "began_at": since}
        incident, is_new = Incident.objects.get_or_create(
            project_id=condition.project_id,
            key=condition.key,
            defaults={name: getattr(condition, name) for name in names} | times,
        )
        with timeline.changing(incident):
            is_straggler = incident.resolved_at is not None and since <= incident.resolved_at
            if incident.merged_into_id or (is_straggler and incident.resolution == Resolution.FIXED):
                return incident
            incident.title, incident.cause, incident.link = title, cause, link
            incident.last_seen_at = now
            # After a page the severity only rises, so that a fluctuating one is announced once.
            is_worse = severity.rank > Severity(incident.severity).rank
            if is_worse or not (incident.is_active and incident.paged_at):
                incident.severity = severity
            refresh_owner(incident)
            if is_new:
                timeline.write(incident, Change.OPENED, now)
            elif not incident.is_active:
                incident.began_at = since
                was_muted = incident.resolution == Resolution.MUTED
                timeline.reopen(incident, Change.REOPENED if was_muted else Change.REGRESSED, now)
            if incident.paged_at is None:
                incident.paging_reason = quiet_because
                if not (quiet_because or incident.is_snoozed_at(now)):
                    timeline.page(incident, now, cause)
            elif is_worse:
                timeline.write(incident, Change.SEVERITY_RAISED, now, cause)
    return incident


def clear_condition(
    condition: Condition, now: datetime, text: str = "", resolution: Resolution = Resolution.RECOVERED, actor: str = ""
) -> None:
    """Cheap to call often: with no active incident, it costs one read."""
    for incident in Incident.objects.active().filter(project_id=condition.project_id, key=condition.key):
        with timeline.changing(incident):
            if incident.is_active:
                timeline.close(incident, resolution, now, text, actor)
