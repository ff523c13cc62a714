"""Incidents as JSON."""

from datetime import datetime
from typing import Any, TypedDict

from attribution.incidents.fixes import Fix, fix_of
from attribution.incidents.models import Entry, Incident, Pattern, SavedGuard, guards_of
from attribution.incidents.queries.runs import AffectedRun
from attribution.lineage.documents import SuspectChangeDocument, explanation_document


class IncidentDocument(TypedDict):
    id: int
    url: str
    title: str
    cause: str
    state: str
    severity: str
    source: str
    environment: str
    worker: str | None
    contract_id: str | None
    kind: str
    owner: str | None
    runbook: str | None
    assignee: str | None
    run_count: int
    bad_outcome_count: int
    began_at: datetime
    first_seen_at: datetime
    last_seen_at: datetime
    opened_at: datetime
    paged_at: datetime | None
    paging_reason: str
    acknowledged_at: datetime | None
    snoozed_until: datetime | None
    resolved_at: datetime | None
    resolution: str | None
    fixed_in: str | None
    merged_into: int | None


class EntryDocument(TypedDict):
    at: datetime
    change: str
    actor: str | None
    text: str


class GuardDocument(TypedDict):
    id: int
    guard: dict[str, str]
    created_by: str
    created_at: datetime


class PatternDocument(TypedDict):
    split_from: int
    beyond_chance: bool
    bad: int
    all_bad: int
    good: int
    all_good: int


class DetailDocument(IncidentDocument):
    pattern: PatternDocument | None
    guards: list[GuardDocument]
    fix: Fix | None
    suspect_change: SuspectChangeDocument | None
    timeline: list[EntryDocument]
    evidence: list[dict[str, Any]]


class AffectedRunDocument(TypedDict):
    run_id: str
    started_at: datetime
    workflow: str
    cause: str
    bad_outcome: bool
    user_id: str | None
    conversation_id: str | None
    versions: dict[str, str]
    imported: bool


def incident_document(incident: Incident) -> IncidentDocument:
    return {
        "id": incident.pk,
        "url": incident.url,
        "title": incident.title,
        "cause": incident.cause,
        "state": incident.state,
        "severity": incident.severity,
        "source": incident.source,
        "environment": incident.environment,
        "worker": incident.worker or None,
        "contract_id": incident.contract or None,
        "kind": incident.kind,
        "owner": incident.owner or None,
        "runbook": incident.runbook or None,
        "assignee": incident.assignee.get_username() if incident.assignee else None,
        "run_count": incident.run_count,
        "bad_outcome_count": incident.bad_count,
        "began_at": incident.began_at,
        "first_seen_at": incident.first_seen_at,
        "last_seen_at": incident.last_seen_at,
        "opened_at": incident.opened_at,
        "paged_at": incident.paged_at,
        "paging_reason": incident.paging_reason,
        "acknowledged_at": incident.acknowledged_at,
        "snoozed_until": incident.snoozed_until,
        "resolved_at": incident.resolved_at,
        "resolution": incident.resolution or None,
        "fixed_in": incident.fixed_in or None,
        "merged_into": incident.merged_into_id,
    }


def detail_document(incident: Incident) -> DetailDocument:
    return {
        **incident_document(incident),
        "pattern": _pattern(Pattern.objects.filter(incident=incident).first()),
        "guards": [guard_document(saved) for saved in guards_of(incident)],
        "fix": fix_of(incident),
        "suspect_change": explanation_document(incident.explanation)["suspect_change"],
        "timeline": [_entry(entry) for entry in incident.entries.all()],
        "evidence": [run.chain for run in incident.kept_runs.all()],
    }


def guard_document(saved: SavedGuard) -> GuardDocument:
    return {"id": saved.pk, "guard": saved.document, "created_by": saved.created_by, "created_at": saved.created_at}


def _pattern(found: Pattern | None) -> PatternDocument | None:
    if found is None:
        return None
    return {
        "split_from": found.catch_all_id,
        "beyond_chance": found.is_distinct,
        "bad": found.bad,
        "all_bad": found.all_bad,
        "good": found.good,
        "all_good": found.all_good,
    }


def _entry(entry: Entry) -> EntryDocument:
    return {"at": entry.at, "change": entry.change, "actor": entry.actor or None, "text": entry.text}


def run_document(run: AffectedRun) -> AffectedRunDocument:
    return {
        "run_id": run.run_id,
        "started_at": run.run_started_at,
        "workflow": run.workflow,
        "cause": run.reason,
        "bad_outcome": run.bad,
        "user_id": run.user_id or None,
        "conversation_id": run.conversation_id or None,
        "versions": dict(pair.split("=", 1) for pair in run.versions),
        "imported": run.imported,
    }
