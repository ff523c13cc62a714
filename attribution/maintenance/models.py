from datetime import UTC, datetime, time, timedelta

from django.db import models
from django.utils import timezone

from attribution.projects.models import Project

LONGEST_RETENTION_DAYS = 3650


def cutoff(days: int, now: datetime) -> datetime:
    """Rounded to midnight, so that retention rewrites stored parts only once a day."""
    return datetime.combine(now.astimezone(UTC).date() - timedelta(days), time.min, UTC)


class Retention(models.Model):
    """A project without one keeps everything."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="+")
    days = models.PositiveSmallIntegerField()
    applied_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"{self.days} days"


class Subject(models.TextChoices):
    TRACE = "trace"
    CONVERSATION = "conversation"
    USER = "user"
    PROJECT = "project"


class Stage(models.TextChoices):
    """In the order in which a deletion passes through them."""

    FINDING = "finding", "Finding its runs"
    ERASING = "erasing", "Erasing"
    CLEARING = "clearing", "Erased; clearing the disk"
    DONE = "done"


class Deletion(models.Model):
    # No foreign key: the deletion of a project outlives it.
    project_id = models.IntegerField(db_index=True)
    subject = models.CharField(max_length=12, choices=Subject)
    # A user's or a conversation's id is itself something to forget, so it is blanked once its runs are erased.
    value = models.TextField(blank=True)
    reference = models.CharField(max_length=200, blank=True)
    requested_by = models.TextField()
    requested_at = models.DateTimeField(default=timezone.now)

    stage = models.CharField(max_length=10, choices=Stage, default=Stage.FINDING, db_index=True)
    # Saved before anything is erased, since afterwards they could not be found again.
    trace_ids = models.JSONField(default=list)
    former_mates = models.JSONField(default=list)
    labels = models.JSONField(default=list)
    trace_count = models.PositiveBigIntegerField(default=0)
    progress = models.FloatField(default=0)
    error = models.TextField(blank=True)
    retry_at = models.DateTimeField(default=timezone.now)
    erased_at = models.DateTimeField(null=True)  # By ClickHouse's clock.
    finished_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"request {self.pk}"

    @property
    def is_done(self) -> bool:
        return self.stage == Stage.DONE


class Rebuild(models.Model):
    """A project's latest rebuild."""

    project = models.OneToOneField(Project, models.CASCADE, related_name="+")
    requested_at = models.DateTimeField(default=timezone.now)
    record_count = models.PositiveBigIntegerField(null=True)
    records_indexed = models.PositiveBigIntegerField(default=0)
    next_day = models.BigIntegerField(default=0)  # In seconds. Records before it are indexed.
    queued_ns = models.BigIntegerField(null=True)  # By ClickHouse's clock.
    trace_count = models.PositiveBigIntegerField(default=0)
    traces_digested = models.PositiveBigIntegerField(default=0)
    finished_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        if self.queued_ns is None:
            return f"Indexed {self.records_indexed:,} of {self.record_count or 0:,} records"
        return f"Digested {self.traces_digested:,} of {self.trace_count:,} traces"

    @property
    def progress(self) -> float:
        """Indexing is about a fifth of the work."""
        if self.queued_ns is None:
            return 0.2 * min(self.records_indexed / (self.record_count or 1), 1)
        return 1 if self.finished_at else 0.2 + 0.8 * self.traces_digested / (self.trace_count or 1)
