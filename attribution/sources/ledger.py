"""Counts what arrives and why input is rejected. Keeping count never fails a delivery."""

import logging
import re
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from django.db import DataError, IntegrityError, transaction
from django.db.models import F
from django.utils import timezone
from django.utils.text import Truncator

from attribution.jobs.bookkeeping import save_soon
from attribution.sources.models import Arrivals, Rejection
from ingest.records import Records
from ingest.times import to_ns
from ingest.values import content_id, storable

KEPT = timedelta(days=31)
REJECTIONS_KEPT = 500
MAX_REASON_CHARS = 1_000

# What differs between repeats of one fault: an index, a line or column number, a quoted value.
_VARYING_PARTS = re.compile(r"(?<=[\[: ])\d[\d,]*|(?<!\w)'[^']*'")
_POSITION = re.compile(r"(?::\d+| partition \d+ offset \d+)\Z")
_FURTHER_REASONS = re.compile(r"; (resource|item |violations|\d).*")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Note:
    place: str
    reason: str
    records: int = 0
    temporary: bool = False


@dataclass
class Entry:
    project_id: int
    source: str
    spans: int = 0
    events: int = 0
    lag_seconds: float | None = None
    notes: list[Note] = field(default_factory=list)
    at: datetime = field(default_factory=timezone.now)


_unsaved: deque[Entry] = deque(maxlen=200_000)


def record(project_id: int, source: str, records: Records, notes: list[Note]) -> None:
    entry = Entry(project_id, source, len(records.spans), len(records.events), notes=notes)
    if records:
        newest = max([span.end_ns for span in records.spans] + [event.time_ns for event in records.events])
        entry.lag_seconds = max(to_ns(entry.at) - newest, 0) / 1e9 if newest else None
    if records or notes:
        _unsaved.append(entry)
        save_soon(__name__, flush)


def flush() -> None:
    """What the database cannot take now is kept for the next time."""
    by_minute: dict[tuple[int, str, datetime], list[Entry]] = {}
    with suppress(IndexError):
        for _ in range(len(_unsaved)):
            entry = _unsaved.popleft()
            minute = entry.at.replace(second=0, microsecond=0)
            by_minute.setdefault((entry.project_id, entry.source, minute), []).append(entry)
    try:
        for key in list(by_minute):
            try:
                with transaction.atomic():
                    _save(*key, by_minute[key])
            except (IntegrityError, DataError) as error:
                logger.warning("Counts for the Sources page were not saved: %s", error)
            del by_minute[key]
    finally:
        _unsaved.extendleft(reversed([entry for entries in by_minute.values() for entry in entries]))


def prune(now: datetime) -> None:
    Arrivals.objects.filter(minute__lt=now - KEPT).delete()
    Rejection.objects.filter(last_at__lt=now - KEPT).delete()
    for project_id in set(Rejection.objects.values_list("project_id", flat=True).distinct()):
        rejections = Rejection.objects.filter(project_id=project_id)
        rejections.exclude(id__in=rejections.order_by("-last_at").values("id")[:REJECTIONS_KEPT]).delete()


def _save(project_id: int, source: str, minute: datetime, entries: list[Entry]) -> None:
    notes = [note for entry in entries for note in entry.notes]
    counts = {
        "spans": sum(entry.spans for entry in entries),
        "events": sum(entry.events for entry in entries),
        "rejected": sum(note.records for note in notes),
    }
    stored = [entry for entry in entries if entry.spans or entry.events]
    latest: dict[str, Any] = {"last_at": stored[-1].at, "lag_seconds": stored[-1].lag_seconds} if stored else {}
    _add(Arrivals, {"project_id": project_id, "source": source, "minute": minute}, counts, latest)

    repeats: dict[str, list[Note]] = {}
    for note in notes:
        fault = _POSITION.sub("", note.place) + _VARYING_PARTS.sub("", "\n" + _FURTHER_REASONS.sub("", note.reason))
        repeats.setdefault(content_id(source, storable(fault)), []).append(note)
    for fingerprint, alike in repeats.items():
        latest = {
            "source": source,
            "place": storable(alike[-1].place),
            "reason": Truncator(storable(alike[-1].reason)).chars(MAX_REASON_CHARS),
            "temporary": alike[-1].temporary,
            "last_at": entries[-1].at,
        }
        counts = {"times": len(alike), "records": sum(note.records for note in alike)}
        _add(Rejection, {"project_id": project_id, "fingerprint": fingerprint}, counts, latest)


def _add(
    model: type[Arrivals | Rejection], key: dict[str, Any], counts: dict[str, int], latest: dict[str, Any]
) -> None:
    rows = model.objects.filter(**key)
    changes = {name: F(name) + count for name, count in counts.items()} | latest
    if not rows.update(**changes) and not model.objects.get_or_create(**key, defaults=counts | latest)[1]:
        rows.update(**changes)
