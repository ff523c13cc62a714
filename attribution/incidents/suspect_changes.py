"""The version change behind an incident."""

from dataclasses import replace
from datetime import timedelta

import msgspec
from django.db.models import F

from attribution.analysis.drift.measures import BAD_OUTCOME_RATE, ROOT_RATE, VIOLATION_RATE
from attribution.analysis.findings import Analysis, ViolationType
from attribution.analysis.lineage.explanation import Explanation
from attribution.incidents.causes import find_causes
from attribution.incidents.models import Incident, Source
from attribution.incidents.queries.incident_rows import IncidentRows
from attribution.incidents.queries.versions import latest_spelling, share_after
from attribution.jobs.fairness import in_turns
from attribution.lineage.explanations import explain_change
from ingest.times import to_ns

MARGIN = timedelta(minutes=5)
MIN_SHARE_AFTER = 0.8
EXPLAINED_A_ROUND = 20


def find_suspect_changes() -> None:
    """A separate job, because it is slow and must not delay paging."""
    waiting = Incident.objects.filter(needs_explaining=True)
    for incident in in_turns(waiting, F("paged_at").desc(nulls_last=True))[:EXPLAINED_A_ROUND]:
        mine = Incident.objects.filter(pk=incident.pk)
        # Cleared first, so that an incident whose search fails is not retried for ever. `describe` sets it again.
        mine.update(needs_explaining=False)
        if worker := incident.worker or _usual_suspect(incident):
            found = _explain(incident, worker)
            # The turns that showed a change may have expired since.
            if found.change or not incident.explained or not incident.expired_before:
                mine.update(explained=msgspec.to_builtins(found))


def explanation_of_run(project_id: int, analysis: Analysis) -> Explanation | None:
    """The explanation of the root's incident, unless the run is from before that incident last began."""
    keys = [cause.key(analysis.run.environment) for cause in find_causes(analysis)[:1]]
    incident = Incident.objects.filter(project_id=project_id, key__in=keys, merged_into=None).first()
    if not (incident and (found := incident.explanation)):
        return None
    since = min(incident.began_at, found.change.began_at) if found.change else incident.began_at
    return replace(found, began_at=incident.began_at) if analysis.run.end_ns >= to_ns(since) else None


def _usual_suspect(incident: Incident) -> str:
    """A catch-all has no agent, so the commonest first suspect of its typical runs stands in."""
    kept = incident.kept_runs.all() if incident.source == Source.OUTCOME else []
    leads = [suspect["agent"] for run in kept for suspect in run.chain["suspects"][:1]]
    return max(leads, key=leads.count, default="")


def _explain(incident: Incident, worker: str) -> Explanation:
    chosen, until = IncidentRows.of(incident), incident.last_seen_at + MARGIN
    subject = incident.project_id, incident.environment, latest_spelling(chosen) or worker
    is_own_breach = incident.source == Source.VIOLATION and incident.kind != ViolationType.PRECONDITION_FAIL
    # Without a guard such a fault is never a root, so it shows only in the rate of bad outcomes.
    is_unproven = incident.needs_a_judge and 2 * incident.bad_count > incident.run_count
    measure = VIOLATION_RATE if is_own_breach else BAD_OUTCOME_RATE if is_unproven else ROOT_RATE
    has_returned = incident.fixed_at is not None and incident.fixed_at < incident.began_at
    found = explain_change(*subject, incident.began_at, measure, until, incident.fixed_at if has_returned else None)
    # Too few turns may lie between the fix and the return to show anything.
    if has_returned and not found.change:
        found = explain_change(*subject, incident.began_at, measure, until)
    if not (change := found.change):
        return found
    # Lineage looks at all of a worker's faults, so what it found may be another incident's cause.
    version = "" if change.upstream else f"{change.dimension}={change.new}"
    if share_after(chosen, incident.began_at, change.began_at, version) < MIN_SHARE_AFTER:
        return Explanation(f"No version change explains it: {change.title}, but it also happens without that.")
    return found
