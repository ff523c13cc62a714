"""A silence holds pages back for a while. What is still unanswered afterwards goes out then."""

from datetime import datetime, timedelta

from django.core.exceptions import ValidationError
from django.db import transaction

from attribution.alerts.announcing import drop_follow_ups, pages
from attribution.alerts.models import PAGES, Channel, Delivery, Silence, Status
from attribution.alerts.routing import is_silenced
from attribution.incidents.models import Incident, State

LONGEST = timedelta(days=90)


def start(silence: Silence, now: datetime) -> None:
    if silence.ends_at <= max(silence.starts_at, now):
        raise ValidationError("A silence must end in the future, and after it starts.")
    if silence.ends_at - silence.starts_at > LONGEST:
        raise ValidationError(f"A silence can last {LONGEST.days} days at most.")
    silence.save()


def end(silence: Silence, now: datetime) -> None:
    silence.starts_at, silence.ends_at = min(silence.starts_at, now), min(silence.ends_at, now)
    silence.save()


def hold(channel: Channel, now: datetime) -> None:
    """Holds back pages that were already queued when a silence or snooze began. Call only from the channel's sender."""
    waiting = channel.deliveries.filter(status=Status.WAITING)
    paging = Incident.objects.filter(pk__in=waiting.filter(event__in=PAGES).values("incident"))
    if not Silence.objects.filter(project_id=channel.project_id, ends_at__gt=now).exists():
        paging = paging.filter(snoozed_until__gt=now)
    for incident_id in [each.pk for each in paging if _is_held(each, now)]:
        with transaction.atomic():
            for incident in Incident.objects.select_for_update().filter(pk=incident_id):
                if incident.state in (State.OPEN, State.REGRESSED):
                    pages(incident).filter(channel=channel, status=Status.WAITING).update(status=Status.SILENCED)
                # Pages still waiting belong to answered incidents, so drop them.
                waiting.filter(incident=incident, event__in=PAGES).update(status=Status.DROPPED)
                drop_follow_ups(incident, channel)


def release(now: datetime) -> None:
    held = Incident.objects.active().filter(pk__in=Delivery.objects.filter(status=Status.SILENCED).values("incident"))
    for incident_id in [each.pk for each in held if not _is_held(each, now)]:
        with transaction.atomic():
            for incident in Incident.objects.select_for_update().filter(pk=incident_id):
                pages(incident).filter(status=Status.SILENCED).update(status=Status.WAITING, queued_at=now, due_at=now)


def _is_held(incident: Incident, now: datetime) -> bool:
    return incident.is_snoozed_at(now) or is_silenced(incident, now)
