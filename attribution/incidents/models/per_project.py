"""What holds for a project across its incidents."""

from typing import TypeVar

from django.db import models
from django.utils import timezone

from attribution.analysis.text.words import spellings_among
from attribution.projects.models import Project

_Row = TypeVar("_Row", bound=models.Model)


def of_worker(rows: models.QuerySet[_Row], worker: str) -> models.QuerySet[_Row]:
    """The rows that name this worker, in any spelling."""
    return rows.filter(worker__in=spellings_among(rows.values_list("worker", flat=True), worker))


class Suppression(models.Model):
    """Marks a finding as not a fault, in every environment."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="suppressions")
    worker = models.TextField(blank=True)
    field = models.TextField(blank=True)
    kind = models.TextField()
    created_by = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"{self.kind.replace('_', ' ')}{self.field and ' in '}{self.field}{self.worker and ' by '}{self.worker}"


class WorkerProfile(models.Model):
    """A worker's owner and runbook, as set on its page."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="worker_profiles")
    worker = models.CharField(max_length=500)
    owner = models.CharField(max_length=200, blank=True)
    runbook = models.CharField(max_length=2000, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "worker"], name="one_profile_a_worker")]

    def __str__(self) -> str:
        return self.worker


class Cursor(models.Model):
    """How far the project's rows in `causes` have been followed."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="incident_cursor")
    written_ns = models.BigIntegerField(default=0)
    resting_until = models.DateTimeField(null=True, blank=True)  # When the next thorough round may start.

    def __str__(self) -> str:
        return str(self.written_ns)
