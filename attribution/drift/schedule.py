"""Decides which workers to look at: those with newly digested turns, and those whose next turn is overdue."""

import logging
import time
from datetime import datetime, timedelta

from django.db.models import F, Q, QuerySet, Value
from django.db.models.functions import Coalesce

from attribution.drift import queries
from attribution.drift.evaluation import evaluate, series_of
from attribution.drift.models import Cursor, Watch
from attribution.jobs.fairness import in_turns
from attribution.jobs.leases import lease
from attribution.projects.models import Project
from attribution.runs.queries.status import latest_digests
from ingest.store.errors import StorageUnavailable

logger = logging.getLogger(__name__)

MAX_WATCHES = 500
LEAST_INTERVAL = timedelta(seconds=15)
# Time for drift in each round of five seconds. With more workers than fit, each is looked at less often.
BUDGET_SECONDS = 0.4
CATCHING_UP = 4  # Times the budget, while nothing is being digested.
# Live runs are digested before history, which leaves gaps that would pass for silences and steps.
HISTORY_AGE, LEAST_HISTORY_TRACES, LONGEST_HOLD = timedelta(hours=1), 100, timedelta(minutes=10)
IDLE_BEFORE_EVICTION = timedelta(days=7)
# A name that holds an id is seen briefly and never again. A flood of them must not keep real workers out for a week.
BRIEF_LIFE = timedelta(hours=1)


def evaluate_due(now: datetime, budget_seconds: float = BUDGET_SECONDS) -> None:
    with lease("drift") as held:
        if not held:
            return
        cursors = dict.fromkeys(Project.objects.values_list("id", flat=True), 0)
        cursors |= Cursor.objects.values_list("project_id", "digested_ns")
        digesting = latest_digests(cursors)
        for project_id, latest_ns in digesting.items():
            _mark_due(project_id, cursors[project_id], latest_ns, now)
        due = Watch.objects.filter(Q(due_at__isnull=False) | Q(silent_at__lte=now))
        rested = due.exclude(evaluated_at__gt=now - LEAST_INTERVAL)
        deadline = time.monotonic() + budget_seconds * (1 if digesting else CATCHING_UP)
        ready = _without_half_digested(rested, now)
        for watch in in_turns(ready, F("evaluated_at").asc(nulls_first=True))[:MAX_WATCHES]:
            _evaluate_or_skip(watch, now)
            if time.monotonic() > deadline:
                break


def _without_half_digested(watches: QuerySet[Watch], now: datetime) -> QuerySet[Watch]:
    """Skips projects whose history is being digested, for up to `LONGEST_HOLD`, so that live drift is still found."""
    if not watches.exists():
        return watches.none()
    behind = queries.projects_awaiting(LEAST_HISTORY_TRACES, now - HISTORY_AGE)
    overdue = Q(due_at__lte=now - LONGEST_HOLD) | Q(due_at=None, silent_at__lte=now - LONGEST_HOLD)
    return watches.filter(~Q(project_id__in=behind) | overdue)


def _evaluate_or_skip(watch: Watch, now: datetime) -> None:
    try:
        evaluate(watch, now)
    except StorageUnavailable:
        raise
    except Exception:
        # One worker that trips the analysis must not keep the others from their turn.
        logger.exception("Drift could not be evaluated for watch %s", watch.pk)
        Watch.objects.filter(pk=watch.pk).update(due_at=None, silent_at=None, evaluated_at=now)


def _mark_due(project_id: int, after_ns: int, latest_ns: int, now: datetime) -> None:
    active = queries.digested_workers(project_id, after_ns, 4 * MAX_WATCHES)
    watches = Watch.objects.filter(project_id=project_id)
    known = {
        (environment, worker): pk for pk, environment, worker in watches.values_list("pk", "environment", "worker")
    }
    watches.filter(pk__in=[known[key] for key in active if key in known]).update(
        due_at=Coalesce("due_at", Value(now)), last_news_at=now
    )
    new = [key for key in active if key not in known]
    if (excess := len(known) + len(new) - MAX_WATCHES) > 0:
        was_brief = Q(last_news_at__lt=now - BRIEF_LIFE, last_turn_at__lt=F("first_turn_at") + BRIEF_LIFE)
        idle = watches.filter(Q(last_news_at__lt=now - IDLE_BEFORE_EVICTION) | was_brief).order_by("last_news_at")
        for watch in idle[:excess]:
            series_of(watch).delete()
            watch.delete()
        new = new[: MAX_WATCHES - watches.count()]
    Watch.objects.bulk_create(
        Watch(project_id=project_id, environment=environment, worker=worker, due_at=now, last_news_at=now)
        for environment, worker in new
    )
    Cursor.objects.update_or_create(project_id=project_id, defaults={"digested_ns": latest_ns})
