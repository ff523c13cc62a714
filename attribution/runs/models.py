from django.core.validators import MinValueValidator
from django.db import models

from attribution.projects.models import Project


class Evaluator(models.Model):
    """Which results of one evaluator mean that a run is bad."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="evaluators")
    name = models.CharField(max_length=200)
    bad_below = models.FloatField(null=True, blank=True)
    bad_above = models.FloatField(null=True, blank=True)
    bad_labels = models.CharField(max_length=500, blank=True, help_text="Separated by commas.")

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_rule_an_evaluator")]

    def __str__(self) -> str:
        return self.name


class ModelPrice(models.Model):
    """US dollars for a million tokens, for calls whose spans give no cost. It replaces the published price."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="prices")
    model = models.CharField(max_length=200)
    input_price = models.FloatField(validators=[MinValueValidator(0)])
    output_price = models.FloatField(validators=[MinValueValidator(0)])
    cache_read_price = models.FloatField(null=True, blank=True, validators=[MinValueValidator(0)])
    cache_write_price = models.FloatField(null=True, blank=True, validators=[MinValueValidator(0)])
    reasoning_price = models.FloatField(null=True, blank=True, validators=[MinValueValidator(0)])

    class Meta:
        ordering = ["model"]
        constraints = [models.UniqueConstraint(fields=["project", "model"], name="one_price_a_model")]

    def __str__(self) -> str:
        return self.model


class Claim(models.Model):
    """A batch that one worker analyses without the project's lock. Deleting the claim stops it from being written."""

    # Traces may still wait for a project that has just been deleted.
    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_constraint=False)
    trace_ids = models.JSONField()
    # A `Written` for each batch that other workers wrote meanwhile, since it may make this one stale.
    overtaken = models.JSONField(default=list)

    def __str__(self) -> str:
        return f"digest-claim-{self.pk}"
