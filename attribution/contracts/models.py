import msgspec
from django.db import models
from django.utils import timezone

from attribution.analysis.contracts.contract import Contract
from attribution.projects.models import Project


class ContractVersion(models.Model):
    """Its content never changes. A backfill may move `effective_at` back."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="contract_versions")
    contract_id = models.CharField(max_length=100)
    version = models.PositiveIntegerField()
    # JSON as text: PostgreSQL's JSON type would reorder a schema's fields.
    content = models.TextField()
    effective_at = models.DateTimeField()
    registered_at = models.DateTimeField(default=timezone.now)
    registered_by = models.CharField(max_length=200, blank=True)
    retired_at = models.DateTimeField(null=True, blank=True)
    changed_at = models.DateTimeField(auto_now=True)
    # Set until the stored turns that it judges are on the digest's queue, so that a crash loses no backfill.
    backfill_due = models.BooleanField(default=False)
    # Versions registered together share one job on the digest's queue, and its count of traces.
    backfill_job = models.CharField(max_length=40, blank=True)
    backfill_traces = models.PositiveBigIntegerField(default=0)

    class Meta:
        ordering = ["contract_id", "-version"]
        constraints = [
            models.UniqueConstraint(fields=["project", "contract_id", "version"], name="one_content_a_version")
        ]

    def __str__(self) -> str:
        return f"{self.contract_id} v{self.version}"

    @property
    def contract(self) -> Contract:
        return msgspec.json.decode(self.content, type=Contract)


class Withdrawal(models.Model):
    """A deleted contract whose turns are not yet queued again. Stored so that a crash cannot leave its violations."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    contract_id = models.CharField(max_length=100)
    workers = models.JSONField()

    def __str__(self) -> str:
        return self.contract_id
