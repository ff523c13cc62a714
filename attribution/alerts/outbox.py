"""Sends queued deliveries at least once: each is marked delivered only after its receiver accepts it."""

import logging
import time
from datetime import datetime, timedelta
from threading import Thread

from django.db import connection, transaction
from django.db.models import F
from django.utils import timezone

from attribution.alerts import escalation, pacing, silences
from attribution.alerts.messages import Message
from attribution.alerts.models import Attempt, Channel, Delivery, Event, Status
from attribution.alerts.transports.failures import SendError
from attribution.alerts.transports.sending import send
from attribution.incidents.models import Incident
from attribution.jobs.leases import lease

FIRST_RETRY, LONGEST_RETRY = timedelta(seconds=5), timedelta(minutes=5)
# After a failure the whole channel rests, so a dead receiver costs the same however much waits for it.
SHORTEST_REST, LONGEST_REST = timedelta(seconds=2), timedelta(seconds=20)
KEPT = timedelta(days=90)
ATTEMPTS_KEPT = timedelta(days=30)
UNFINISHED = "No answer was recorded."

logger = logging.getLogger(__name__)


def start_senders() -> list[Thread]:
    """One thread for each channel with work, so a slow receiver holds neither another channel nor a worker's slot."""
    channel_ids = pacing.due(timezone.now()).order_by().values_list("channel", flat=True).distinct()
    senders = [Thread(target=_run_sender, args=[pk], name=f"channel-{pk}", daemon=True) for pk in channel_ids]
    for sender in senders:
        sender.start()
    return senders


def drain(channel_id: int) -> None:
    with lease(f"channel-{channel_id}") as held:
        channels = Channel.objects.filter(pk=channel_id).select_related("project")
        while held and (channel := channels.first()):
            silences.hold(channel, timezone.now())
            escalation.drop_answered(channel)
            if not (message := pacing.next_message(channel, timezone.now())) or _attempt(message):
                return


def send_test(channel: Channel) -> str:
    """Sends at once and only once. Returns the error, if any."""
    now = timezone.now()
    delivery = channel.deliveries.create(event=Event.TEST, status=Status.FAILED, queued_at=now, due_at=now)
    return _attempt(Message(channel, [delivery]))


def retry_now(channel: Channel, now: datetime) -> None:
    channel.deliveries.filter(status=Status.WAITING, due_at__gt=now).update(due_at=now)
    Channel.objects.filter(pk=channel.pk).update(resting_until=now)


def discard(delivery: Delivery) -> None:
    Delivery.objects.filter(pk=delivery.pk, status=Status.WAITING).update(status=Status.DROPPED)


def prune(now: datetime) -> None:
    Attempt.objects.filter(at__lt=now - ATTEMPTS_KEPT).delete()
    # An active incident's deliveries are kept, because they say which channels must hear of its end.
    old = Delivery.objects.filter(queued_at__lt=now - KEPT).exclude(status=Status.WAITING)
    old.exclude(incident__in=Incident.objects.active()).delete()


def _run_sender(channel_id: int) -> None:
    try:
        drain(channel_id)
    except Exception:
        logger.exception("The outbox of channel %s will be tried again", channel_id)
    finally:
        connection.close()


def _attempt(message: Message) -> str:
    now, started = timezone.now(), time.monotonic()
    deliveries = Delivery.objects.filter(pk__in=[each.pk for each in message.deliveries])
    backoff = min(FIRST_RETRY * 2 ** min(message.deliveries[0].attempt_count, 10), LONGEST_RETRY)
    # Booked as a failure first. If the process dies while sending, the retry is already scheduled.
    with transaction.atomic():
        deliveries.update(attempt_count=F("attempt_count") + 1, due_at=now + backoff)
        if message.is_summary:
            # Kept even if the reply is lost, since it is the key that closes a pager's alert.
            deliveries.update(summary_id=message.id)
        made = Attempt.objects.bulk_create(Attempt(delivery=d, at=now, error=UNFINISHED) for d in message.deliveries)
    failure = None
    try:
        send(message)
    except SendError as error:
        failure = error
    reason, now = str(failure or ""), timezone.now()
    with transaction.atomic():
        attempts = Attempt.objects.filter(pk__in=[attempt.pk for attempt in made])
        attempts.update(error=reason, duration_ms=round((time.monotonic() - started) * 1000))
        if failure:
            _note_failure(message.channel, failure, now)
        else:
            deliveries.update(status=Status.DELIVERED, delivered_at=now)
            _note_success(message.channel, now)
    return reason


def _note_failure(channel: Channel, failure: SendError, now: datetime) -> None:
    since = channel.failing_since or now
    rest = max(min(now - since, LONGEST_REST), SHORTEST_REST, timedelta(seconds=failure.retry_after))
    Channel.objects.filter(pk=channel.pk).update(failing_since=since, last_error=str(failure), resting_until=now + rest)
    if not channel.failing_since:
        logger.warning("Channel %s is failing: %s", channel.pk, failure)


def _note_success(channel: Channel, now: datetime) -> None:
    Channel.objects.filter(pk=channel.pk).update(failing_since=None, last_error="", last_delivered_at=now)
    if channel.failing_since:
        retry_now(channel, now)
