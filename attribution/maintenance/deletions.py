"""Deletion requests. Each stage is saved before the next begins, and is safe to repeat."""

import logging
from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.http import HttpRequest

from attribution.maintenance import deletion_scope, erasing, erasing_copies, store
from attribution.maintenance.models import Deletion, Stage, Subject
from attribution.projects import audit, keys
from attribution.projects.models import Project
from attribution.runs.claims import digest_stopped
from attribution.sources import masking
from attribution.trace_store import clickhouse
from ingest.store.arrivals import queue_traces
from ingest.store.errors import StorageUnavailable
from ingest.store.mutations import replicas_lag

logger = logging.getLogger(__name__)

RETRY_AFTER = timedelta(minutes=1)
LOOK_AGAIN_AFTER = timedelta(seconds=10)
REPLICA_LAGS = "A ClickHouse replica is down or behind. The deletion ends once that replica has erased its copy."


@transaction.atomic
def request_deletion(by: HttpRequest, project: Project, subject: str, value: str, reference: str = "") -> Deletion:
    deletion = Deletion.objects.create(
        project_id=project.id,
        subject=subject,
        value=value,
        reference=reference,
        requested_by=str(getattr(by, "auth", None) or by.user),
    )
    audit.record(by, f"asked to delete a {subject}", deletion, reference=reference)
    return deletion


@transaction.atomic
def delete_project(by: HttpRequest, project: Project) -> None:
    """Deletes the project now, and its ClickHouse rows later. The request `by` must no longer refer to it."""
    request_deletion(by, project, Subject.PROJECT, project.slug, project.name)
    project.delete()
    transaction.on_commit(keys.forget_cached)


def listed(project: Project, with_projects: bool = False) -> QuerySet[Deletion]:
    wanted = Q(project_id=project.id) | Q(subject=Subject.PROJECT) if with_projects else Q(project_id=project.id)
    return Deletion.objects.filter(wanted).defer("trace_ids", "former_mates", "labels")


def due(now: datetime) -> QuerySet[Deletion]:
    return Deletion.objects.filter(stage__in=Stage.values[:-1], retry_at__lte=now).order_by("pk")


def advance(deletion: Deletion, now: datetime) -> None:
    try:
        if deletion.stage == Stage.CLEARING:
            _finish_if_clear(deletion, now)
        else:
            _erase(deletion, now)
    except Exception as error:
        # One request that fails must not hold up the others.
        reason = str(error) if isinstance(error, StorageUnavailable) else "It failed; the server's log says why."
        logger.exception("Deletion %s will be tried again", deletion.pk)
        _save(deletion, error=reason, retry_at=now + RETRY_AFTER)


def _erase(deletion: Deletion, now: datetime) -> None:
    # A digest that had read the records would write their rows back.
    with digest_stopped(deletion.project_id):
        if deletion.subject != Subject.PROJECT:
            _find(deletion)
        _save(deletion, stage=Stage.ERASING, error="")
        # Former mates keep their records, and their rows are derived again.
        queue_traces(clickhouse(), deletion.project_id, "deletion", deletion.former_mates)
        steps = _steps(deletion, [*deletion.trace_ids, *deletion.former_mates])
        for taken, step in enumerate(steps, 1):
            step.take()
            _save(deletion, progress=0.9 * taken / len(steps))
    erasing_copies.forget(deletion)
    _save(
        deletion,
        stage=Stage.CLEARING,
        value=deletion.value if deletion.subject in (Subject.TRACE, Subject.PROJECT) else "",
        labels=[],
        erased_at=store.clock(),
        retry_at=now + LOOK_AGAIN_AFTER,
    )


def _find(deletion: Deletion) -> None:
    """Saves the traces and labels to erase, adding to what an interrupted attempt had found."""
    named = deletion_scope.named_traces(deletion.project_id, deletion.subject, deletion.value)
    members, mates = deletion_scope.whole_runs(deletion.project_id, named)
    trace_ids = sorted({*deletion.trace_ids, *named, *members})
    mates |= deletion_scope.later_runs(deletion.project_id, trace_ids)
    labels = [
        *deletion_scope.own_labels(deletion.project_id, trace_ids),
        *deletion_scope.task_names(deletion.project_id, trace_ids),
    ]
    _save(
        deletion,
        trace_ids=trace_ids,
        former_mates=sorted({*deletion.former_mates, *mates}.difference(trace_ids)),
        labels=sorted({*deletion.labels, *labels}),
        trace_count=max(deletion.trace_count, len(members)),
    )
    if Project.objects.filter(pk=deletion.project_id).exists():
        masking.erased(deletion.project_id).add(trace_ids)


def _steps(deletion: Deletion, run_ids: list[str]) -> Sequence[erasing.Step | erasing.Sweep]:
    project_id = deletion.project_id
    if deletion.subject == Subject.PROJECT:
        return erasing.project_steps(project_id)
    return [*erasing.derived_steps(project_id, run_ids), *erasing.raw_steps(project_id, deletion.trace_ids)]


def _finish_if_clear(deletion: Deletion, now: datetime) -> None:
    if replicas_lag(clickhouse()):
        # That replica will replace its parts later than the others did.
        _save(deletion, erased_at=None, retry_at=now + RETRY_AFTER, error=REPLICA_LAGS)
    elif deletion.erased_at and store.holds_parts_replaced_by(deletion.erased_at):
        _save(deletion, retry_at=now + LOOK_AGAIN_AFTER, error="")
    elif not deletion.erased_at or _erase_stragglers(deletion):
        _save(deletion, erased_at=store.clock(), retry_at=now + LOOK_AGAIN_AFTER, error="")
    elif erasing_copies.compact_database():
        _save(deletion, stage=Stage.DONE, trace_ids=[], former_mates=[], progress=1, error="", finished_at=now)


def _erase_stragglers(deletion: Deletion) -> bool:
    """Erases spans that were in flight, or reached a process that did not yet know of the deletion."""
    with digest_stopped(deletion.project_id):
        found = [step for step in _steps(deletion, deletion.trace_ids) if step.take()]
    if found:
        erasing_copies.forget(deletion)
    return bool(found)


def _save(deletion: Deletion, **changes: object) -> None:
    for name, value in changes.items():
        setattr(deletion, name, value)
    deletion.save(update_fields=changes)
