"""Tells more people, or the same ones again, when nobody has acknowledged an incident."""

from datetime import datetime, timedelta
from itertools import pairwise

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Prefetch, Q

from attribution.alerts.announcing import drop_follow_ups, pages, queue
from attribution.alerts.models import LONGEST_ESCALATION, PAGES, Channel, Delivery, Event, Rule, Silence, Status
from attribution.alerts.routing import Routes, applies, is_silenced, selects
from attribution.incidents.models import Change, Entry, Incident, State

REMIND_AFTER = timedelta(minutes=30)
STARTS_OF_WAIT = (Change.PAGED, Change.SEVERITY_RAISED, Change.SNOOZE_ENDED)


def escalate(now: datetime) -> None:
    lately = now - 2 * LONGEST_ESCALATION
    released = Delivery.objects.filter(queued_at__gt=lately, event__in=PAGES).values("incident")
    starts = Entry.objects.filter(change__in=STARTS_OF_WAIT)
    started = Exists(starts.filter(incident=OuterRef("pk"), at__gt=lately))
    is_recent = Q(started) | Q(snoozed_until__gt=lately) | Q(pk__in=released)
    # A silence that was called off before it began has no length.
    ended = Silence.objects.filter(ends_at__range=(lately, now), starts_at__lt=F("ends_at"))
    sent = Prefetch("deliveries", Delivery.objects.filter(event__in=PAGES).select_related("channel"))
    for project_id in set(Channel.objects.values_list("project_id", flat=True)):
        waiting = Incident.objects.unacknowledged().filter(project_id=project_id)
        silences = list(ended.filter(project_id=project_id))
        freed = {each.pk for silence in silences for each in waiting if selects(silence, each)}
        candidates = waiting.filter(is_recent | Q(pk__in=freed))
        if not (incidents := list(candidates.prefetch_related(sent, Prefetch("entries", starts)))):
            continue
        routes = Routes(project_id)
        for incident in incidents:
            earlier = [page for page in incident.deliveries.all() if page.episode == incident.opened_at]
            if _overdue(incident, earlier, routes, silences, now) and not is_silenced(incident, now):
                _escalate(incident.pk, routes, silences, now)


def drop_answered(channel: Channel) -> None:
    """Drops the escalations that an answer has overtaken. Call only from the channel's sender, so none is under way."""
    waiting = channel.deliveries.filter(status=Status.WAITING, event=Event.ESCALATED)
    answered = waiting.exclude(incident__state__in=[State.OPEN, State.REGRESSED], episode=F("incident__opened_at"))
    for delivery_id, incident_id in answered.values_list("pk", "incident"):
        with transaction.atomic():
            for incident in Incident.objects.select_for_update().filter(pk=incident_id):
                waiting.filter(pk=delivery_id).update(status=Status.DROPPED)
                drop_follow_ups(incident, channel)


def _escalate(incident_id: int, routes: Routes, ended: list[Silence], now: datetime) -> None:
    # Check again under the row lock: a person or another worker may have acted meanwhile.
    with transaction.atomic():
        for incident in Incident.objects.unacknowledged().select_for_update().filter(pk=incident_id):
            queue(incident, Event.ESCALATED, _overdue(incident, list(pages(incident)), routes, ended, now), now)


def _overdue(
    incident: Incident, earlier: list[Delivery], routes: Routes, ended: list[Silence], now: datetime
) -> set[Channel]:
    if any(page.status == Status.SILENCED for page in earlier):
        return set()
    # The clock starts when somebody could first have known: after any silence or snooze.
    entries = list(incident.entries.all())
    first_told = min((page.queued_at for page in earlier if page.event != Event.ESCALATED), default=None)
    pauses = [entry.at for entry in entries if entry.change == Change.SNOOZE_ENDED]
    pauses += [silence.ends_at for silence in ended if selects(silence, incident)]
    since = max(moment for moment in (incident.paged_at, incident.snoozed_until, first_told, *pauses) if moment)
    steps = [
        (max([since, *_rises_to(rule, incident, entries)]) + timedelta(minutes=rule.escalate_after_minutes), channel)
        for rule in routes.rules_for(incident)
        for channel in rule.escalate_to.all()
    ]
    reminders = [
        (max(since, page.queued_at) + REMIND_AFTER, page.channel) for page in earlier if not page.channel.is_pager
    ]
    done = {page.channel for page in earlier if page.event == Event.ESCALATED}
    return {channel for due_at, channel in steps or reminders if due_at <= now} - done


def _rises_to(rule: Rule, incident: Incident, entries: list[Entry]) -> list[datetime]:
    """The rises from a severity too low for the rule. Its own channels were told only at the last."""
    return [
        after.at
        for before, after in pairwise(entries)
        if after.change == Change.SEVERITY_RAISED and not applies(rule, incident, before.severity)
    ]
