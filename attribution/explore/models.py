from django.conf import settings
from django.db import models
from django.utils import timezone

from attribution.projects.models import Project

MAX_VIEWS = 200


class Page(models.TextChoices):
    EXPLORE = "explore"
    RUNS = "runs"


class SavedView(models.Model):
    """A named address, which every member of the project sees."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="saved_views")
    name = models.CharField(max_length=80)
    page = models.CharField(max_length=10, choices=Page)
    parameters = models.JSONField(default=dict)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_view_a_name")]

    def __str__(self) -> str:
        return self.name
