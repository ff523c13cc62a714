from django.db import models

from attribution.projects.models import Project


class VaryingText(models.Model):
    """The stretches of an agent's instructions or tools that were seen to differ from request to request."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="varying_texts")
    worker = models.TextField()
    dimension = models.CharField(max_length=40)
    gaps = models.JSONField(default=list, help_text="For each stretch, digests of the lines before and after it.")
    looked_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "worker", "dimension"], name="one_varying_text")]

    def __str__(self) -> str:
        return f"{self.worker} {self.dimension}"
