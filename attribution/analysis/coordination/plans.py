"""The plans that a run declared."""

from dataclasses import dataclass
from typing import Any

from attribution.analysis.coordination.marks import PLAN, Marks, agent_at, dispatchers, is_true, names
from attribution.analysis.coordination.model import Subtask
from attribution.analysis.dialects.values import label, parsed
from attribution.analysis.model import Turn
from attribution.analysis.text.words import without_ids
from ingest.records import Span

_DESCRIPTION_KEYS = ("description", "task", "title", "goal", "name")


@dataclass(slots=True, eq=False)
class Plan:
    span: Span
    turn: Turn | None
    agent: str
    subtasks: dict[str, Subtask]
    # A plan replaces earlier plans of its level: "" for the run's own, or a dispatched planner's name.
    level: str = ""


def read_plans(marks: Marks) -> list[Plan]:
    """Oldest first."""
    plans = []
    for span in marks.having(PLAN):
        if isinstance(entries := parsed(span.attributes[PLAN]), list):
            turn = marks.owners.get(span.span_id)
            subtasks = {subtask.id: subtask for entry in entries if (subtask := _subtask(entry))}
            plans.append(Plan(span, turn, agent_at(span, turn), subtasks))
    planners = {plan.turn for plan in plans}
    for plan in plans if len(planners) > 1 else ():
        if any(above in planners and above.agent != plan.agent for above in dispatchers(plan.turn)):
            plan.level = plan.agent
    return plans


def current_plans(plans: list[Plan]) -> list[Plan]:
    return list({plan.level: plan for plan in plans}.values())


def _subtask(entry: Any) -> Subtask | None:
    fields = parsed(entry)
    if not isinstance(fields, dict):
        fields = {"id": fields}
    if not (name := label(fields, ("id",)).strip()):
        return None
    return Subtask(
        name,
        depends_on=names(fields.get("depends_on")),
        assignee=without_ids(label(fields, ("assignee",)).strip()),
        critical=is_true(fields.get("critical")),
        description=label(fields, _DESCRIPTION_KEYS),
    )
