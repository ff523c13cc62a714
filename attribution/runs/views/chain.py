"""A chain, arranged as the steps that the page draws."""

from dataclasses import dataclass

from attribution.analysis.calls import calls_of
from attribution.analysis.contracts.remedies import remedy_result
from attribution.analysis.coordination.flags import KINDS
from attribution.analysis.findings import (
    Analysis,
    Evidence,
    Standing,
    Suspect,
    Verdict,
    Violation,
    decision_of,
    once_an_analysis,
)
from attribution.analysis.model import Role, Run, Turn
from attribution.analysis.ranking import is_likely
from attribution.runs.views.content import plain_fields
from ingest.records import Span

VERDICT_TONES: dict[str, str] = {Verdict.ATTRIBUTED: "bad", Verdict.UNDETERMINED: "warn", Verdict.CLEAN: "neutral"}


@dataclass(frozen=True, slots=True)
class Decision:
    span: Span
    planner: Turn | None
    quote: str


@dataclass(frozen=True, slots=True)
class ChainSteps:
    run: Run
    root: Suspect | None
    proven: bool
    tone: str
    values: list[str]  # The doubted values, to highlight in the result.
    tool_span_ids: set[str]  # Quotes from tools are styled differently from an agent's words.
    violation: Violation | None
    turn: Turn | None  # The root's turn or, in a repaired run, the turn that the remedy replaced.
    decision: Decision | None
    remedy: str  # How a repaired run was repaired.
    began_in: Run  # The run of the conversation that holds `turn`.
    calls: dict[str, str]  # By span id, the arguments of each tool call.

    @property
    def standing(self) -> str:
        return "Root" if self.proven else "Likely root" if self.root and is_likely(self.root) else "Lead"

    @property
    def runs_earlier(self) -> int:
        runs = self.run.conversation
        return len(runs) - 1 - runs.index(self.began_in)

    @property
    def flag(self) -> str:
        """The root's kind in words, where it is a coordination fault."""
        return KINDS[self.root.kind].label if self.root and self.root.kind in KINDS else ""

    @property
    def evidence(self) -> list[Evidence]:
        """Leaves out the violation's message, which the page shows as a step of its own."""
        said = self.violation.message if self.violation else None
        return [item for item in self.root.evidence if item.quote != said] if self.root else []


@once_an_analysis
def chain_steps(analysis: Analysis) -> ChainSteps:
    chain = analysis.chain
    root = chain.suspects[0] if chain.suspects else None
    # With no suspect, show a violation whose turn was not sampled, since nothing closer is known.
    unplaced = next((violation for violation in analysis.violations if violation.turn is None), None)
    repaired = None if root or unplaced else next(filter(_was_repaired, analysis.violations), None)
    turn = root.turn if root else repaired.turn if repaired else None
    runs = analysis.run.conversation
    began_in = run_holding(analysis.run, turn.span.span_id) if turn else None
    calls = {call.span.span_id: call.arguments or "" for run in runs for call in calls_of(run)}
    tool_span_ids = set(calls)
    decided = root.decision_span_id if root else decision_of(turn) if turn else ""
    # An agent that nobody dispatched has no separate decision to draw.
    is_own_step = (
        root is not None
        and not root.turn.dispatcher
        and root.turn.role is not Role.PLANNER
        and root.turn.decision is None
    )
    values = [evidence.value for evidence in root.evidence if evidence.span_id not in tool_span_ids] if root else []
    return ChainSteps(
        run=analysis.run,
        root=root,
        proven=chain.verdict is Verdict.ATTRIBUTED,
        tone=VERDICT_TONES[chain.verdict],
        values=[*values, analysis.outcome.value] if analysis.outcome else values,
        tool_span_ids=tool_span_ids,
        violation=root.violation if root else unplaced or repaired,
        turn=turn,
        decision=_decision(began_in, turn, decided) if turn and began_in and not is_own_step else None,
        began_in=began_in or analysis.run,
        calls=calls,
        remedy=remedy_result(repaired).summary if repaired else "",
    )


def run_holding(run: Run, span_id: str) -> Run | None:
    """The run that has the span: this one, or an earlier one of its conversation."""
    return next(
        (each for each in reversed(run.conversation) if any(span.span_id == span_id for span in each.spans)), None
    )


def _was_repaired(violation: Violation) -> bool:
    return violation.standing is Standing.REPAIRED


def _decision(run: Run, chosen: Turn, span_id: str) -> Decision | None:
    span = next((span for span in run.spans if span.span_id == span_id), None)
    if span is None:
        return None
    planner = next((turn for turn in run.turns if any(owned is span for owned in turn.spans)), chosen.dispatcher)
    step = next((step for step in (chosen.decision, *run.steps) if step and step.span is span), None)
    calls = [f"{request.name}({plain_fields(request.arguments, ', ')})" for request in step.requests] if step else []
    # One decision may dispatch several agents at once.
    calls = [call for call in calls if chosen.agent in call] or calls
    return Decision(span, planner, "\n".join(calls) or plain_fields((step and step.output) or "", "\n"))
