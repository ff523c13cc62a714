"""What a responder can do to an incident. Repeating an action leaves its state as it is."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from attribution.incidents import fixes, timeline
from attribution.incidents.models import Change, Cursor, Incident, Resolution, State, Suppression, of_worker
from attribution.incidents.queries.counts import tally
from attribution.incidents.queries.incident_rows import IncidentRows
from attribution.incidents.queries.versions import seen_versions
from attribution.projects.models import Project, Role


class RefusedError(Exception):
    """Its message tells the responder why."""


def acknowledge(incident: Incident, actor: str, now: datetime) -> None:
    with timeline.changing(incident):
        _require_active(incident)
        if incident.state != State.ACKNOWLEDGED:
            incident.state, incident.acknowledged_at = State.ACKNOWLEDGED, now
            timeline.write(incident, Change.ACKNOWLEDGED, now, actor=actor)


def resolve(
    incident: Incident,
    actor: str,
    now: datetime,
    note: str = "",
    dimension: str = "",
    version: str = "",
    upcoming: bool | None = None,
) -> None:
    """With a version, runs of the versions that it replaces do not reopen the incident.

    A version that no run has used needs `upcoming`. If that is None, it is refused only when it looks like a typo.
    """
    seen = seen_versions(IncidentRows.of(incident)) if version else []
    if version and not upcoming and (doubt := fixes.objection(seen, dimension, version, upcoming is None)):
        raise RefusedError(f"Not resolved. {doubt} If it is still to be deployed, mark it as upcoming.")
    text = f"Fixed in {fixes.named(dimension, version)}. {note}".strip() if version else note
    with timeline.changing(incident):
        if incident.is_active or (version and incident.has_ended and not incident.fixed_in):
            incident.fixed_in = f"{dimension}={version}" if version else ""
            incident.replaced_versions = fixes.replaced_versions(seen, dimension, version)
        if incident.is_active:
            timeline.close(incident, Resolution.FIXED, now, text, actor)
        elif text and not incident.entries.filter(at__gte=incident.resolved_at, actor=actor, text=text).exists():
            # Somebody else has already resolved it, so this note is kept as a comment.
            timeline.write(incident, Change.COMMENTED, now, text, actor)


def reopen(incident: Incident, actor: str, now: datetime) -> None:
    with timeline.changing(incident):
        if not incident.has_ended:
            raise RefusedError("Only an incident that was fixed or has recovered can be reopened.")
        incident.fixed_at, incident.fixed_in, incident.replaced_versions = None, "", []
        timeline.reopen(incident, Change.REOPENED, now, actor=actor)
        incident.ask_for_review(now)


def comment(incident: Incident, actor: str, now: datetime, text: str) -> None:
    with timeline.changing(incident):
        timeline.write(incident, Change.COMMENTED, now, text, actor)


def assign(incident: Incident, actor: str, now: datetime, assignee: User | None) -> None:
    with timeline.changing(incident):
        if incident.assignee != assignee:
            incident.assignee = assignee
            timeline.write(incident, Change.ASSIGNED, now, f"To {assignee or 'nobody'}.", actor)


def snooze(incident: Incident, actor: str, now: datetime, until: datetime | None) -> None:
    """A snoozed incident neither pages nor escalates. `until=None` ends the snooze."""
    with timeline.changing(incident):
        _require_active(incident)
        if until:
            incident.snoozed_until = until
            timeline.write(incident, Change.SNOOZED, now, f"Until {until:%Y-%m-%d %H:%M} UTC.", actor)
        elif incident.snoozed_until:
            incident.snoozed_until = None
            incident.ask_for_review(now)
            timeline.write(incident, Change.SNOOZE_ENDED, now, actor=actor)


@transaction.atomic
def merge(incident: Incident, actor: str, now: datetime, target: Incident) -> None:
    """The target counts the runs of both from now on."""
    # Lock in id order, so that two opposite merges cannot deadlock.
    list(Incident.objects.select_for_update().filter(pk__in=[incident.pk, target.pk]).order_by("pk"))
    with timeline.changing(incident), timeline.changing(target):
        _require_active(incident)
        if target == incident or not target.is_active or target.environment != incident.environment:
            raise RefusedError("Choose another unresolved incident of the same environment.")
        if incident.is_overflow or target.is_overflow:
            raise RefusedError("The summary of causes that have no incident cannot be part of a merge.")
        if incident.has_runs and not target.has_runs:
            raise RefusedError("An incident with runs cannot be merged into one that has none.")
        incident.merged.update(merged_into=target)
        incident.merged_into = target
        timeline.write(target, Change.ABSORBED, now, str(incident), actor)
        # The merge closes this incident's alerts, so the target must page if nobody has answered either.
        if incident.paged_at and not (incident.acknowledged_at or target.paged_at or target.acknowledged_at):
            timeline.page(target, now, incident.paging_reason)
        timeline.close(incident, Resolution.MERGED, now, f"Into {target}.", actor)
        target.ask_for_review(now)


def separate(incident: Incident, actor: str, now: datetime) -> None:
    with timeline.changing(incident):
        if not (target := incident.merged_into):
            raise RefusedError("This incident is not merged into another.")
        incident.merged_into = None
        timeline.reopen(incident, Change.SEPARATED, now, f"From {target}.", actor)
        incident.ask_for_review(now)
    with timeline.changing(target):
        timeline.write(target, Change.SEPARATED, now, str(incident), actor)
        target.ask_for_review(now)


def suppress(project_id: int, actor: str, now: datetime, findings: Iterable[Sequence[str]]) -> None:
    """Each finding is a worker, a field and a kind. An incident left with no runs is closed at once."""
    for worker, field, kind in findings:
        names = {"project_id": project_id, "field": field, "kind": kind}
        if of_worker(Suppression.objects.filter(**names), worker).exists():
            continue
        suppression = Suppression.objects.create(worker=worker, created_by=actor, created_at=now, **names)
        for incident in _affected_by(suppression):
            is_empty = not tally(IncidentRows.of(incident), now).current
            with timeline.changing(incident):
                timeline.write(incident, Change.SUPPRESSED, now, f"{str(suppression).capitalize()}.", actor)
                if is_empty and incident.is_active:
                    timeline.close(incident, Resolution.NOT_A_FAULT, now, actor=actor)
                incident.ask_for_review(now)


@transaction.atomic
def unsuppress(suppression: Suppression, now: datetime) -> None:
    """Its runs count again, including those that arrived meanwhile."""
    incidents = _affected_by(suppression)
    Incident.objects.filter(pk__in=[incident.pk for incident in incidents]).update(review_at=now)
    # A cause that was suppressed from its first run has no incident yet, so all causes are read again.
    Cursor.objects.filter(project_id=suppression.project_id).update(written_ns=0)
    alike = suppression.project.suppressions.filter(field=suppression.field, kind=suppression.kind)
    of_worker(alike, suppression.worker).delete()


def _affected_by(suppression: Suppression) -> set[Incident]:
    alike = Incident.objects.filter(project_id=suppression.project_id, kind=suppression.kind).with_runs()
    return {incident.merged_into or incident for incident in alike.of_workers(suppression.worker)}


def _require_active(incident: Incident) -> None:
    if not incident.is_active:
        raise RefusedError("This incident is already resolved.")


def unassign_former_responder(project: Project, user: User, role: Role | None) -> None:
    """An assignee must be able to act on the incident. `role` is None if the user has left the project."""
    if not (role and role.includes(Role.RESPONDER)):
        # Resolved ones too, since they can regress.
        for incident in project.incidents.filter(assignee=user):
            assign(incident, "", timezone.now(), None)
