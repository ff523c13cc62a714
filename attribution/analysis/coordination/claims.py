"""Who worked on which subtask, and how that ended."""

from collections.abc import Container
from dataclasses import dataclass, field

from attribution.analysis.coordination.marks import (
    DEADLINE,
    STATE,
    TASK,
    WAITS_FOR,
    Marks,
    agent_at,
    end_of,
    moment,
    names,
)
from attribution.analysis.dialects.values import label
from attribution.analysis.model import LLM_STEP, Turn
from ingest.records import Span

RUNNING, COMPLETED, CONFIRMING, HUMAN_REQUIRED = "RUNNING", "COMPLETED", "WAITING_FOR_CONFIRMATION", "HUMAN_REQUIRED"
HUMAN_STATES = ("WAITING_FOR_INPUT", CONFIRMING, HUMAN_REQUIRED, "HUMAN_TAKEOVER")
REFUSED_STATES = ("REJECTED", "EXPIRED")
FAILED_STATES = ("FAILED", *REFUSED_STATES)


@dataclass(slots=True, eq=False)
class Claim:
    """One turn's work on one subtask."""

    task: str  # Empty when the turn has a state, a wait or a deadline, but names no subtask.
    agent: str
    turn: Turn | None
    span: Span
    end_ns: int
    state: str = ""
    waits_for: list[str] = field(default_factory=list)
    deadline_ns: int | None = None
    failed: bool = False

    @property
    def name(self) -> str:
        return self.task or self.agent

    @property
    def waits_for_human(self) -> bool:
        return self.state in HUMAN_STATES

    @property
    def delivered(self) -> bool:
        return not self.failed and self.state in ("", COMPLETED)


def read_claims(marks: Marks) -> list[Claim]:
    """In the order they began."""
    claims: dict[tuple[object, str], Claim] = {}
    own_task: dict[Turn | None, str] = {}
    described = [
        span for span in marks.spans if any(key in span.attributes for key in (TASK, STATE, WAITS_FOR, DEADLINE))
    ]
    for span in described:
        if turn := marks.subject(span):
            own_task[turn] = own_task.get(turn) or label(span.attributes, (TASK,)).strip()
    # The span that ends last has the last word on the state.
    for span in sorted(described, key=lambda span: span.end_ns):
        turn, attributes = marks.subject(span), span.attributes
        task = label(attributes, (TASK,)).strip() or own_task.get(turn, "")
        key = (turn or span.span_id, task)
        claim = claims.get(key) or claims.setdefault(key, Claim(task, agent_at(span, turn), turn, span, span.end_ns))
        if state := label(attributes, (STATE,)).strip().upper().replace(" ", "_").replace("-", "_"):
            claim.state, claim.span = state, span
        claim.end_ns = span.end_ns
        claim.waits_for = names(attributes.get(WAITS_FOR)) or claim.waits_for
        claim.deadline_ns = moment(attributes.get(DEADLINE)) or claim.deadline_ns
        broke = turn.error is not None if turn else marks.run.failed(span)
        claim.failed = claim.state in FAILED_STATES or (broke and not claim.waits_for_human)
    return sorted(claims.values(), key=lambda claim: (claim.span.start_ns, claim.end_ns))


def implied_claim(task: str, turn: Turn) -> Claim:
    return Claim(task, turn.agent, turn, turn.span, end_of(turn), failed=turn.error is not None)


def went_wrong(turn: Turn | None, violated: Container[Turn | None]) -> bool:
    """Whether there was cause to do a turn's work again."""
    if turn is None:
        return False
    last_call = next((step for step in reversed(turn.steps) if step.kind is not LLM_STEP), None)
    return turn.error is not None or turn in violated or (last_call is not None and last_call.error is not None)
