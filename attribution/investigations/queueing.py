"""Queues investigations, never two for the same case file."""

from collections.abc import Collection
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from attribution.analysis.investigation.dialogue import ModelError
from attribution.investigations.case_files import case_file_of
from attribution.investigations.models import OPEN_STATES, Investigation, Investigator, Judgement, Spend, State, Trigger
from attribution.investigations.project_model import NO_MODEL, endpoint_of
from attribution.jobs.leases import lease
from attribution.projects.models import Project
from attribution.runs.loading import load_analysis

LONGEST_WAIT = timedelta(days=2)
KEPT = timedelta(days=400)


def request_investigation(
    project: Project, run_id: str, trigger: Trigger, incident_id: int | None = None, sampled: bool = False
) -> Investigation:
    """Returns the earlier investigation if the case is unchanged. Only a person's request retries a failed one."""
    if not (endpoint := endpoint_of(project)):
        raise ModelError(NO_MODEL)
    earlier = project.investigations.filter(run_id=run_id)
    with lease(f"investigation-queue-{project.id}", wait=True):
        found = earlier.filter(state=State.WAITING).first()
        if not found and earlier.exists() and (analysis := load_analysis(project, run_id)):
            fingerprint = case_file_of(project, analysis).fingerprint
            found = earlier.filter(fingerprint=fingerprint, model=endpoint.model).first()
        if not found:
            sampled = sampled or earlier.filter(sampled=True).exists()
            return project.investigations.create(
                run_id=run_id, trigger=trigger, incident_id=incident_id, sampled=sampled
            )
        _raise_priority(earlier.filter(pk=found.pk), trigger)
    found.refresh_from_db()
    return found


def _raise_priority(one: QuerySet[Investigation], trigger: Trigger) -> None:
    now = timezone.now()
    one.filter(state=State.WAITING, trigger__gt=trigger).update(trigger=trigger, due_at=now)
    if trigger is Trigger.REQUEST:
        again = {"attempts": 0, "problem": "", "requested_at": now, "due_at": now, "ended_at": None}
        one.filter(state__in=(State.WAITING, State.FAILED)).update(state=State.WAITING, trigger=trigger, **again)


def try_again_now(project: Project) -> None:
    """Called when the model or the budget has changed."""
    project.investigations.filter(state=State.WAITING).update(due_at=timezone.now())
    Investigator.objects.filter(project=project).update(resting_until=timezone.now())


def tidy(now: datetime) -> None:
    Investigation.objects.filter(state=State.WAITING, requested_at__lt=now - LONGEST_WAIT).update(
        state=State.FAILED, replies=[], ended_at=now, problem="It was given up after two days in the queue."
    )
    Investigation.objects.filter(requested_at__lt=now - KEPT).delete()
    Judgement.objects.filter(run_started_at__lt=now - KEPT).delete()
    Spend.objects.filter(day__lt=now - KEPT).delete()


@transaction.atomic
def forget(project_id: int, trace_ids: Collection[str]) -> None:
    """For a deletion request. Also clears all unfinished replies, which may quote any run of a conversation."""
    Investigation.objects.filter(project_id=project_id, run_id__in=trace_ids).delete()
    Investigation.objects.filter(project_id=project_id, state__in=OPEN_STATES).update(replies=[])
    Judgement.objects.filter(project_id=project_id, run_id__in=trace_ids).delete()
