from datetime import datetime
from functools import cached_property

import msgspec
from django.db import models
from django.urls import reverse

from attribution.analysis.drift.measures import measure_named
from attribution.analysis.lineage.explanation import Explanation
from attribution.projects.models import Project


class State(models.TextChoices):
    LEARNING = "learning"
    STABLE = "stable"
    DRIFTING = "drifting"


class Ending(models.TextChoices):
    RECOVERED = "recovered"
    ACCEPTED = "accepted"
    FADED = "faded"  # Later turns weakened the evidence, with no clear return.


class Cursor(models.Model):
    """The latest digest whose workers have been marked as due."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="+")
    digested_ns = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return str(self.digested_ns)


class Watch(models.Model):
    """One worker in one environment."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    environment = models.TextField(blank=True)
    worker = models.TextField()
    due_at = models.DateTimeField(null=True, db_index=True)
    evaluated_at = models.DateTimeField(null=True)
    first_turn_at = models.DateTimeField(null=True)  # Of the turns that the last evaluation read.
    last_turn_at = models.DateTimeField(null=True)
    last_news_at = models.DateTimeField(null=True)  # When new turns of it were last digested.
    silent_at = models.DateTimeField(null=True, db_index=True)  # When to look again if no turn comes.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "environment", "worker"], name="one_watch_a_worker")]

    def __str__(self) -> str:
        return self.worker


class Series(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    environment = models.TextField(blank=True)
    worker = models.TextField()
    field = models.TextField()  # An output field's dotted path. Built-in series start with $.
    state = models.CharField(max_length=10, choices=State, default=State.LEARNING)
    description = models.TextField(blank=True)  # One sentence.
    changed_at = models.DateTimeField(null=True)
    muted = models.BooleanField(default=False)
    muted_by = models.TextField(blank=True)
    normal_since = models.DateTimeField(null=True)  # Set when a responder accepts a change.
    normal = models.TextField(blank=True)
    smallest_change = models.TextField(blank=True)
    turns_needed = models.PositiveIntegerField(default=0)
    window_turns = models.PositiveIntegerField(default=0)
    window_seconds = models.FloatField(default=0)
    trend = models.JSONField(default=list)
    explained = models.JSONField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "environment", "worker", "field"], name="one_series_a_field")
        ]
        indexes = [models.Index(fields=["project", "state"])]

    def __str__(self) -> str:
        return f"{self.worker}: {self.title}"

    def get_absolute_url(self) -> str:
        return reverse("drift:detail", args=[self.project.slug, self.pk])

    @property
    def title(self) -> str:
        return measure_named(self.field).title

    @cached_property
    def explanation(self) -> Explanation | None:
        """None unless it is drifting."""
        return msgspec.convert(self.explained, Explanation) if self.explained else None


# For ordering: series that the worker's own change explains, then unexplained ones, then symptoms of a change upstream.
SYMPTOMS_LAST = models.Case(
    models.When(explained__change__upstream=False, then=0),
    models.When(explained__change__upstream=True, then=2),
    default=1,
)
BUILT_IN_LAST = models.Case(models.When(field__startswith="$", then=1), default=0)


class Drift(models.Model):
    """One spell of drift in a series."""

    series = models.ForeignKey(Series, models.CASCADE, related_name="drifts")
    changed_at = models.DateTimeField()
    detected_at = models.DateTimeField()
    description = models.TextField()
    live = models.BooleanField()  # False when it was found in history that arrived late.
    recorded = models.BooleanField(default=False)  # Its `drift_detected` event is stored.
    ended_at = models.DateTimeField(null=True)
    ending = models.CharField(max_length=10, choices=Ending, blank=True)
    accepted_by = models.TextField(blank=True)

    class Meta:
        ordering = ["-changed_at"]

    def __str__(self) -> str:
        return self.description

    @property
    def recovered_at(self) -> datetime | None:
        return self.ended_at if self.ending == Ending.RECOVERED else None
