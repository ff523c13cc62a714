"""The kinds of coordination fault, and one fault in one run."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Self

from attribution.analysis.model import Turn


class Family(StrEnum):
    GAP = "gap"
    CONFLICT = "conflict"
    LIVENESS = "liveness"
    DELIVERY = "delivery"
    HANDOFF = "handoff"
    HUMAN = "human"
    OTHER = "other"


class FlagKind(StrEnum):
    family: Family
    label: str

    def __new__(cls, value: str, family: Family, label: str) -> Self:
        kind = str.__new__(cls, value)
        kind._value_, kind.family, kind.label = value, family, label
        return kind

    UNCLAIMED_TASK = "unclaimed_task", Family.GAP, "Unclaimed subtask"
    MISSING_RESULT = "missing_result", Family.GAP, "Awaited result never came"
    SUMMARY_DESPITE_FAILURE = "summary_despite_failure", Family.GAP, "Summary despite a critical failure"
    LOST_MESSAGE = "lost_message", Family.GAP, "Lost message"
    UNOWNED_RESULT = "unowned_result", Family.GAP, "Nobody owns the result"
    OVERLAPPING_CLAIM = "overlapping_claim", Family.CONFLICT, "Two agents on one subtask"
    FOREIGN_FIELD = "foreign_field", Family.CONFLICT, "Another agent's field"
    FACT_CONFLICT = "fact_conflict", Family.CONFLICT, "Facts disagree"
    GOAL_CONFLICT = "goal_conflict", Family.CONFLICT, "Subtask against the goal"
    DISALLOWED_TOOL = "disallowed_tool", Family.CONFLICT, "Tool not allowed"
    DEPENDENCY_CYCLE = "dependency_cycle", Family.LIVENESS, "Deadlock"
    REPLAN_LOOP = "replan_loop", Family.LIVENESS, "Replanning loop"
    RETRY_STORM = "retry_storm", Family.LIVENESS, "Retry storm"
    STALL = "stall", Family.LIVENESS, "Stall"
    BUDGET_EXHAUSTED = "budget_exhausted", Family.LIVENESS, "Budget exhausted"
    DUPLICATE_DELIVERY = "duplicate_delivery", Family.DELIVERY, "Duplicate delivery"
    OUT_OF_ORDER = "out_of_order", Family.DELIVERY, "Versions out of order"
    STALE_MESSAGE = "stale_message", Family.DELIVERY, "Stale message"
    DROPPED_FINDING = "dropped_finding", Family.HANDOFF, "Dropped finding"
    CONSTRAINT_LOST = "constraint_lost", Family.HANDOFF, "Constraint lost"
    CONSTRAINT_IGNORED = "constraint_ignored", Family.HANDOFF, "Constraint ignored"
    GOAL_DRIFT = "goal_drift", Family.HANDOFF, "Goal drift"
    FOREIGN_CONTEXT = "foreign_context", Family.HANDOFF, "Context from another conversation"
    STUCK_TASK = "stuck_task", Family.HUMAN, "Stuck in RUNNING"
    UNCONFIRMED_EFFECT = "unconfirmed_effect", Family.HUMAN, "Side effect without confirmation"
    OTHER = "other", Family.OTHER, "Reported by the run"


KINDS = {kind.value: kind for kind in FlagKind}


@dataclass(slots=True, eq=False)
class Side:
    """One agent's statement of a fact."""

    agent: str
    value: str
    source: str
    version: float | None
    stated_ns: int  # When the source had the value, or else when the message was sent.
    span_id: str
    used: bool = False  # Later work went on with this value, and with no other side's.
    wins: bool = False


@dataclass(slots=True)
class Disagreement:
    field: str
    scope: str
    sides: list[Side]
    rule: str  # What settles it: authority, freshness, scope, version, constraints or human.
    reason: str


@dataclass(slots=True, eq=False)
class Flag:
    kind: FlagKind
    message: str  # One sentence.
    agents: list[str]  # The responsible agent comes first.
    evidence: dict[str, str]  # By span id: what to see there.
    turn: Turn | None = None  # The responsible turn.
    subject: str = ""  # The subtask, field or tool.
    reported: bool = False  # The run said so itself.
    contract_id: str = ""  # Set when the same fault is also a violation of this contract.
    decision_span_id: str = ""  # Set when a planner's own step is at fault.
    disagreement: Disagreement | None = field(default=None, repr=False)

    @property
    def span_ids(self) -> list[str]:
        return list(self.evidence)
