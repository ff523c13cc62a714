"""Queues an incident's alerts in the transaction that changes it, so that a crash cannot lose them."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from attribution.alerts.models import PAGES, Channel, Delivery, Event, Kind, Status
from attribution.alerts.routing import Routes, is_silenced
from attribution.incidents.models import Change, Entry, Incident, State

# Severity climbs while a burst is still being counted, so a rise this soon after the page is not announced again.
SAME_BURST = timedelta(minutes=15)


def announce(entry: Entry) -> None:
    incident = entry.incident
    if entry.change == Change.PAGED:
        queue_page(incident, Routes(incident.project_id).channels_for(incident), entry.at, entry)
    elif entry.change == Change.SEVERITY_RAISED:
        _announce_severity(incident, entry)
    else:
        held = pages(incident).filter(status=Status.SILENCED)
        untold = {page.channel for page in held.select_related("channel")}
        held.update(status=Status.DROPPED)
        if entry.change == Change.ACKNOWLEDGED:
            queue(incident, Event.ACKNOWLEDGED, [each for each in told(incident) if not each.is_pager], entry.at, entry)
        else:
            if (target := incident.merged_into) and not (incident.acknowledged_at or target.acknowledged_at):
                # The merge ends this one's alerts and held pages, and the target's rules may lead to other channels.
                queue_page(target, untold | {each for each in told(incident) if each.is_pager}, entry.at)
            queue(incident, Event.RESOLVED, told(incident), entry.at, entry)


def hand_over(giver: Incident, taker: Incident) -> None:
    """Moves the giver's pages to the taker where it has none, so that those channels are told when the taker ends."""
    covered = set(pages(taker).exclude(status=Status.DROPPED).values_list("channel", flat=True))
    moved = pages(giver).exclude(status=Status.DROPPED).exclude(channel__in=covered)
    if taker.acknowledged_at:
        moved = moved.exclude(status=Status.SILENCED)
    # An alert already sent to a pager has the giver's key. Keep that key as `summary_id`, to close it with the taker.
    moved.filter(attempt_count__gt=0, summary_id="").update(summary_id=str(giver.pk))
    moved.filter(entry=None).update(entry=giver.entries.filter(change=Change.PAGED).last())
    moved.update(incident=taker, episode=taker.opened_at)


def describe_delivery(entry: Entry, since: datetime | None) -> str:
    episode = Q(incident=entry.incident_id, episode__lte=entry.at) & (Q(episode__gte=since) if since else Q())
    sent = Delivery.objects.filter(episode | Q(entry=entry), event__in=PAGES)
    found = set(sent.values_list("status", "channel__name"))
    if reached := sorted(name for status, name in found if status == Status.DELIVERED):
        return f"Paged {', '.join(reached)}"
    statuses = {status for status, _ in found}
    if Status.WAITING in statuses:
        return "Page not delivered yet"
    return "Page held back" if Status.SILENCED in statuses else ""


def pages(incident: Incident) -> QuerySet[Delivery]:
    """The pages queued since the incident last opened or regressed."""
    return incident.deliveries.filter(episode=incident.opened_at, event__in=PAGES)


def told(incident: Incident) -> list[Channel]:
    # A pager may have opened an alert though its reply was lost.
    tried = Q(channel__kind=Kind.PAGERDUTY, attempt_count__gt=0)
    sent = pages(incident).filter(Q(status__in=[Status.WAITING, Status.DELIVERED]) | tried)
    return list(Channel.objects.filter(pk__in=sent.values("channel")))


def queue_page(incident: Incident, channels: set[Channel], now: datetime, entry: Entry | None = None) -> None:
    event = Event.REGRESSED if incident.state == State.REGRESSED else Event.OPENED
    inherited = {page.channel for page in pages(incident).exclude(status=Status.DROPPED).select_related("channel")}
    queue(incident, event, channels - inherited, now, entry)


def queue(
    incident: Incident, event: Event, channels: Iterable[Channel], now: datetime, entry: Entry | None = None
) -> None:
    """A silence holds back only pages, so a channel that was paged still learns when the incident ends."""
    if not (channels := list(channels)):
        return
    status = Status.SILENCED if event in PAGES and is_silenced(incident, now) else Status.WAITING
    shared = {"incident": incident, "episode": incident.opened_at, "entry": entry, "queued_at": now, "due_at": now}
    Delivery.objects.bulk_create(Delivery(channel=each, event=event, status=status, **shared) for each in channels)


def drop_follow_ups(incident: Incident, channel: Channel) -> None:
    """Drops the news of pages that the channel never got. A pager may have an alert though its reply was lost."""
    if not channel.is_pager:
        own = channel.deliveries.filter(incident=incident)
        known = own.filter(event__in=PAGES, status__in=[Status.WAITING, Status.DELIVERED])
        own.filter(status=Status.WAITING).exclude(episode__in=known.values("episode")).update(status=Status.DROPPED)


def _announce_severity(incident: Incident, entry: Entry) -> None:
    earlier = list(pages(incident).exclude(status=Status.DROPPED).select_related("channel", "entry"))
    known = {page.channel for page in earlier}
    # An unsent page will show the new severity anyway. Pagers hear of every rise, as they update an alert silently.
    current = {page.channel for page in earlier if page.status != Status.DELIVERED or _is_same_news(page, entry)}
    wanted = Routes(incident.project_id).channels_for(incident) | known
    queue(incident, Event.SEVERITY_RAISED, wanted - current, entry.at, entry)


def _is_same_news(page: Delivery, raised: Entry) -> bool:
    is_inherited = page.entry is not None and page.entry.incident_id != raised.incident_id
    return raised.at - page.queued_at < SAME_BURST and not (page.channel.is_pager or is_inherited)


def catch_up(now: datetime) -> None:
    """Pages unacknowledged incidents that had no channel when they opened, but have one now."""
    sent = Delivery.objects.filter(incident=OuterRef("pk"), episode=OuterRef("opened_at"), event__in=PAGES)
    untold = Incident.objects.unacknowledged().exclude(Exists(sent))
    with_channels = untold.filter(project__in=Channel.objects.values("project"))
    for project_id in set(with_channels.values_list("project_id", flat=True)):
        routes = Routes(project_id)
        for routed in [each for each in untold.filter(project_id=project_id) if routes.channels_for(each)]:
            with transaction.atomic():
                # Query again under the row lock: a person or another worker may have acted meanwhile.
                list(Incident.objects.select_for_update().filter(pk=routed.pk))
                for incident in untold.filter(pk=routed.pk):
                    queue_page(incident, routes.channels_for(incident), now)
