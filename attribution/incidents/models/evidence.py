from functools import cached_property
from typing import Any

from django.db import models

from attribution.incidents.models.incident import Incident
from ingest.json_text import from_json


class KeptRun(models.Model):
    """The chain of a typical run, which outlives its traces."""

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="kept_runs")
    run_id = models.CharField(max_length=64, db_index=True)
    rank = models.PositiveSmallIntegerField()  # The most typical is 0.
    digested_ns = models.BigIntegerField()
    started_at = models.DateTimeField()
    user_id = models.TextField(blank=True)
    conversation_id = models.TextField(blank=True)
    document = models.TextField()  # JSON as text, since PostgreSQL's JSON type refuses NUL.

    class Meta:
        ordering = ["rank", "id"]
        constraints = [models.UniqueConstraint(fields=["incident", "run_id"], name="one_copy_a_run")]

    def __str__(self) -> str:
        return self.run_id

    @cached_property
    def chain(self) -> dict[str, Any]:
        """A `ChainDocument`, with the run's `request` and its root's `decision` and `decided_by`."""
        return dict(from_json(self.document))


class KeptTrace(models.Model):
    """Lets a deletion request find a kept run by any of its traces."""

    run = models.ForeignKey(KeptRun, models.CASCADE, related_name="traces")
    trace_id = models.CharField(max_length=64, db_index=True)

    def __str__(self) -> str:
        return self.trace_id
