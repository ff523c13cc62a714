import uuid
from datetime import timedelta

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone

from attribution.incidents.models import Entry, Incident, Severity
from attribution.projects.models import Project

LONGEST_ESCALATION = timedelta(days=1)


class Kind(models.TextChoices):
    WEBHOOK = "webhook"
    SLACK = "slack"
    PAGERDUTY = "pagerduty", "PagerDuty"
    TEAMS = "teams"
    EMAIL = "email", "E-mail"
    FEISHU = "feishu"
    DINGTALK = "dingtalk", "DingTalk"
    WECOM = "wecom", "WeCom"


class Channel(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="channels")
    name = models.CharField(max_length=100)
    kind = models.CharField(max_length=12, choices=Kind)
    sealed = models.TextField()  # The URL and its secret, encrypted.
    hint = models.TextField(blank=True)  # As much of the address as may be shown.
    uid = models.UUIDField(default=uuid.uuid4)  # Keeps two servers' alerts apart in one pager service.

    last_delivered_at = models.DateTimeField(null=True, blank=True)
    failing_since = models.DateTimeField(null=True, blank=True)
    last_error = models.TextField(blank=True)
    resting_until = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["name", "id"]

    def __str__(self) -> str:
        return self.name

    @property
    def is_pager(self) -> bool:
        """A pager holds one open alert for each key, and reminds and escalates by itself."""
        return self.kind == Kind.PAGERDUTY

    @property
    def state(self) -> str:
        return "failing" if self.failing_since else "working" if self.last_delivered_at else "untested"


class Selector(models.Model):
    """Each field holds names or patterns, separated by commas. An empty one matches every incident."""

    owner = models.CharField(max_length=500, blank=True)
    contract = models.CharField(max_length=500, blank=True)
    worker = models.CharField(max_length=500, blank=True)
    environment = models.CharField(max_length=500, blank=True)

    class Meta:
        abstract = True

    @property
    def patterns(self) -> dict[str, str]:
        return {field: text for field in SELECTOR_FIELDS if (text := getattr(self, field))}


SELECTOR_FIELDS = ("owner", "contract", "worker", "environment")


class Rule(Selector):
    project = models.ForeignKey(Project, models.CASCADE, related_name="alert_rules")
    name = models.CharField(max_length=100)
    min_severity = models.CharField(max_length=8, choices=Severity, default=Severity.LOW)
    channels = models.ManyToManyField(Channel, related_name="rules")
    escalate_to = models.ManyToManyField(Channel, related_name="escalating_rules", blank=True)
    escalate_after_minutes = models.PositiveIntegerField(
        default=15, validators=[MinValueValidator(1), MaxValueValidator(LONGEST_ESCALATION // timedelta(minutes=1))]
    )

    class Meta:
        ordering = ["name", "id"]

    def __str__(self) -> str:
        return self.name


class Silence(Selector):
    project = models.ForeignKey(Project, models.CASCADE, related_name="silences")
    reason = models.CharField(max_length=200)
    created_by = models.TextField()
    starts_at = models.DateTimeField(default=timezone.now)
    ends_at = models.DateTimeField()

    class Meta:
        ordering = ["-ends_at", "-id"]

    def __str__(self) -> str:
        return self.reason

    @property
    def state(self) -> str:
        now = timezone.now()
        return "expired" if self.ends_at <= now else "active" if self.starts_at <= now else "scheduled"


class Event(models.TextChoices):
    OPENED = "opened"
    REGRESSED = "regressed"
    SEVERITY_RAISED = "severity_raised", "Severity raised"
    ESCALATED = "escalated"
    ACKNOWLEDGED = "acknowledged"
    RESOLVED = "resolved"
    TEST = "test"


PAGES = (Event.OPENED, Event.REGRESSED, Event.SEVERITY_RAISED, Event.ESCALATED)


class Status(models.TextChoices):
    WAITING = "waiting"
    DELIVERED = "delivered"
    SILENCED = "silenced"  # Sent when the silence ends, if the incident is still unanswered.
    DROPPED = "dropped"
    FAILED = "failed"  # Only test messages fail for good; the rest are retried.


class Delivery(models.Model):
    """A row of the outbox. It holds no text: the message is worded from the incident when it is sent."""

    channel = models.ForeignKey(Channel, models.CASCADE, related_name="deliveries")
    incident = models.ForeignKey(Incident, models.CASCADE, null=True, blank=True, related_name="deliveries")
    entry = models.ForeignKey(Entry, models.SET_NULL, null=True, blank=True, related_name="+")
    episode = models.DateTimeField(null=True, blank=True)  # When the incident had last opened or regressed.
    event = models.CharField(max_length=16, choices=Event)
    status = models.CharField(max_length=10, choices=Status, default=Status.WAITING)
    queued_at = models.DateTimeField()
    due_at = models.DateTimeField()
    attempt_count = models.PositiveIntegerField(default=0)
    delivered_at = models.DateTimeField(null=True, blank=True)
    summary_id = models.CharField(max_length=40, blank=True)  # Shared by deliveries sent as one message.

    class Meta:
        ordering = ["-id"]
        verbose_name_plural = "deliveries"
        indexes = [models.Index(fields=["status", "due_at"]), models.Index(fields=["channel", "delivered_at"])]

    def __str__(self) -> str:
        return f"{self.event} to {self.channel}"


class Attempt(models.Model):
    """Saved before sending, so an attempt that a crash cuts short is still recorded, with no duration."""

    delivery = models.ForeignKey(Delivery, models.CASCADE, related_name="attempts")
    at = models.DateTimeField(db_index=True)
    duration_ms = models.PositiveIntegerField(null=True, blank=True)
    error = models.TextField(blank=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.error or "Accepted."


class DigestProbe(models.Model):
    """The last reading of a project's digest queue, kept to notice when the queue is stuck."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="+")
    # How many traces waited at `counted_at`. None of them has been digested since.
    waiting = models.BigIntegerField(default=0)
    counted_at = models.DateTimeField(default=timezone.now)
    unreachable_since = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"{self.waiting} waiting at {self.counted_at}"
