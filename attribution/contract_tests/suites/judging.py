"""Judges the traces of a test run: each run, each contract and each saved case."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from attribution.analysis.calls import calls_of
from attribution.analysis.contracts.contract import Contract
from attribution.analysis.contracts.history import is_cut
from attribution.analysis.contracts.payloads import is_masked
from attribution.analysis.detectors.violations import contract_name
from attribution.analysis.excerpts import excerpt
from attribution.analysis.findings import Analysis, Clause, ClauseState, Standing, Verdict, Violation, ViolationType
from attribution.analysis.guards.matching import check_guard
from attribution.analysis.model import Turn
from attribution.analysis.text.words import name_key
from attribution.contract_tests.suites.cases import Case, Replay, WrongCall, answer_in
from attribution.contract_tests.suites.replay_context import history_before, turns_of
from attribution.contract_tests.suites.results import Judgement, Status
from ingest.json_text import json_or_text

CASE_ATTRIBUTE = "backtrail.case"
MOST_FAULTS = 5

Attempt = tuple[Analysis, Turn]


def judge_case(name: str, case: Case, analysis: Analysis, turn: Turn, with_answer: bool = True) -> Judgement:
    """`with_answer=False` skips the checks on the answer, for a turn that was asked a different question."""
    faults = [f"the turn failed: {turn.error}"] if turn.error else []
    faults += [_breach(found) for found in analysis.violations if _is_charged(found, turn)]
    doubts = [] if turn.ended else ["the turn has not ended"]
    if with_answer and turn.output is not None:
        faults += case.faults(turn.output, is_recorded=True)
    if with_answer and (case.expected or case.wrong_values or case.needed):
        doubts += _answer_doubts(case, turn.output)
    if with_answer and case.wrong_calls:
        made = [WrongCall.of(step) for step in calls_of(turn)]
        faults += [f"it called {wrong}, as in the incident" for wrong in case.wrong_calls if wrong in made]
        doubts += [] if turn.steps else ["the turn's calls were not recorded"]
        doubts += [
            f"the arguments of {wrong.tool} were masked or not recorded whole"
            for wrong in case.wrong_calls
            if any(map(wrong.may_be, calls_of(turn)))
        ]
    for guard in case.guards:
        check = check_guard(guard, analysis)
        faults += [check.finding.reason.rstrip(".")] if check.finding else []
        doubts += [f"the guard “{guard}” could not be checked: {check.why}"] if check.why else []
    doubts += _contract_doubts(case.contract, analysis, turn) if case.contract else []
    status = Status.FAILED if faults else Status.ERROR if doubts else Status.PASSED
    detail = f"run: {analysis.run.run_id}\nanswer: {excerpt(turn.output or '(none)', 1000)}" if faults else ""
    return Judgement(name, status, "; ".join((faults or doubts)[:MOST_FAULTS]), detail, turn.duration_ms / 1000)


def _answer_doubts(case: Case, output: str | None) -> list[str]:
    if output is None or is_cut(output):
        return ["the answer was not recorded whole"]
    return ["a value in the answer was masked"] if is_masked(output) and any(case.faults(output)) else []


def _contract_doubts(contract_id: str, analysis: Analysis, turn: Turn) -> list[str]:
    """A turn answers for its own contract's clauses, or else for the precondition of the worker that it feeds."""
    checks = [check for check in analysis.checks if check.contract.id == contract_id]
    on_input = ViolationType.PRECONDITION_FAIL
    own = [one for check in checks if check.turn is turn for one in check.clauses if one.type is not on_input]
    clauses = own or [one for check in checks for one in check.clauses if one.type is on_input]
    if not clauses:
        return [f"it needs the contract {contract_id}, which checked nothing that the turn answers for"]
    return _unchecked(contract_id, clauses)


def _unchecked(contract_id: str, clauses: list[Clause]) -> list[str]:
    return [
        f"{clause.name} of {contract_id} could not be checked: {clause.message}"
        for clause in clauses
        if clause.state is ClauseState.UNCHECKED
    ]


def _is_charged(found: Violation, turn: Turn) -> bool:
    return (
        (found.charged or found.turn) is turn and found.standing is not Standing.DOWNSTREAM and not found.is_own_drift
    )


def _breach(found: Violation) -> str:
    return f"{found.worker} broke {contract_name(found)}: {excerpt(found.message) or found.type}"


def judge_traces(
    analyses: list[Analysis], contracts: list[Contract], replays: list[Replay]
) -> dict[str, list[Judgement]]:
    finder = _Finder(analyses) if replays else None
    attempts = [(replay, finder.attempts(replay)) for replay in replays] if finder else []
    # In a chat log, the history fed to a case appears as earlier runs. Those runs are not under test.
    given = {
        earlier
        for replay, found in attempts
        for analysis, _ in found
        if analysis.run.conversation_id == _conversation_of(replay)
        for earlier in analysis.run.conversation[:-1]
    }
    tested = [analysis for analysis in analyses if analysis.run not in given]
    return {
        "contracts": list(_contracts(tested, contracts)),
        "runs": [*map(_run, tested)],
        "cases": [_case(replay, found) for replay, found in attempts],
    }


def _run(analysis: Analysis) -> Judgement:
    run, chain = analysis.run, analysis.chain
    # CI tracks tests by name, so avoid the trace id, which changes on every run.
    name = ": ".join(filter(None, (excerpt(run.workflow, 60), excerpt(run.request or "", 100)))) or run.run_id
    breaches = [
        _breach(found) for found in analysis.violations if found.standing is Standing.ORIGIN and not found.is_own_drift
    ]
    unchecked = [why for check in analysis.checks for why in _unchecked(check.contract.id, check.clauses)]
    seconds = max(run.end_ns - run.start_ns, 0) / 1e9
    if breaches or chain.verdict is Verdict.ATTRIBUTED:
        quotes = [f"{one.label}: {one.quote}" for suspect in chain.suspects[:1] for one in suspect.evidence]
        detail = "\n".join([f"run: {run.run_id}", *breaches[:MOST_FAULTS], *quotes])
        return Judgement(name, Status.FAILED, chain.conclusion, detail, seconds)
    if unchecked or chain.verdict is Verdict.UNDETERMINED:
        return Judgement(name, Status.SKIPPED, (*unchecked, chain.conclusion)[0], f"run: {run.run_id}", seconds)
    return Judgement(name, Status.PASSED, seconds=seconds)


def _contracts(analyses: list[Analysis], contracts: list[Contract]) -> Iterator[Judgement]:
    """Checks that each contract judged a turn. An unused one is skipped, but if none was used, that is an error."""
    checks = [check for analysis in analyses for check in analysis.checks]
    applied = {check.contract.id for check in checks}
    # A contract with no clause of its own has nothing to leave unchecked.
    checked = [check for check in checks if check.state is not ClauseState.UNCHECKED or not check.clauses]
    used = {check.contract.id for check in checked if check.state is not ClauseState.NOT_CALLED}
    not_called = {check.contract.id for check in checked} - used
    agents = ", ".join(sorted({turn.agent for analysis in analyses for turn in analysis.run.turns})[:20]) or "none"
    for contract in {contract.id: contract for contract in contracts}.values():
        name = f"{contract.id} is put to use"
        if contract.id in used:
            yield Judgement(name, Status.PASSED)
        elif contract.id in not_called:
            # Never an error, since a clause may forbid its tool.
            yield Judgement(name, Status.SKIPPED, f"no turn of {contract.worker} called a tool that its clauses are on")
        else:
            why = "no clause could be checked" if contract.id in applied else f"the agents in the traces are: {agents}"
            reason = f"it judged no turn of {contract.worker}; {why}"
            yield Judgement(name, Status.SKIPPED if checked else Status.ERROR, reason)


def _case(replay: Replay, attempts: list[Attempt]) -> Judgement:
    """Every attempt must pass, since an agent that is right one time in three is not mended."""
    if not attempts:
        reason = f"no turn of {replay.worker} replays it; set {CASE_ATTRIBUTE} to {replay.id} on a span of its trace"
        return Judgement(replay.name, Status.ERROR, reason)
    judged = (judge_case(replay.name, replay.case, *attempt) for attempt in attempts)
    return min(judged, key=lambda judgement: list(Status).index(judgement.status))


def _conversation_of(replay: Replay) -> str:
    return f"case-{replay.id}"


class _Finder:
    """Finds the turns that replay a case: by a mark on the run, or else by what the agent was asked."""

    def __init__(self, analyses: list[Analysis]) -> None:
        self._marked: dict[str, list[Analysis]] = defaultdict(list)
        self._asked: dict[tuple[str, str], list[Attempt]] = defaultdict(list)
        followed = {analysis.previous for analysis in analyses}
        for analysis in analyses:
            run = analysis.run
            marks = {f"case-{one.attributes[CASE_ATTRIBUTE]}" for one in run.spans if CASE_ATTRIBUTE in one.attributes}
            if run.conversation_id.startswith("case-") and run.conversation_id[5:].isdecimal() and not marks:
                marks = {run.conversation_id if analysis not in followed else ""}
            for mark in marks:
                self._marked[mark].append(analysis)
            for turn in () if marks else run.turns:
                self._asked[name_key(turn.agent), input_key(turn.input or "")].append((analysis, turn))

    def attempts(self, replay: Replay) -> list[Attempt]:
        case, key = replay.case, input_key(replay.case.input)
        found = []
        for analysis in self._marked[_conversation_of(replay)]:
            turns = turns_of(analysis.run, replay.worker)
            same = [turn for turn in turns if input_key(turn.input or "") == key]
            found += [(analysis, turn) for turn in (same or turns)[-1:]]
        return found or [
            (analysis, turn)
            for analysis, turn in self._asked[name_key(replay.worker), key]
            if users_words(history_before(analysis.run, turn)) == users_words(case.history)
        ]


def input_key(given: Any) -> str:
    """A key that is the same for an input whatever its spacing, envelope or field order."""
    value = answer_in(given) if isinstance(given, str) and not isinstance(json_or_text(given), str) else given
    return " ".join((value if isinstance(value, str) else json.dumps(value, sort_keys=True)).split())


def users_words(history: list[dict[str, Any]]) -> list[str]:
    return [input_key(message.get("content")) for message in history if message.get("role") == "user"]
