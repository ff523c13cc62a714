"""Finds the runs that are investigated unasked: complaints, a new incident's typical runs, and the sample."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Count, Q, QuerySet

from attribution.incidents.models import Incident
from attribution.investigations import budget, queries
from attribution.investigations.models import Investigator, State, Trigger
from attribution.investigations.project_model import endpoint_for
from attribution.investigations.queueing import request_investigation
from attribution.investigations.runner import SAMPLE_SHARE
from attribution.projects.models import Project
from attribution.runs.queries.status import latest_digests
from ingest.times import from_ns, to_ns

# Older runs and incidents are ignored, so that setting up a model does not send it the project's history.
RECENT = timedelta(hours=1)
# How far back a server catches up after downtime.
CATCHING_UP = timedelta(days=1)
RUNS_AN_INCIDENT = 3
# Capped so that a slow model reads a smaller sample and does not fall ever further behind.
MOST_WAITING_SAMPLES = 20


def find_work(now: datetime) -> None:
    """Callers must not run two at once."""
    # Nobody should pay to have simulated traffic read.
    projects = Project.objects.filter(simulated=False)
    if settings.MODEL_ENDPOINT:
        unset = projects.filter(investigator=None)
        Investigator.objects.bulk_create([Investigator(project=project) for project in unset], ignore_conflicts=True)
    investigators = Investigator.objects.filter(project__in=projects, enabled=True)
    if not settings.MODEL_ENDPOINT:
        investigators = investigators.exclude(sealed="")
    if not (followed := dict(investigators.values_list("pk", "followed_ns"))):
        return
    digested = latest_digests(followed)
    new_incidents = Incident.objects.active().filter(opened_at__gte=now - RECENT)
    with_news = Q(pk__in=digested) | Q(project__in=new_incidents.values("project"))
    for investigator in investigators.filter(with_news).select_related("project"):
        if endpoint_for(investigator):
            if latest_ns := digested.get(investigator.pk):
                _follow_digest(investigator, latest_ns, now)
            if investigator.on_incidents:
                _follow_incidents(investigator.project, new_incidents)


def _follow_digest(investigator: Investigator, latest_ns: int, now: datetime) -> None:
    """One insert may become visible part by part, so each digest is looked through in two rounds."""
    project, after_ns = investigator.project, investigator.followed_ns or to_ns(now - RECENT)
    received_ns = to_ns(max(from_ns(after_ns) - RECENT, now - CATCHING_UP))
    found = queries.candidates(project.id, after_ns, received_ns, investigator.sample_percent)
    known = project.investigations.filter(run_id__in=[run.run_id for run in found]).values_list("run_id", flat=True)
    asked, room = set(known), _room_for_samples(investigator)
    for run in found:
        if run.has_complaint and investigator.on_complaints:
            request_investigation(project, run.run_id, Trigger.COMPLAINT, sampled=run.is_sampled)
        elif run.is_sampled and run.run_id not in asked and (room := room - 1) >= 0:
            request_investigation(project, run.run_id, Trigger.SAMPLE, sampled=True)
    followed_ns = investigator.glimpsed_ns or min(after_ns, latest_ns)
    Investigator.objects.filter(pk=investigator.pk).update(followed_ns=followed_ns, glimpsed_ns=latest_ns)


def _room_for_samples(investigator: Investigator) -> int:
    if budget.spent_today(investigator.project_id) >= investigator.daily_tokens * SAMPLE_SHARE:
        return 0
    waiting = investigator.project.investigations.filter(state=State.WAITING, trigger=Trigger.SAMPLE)
    return MOST_WAITING_SAMPLES - waiting.count()


def _follow_incidents(project: Project, new_incidents: QuerySet[Incident]) -> None:
    new = new_incidents.filter(project=project)
    for incident in new.annotate(asked=Count("investigations")).filter(asked__lt=RUNS_AN_INCIDENT):
        unread = incident.kept_runs.exclude(run_id__in=project.investigations.values("run_id"))
        for run_id in unread.values_list("run_id", flat=True)[: RUNS_AN_INCIDENT - incident.asked]:
            request_investigation(project, run_id, Trigger.INCIDENT, incident.pk)
