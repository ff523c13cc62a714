"""Two ways to assign runs to an incident other than by their cause."""

from functools import cached_property

import msgspec
from django.db import models

from attribution.analysis.guards.guard import Guard
from attribution.incidents.models.incident import Incident


class Pattern(models.Model):
    """The part of a catch-all, a workflow's bad results with no proven root, that shares one trait."""

    incident = models.OneToOneField(Incident, models.CASCADE, primary_key=True, related_name="pattern")
    catch_all = models.ForeignKey(Incident, models.CASCADE, related_name="patterns")
    trait = models.TextField()
    place = models.PositiveIntegerField(null=True)  # A run joins the first that it fits. None once it no longer holds.
    is_distinct = models.BooleanField(default=False)
    # Conversations with the trait, and all that were compared.
    bad = models.PositiveIntegerField(default=0)
    all_bad = models.PositiveIntegerField(default=0)
    good = models.PositiveIntegerField(default=0)
    all_good = models.PositiveIntegerField(default=0)
    judged = models.BooleanField(default=False)  # The good ones had good outcomes, and not merely no complaint.

    def __str__(self) -> str:
        return self.trait

    @property
    def bad_share(self) -> float:
        return self.bad / max(self.all_bad, 1)

    @property
    def good_share(self) -> float:
        return self.good / max(self.all_good, 1)


class SavedGuard(models.Model):
    """Never edited, so its id on a run says exactly what was checked."""

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="saved_guards")
    document = models.JSONField()
    created_by = models.TextField()
    created_at = models.DateTimeField()
    removed = models.BooleanField(default=False)
    backfill_due = models.BooleanField(default=True, db_index=True)  # Stored runs have yet to be queued for it.

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return str(self.guard)

    @cached_property
    def guard(self) -> Guard:
        return msgspec.convert(self.document, Guard)


def guards_of(incident: Incident) -> list[SavedGuard]:
    """Those in force, with those of the incidents that were merged into it."""
    own = models.Q(incident=incident) | models.Q(incident__merged_into=incident)
    return list(SavedGuard.objects.filter(own, removed=False))
