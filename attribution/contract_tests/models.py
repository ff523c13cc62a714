import msgspec
from django.db import models
from django.urls import reverse
from django.utils import timezone

from attribution.contract_tests.suites.cases import Case, Replay
from attribution.contract_tests.suites.results import Report
from attribution.incidents.models import Incident
from attribution.projects.models import Project


class StoredReport(models.Model):
    """The other columns summarise `document`, so that lists need not parse it."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="test_reports")
    report_id = models.UUIDField()
    contract_id = models.CharField(max_length=100)
    contract_version = models.PositiveIntegerField()
    received_at = models.DateTimeField(default=timezone.now)
    statuses = models.JSONField()  # By suite.
    clauses = models.JSONField()
    snapshots_compared = models.PositiveIntegerField()
    snapshots_changed = models.PositiveIntegerField()
    document = models.TextField()

    class Meta:
        ordering = ["-received_at", "-id"]
        constraints = [models.UniqueConstraint(fields=["project", "report_id"], name="one_copy_a_report")]

    def __str__(self) -> str:
        return f"Tests of {self.contract_id} v{self.contract_version}"

    def get_absolute_url(self) -> str:
        return reverse("contract_tests:report", args=[self.project.slug, self.report_id])

    @property
    def report(self) -> Report:
        return msgspec.json.decode(self.document, type=Report)


class SavedCase(models.Model):
    """A case quotes its trace and outlives it, unless a deletion request covers the trace."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="test_cases")
    incident = models.ForeignKey(Incident, models.SET_NULL, null=True, related_name="test_cases")
    name = models.TextField()
    worker = models.TextField()
    run_id = models.CharField(max_length=64)
    span_id = models.CharField(max_length=64)
    trace_ids = models.JSONField()
    user_id = models.TextField(blank=True)
    conversation_id = models.TextField(blank=True)
    # By the two fields above: those of every run that it quotes, which a deletion cannot look up once that has expired.
    quoted_ids = models.JSONField(default=dict)
    document = models.TextField()  # JSON as text, since PostgreSQL's JSON type refuses NUL.
    created_at = models.DateTimeField(default=timezone.now)
    # From the latest report that ran it.
    status = models.CharField(max_length=10, blank=True)
    tested_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["project", "run_id", "span_id"], name="one_case_a_turn")]

    def __str__(self) -> str:
        return self.name

    def ids(self, field: str) -> list[str]:
        """`field` is user_id or conversation_id."""
        return [text for text in (getattr(self, field), *self.quoted_ids.get(field, ())) if text]

    @property
    def case(self) -> Case:
        return msgspec.json.decode(self.document, type=Case)

    @property
    def replay(self) -> Replay:
        return Replay(self.pk, self.name, self.worker, self.case)
