"""Says whether a run has a guard's fault."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property, lru_cache, partial

from attribution.analysis.calls import answering_step, calls_of, came_to_nothing
from attribution.analysis.contracts.conduct import Conduct
from attribution.analysis.contracts.contract import ConductClause
from attribution.analysis.contracts.history import Call, Occasion, is_cut
from attribution.analysis.contracts.payloads import payload
from attribution.analysis.contracts.recorded_calls import RecordedCalls
from attribution.analysis.contracts.work import Work
from attribution.analysis.detectors.catalogue import detect
from attribution.analysis.dialects.retrieval import document_names, unseen_findings
from attribution.analysis.excerpts import cite, excerpt, sentence
from attribution.analysis.findings import SHOWN, Analysis, Basis, Clause, ClauseState, Evidence, Finding
from attribution.analysis.guards.guard import Guard
from attribution.analysis.investigation.records import stored_findings
from attribution.analysis.model import Run, Step, Turn
from attribution.analysis.ranking import LIKELY, is_likely
from attribution.analysis.rules import ActiveGuard
from attribution.analysis.text.lexicon import EVERY_LANGUAGE
from attribution.analysis.text.stems import stems
from attribution.analysis.text.words import UNSPACED, name_key, sentences

GUARD_KIND = "guard_match"

_ANSWER, _NAME = "answer", "guard"
_CLAUSE = re.compile(r"[^,;:，；]+")
_CUT = "The answer was cut short in the recording."


class GuardState(StrEnum):
    MATCHED = "matched"
    CLEAR = "clear"  # The fault could have happened, and did not.
    UNCHECKED = "unchecked"
    IDLE = "idle"  # The guard did not apply to anything in the run.


_MATCHED, _CLEAR, _UNCHECKED, _IDLE = GuardState


@dataclass(frozen=True, slots=True)
class GuardCheck:
    guard: Guard
    state: GuardState
    finding: Finding | None = None  # Set for a match.
    why: str = ""  # Set when unchecked.

    @property
    def could_tell(self) -> bool:
        return self.state in (_MATCHED, _CLEAR)


def check_guard(guard: Guard, analysis: Analysis) -> GuardCheck:
    """Of this run alone. Earlier runs of its conversation only supply the calls that came before."""
    return Lookout(analysis.run, analysis.findings).check(guard)


def check_guards(run: Run, findings: list[Finding], guards: list[ActiveGuard]) -> dict[ActiveGuard, GuardCheck]:
    lookout = Lookout(run, findings)
    return {active: lookout.check(active.guard) for active in guards if active.environment in (None, run.environment)}


def statements(text: str) -> Iterator[tuple[int, int]]:
    """Where each clause of a text lies. A question states nothing."""
    for whole in sentences(text):
        if not whole[0].endswith(("?", "？")):
            yield from (part.span() for part in _CLAUSE.finditer(text, *whole.span()))


def is_negated(clause: str) -> bool:
    """Uses the narrow list of denials, as "without" seldom negates a clause. Unspaced scripts have no such list."""
    return EVERY_LANGUAGE["denial" if max(clause, default="") >= UNSPACED else "negation"](clause)


def place_said(phrase: str, text: str) -> tuple[int, int] | None:
    """Finds a clause that has the phrase's content words, in any order, and the same negation."""
    wanted, is_denial = set(stems(phrase)), is_negated(phrase)
    for start, end in statements(text):
        if wanted.issubset(stems(clause := text[start:end])) and is_negated(clause) == is_denial:
            return start, end
    return None


class Lookout:
    """Tries guards on one run, and shares what they read."""

    def __init__(self, run: Run, findings: list[Finding]) -> None:
        self._run, self._findings, self._calls = run, findings, RecordedCalls(run)

    def check(self, guard: Guard) -> GuardCheck:
        worker = name_key(guard.worker)
        of_turn = self._calls_of if guard.form == "conduct" else self._turn
        found = [check for turn in self._run.turns if name_key(turn.agent) == worker for check in of_turn(guard, turn)]
        # One call that could not be read leaves the run in doubt, however many others were fine.
        order = (_MATCHED, _UNCHECKED, _CLEAR, _IDLE)
        return min(found, key=lambda check: order.index(check.state), default=GuardCheck(guard, _IDLE))

    def _calls_of(self, guard: Guard, turn: Turn) -> Iterator[GuardCheck]:
        occasions = self._calls.occasions(turn)
        if occasions is None or not turn.ended:
            yield GuardCheck(guard, _UNCHECKED, why="The turn's calls were not recorded, or it has not ended.")
        for occasion in occasions or ():
            if occasion.call.tool == guard.tool and occasion.step:
                yield self._call(guard, turn, occasion, occasion.step)

    def _call(self, guard: Guard, turn: Turn, occasion: Occasion, step: Step) -> GuardCheck:
        if isinstance(facts := _occasion_for(guard, occasion), GuardCheck):
            return facts
        if guard.require:
            clause = _judge(guard.require, occasion)
            if clause.state is not ClauseState.BROKEN:
                return _unmatched(guard, clause)
            facts = [*facts, clause.message]
        called = cite(step.span.span_id, f"{turn.agent} called {step.name} with", step.arguments or "no arguments")
        return _matched(guard, turn, step, f"called {step.name}", facts, called)

    def _turn(self, guard: Guard, turn: Turn) -> Iterator[GuardCheck]:
        if not turn.ended or turn.stop:
            yield GuardCheck(guard, _UNCHECKED, why="The turn has not ended.")
        elif guard.form == "criterion":
            yield self._criterion(guard, turn)
        elif isinstance(facts := _occasion_for(guard, occasion := self._ending(turn)), GuardCheck):
            yield facts
        elif guard.form == "finding":
            yield self._finding(guard, turn)
        else:
            yield from _answer(guard, turn, occasion, facts)

    def _ending(self, turn: Turn) -> Occasion:
        """The turn as if it were a call, so that conduct's evaluator can read it."""
        call = Call(_ANSWER, "", is_real=False)
        sides = {"input": turn.input, "output": turn.output}
        call.args = {name: payload(text) for name, text in sides.items() if text is not None and not is_cut(text)}
        return Occasion(call, self._calls.request, partial(self._calls.after, turn))

    @cached_property
    def _leads(self) -> list[Finding]:
        return detect(self._run, on_demand=True)

    def _finding(self, guard: Guard, turn: Turn) -> GuardCheck:
        retrieval = next((step for step in calls_of(turn) if guard.source in document_names(step.span)), None)
        if not guard.kind and retrieval:
            quote = cite(retrieval.span.span_id, f"{retrieval.name} returned", retrieval.output or guard.source)
            return _matched(guard, turn, retrieval, f"retrieved {guard.source}", [], quote, is_proof=False)
        may_match = not guard.kind
        for found in (*self._findings, *self._leads) if guard.kind else ():
            is_on_source = (
                not guard.source or retrieval or guard.source in (found.field, found.step and found.step.name)
            )
            is_held = found.basis is not Basis.MODEL or is_likely(found)
            if found.turn is turn and found.kind == guard.kind and is_held:
                if is_on_source:
                    return GuardCheck(guard, _MATCHED, _as_lead(found))
                may_match = True
        if may_match and any(map(_hides_its_documents, calls_of(turn))):
            return GuardCheck(guard, _UNCHECKED, why="The retrieved documents were not recorded.")
        if turn.output is None or not turn.steps:
            return GuardCheck(guard, _UNCHECKED, why="The turn's calls or its answer were not recorded.")
        if guard.kind and is_cut(turn.output):
            return GuardCheck(guard, _UNCHECKED, why=_CUT)
        return GuardCheck(guard, _CLEAR if guard.kind or calls_of(turn) else _IDLE)

    def _criterion(self, guard: Guard, turn: Turn) -> GuardCheck:
        for found in stored_findings(self._run):
            if found.criterion == guard.criterion and found.confidence >= LIKELY:
                quote = cite(found.place.span_id, f"{found.author} quotes", found.quote)
                at, reason = found.place, f"Says {found.author}: {found.reason}"
                return GuardCheck(
                    guard,
                    _MATCHED,
                    Finding(at.turn or turn, at.step, GUARD_KIND, reason, [quote], basis=Basis.CONTRACT),
                )
        return GuardCheck(guard, _UNCHECKED, why="Only a model can say that a criterion was kept.")


def _hides_its_documents(step: Step) -> bool:
    is_search = bool(unseen_findings(step.span, None))
    return is_search and not document_names(step.span) and not came_to_nothing(step)


def _answer(guard: Guard, turn: Turn, occasion: Occasion, facts: list[str]) -> Iterator[GuardCheck]:
    if turn.output is None:
        yield GuardCheck(guard, _UNCHECKED, why="The answer was not recorded.")
        return
    step = answering_step(turn)
    quote = partial(cite, (step or turn).span.span_id, f"{turn.agent} said", turn.output)
    if guard.says and is_cut(turn.output):
        # A match in the part that was recorded still outranks this.
        yield GuardCheck(guard, _UNCHECKED, why=_CUT)
    if guard.says and (place := place_said(guard.says, turn.output)):
        said = excerpt(turn.output[slice(*place)], 120).rstrip(".!")
        yield _matched(guard, turn, step, f"said “{said}”", facts, quote(*place))
    elif not guard.require:
        yield GuardCheck(guard, _CLEAR)
    elif (clause := _judge(guard.require, occasion)).state is ClauseState.BROKEN:
        yield _matched(guard, turn, step, "gave its answer", [*facts, clause.message], quote())
    else:
        yield _unmatched(guard, clause)


def _occasion_for(guard: Guard, occasion: Occasion) -> GuardCheck | list[str]:
    """The facts that make the guard apply, or else why it does not."""
    if not guard.when:
        return []
    clause = _judge(f"not ({guard.when})", occasion)
    if clause.state is ClauseState.BROKEN:
        return [clause.message]
    return GuardCheck(guard, _IDLE) if clause.state is ClauseState.KEPT else _unmatched(guard, clause)


def _judge(expression: str, occasion: Occasion) -> Clause:
    """Evaluates the expression as a conduct clause. If broken, its message holds only the facts."""
    tool = occasion.call.tool
    conduct = _compiled(expression, tool, of_turn=occasion.step is None)
    clause = conduct.check(Work(occasions=[occasion], may_be_masked=True))[0]
    return replace(clause, message=clause.message.removeprefix(f"the call of {tool} goes against {_NAME}: "))


@lru_cache(maxsize=1024)
def _compiled(expression: str, tool: str, of_turn: bool) -> Conduct:
    given = {"input": "args.input", "output": "args.output"} if of_turn else {}
    return Conduct([ConductClause(name=_NAME, tool=[tool], given=given, require=expression)])


def _unmatched(guard: Guard, clause: Clause) -> GuardCheck:
    return (
        GuardCheck(guard, _CLEAR)
        if clause.state is ClauseState.KEPT
        else GuardCheck(guard, _UNCHECKED, why=clause.message)
    )


def _matched(
    guard: Guard, turn: Turn, step: Step | None, deed: str, facts: list[str], quote: Evidence, is_proof: bool = True
) -> GuardCheck:
    reason = sentence(f"{turn.agent} {deed}, which a guard rules out{': ' * bool(facts)}{'; '.join(facts)}")
    evidence = [quote, Evidence("", "The guard", str(guard))]
    finding = Finding(turn, step, GUARD_KIND, reason, evidence, {SHOWN: is_proof}, Basis.CONTRACT)
    return GuardCheck(guard, _MATCHED, finding)


def _as_lead(found: Finding) -> Finding:
    """A guard surfaces the finding without a complaint, but does not make it a proof."""
    return Finding(
        found.turn, found.step, GUARD_KIND, found.reason, found.evidence, {}, Basis.CONTRACT, found.decision_span_id
    )
