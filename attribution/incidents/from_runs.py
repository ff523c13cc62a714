"""Follows the digest: opens an incident for each new cause, and reviews those that are due."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from itertools import groupby
from operator import attrgetter

from django.db import transaction
from django.db.models import F

from attribution.incidents import overflow, patterns, timeline
from attribution.incidents.models import Change, Cursor, Incident, Source
from attribution.incidents.policy_counts import Round
from attribution.incidents.queries.changes import ChangedCause, changed_causes
from attribution.incidents.queries.counts import tally
from attribution.incidents.queries.incident_rows import IncidentRows
from attribution.incidents.review import review
from attribution.incidents.titles import title_of
from attribution.projects.models import Project
from ingest.store.errors import StorageUnavailable

logger = logging.getLogger(__name__)

# One insert may become visible part by part, so the newest rows are read again for this long.
OVERLAP_NS = 3 * 10**9
# A thorough round is followed by a rest this many times its length, which bounds its share of the processor.
REST_FACTOR = 10
LONGEST_REST = timedelta(seconds=15)
REVIEWS_A_ROUND = 50
RETRY_AFTER = timedelta(minutes=1)


def follow(now: datetime) -> None:
    """Safe to stop at any point. Callers must not run two at once."""
    cursors = {key: since or 0 for key, since in Project.objects.values_list("id", "incident_cursor__written_ns")}
    by_project = attrgetter("project_id")
    for project_id, changed in groupby(sorted(changed_causes(cursors), key=by_project), by_project):
        _note_changes(project_id, cursors[project_id], list(changed), now)
    for incident in Incident.objects.filter(snoozed_until__lte=now):
        _end_snooze(incident, now)
    for project_id in set(Incident.objects.filter(review_at__lte=now).values_list("project_id", flat=True)):
        _review_due(project_id, now)


def _note_changes(project_id: int, since: int, changed: list[ChangedCause], now: datetime) -> None:
    incidents = Incident.objects.filter(project_id=project_id)
    known = {key: target or pk for key, pk, target in incidents.values_list("key", "pk", "merged_into")}
    due = {known[cause.key] for cause in changed if cause.key in known}
    if new := {cause.key: cause for cause in changed if cause.key not in known}:
        due |= _open_new(project_id, since, new, now)
    due |= patterns.counting_for(incidents.filter(source=Source.OUTCOME, key__in=[cause.key for cause in changed]))
    incidents.filter(pk__in=due).exclude(review_at__lte=now).update(review_at=now)
    position = min(max(cause.written_ns for cause in changed) + 1, changed[0].clock_ns - OVERLAP_NS)
    Cursor.objects.get_or_create(project_id=project_id)
    # The cursor moves only from where it was read, since a responder's action may have reset it meanwhile.
    Cursor.objects.filter(project_id=project_id, written_ns=since).update(written_ns=position)


def _open_new(project_id: int, since: int, new: dict[int, ChangedCause], now: datetime) -> set[int]:
    """Returns the ids of the summaries that may have gained or lost a run."""
    admitted, left_over = overflow.share_room(project_id, since, new.keys(), now)
    for key in admitted:
        _open(Incident(project_id=project_id, key=key, **new[key].names), now)
    summaries = overflow.summaries(project_id, {new[key].names["environment"] for key in left_over})
    for summary in summaries:
        if summary.pk is None:
            _open(summary, now)
    active = Incident.objects.active().filter(project_id=project_id, source=Source.OVERFLOW)
    return {summary.pk for summary in (*summaries, *active) if summary.pk}


def _open(incident: Incident, now: datetime) -> None:
    incident.opened_at = incident.review_at = now
    counted = tally(IncidentRows.of(incident, stored_workers=()), now)
    if counted.days:
        incident.title = title_of(incident)
        incident.first_seen_at = incident.began_at = counted.first_at
        incident.last_seen_at, incident.run_count = counted.last_at, counted.current
        with transaction.atomic():
            timeline.write(incident, Change.OPENED, now)


def _end_snooze(incident: Incident, now: datetime) -> None:
    with timeline.changing(incident):
        if incident.snoozed_until and incident.snoozed_until <= now:
            incident.snoozed_until = None
            incident.ask_for_review(now)
            timeline.write(incident, Change.SNOOZE_ENDED, now)


def _review_due(project_id: int, now: datetime) -> None:
    cursor, _ = Cursor.objects.get_or_create(project_id=project_id)
    this = Round(project_id, now, cursor.resting_until)
    due = Incident.objects.filter(project_id=project_id, review_at__lte=now)
    started = time.monotonic()
    for catch_all in patterns.catch_alls_of(due) if this.thorough else ():
        with _sparing_others(catch_all, now):
            patterns.find_patterns(catch_all, now)
    for incident in due.order_by(F("paged_at").asc(nulls_first=True), "review_at")[:REVIEWS_A_ROUND]:
        with _sparing_others(incident, now):
            review(incident, this)
    if this.thorough:
        rest = min(timedelta(seconds=REST_FACTOR * (time.monotonic() - started)), LONGEST_REST)
        Cursor.objects.filter(pk=project_id).update(resting_until=now + rest)


@contextmanager
def _sparing_others(incident: Incident, now: datetime) -> Iterator[None]:
    """An error in one incident's review must not keep the others from paging."""
    try:
        yield
    except StorageUnavailable:
        raise
    except Exception:
        logger.exception("Incident %s could not be reviewed", incident.pk)
        Incident.objects.filter(pk=incident.pk).update(review_at=now + RETRY_AFTER)
