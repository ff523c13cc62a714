"""What analysis says about a run."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar

from attribution.analysis.contracts.contract import Contract
from attribution.analysis.coordination.model import Coordination
from attribution.analysis.model import Run, Step, Turn, Versions
from attribution.analysis.remembering import lazy
from ingest.records import DRIFT_REPORTER, Span

if TYPE_CHECKING:
    from attribution.analysis.guards.matching import GuardCheck
    from attribution.analysis.rules import ActiveGuard

T = TypeVar("T")

# Features of a finding that the ranker treats specially.
SHOWN = "shown"  # The trace itself shows the fault: nothing is left to judgement.
UNREAD = "unread"  # It rests on wording in a language that has no lexicon.
STATED = "stated"  # A model's own confidence, from 0 to 1.


class Basis(StrEnum):
    REVIEW = "review"
    CONTRACT = "contract"
    RULE = "rule"
    MODEL = "model"


class ViolationType(StrEnum):
    PRECONDITION_FAIL = "precondition_fail"
    OBLIGATION_FAIL = "obligation_fail"
    EVIDENCE_MISSING = "evidence_missing"
    DRIFT_DETECTED = "drift_detected"


class Standing(StrEnum):
    """A violation's part in what went wrong."""

    ORIGIN = "origin"
    DOWNSTREAM = "downstream"
    REPAIRED = "repaired"


class Verdict(StrEnum):
    ATTRIBUTED = "attributed"
    UNDETERMINED = "undetermined"
    CLEAN = "clean"

    @property
    def label(self) -> str:
        return {self.ATTRIBUTED: "Root found", self.UNDETERMINED: "Undetermined", self.CLEAN: "No fault found"}[self]


@dataclass(slots=True)
class Evidence:
    """Something that a reader can open a span and verify."""

    span_id: str
    label: str  # Such as "score_order returned".
    quote: str  # A short excerpt of the span's content.
    value: str = ""  # The part of the quote that matters.


@dataclass(slots=True, eq=False)
class Violation:
    """One for each turn, contract and type, however many fields failed and whoever noticed."""

    contract_id: str
    worker: str
    type: ViolationType
    time_ns: int
    turn: Turn | None = None  # None when the worker's turn was not sampled or has not arrived.
    message: str = ""
    fields: list[str] = field(default_factory=list)
    clause: str = ""  # Where in the contract, when it was found by checking.
    reported: bool = False
    checked: bool = False
    event_id: str = ""
    reporter: str = ""  # The part of Backtrail that reported it, if one did.
    trace_id: str = ""
    span_id: str = ""
    upstream_trace_id: str = ""
    remedy_path: str = ""
    latency_overhead_ms: float | None = None
    versions: Versions = field(default_factory=Versions)
    standing: Standing = Standing.ORIGIN
    charged: Turn | None = None  # Who answers for it: the producer of a failed precondition, else `turn`.
    repaired_by: Turn | None = None  # The retry or fallback that held.
    failed_attempt: Turn | None = None  # The retry or fallback that did not.
    settled: bool = False  # Its last remedy was carried through: an answer served, a discard, or a person came.
    turn_is_certain: bool = True  # False when the worker had several turns and the report does not say which.
    contract: Contract | None = None  # None unless its version is registered.
    step: Step | None = None  # The offending call, where the breach is one call's.

    @property
    def is_own_drift(self) -> bool:
        """Backtrail's drift detection reports on a series, and says nothing against the turn that carries it."""
        return self.reporter == DRIFT_REPORTER


class ClauseState(StrEnum):
    KEPT = "kept"
    BROKEN = "broken"
    UNCHECKED = "unchecked"  # Its content was not recorded, or has not arrived.
    NOT_CALLED = "not_called"  # A conduct clause, none of whose tools the turn called.


@dataclass(frozen=True, slots=True)
class Clause:
    """How one clause of a contract fared."""

    name: str  # Where in the contract, such as "obligation.schema" or "evidence[0]".
    type: ViolationType  # What breaking it counts as.
    state: ClauseState
    message: str = ""  # Why it is broken or unchecked.
    fields: tuple[str, ...] = ()


@dataclass(slots=True, eq=False)
class Check:
    """One turn, judged by one version of a contract."""

    turn: Turn
    contract: Contract
    clauses: list[Clause]
    mismatches: list[str] = field(default_factory=list)  # Declared versions that differ from those observed.

    @property
    def broken(self) -> list[Clause]:
        return [clause for clause in self.clauses if clause.state is ClauseState.BROKEN]

    def count(self, state: ClauseState) -> int:
        return sum(clause.state is state for clause in self.clauses)

    @property
    def state(self) -> ClauseState:
        return overall_state(self.clauses)


def overall_state(clauses: list[Clause]) -> ClauseState:
    """Broken if any clause is, else kept if any could be checked."""
    states = {clause.state for clause in clauses}
    order = (ClauseState.BROKEN, ClauseState.KEPT, ClauseState.UNCHECKED, ClauseState.NOT_CALLED)
    return next((state for state in order if state in states), ClauseState.UNCHECKED)


@dataclass(slots=True)
class Evaluation:
    evaluator: str
    span_id: str
    time_ns: int
    score: float | None
    label: str
    explanation: str
    bad: bool | None  # None when neither a rule nor the label says what it means.


@dataclass(slots=True)
class Outcome:
    bad: bool
    time_ns: int
    source: str = ""  # The person, evaluator or system that judged.
    value: str = ""  # The wrong part of the result.
    note: str = ""


@dataclass(slots=True)
class Review:
    """A responder's word on which turn is the root, in this run or an earlier one of its conversation."""

    turn: Turn
    agreed: bool  # The analysis had named the same turn.
    source: str
    note: str
    time_ns: int
    step: Step | None = None  # Where the responder named one.
    judged: str = ""  # The model whose suspect the responder was shown. Empty for the rules.


@dataclass(slots=True, eq=False)
class Finding:
    """What a detector, a contract, a model or a person says is wrong with one step."""

    turn: Turn
    step: Step | None  # None where the turn's calls were not recorded.
    kind: str  # The kind of fault in snake case. With the agent and contract, it groups runs into incidents.
    reason: str  # One sentence.
    evidence: list[Evidence]
    features: dict[str, float] = dataclasses.field(default_factory=dict)  # What was observed. The ranker weighs them.
    basis: Basis = Basis.RULE
    decision_span_id: str = ""  # When a planner is at fault, its faulty decision. Else the step that chose the turn.
    field: str = ""  # The field or tool that it is about.
    value: str = ""  # The wrong value, as it was written.
    violation: Violation | None = None
    author: str = ""  # The model that made it.
    concerns: str = ""  # The trace of a later run that it was made about.


@dataclass(slots=True, eq=False)
class Suspect(Finding):
    """A step's most telling finding, once all have been weighed."""

    confidence: float = 0  # The chance that this step is at fault, if the conversation went wrong.
    proven: bool = False  # The evidence names a root, so the verdict may be `attributed`.

    @property
    def span(self) -> Span:
        return (self.step or self.turn).span


@dataclass
class Chain:
    verdict: Verdict
    conclusion: str  # One sentence.
    suspects: list[Suspect] = field(default_factory=list)  # At most three, likeliest first.
    find_missing: Callable[[], list[str]] = list  # It reads prompts, which only a reader of the chain needs done.

    @lazy
    def missing(self) -> list[str]:
        """Links that could not be made, and what the trace does not show, each as a sentence."""
        return self.find_missing()


@dataclass(slots=True, eq=False)
class Analysis:
    run: Run
    violations: list[Violation]
    outcome: Outcome | None  # The one that counts, where several were given.
    chain: Chain
    checks: list[Check] = field(default_factory=list)
    review: Review | None = None
    evaluations: list[Evaluation] = field(default_factory=list)
    coordination: Coordination = field(default_factory=Coordination)
    previous: "Analysis | None" = field(default=None, repr=False)  # Of the run before it in its conversation.
    findings: list[Finding] = field(default_factory=list, repr=False)  # In this run alone, whatever its outcome.
    guards: "dict[ActiveGuard, GuardCheck]" = field(default_factory=dict, repr=False)
    readings: dict[object, Any] = field(default_factory=dict, init=False, repr=False)


def once_an_analysis(read: Callable[[Analysis], T]) -> Callable[[Analysis], T]:
    """For what every reader of a shared analysis asks. The result is shared too, and must not hold the analysis."""

    @wraps(read)
    def recall(analysis: Analysis) -> T:
        readings: dict[object, T] = analysis.readings
        if read not in readings:
            readings[read] = read(analysis)
        return readings[read]

    return recall


def decision_of(turn: Turn) -> str:
    """The span of the step that chose a turn, or "" when it is unknown."""
    return turn.decision.span.span_id if turn.decision else ""


def span_id_of(turn: Turn | None) -> str | None:
    return turn.span.span_id if turn else None
