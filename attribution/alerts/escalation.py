"""Tells more people, or the same ones again, when nobody has acknowledged an incident."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Prefetch, Q

from attribution.alerts.announcing import pages, queue
from attribution.alerts.models import LONGEST_ESCALATION, PAGES, Channel, Delivery, Event, Status
from attribution.alerts.routing import Routes, is_silenced
from attribution.incidents.models import Incident

REMIND_AFTER = timedelta(minutes=30)


def escalate(now: datetime) -> None:
    lately = now - 2 * LONGEST_ESCALATION
    released = Delivery.objects.filter(queued_at__gt=lately, event__in=PAGES).values("incident")
    candidates = Incident.objects.unacknowledged().filter(
        Q(paged_at__gt=lately) | Q(snoozed_until__gt=lately) | Q(pk__in=released)
    )
    sent = Prefetch("deliveries", Delivery.objects.filter(event__in=PAGES).select_related("channel"))
    for project_id in set(Channel.objects.values_list("project_id", flat=True)):
        if not (incidents := list(candidates.filter(project_id=project_id).prefetch_related(sent))):
            continue
        routes = Routes(project_id)
        for incident in incidents:
            earlier = [page for page in incident.deliveries.all() if page.episode == incident.opened_at]
            if _overdue(incident, earlier, routes, now) and not is_silenced(incident, now):
                _escalate(incident.pk, routes, now)


def _escalate(incident_id: int, routes: Routes, now: datetime) -> None:
    # Check again under the row lock: a person or another worker may have acted meanwhile.
    with transaction.atomic():
        for incident in Incident.objects.unacknowledged().select_for_update().filter(pk=incident_id):
            queue(incident, Event.ESCALATED, _overdue(incident, list(pages(incident)), routes, now), now)


def _overdue(incident: Incident, earlier: list[Delivery], routes: Routes, now: datetime) -> set[Channel]:
    if any(page.status == Status.SILENCED for page in earlier):
        return set()
    # The clock starts when somebody could first have known: after any silence or snooze.
    first_told = min((page.queued_at for page in earlier if page.event != Event.ESCALATED), default=None)
    waited = now - max(moment for moment in (incident.paged_at, incident.snoozed_until, first_told) if moment)
    steps = [
        (timedelta(minutes=rule.escalate_after_minutes), channel)
        for rule in routes.rules_for(incident)
        for channel in rule.escalate_to.all()
    ]
    reminders = [(REMIND_AFTER, page.channel) for page in earlier if not page.channel.is_pager]
    done = {page.channel for page in earlier if page.event == Event.ESCALATED}
    return {channel for delay, channel in steps or reminders if waited >= delay} - done
