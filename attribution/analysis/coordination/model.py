"""What coordination analysis says about a run."""

from dataclasses import dataclass, field
from enum import StrEnum

from attribution.analysis.coordination.flags import Flag
from attribution.analysis.model import Turn

DEFAULT_REPLAN_LIMIT = 3
# A hand-off passes with completeness and constraints above their marks, and redundancy below its mark.
COMPLETENESS_MARK, REDUNDANCY_MARK, CONSTRAINTS_MARK = 0.8, 0.2, 0.9


@dataclass(frozen=True, slots=True)
class CoordinationRules:
    replan_limit: int = DEFAULT_REPLAN_LIMIT
    sources: tuple[str, ...] = ()  # Sources of facts, most authoritative first, in lower case.


class Status(StrEnum):
    DONE = "done"
    TWICE = "twice"
    DROPPED = "dropped"
    FAILED = "failed"
    WAITING = "waiting"  # For a person.
    BLOCKED = "blocked"  # By a subtask that it needs.
    OPEN = "open"  # It may yet be claimed or finished.
    SKIPPED = "skipped"  # The run says that skipping it was fine.
    UNKNOWN = "unknown"  # The run does not record who claims what.


@dataclass(slots=True, eq=False)
class Subtask:
    id: str
    status: Status = Status.UNKNOWN
    agents: list[str] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)
    depends_on: list[str] = field(default_factory=list)
    assignee: str = ""
    critical: bool = False
    description: str = ""


@dataclass(slots=True)
class Delivery:
    """One arrival of a message."""

    sender: str
    receiver: str
    duplicate: bool
    delay_ms: float | None  # None when the sending was not recorded.


@dataclass(slots=True, eq=False)
class Handoff:
    """A score is None when there was nothing to measure."""

    sender: str
    receiver: str
    span_id: str
    completeness: float | None
    redundancy: float | None
    constraints_kept: float | None
    dropped: list[str] = field(default_factory=list)
    repeated: list[str] = field(default_factory=list)
    unkept: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool | None:
        scores = self.completeness, self.redundancy, self.constraints_kept
        return None if scores == (None, None, None) else all(marks_met(*scores))


def marks_met(completeness: float | None, redundancy: float | None, constraints_kept: float | None) -> list[bool]:
    return [
        completeness is None or completeness > COMPLETENESS_MARK,
        redundancy is None or redundancy < REDUNDANCY_MARK,
        constraints_kept is None or constraints_kept > CONSTRAINTS_MARK,
    ]


@dataclass(slots=True)
class Wait:
    """A task that the run left to a person, or left running."""

    task: str
    agent: str
    state: str
    span_id: str
    since_ns: int
    expires_ns: int | None = None
    reason: str = ""
    dealt_with_by: str = ""


@dataclass(slots=True)
class Coordination:
    subtasks: list[Subtask] = field(default_factory=list)
    planned: bool = False  # The run declared its subtasks. Otherwise they are read from its dispatches.
    flags: list[Flag] = field(default_factory=list)
    deliveries: list[Delivery] = field(default_factory=list)
    handoffs: list[Handoff] = field(default_factory=list)
    waits: list[Wait] = field(default_factory=list)
    handed_to_human: bool = False

    @property
    def coverage_map(self) -> dict[str, list[str]]:
        return {subtask.id: subtask.agents for subtask in self.subtasks}
