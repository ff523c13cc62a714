"""A run's coordination as rows, and the project's settings as rules."""

import re
from collections.abc import Callable, Iterable, Iterator

from attribution.analysis.coordination.model import Coordination, CoordinationRules, Delivery, Status
from attribution.analysis.rules import Rules
from attribution.coordination.models import CoordinationSettings
from attribution.runs.derived import DigestedRun, Row, RowsOfRun

RowsOf = Callable[[Coordination, DigestedRun], Iterable[Row]]


def add_settings(project_id: int, rules: Rules) -> None:
    if saved := CoordinationSettings.objects.filter(project_id=project_id).first():
        sources = filter(None, (source.strip() for source in re.split(r"[\n,;]", saved.sources.casefold())))
        rules.coordination = CoordinationRules(saved.replan_limit, tuple(sources))


def _numbered(rows_of: RowsOf) -> RowsOfRun:
    """Adds the columns that all of these tables have."""

    def numbered(digested: DigestedRun) -> Iterator[Row]:
        run = digested.analysis.run
        for position, row in enumerate(rows_of(digested.analysis.coordination, digested)):
            yield row | {"position": position, "workflow": run.workflow, "environment": run.environment}

    return numbered


@_numbered
def flag_rows(found: Coordination, _: DigestedRun) -> Iterator[Row]:
    for flag in found.flags:
        yield {
            "kind": flag.kind.value,
            "agent": flag.turn.agent if flag.turn else next(iter(flag.agents), ""),
            "agents": flag.agents,
            "subject": flag.subject,
            "message": flag.message,
            "span_id": flag.turn.span.span_id if flag.turn else "",
            "span_ids": flag.span_ids,
            "reported": flag.reported,
            "contract_id": flag.contract_id,
        }


@_numbered
def subtask_rows(found: Coordination, _: DigestedRun) -> Iterator[Row]:
    for subtask in found.subtasks:
        if subtask.status is Status.DROPPED or subtask.status is Status.TWICE:
            agents = subtask.agents or list(filter(None, [subtask.assignee]))
            yield {
                "subtask": subtask.id,
                "status": subtask.status.value,
                "agents": agents,
                "flagged": bool(found.flags),
            }


@_numbered
def delivery_rows(found: Coordination, _: DigestedRun) -> Iterator[Row]:
    boundaries: dict[tuple[str, str], list[Delivery]] = {}
    for delivery in found.deliveries:
        boundaries.setdefault((delivery.sender, delivery.receiver), []).append(delivery)
    for (sender, receiver), arrivals in boundaries.items():
        yield {
            "sender": sender,
            "receiver": receiver,
            "arrivals": len(arrivals),
            "duplicates": sum(arrival.duplicate for arrival in arrivals),
            "delays_ms": [arrival.delay_ms for arrival in arrivals if arrival.delay_ms is not None],
        }


@_numbered
def handoff_rows(found: Coordination, _: DigestedRun) -> Iterator[Row]:
    for handoff in found.handoffs:
        yield {
            "sender": handoff.sender,
            "receiver": handoff.receiver,
            "completeness": handoff.completeness,
            "redundancy": handoff.redundancy,
            "constraints_kept": handoff.constraints_kept,
            "passed": handoff.passed,
        }


@_numbered
def wait_rows(found: Coordination, digested: DigestedRun) -> Iterator[Row]:
    for wait in found.waits:
        yield {
            "task": wait.task,
            "agent": wait.agent,
            "state": wait.state,
            "span_id": wait.span_id,
            "since": digested.place(wait.since_ns),
            "expires_at": wait.expires_ns,
            "reason": wait.reason,
            "dealt_with_by": wait.dealt_with_by,
        }
