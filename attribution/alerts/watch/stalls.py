"""Opens incidents for stalled ingest or digests, unless an open incident already explains the stall."""

from datetime import datetime

from django.urls import reverse

from attribution.incidents.conditions import Condition, open_condition
from attribution.incidents.models import Incident
from attribution.projects.models import Project

STORAGE_DOWN, SOURCE_FAILING, SILENT, DIGEST_STUCK = "storage_down", "source_failing", "ingest_silent", "digest_stuck"
# Each kind on the left is a symptom of those on the right, so it opens no incident while they last.
EXPLAINED_BY = {SOURCE_FAILING: [STORAGE_DOWN], SILENT: [STORAGE_DOWN, SOURCE_FAILING]}


def open_stall(project: Project, condition: Condition, title: str, cause: str, since: datetime, now: datetime) -> None:
    if not Incident.objects.active().filter(project=project, kind__in=EXPLAINED_BY.get(condition.kind, [])).exists():
        open_condition(condition, title, cause, now, since=since, link=reverse("sources:list", args=[project.slug]))
