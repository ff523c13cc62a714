"""Every change to an incident is made under its lock, and saved together with its timeline entry."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from django.db import transaction

from attribution import extensions
from attribution.incidents.models import Change, Entry, Incident, Resolution, State

ENDINGS = (Change.RESOLVED, Change.WITHDRAWN, Change.MERGED)
NEWS = (Change.PAGED, Change.SEVERITY_RAISED, Change.ACKNOWLEDGED, *ENDINGS)
_ENDING_OF = {Resolution.WITHDRAWN: Change.WITHDRAWN, Resolution.MERGED: Change.MERGED}


@contextmanager
def changing(incident: Incident) -> Iterator[None]:
    """Reloads the incident under a lock, and saves it afterwards."""
    with transaction.atomic():
        incident.refresh_from_db(from_queryset=Incident.objects.select_for_update())
        yield
        incident.save()


def write(incident: Incident, change: Change, now: datetime, text: str = "", actor: str = "") -> Entry:
    # Channels hear only about incidents that have paged.
    announce = change in NEWS and incident.paged_at is not None
    incident.save()
    entry = incident.entries.create(
        at=now, change=change, actor=actor, text=text, severity=incident.severity, announce=announce
    )
    if announce:
        # Inside the change's transaction, so that its alerts are kept or lost together with it.
        extensions.extension(extensions.INCIDENT_CHANGED)(entry)
    return entry


def page(incident: Incident, now: datetime, reason: str) -> None:
    """Clears an earlier acknowledgement, which was given before the incident was worth a page."""
    if incident.state == State.ACKNOWLEDGED:
        incident.state, incident.acknowledged_at = State.REGRESSED if incident.fixed_at else State.OPEN, None
    incident.paged_at, incident.paging_reason = now, reason
    write(incident, Change.PAGED, now, reason)


def hand_over_pages(giver: Incident, taker: Incident) -> None:
    """Call it before the giver is closed, or closing it would end alerts that the taker still needs."""
    extensions.extension(extensions.PAGE_HANDED_OVER)(giver, taker)


def take_over_page(taker: Incident, giver: Incident, now: datetime, reason: str) -> None:
    """The taker inherits the giver's page, snooze and acknowledgement, so nobody is paged twice."""
    hand_over_pages(giver, taker)
    taker.paged_at, taker.paging_reason = giver.paged_at, reason
    taker.snoozed_until = giver.snoozed_until
    if answered_at := giver.acknowledged_at or taker.acknowledged_at:
        taker.state, taker.acknowledged_at = State.ACKNOWLEDGED, answered_at
    write(taker, Change.PAGED, now, f"{reason} It takes over the alert for {giver}, which is not sent twice.")


def close(incident: Incident, resolution: Resolution, now: datetime, text: str = "", actor: str = "") -> None:
    incident.state, incident.resolution, incident.resolved_at = State.RESOLVED, resolution, now
    incident.snoozed_until = incident.review_at = None
    if incident.has_ended:
        incident.fixed_at = now
    write(incident, _ENDING_OF.get(resolution, Change.RESOLVED), now, text, actor)


def reopen(incident: Incident, change: Change, now: datetime, text: str = "", actor: str = "") -> None:
    """Its earlier page no longer counts, so the policy decides afresh whether to page."""
    incident.state = State.REGRESSED if change is Change.REGRESSED else State.OPEN
    incident.opened_at, incident.resolution, incident.paging_reason = now, "", ""
    incident.paged_at = incident.acknowledged_at = incident.resolved_at = incident.described_at = None
    write(incident, change, now, text, actor)
