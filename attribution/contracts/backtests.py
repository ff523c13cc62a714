"""How past turns would have fared under a contract. They are analysed as a digest would, so the board will agree."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from attribution.analysis.compliance import Result, charges, turn_results
from attribution.analysis.contracts.conduct import offending_call
from attribution.analysis.contracts.contract import Contract
from attribution.analysis.findings import Analysis, Clause, ClauseState, ViolationType
from attribution.analysis.model import Turn
from attribution.contracts.samples import Sample
from attribution.runs.rules import project_rules

MOST_EXAMPLES = 8
_FAILED = (Result.BROKEN, Result.CHARGED)


@dataclass(frozen=True, slots=True)
class ClauseTally:
    clause: str
    kept: int
    broken: int
    unchecked: int
    not_called: int  # Turns that called none of a conduct clause's tools. They are not among `kept`.
    why_unchecked: str  # The commonest reason.


@dataclass(frozen=True, slots=True)
class FailedTurn:
    trace_id: str
    span_id: str  # Of the offending call where there is one, else of the turn.
    clause: str
    message: str
    charged_to: str | None  # None where the traces do not show who produced the input.


@dataclass(frozen=True, slots=True)
class Charge:
    agent: str | None
    turns: int


@dataclass(frozen=True, slots=True)
class Backtest:
    contract_id: str
    worker: str
    summary: str
    stored_turns: int
    turns: int  # How many of the latest turns were tried.
    kept: int  # Turns that kept every clause that could be checked.
    partly_checked: int  # Those among `kept` in which a clause on the worker could not be checked.
    failed: int  # Turns that would spend this contract's error budget.
    unchecked: int
    not_called: int  # Turns that called none of the tools of a contract that has only conduct clauses.
    charged_upstream: list[Charge]  # Turns whose input failed the precondition, by who answers for it.
    clauses: list[ClauseTally]
    examples: list[FailedTurn]


@dataclass(slots=True)
class _Trial:
    contract: Contract
    results: Counter[Result] = field(default_factory=Counter)
    producers: Counter[str | None] = field(default_factory=Counter)
    blamed_by_others: int = 0  # Failed turns that broke no clause here.
    states: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    reasons: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    # Start time, fields, failure.
    failures: list[tuple[int, tuple[str, ...], FailedTurn]] = field(default_factory=list)

    def add(self, turn: Turn, analysis: Analysis, result: Result) -> None:
        self.results[result] += 1
        checks = (check for check in analysis.checks if check.turn is turn and check.contract is self.contract)
        clauses = [clause for check in checks for clause in check.clauses]
        for clause in clauses:
            self.states[clause.name][clause.state] += 1
            if clause.state is ClauseState.UNCHECKED:
                self.reasons[clause.name][clause.message] += 1
        broken = [clause for clause in clauses if clause.state is ClauseState.BROKEN]
        producer = self._note_producer(turn, analysis)
        self.failures += [(turn.span.start_ns, one.fields, _failure(turn, one, producer)) for one in broken]
        if result in _FAILED and all(one.type is ViolationType.PRECONDITION_FAIL for one in broken):
            self.blamed_by_others += 1
            self.failures += [(turn.span.start_ns, (), one) for one in self._blame(turn, analysis)]

    def _note_producer(self, turn: Turn, analysis: Analysis) -> str | None:
        for found in analysis.violations:
            if (found.turn, found.contract_id, found.type) == (turn, self.contract.id, ViolationType.PRECONDITION_FAIL):
                producer = found.charged.agent if found.charged else None
                self.producers[producer] += 1
                return producer
        return None

    def _blame(self, turn: Turn, analysis: Analysis) -> Iterator[FailedTurn]:
        for charged, found in charges(analysis):
            is_precondition = found.type is ViolationType.PRECONDITION_FAIL
            if charged is turn and (is_precondition or found.contract_id == self.contract.id):
                clause = f"precondition of {found.contract_id}" if is_precondition else "reported by a proxy"
                yield FailedTurn(turn.span.trace_id, turn.span.span_id, clause, found.message, turn.agent)

    def tallies(self) -> Iterator[ClauseTally]:
        for name, states in self.states.items():
            reason = max(sorted(self.reasons[name]), key=self.reasons[name].__getitem__, default="")
            kept, broken, unchecked, not_called = (states[state] for state in ClauseState)
            yield ClauseTally(name, kept, broken, unchecked, not_called, reason)

    def examples(self) -> list[FailedTurn]:
        """The newest failure of each kind, then the second newest of each, and so on."""
        seen, ranked = Counter[tuple[str, tuple[str, ...]]](), []
        for _, fields, failed in sorted(self.failures, key=lambda failure: -failure[0]):
            seen[failed.clause, fields] += 1
            ranked.append((seen[failed.clause, fields], failed))
        return [failed for _, failed in sorted(ranked, key=lambda pair: pair[0])[:MOST_EXAMPLES]]


def backtest(contract: Contract, sample: Sample) -> Backtest:
    rules, trial = project_rules(sample.project_id), _Trial(contract)
    rules = replace(rules, contracts=rules.contracts.trying(contract))
    current, results = None, {}
    for _, turn, analysis in sample.analysed(rules):
        if analysis is not current:
            current, results = analysis, turn_results(analysis)
        trial.add(turn, analysis, results.get(turn, {}).get(contract.id, Result.UNCHECKED))
    tried, failed = trial.results.total(), sum(trial.results[result] for result in _FAILED)
    unchecked, not_called = trial.results[Result.UNCHECKED], trial.results[Result.NOT_CALLED]
    upstream = [Charge(*pair) for pair in sorted(trial.producers.items(), key=lambda pair: (-pair[1], pair[0] or ""))]
    return Backtest(
        contract.id,
        contract.worker,
        " ".join(_summary(trial, sample, failed, upstream)),
        sample.stored_turns,
        tried,
        kept=tried - failed - unchecked - not_called,
        partly_checked=trial.results[Result.PARTLY_CHECKED],
        failed=failed,
        unchecked=unchecked,
        not_called=not_called,
        charged_upstream=upstream,
        clauses=list(trial.tallies()),
        examples=trial.examples(),
    )


def _failure(turn: Turn, clause: Clause, producer: str | None) -> FailedTurn:
    span = (offending_call(clause) or turn).span
    charged = producer if clause.type is ViolationType.PRECONDITION_FAIL else turn.agent
    return FailedTurn(span.trace_id, span.span_id, clause.name, clause.message, charged)


def _summary(trial: _Trial, sample: Sample, failed: int, upstream: list[Charge]) -> Iterator[str]:
    worker, tried, unchecked = trial.contract.worker, trial.results.total(), trial.results[Result.UNCHECKED]
    if not tried:
        yield f"No turns of {worker} are stored, so there is nothing to try this on."
        return
    concerned = tried - trial.results[Result.NOT_CALLED]
    named = concerned or tried
    scope = f"the latest {named:,}" if sample.stored_turns > tried == named else f"{named:,} past"
    turns_tried = f"{scope} {'turn' if named == 1 else 'turns'} of {worker}"
    others = f" {tried - named:,} more called none of its tools." if named < tried else ""
    if unchecked == concerned and not upstream:
        yield f"{'Nothing could be checked' if concerned else 'None of its tools was called'} in {turns_tried}.{others}"
        return
    yield f"{failed:,} of {turns_tried} would have failed.{others}"
    if trial.blamed_by_others:
        yield f"In {trial.blamed_by_others:,}, that is for another agent's precondition or a proxy's report."
    if upstream:
        who = ", ".join(f"{one.turns:,} to {one.agent or 'nobody, as no producer shows'}" for one in upstream[:5])
        yield f"The input of {trial.producers.total():,} fails the precondition, which is charged upstream: {who}."
    if partly_checked := trial.results[Result.PARTLY_CHECKED]:
        yield f"{partly_checked:,} could be checked only in part."
    if unchecked:
        yield f"{unchecked:,} could not be checked."
    if never := [name for name, states in trial.states.items() if states[ClauseState.NOT_CALLED] == tried]:
        yield f"No turn called the tools of {', '.join(never[:5])}."
    if trial.contract.criteria:
        yield "The criteria were not tried, as they need a model."
