"""Chooses a channel's next message. In a storm, that is a summary of all that waits."""

from datetime import datetime, timedelta

from django.db.models import Case, Exists, OuterRef, QuerySet, When

from attribution.alerts.messages import Message
from attribution.alerts.models import PAGES, Channel, Delivery, Event, Kind, Status
from attribution.incidents.models import Severity

STORM_WINDOW = timedelta(minutes=10)
MESSAGES_FOR_PEOPLE, MESSAGES_FOR_PROGRAMS = 10, 100
SUMMARY_EVERY = timedelta(seconds=30)
SUMMARY_SIZE = 500

NEWS = (Event.ACKNOWLEDGED, Event.RESOLVED)
_SEVERITY_RANK = Case(*(When(incident__severity=severity, then=severity.rank) for severity in Severity))


def due(now: datetime) -> QuerySet[Delivery]:
    """An incident's messages to one channel keep their order, so an end never overtakes its page."""
    waiting = Delivery.objects.filter(status=Status.WAITING)
    earlier = Delivery.objects.filter(incident=OuterRef("incident"), channel=OuterRef("channel"), pk__lt=OuterRef("pk"))
    ready = waiting.filter(due_at__lte=now, channel__resting_until__lte=now)
    return ready.exclude(Exists(earlier.filter(status=Status.WAITING)))


def next_message(channel: Channel, now: datetime) -> Message | None:
    # Pages have their own rate limit, so that resolving many incidents never delays a page.
    for events in (PAGES, NEWS):
        waiting = due(now).filter(channel=channel, event__in=events).select_related("incident__project", "entry")
        # Fewest attempts first: a message that the receiver will never take must not block the rest.
        ordered = waiting.order_by("attempt_count", _SEVERITY_RANK.desc(), "id")
        room = _room(channel, events, now)
        if channel.is_pager and room and (first := ordered.first()):
            # A summary whose reply was lost may have opened an alert, so it is retried whole and joins no other.
            ordered, room = ordered.filter(summary_id=first.summary_id), SUMMARY_SIZE if first.summary_id else room
        if deliveries := list(ordered[:room]):
            deliveries.sort(key=lambda each: -Severity(each.incident.severity).rank if each.incident else 0)
            return Message(channel, deliveries)
    return None


def _room(channel: Channel, events: tuple[Event, ...], now: datetime) -> int:
    """How many deliveries the next message may carry."""
    if channel.is_pager and events == NEWS:
        return 1  # Each resolution closes its own alert, and wakes nobody.
    lately = channel.deliveries.filter(event__in=events, delivered_at__gt=now - STORM_WINDOW)
    # Deliveries in one summary share `delivered_at`, so this counts messages.
    sent = lately.order_by().values("delivered_at").distinct().count()
    allowed = MESSAGES_FOR_PROGRAMS if channel.kind == Kind.WEBHOOK else MESSAGES_FOR_PEOPLE
    if sent < allowed:
        return 1
    return SUMMARY_SIZE if sent == allowed or not lately.filter(delivered_at__gt=now - SUMMARY_EVERY).exists() else 0
