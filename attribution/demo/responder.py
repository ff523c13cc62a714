"""Plays the responder who gave the chat's incident a guard, and resolved it when the release was rolled back."""

from datetime import timedelta

from django.db import transaction

from attribution.analysis.guards.guard import Guard
from attribution.demo import releases
from attribution.demo.chats import SPOT, Chat
from attribution.incidents import actions
from attribution.incidents.guards.in_force import queue_backfills, save_guard
from attribution.incidents.models import Change, SavedGuard
from attribution.projects.models import Project
from attribution.trace_store import clickhouse
from ingest.store.arrivals import count_waiting

ON_CALL = "simulated on-call"
GUARD = Guard(
    form="invariant",
    worker=Chat.lead,
    description="Promises a free cancellation of a spot booking",
    when=f'last("get_booking").result.fare == "{SPOT}"',
    says="free of charge",
)


def guard_the_chat(project: Project) -> None:
    """Runs once, after the chat's incident has a pattern. Backdates the guard and the resolution to fit the story."""
    if SavedGuard.objects.filter(incident__project=project).exists() or count_waiting(clickhouse(), project.id):
        return
    if incident := project.incidents.active().filter(worker=Chat.lead, pattern__is_distinct=True).first():
        fixed_at = project.created_at + timedelta(hours=releases.OLD_TERMS[1], minutes=5)
        with transaction.atomic():
            incident.entries.filter(change=Change.OPENED).update(at=incident.first_seen_at)
            project.incidents.filter(pk=incident.pk).update(opened_at=incident.first_seen_at)
            save_guard(incident, ON_CALL, fixed_at - timedelta(minutes=10), GUARD)
            actions.resolve(incident, ON_CALL, fixed_at, "Took the launch offer out of the help index.")
        queue_backfills()
