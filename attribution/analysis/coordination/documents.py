from typing import TypedDict

from attribution.analysis.coordination.flags import Disagreement, Flag
from attribution.analysis.coordination.model import Coordination, Handoff, Subtask, Wait
from ingest.times import timestamp


class SideDocument(TypedDict):
    agent: str
    value: str
    source: str
    version: float | None
    timestamp: str
    span_id: str
    used: bool
    wins: bool


class DisagreementDocument(TypedDict):
    field: str
    scope: str
    sides: list[SideDocument]
    settled_by: str


class FlagDocument(TypedDict):
    kind: str
    family: str
    message: str
    agents: list[str]
    span_ids: list[str]
    subject: str | None
    reported: bool
    contract_id: str | None
    disagreement: DisagreementDocument | None


class SubtaskDocument(TypedDict):
    id: str
    status: str
    agents: list[str]
    span_ids: list[str]
    assignee: str | None
    depends_on: list[str]
    critical: bool


class HandoffDocument(TypedDict):
    sender: str
    receiver: str | None
    span_id: str
    completeness: float | None
    redundancy: float | None
    constraints_kept: float | None
    passed: bool | None
    dropped: list[str]
    repeated: list[str]
    constraints_not_kept: list[str]


class WaitDocument(TypedDict):
    task: str
    agent: str
    state: str
    span_id: str
    since: str
    expires_at: str | None
    reason: str
    dealt_with_by: str | None


class CoordinationDocument(TypedDict):
    run_id: str
    planned: bool
    coverage_map: dict[str, list[str]]
    subtasks: list[SubtaskDocument]
    flags: list[FlagDocument]
    handoffs: list[HandoffDocument]
    waiting: list[WaitDocument]


def coordination_document(run_id: str, found: Coordination) -> CoordinationDocument:
    return {
        "run_id": run_id,
        "planned": found.planned,
        "coverage_map": found.coverage_map,
        "subtasks": [_subtask(subtask) for subtask in found.subtasks],
        "flags": [flag_document(flag) for flag in found.flags],
        "handoffs": [_handoff(handoff) for handoff in found.handoffs],
        "waiting": [_wait(wait) for wait in found.waits],
    }


def flag_document(flag: Flag) -> FlagDocument:
    return {
        "kind": flag.kind.value,
        "family": flag.kind.family.value,
        "message": flag.message,
        "agents": flag.agents,
        "span_ids": flag.span_ids,
        "subject": flag.subject or None,
        "reported": flag.reported,
        "contract_id": flag.contract_id or None,
        "disagreement": _disagreement(flag.disagreement) if flag.disagreement else None,
    }


def _disagreement(found: Disagreement) -> DisagreementDocument:
    sides: list[SideDocument] = [
        {
            "agent": side.agent,
            "value": side.value,
            "source": side.source,
            "version": side.version,
            "timestamp": timestamp(side.stated_ns),
            "span_id": side.span_id,
            "used": side.used,
            "wins": side.wins,
        }
        for side in found.sides
    ]
    return {"field": found.field, "scope": found.scope, "sides": sides, "settled_by": found.rule}


def _subtask(subtask: Subtask) -> SubtaskDocument:
    return {
        "id": subtask.id,
        "status": subtask.status.value,
        "agents": subtask.agents,
        "span_ids": [turn.span.span_id for turn in subtask.turns],
        "assignee": subtask.assignee or None,
        "depends_on": subtask.depends_on,
        "critical": subtask.critical,
    }


def _handoff(handoff: Handoff) -> HandoffDocument:
    return {
        "sender": handoff.sender,
        "receiver": handoff.receiver or None,
        "span_id": handoff.span_id,
        "completeness": handoff.completeness,
        "redundancy": handoff.redundancy,
        "constraints_kept": handoff.constraints_kept,
        "passed": handoff.passed,
        "dropped": handoff.dropped,
        "repeated": handoff.repeated,
        "constraints_not_kept": handoff.unkept,
    }


def _wait(wait: Wait) -> WaitDocument:
    return {
        "task": wait.task,
        "agent": wait.agent,
        "state": wait.state,
        "span_id": wait.span_id,
        "since": timestamp(wait.since_ns),
        "expires_at": None if wait.expires_ns is None else timestamp(wait.expires_ns),
        "reason": wait.reason,
        "dealt_with_by": wait.dealt_with_by or None,
    }
