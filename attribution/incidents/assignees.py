"""Keeps incidents from waiting for someone who can no longer act on them."""

from typing import Any

from django.contrib.auth.models import User
from django.dispatch import receiver
from django.utils import timezone

from attribution.incidents import actions
from attribution.projects.departures import role_lowered
from attribution.projects.models import Project, Role


@receiver(role_lowered)
def unassign(project: Project, user: User, role: Role | None, **_: Any) -> None:
    if not (role and role.includes(Role.RESPONDER)):
        # Resolved ones too, since they can regress.
        for incident in project.incidents.filter(assignee=user):
            actions.assign(incident, "", timezone.now(), None)
