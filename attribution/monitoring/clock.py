"""Notices that the clock was set back, and moves back the stored times that jobs would otherwise wait for."""

import logging
import os
from datetime import UTC, datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import F, Model

from attribution.alerts.models import Channel, Delivery
from attribution.drift.models import Watch
from attribution.incidents.models import Cursor, Incident
from attribution.investigations.models import Investigation, Investigator
from attribution.maintenance.models import Deletion, Retention
from attribution.maintenance.store import clock_ns

# Hosts that share a data folder differ by less. A smaller step hardly delays jobs.
TOLERANCE = timedelta(seconds=30)
# Far longer than it takes to notice that the clock went back.
READ_AGAIN_NS = 600 * 10**9
# Times that a person chose, such as the end of a silence, are not moved.
AWAITED: dict[type[Model], tuple[str, ...]] = {
    Incident: ("review_at",),
    Cursor: ("resting_until",),
    Delivery: ("due_at", "delivered_at"),
    Channel: ("resting_until",),
    Watch: ("due_at", "evaluated_at", "silent_at"),
    Investigation: ("due_at",),
    Investigator: ("resting_until",),
    Deletion: ("retry_at",),
    Retention: ("applied_at",),
}

logger = logging.getLogger(__name__)


def follow_clock(now: datetime) -> None:
    """The last reading is kept as a file's date, so a step back is noticed across restarts."""
    mark = settings.DATA_DIR / "clock"
    step = datetime.fromtimestamp(mark.stat().st_mtime, UTC) - now if mark.exists() else timedelta()
    if step > TOLERANCE:
        logger.warning("The clock went back by about %d seconds. Jobs and alerts follow it.", step.total_seconds())
        with transaction.atomic():
            for model, fields in AWAITED.items():
                for field in fields:
                    model._default_manager.filter(**{f"{field}__gt": now}).update(**{field: F(field) - step})
    mark.touch()
    os.utime(mark, (now.timestamp(), now.timestamp()))


def follow_clickhouse_clock() -> None:
    """Incidents follow the digest by ClickHouse's row times, so rewind their cursors."""
    now_ns = clock_ns()
    if (ahead := Cursor.objects.filter(written_ns__gt=now_ns)).exists():
        ahead.update(written_ns=now_ns - READ_AGAIN_NS)
