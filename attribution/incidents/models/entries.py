from django.db import models

from attribution.incidents.models.incident import Incident, Severity


class Change(models.TextChoices):
    OPENED = "opened"
    PAGED = "paged"
    REGRESSED = "regressed"
    SEVERITY_RAISED = "severity_raised", "Severity raised"
    ACKNOWLEDGED = "acknowledged"
    RESOLVED = "resolved"
    WITHDRAWN = "withdrawn"
    MERGED = "merged"
    ABSORBED = "absorbed"
    SEPARATED = "separated"
    REOPENED = "reopened"
    ASSIGNED = "assigned"
    SNOOZED = "snoozed"
    SNOOZE_ENDED = "snooze_ended", "Snooze ended"
    SUPPRESSED = "suppressed", "Not a fault"
    GUARDED = "guarded", "Guard added"
    UNGUARDED = "unguarded", "Guard removed"
    COMMENTED = "commented"


class Entry(models.Model):
    """A line of the timeline. It is written in the same transaction as its change, and never edited."""

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="entries")
    at = models.DateTimeField()
    change = models.CharField(max_length=16, choices=Change)
    actor = models.TextField(blank=True)  # Empty for Backtrail itself.
    text = models.TextField(blank=True)
    severity = models.CharField(max_length=8, choices=Severity)  # The incident's, after the change.
    announce = models.BooleanField(default=False)  # It is a page, or news about an incident that has paged.

    class Meta:
        ordering = ["id"]
        verbose_name_plural = "entries"

    def __str__(self) -> str:
        return f"{self.change} at {self.at}"
