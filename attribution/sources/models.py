from django.db import models
from django.utils import timezone

from attribution.projects import tokens
from attribution.projects.models import Project


class Source(models.TextChoices):
    OTLP_HTTP = "otlp_http", "OTLP/HTTP"
    OTLP_GRPC = "otlp_grpc", "OTLP/gRPC"
    VIOLATIONS_API = "violations_api", "Violations API"
    FOLDER = "folder", "Watched folder"
    KAFKA = "kafka", "Kafka"
    TABLE = "table", "ClickHouse table"
    IMPORT = "import", "Import"


class Arrivals(models.Model):
    """What one source delivered in one minute. A record that was sent twice counts twice."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    source = models.CharField(max_length=20)
    minute = models.DateTimeField()
    spans = models.BigIntegerField(default=0)
    events = models.BigIntegerField(default=0)
    rejected = models.BigIntegerField(default=0)
    last_at = models.DateTimeField(null=True)
    # From the newest record of the latest delivery to its arrival.
    lag_seconds = models.FloatField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "minute", "source"], name="one_row_a_minute")]

    def __str__(self) -> str:
        return f"{self.source} at {self.minute}"


class Rejection(models.Model):
    """Why input was not stored. Repeats of one reason from one place share a row."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    source = models.CharField(max_length=20)
    fingerprint = models.CharField(max_length=32)
    # A key's name, or a file and line.
    place = models.TextField()
    reason = models.TextField()
    # The sender was asked to try again, so nothing need be lost.
    temporary = models.BooleanField(default=False)
    times = models.BigIntegerField(default=0)
    records = models.BigIntegerField(default=0)
    last_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "fingerprint"], name="one_row_a_reason")]

    def __str__(self) -> str:
        return f"{self.place}: {self.reason}"

    @property
    def source_label(self) -> str:
        return Source(self.source).label


class WatchedFile(models.Model):
    """How far a file in the watched folder has been stored."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    # Relative to the watched folder.
    name = models.TextField()
    # The file as it was when last read. Some file systems' inode numbers do not fit a signed integer.
    inode = models.CharField(max_length=40)
    size = models.BigIntegerField(default=0)
    modified_ns = models.BigIntegerField(default=0)
    fingerprint = models.CharField(max_length=32, blank=True)
    # The checkpoint: an ingest.files.Position.
    offset = models.BigIntegerField(default=0)
    line = models.BigIntegerField(default=0)
    bytes_read = models.BigIntegerField(default=0)
    caught_up = models.BooleanField(default=False)
    records = models.BigIntegerField(default=0)
    # The latest problem before the checkpoint, whose input was set aside, and the latest after it.
    passed_problem = models.TextField(blank=True)
    end_problem = models.TextField(blank=True)

    def __str__(self) -> str:
        return self.name

    @property
    def problem(self) -> str:
        return self.end_problem or self.passed_problem

    @property
    def share_read(self) -> float:
        return min(self.bytes_read / self.size, 1) if self.size else 1


class PullState(models.Model):
    """How far a pull source has been stored, and how it is doing."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    name = models.CharField(max_length=50)
    # What the source held before this is history.
    started_at = models.DateTimeField(default=timezone.now)
    # The reader's checkpoint, in its own format.
    position = models.JSONField(default=dict)
    # Messages or rows that are known to be there, and are not stored yet.
    waiting = models.BigIntegerField(null=True)
    backfill_share = models.FloatField(null=True)
    checked_at = models.DateTimeField(null=True)
    failing = models.BooleanField(default=False)
    error = models.TextField(blank=True)
    error_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_state_a_source")]

    def __str__(self) -> str:
        return self.name


class Masking(models.Model):
    """What is taken out of a project's records before they are stored."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="+")
    # Kept here, not derived from the server's secret, so that masks stay the same after a restore elsewhere.
    hash_key = models.CharField(max_length=64, default=tokens.generate)
    credentials = models.BooleanField(default=True)
    ready_patterns = models.JSONField(default=list, blank=True)  # Names in ingest.masking.READY.
    patterns = models.JSONField(default=list, blank=True)
    drop_content = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"Masking of {self.project}"


class ErasedTrace(models.Model):
    """A trace that was deleted on request, and is dropped if it arrives again."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    # A hash of the trace id, under the project's masking key.
    digest = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "digest"], name="one_row_an_erased_trace")]

    def __str__(self) -> str:
        return str(self.digest)
