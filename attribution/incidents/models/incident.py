from datetime import datetime, timedelta

import msgspec
from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

from attribution.analysis.lineage.explanation import Explanation
from attribution.analysis.text.words import spellings_among
from attribution.projects.models import Project


class State(models.TextChoices):
    OPEN = "open"
    ACKNOWLEDGED = "acknowledged"
    RESOLVED = "resolved"
    REGRESSED = "regressed"


class Severity(models.TextChoices):
    """Listed from the least to the most severe."""

    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    CRITICAL = "critical"

    @property
    def rank(self) -> int:
        return list(Severity).index(self)


class Source(models.TextChoices):
    """What an incident rests on."""

    VIOLATION = "violation"
    PROVENANCE = "provenance"
    FAILURE = "failure"
    FLAG = "flag"
    MODEL = "model"
    GUARD = "guard"  # Of a run's cause only: it joins the incident that the guard was made from.
    OUTCOME = "outcome"
    DRIFT = "drift"
    CONDITION = "condition"
    OVERFLOW = "overflow"  # The summary of the causes that found no room for an incident of their own.

    @property
    def can_be_dismissed(self) -> bool:
        """Whether a responder may call it not a fault. Violations and outcomes are not Backtrail's own findings."""
        return self in (Source.PROVENANCE, Source.FAILURE, Source.FLAG, Source.MODEL)


WITHOUT_RUNS = (Source.DRIFT, Source.CONDITION)
# Any other kind of failure is a root that a responder named.
FAILURE_KINDS = ("unrecovered_error", "timeout", "cut_off_output", "empty_output")


class Resolution(models.TextChoices):
    FIXED = "fixed"
    RECOVERED = "recovered"
    WITHDRAWN = "withdrawn"
    NOT_A_FAULT = "not_a_fault", "Not a fault"
    MERGED = "merged"
    ACCEPTED = "accepted"  # This and the next are for drift.
    MUTED = "muted"


class IncidentQuerySet(models.QuerySet["Incident"]):
    def active(self) -> "IncidentQuerySet":
        return self.exclude(state=State.RESOLVED)

    def concerning(self, environment: str) -> "IncidentQuerySet":
        """Empty means all. An incident with no environment or worker, such as stalled ingest, is always included."""
        unplaced = models.Q(environment="", worker="")
        return self.filter(models.Q(environment=environment) | unplaced) if environment else self.all()

    def of_workers(self, *names: str) -> "IncidentQuerySet":
        """An incident keeps the spelling that opened it, which its worker may no longer use."""
        return self.filter(worker__in=spellings_among(self.values_list("worker", flat=True).distinct(), *names))

    def with_runs(self) -> "IncidentQuerySet":
        return self.exclude(source__in=WITHOUT_RUNS)

    def note_expiry(self, before: datetime) -> None:
        """Call it before retention deletes runs, or their incidents would be closed as withdrawn."""
        reached = self.filter(first_seen_at__lt=before, run_count__gt=0)
        reached.exclude(expired_before__gte=before).update(expired_before=before)

    def unacknowledged(self) -> "IncidentQuerySet":
        """The incidents that have paged, and that nobody has taken or snoozed."""
        waiting = self.filter(state__in=[State.OPEN, State.REGRESSED], paged_at__isnull=False)
        return waiting.exclude(snoozed_until__gt=timezone.now())


class Incident(models.Model):
    """A cause has one incident, which regresses if the cause returns. Change it only through `timeline`."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="incidents")
    key = models.BigIntegerField()  # A hash of the next five fields.
    environment = models.TextField(blank=True)
    worker = models.TextField(blank=True)
    contract = models.TextField(blank=True)
    kind = models.TextField()
    subject = models.TextField(blank=True)  # What tells causes apart where there is no worker, such as the workflow.
    source = models.CharField(max_length=12, choices=Source)

    title = models.TextField()
    cause = models.TextField(blank=True)  # One sentence. It quotes traces, so it is untrusted text.
    link = models.TextField(blank=True)  # For an incident with no runs: the path of the page that shows more.
    state = models.CharField(max_length=12, choices=State, default=State.OPEN)
    severity = models.CharField(max_length=8, choices=Severity, default=Severity.LOW)
    owner = models.TextField(blank=True)
    runbook = models.TextField(blank=True)
    assignee = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, blank=True, related_name="+")
    merged_into = models.ForeignKey("self", models.SET_NULL, null=True, blank=True, related_name="merged")

    run_count = models.PositiveBigIntegerField(default=0)
    bad_count = models.PositiveBigIntegerField(default=0)  # Runs with a bad outcome.
    days = models.JSONField(default=dict, blank=True)  # Both counts by day, which outlive the runs themselves.
    first_seen_at = models.DateTimeField()
    last_seen_at = models.DateTimeField()
    expired_before = models.DateTimeField(null=True, blank=True)  # A midnight. Retention took its runs up to then.

    # These describe the time since it last opened or regressed.
    opened_at = models.DateTimeField()
    began_at = models.DateTimeField()  # Its first run, or the start of a surge that followed a few scattered runs.
    runs_since_began = models.PositiveBigIntegerField(null=True, blank=True)  # Set after a regression or a surge.
    paged_at = models.DateTimeField(null=True, blank=True)
    paging_reason = models.TextField(blank=True)  # Why it has paged, or why not.
    acknowledged_at = models.DateTimeField(null=True, blank=True)
    snoozed_until = models.DateTimeField(null=True, blank=True, db_index=True)
    resolved_at = models.DateTimeField(null=True, blank=True)
    resolution = models.CharField(max_length=12, choices=Resolution, blank=True)

    # Runs that began before the last fix, or on a version that it replaced, are stragglers.
    fixed_at = models.DateTimeField(null=True, blank=True)
    fixed_in = models.TextField(blank=True)  # dimension=value
    replaced_versions = models.JSONField(default=list, blank=True)

    explained = models.JSONField(null=True, blank=True)  # The suspect version change.
    downstream = models.JSONField(default=list, blank=True)  # The workers that it also breaks.
    needs_explaining = models.BooleanField(default=False, db_index=True)
    described_at = models.DateTimeField(null=True, blank=True)
    described_runs = models.PositiveBigIntegerField(default=0)
    review_at = models.DateTimeField(null=True, blank=True, db_index=True)  # When it is next counted.

    objects = IncidentQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "key"], name="one_incident_a_cause")]

    def __str__(self) -> str:
        return f"#{self.pk} {self.title}"

    def get_absolute_url(self) -> str:
        return reverse("incidents:detail", args=[self.project.slug, self.pk])

    @property
    def url(self) -> str:
        return f"{settings.PUBLIC_URL}{self.get_absolute_url()}"

    def ask_for_review(self, now: datetime) -> None:
        if self.has_runs and not self.merged_into_id:
            self.review_at = now

    def is_snoozed_at(self, now: datetime) -> bool:
        return self.snoozed_until is not None and self.snoozed_until > now

    @property
    def current_run_count(self) -> int:
        """The runs that go with `began_at`."""
        return self.run_count if self.runs_since_began is None else self.runs_since_began

    @property
    def is_active(self) -> bool:
        return self.state != State.RESOLVED

    @property
    def has_ended(self) -> bool:
        """The fault was real, and is over."""
        return self.resolution in (Resolution.FIXED, Resolution.RECOVERED)

    @property
    def is_snoozed(self) -> bool:
        return self.is_snoozed_at(timezone.now())

    @property
    def has_runs(self) -> bool:
        return self.source not in WITHOUT_RUNS

    @property
    def is_overflow(self) -> bool:
        return self.source == Source.OVERFLOW

    @property
    def needs_a_judge(self) -> bool:
        """Without a guard, its fault shows only in the runs that a person, an evaluator or a model has judged."""
        is_rule = self.source != Source.FAILURE or self.kind in FAILURE_KINDS
        return self.source in (Source.OUTCOME, Source.MODEL) or not is_rule

    @property
    def is_pressing(self) -> bool:
        return self.paged_at is not None or self.severity != Severity.LOW

    @property
    def can_be_dismissed(self) -> bool:
        return Source(self.source).can_be_dismissed

    @property
    def explanation(self) -> Explanation | None:
        return msgspec.convert(self.explained, Explanation) if self.explained else None

    @property
    def time_to_acknowledge(self) -> timedelta | None:
        """Counts from the page, if any, since nobody is expected to answer before it."""
        return self.acknowledged_at - (self.paged_at or self.opened_at) if self.acknowledged_at else None

    @property
    def time_to_resolve(self) -> timedelta | None:
        """None if it recovered without paging, as in imported history, since nobody responded."""
        ended = self.resolution == Resolution.FIXED or (self.has_ended and self.paged_at is not None)
        return self.resolved_at - (self.paged_at or self.opened_at) if self.resolved_at and ended else None
