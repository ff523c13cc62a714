from collections.abc import Mapping
from typing import Any

from django.db.models import Prefetch, QuerySet

from attribution.alerts.models import Attempt, Delivery
from attribution.projects.models import Project

ATTEMPTS_SHOWN = 20
ID_RANGE: dict[str, Any] = {"min_value": 1, "max_value": 2**63 - 1}


def deliveries(project: Project, filters: Mapping[str, Any]) -> QuerySet[Delivery]:
    """Newest first, each with its `latest_attempts`. The filters are `channel`, `incident` and `status`."""
    chosen = {name: value for name, value in filters.items() if value}
    found = Delivery.objects.filter(channel__project=project, **chosen)
    attempts = Prefetch("attempts", Attempt.objects.all()[:ATTEMPTS_SHOWN], "latest_attempts")
    return found.select_related("channel", "incident__project").prefetch_related(attempts)
