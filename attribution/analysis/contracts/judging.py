"""Applies contracts to a run's turns."""

import re
from collections.abc import Iterator
from dataclasses import replace

from attribution.analysis.compliance import NO_CONTRACT_DRIFT
from attribution.analysis.contracts.book import ContractBook, binds
from attribution.analysis.contracts.conduct import offending_call
from attribution.analysis.contracts.contract import CONDUCT_PREFIX, VERSION_KEYS, Contract
from attribution.analysis.contracts.enforced import as_enforced, only_proxy_saw
from attribution.analysis.contracts.problems import shown
from attribution.analysis.contracts.recorded_calls import RecordedCalls
from attribution.analysis.contracts.work import ToolCall, Work
from attribution.analysis.dialects.values import label
from attribution.analysis.findings import Check, Clause, ClauseState, Violation, ViolationType
from attribution.analysis.model import LLM_STEP, TOOL_STEP, Run, Turn, Versions
from attribution.analysis.spending import spend_of
from attribution.analysis.timing import measured_ms

_VERSION_NUMBER = re.compile(r"[vV]?([0-9]{1,10})(?:\.0)?")
# Providers answer a request for gpt-4o with gpt-4o-2024-08-06.
_SNAPSHOT_DATE = re.compile(r"[-@]\d{4}-?\d\d-?\d\d\Z")


def judge_turns(run: Run, book: ContractBook) -> list[Check]:
    """Also gives each turn what its contracts declare: versions, and which calls are actions. Detectors need those."""
    checks: list[Check] = []
    calls = RecordedCalls(run)
    for turn in run.turns if book else ():
        of_turn = list(_judge(turn, book, calls))
        for check in of_turn:
            _fill_versions(turn.versions, check.contract)
        _declare_actions(turn, [check.contract for check in of_turn])
        checks += of_turn
    return checks


def _declare_actions(turn: Turn, contracts: list[Contract]) -> None:
    """Unlisted tools become read-only, unless the tool itself says that it changes something."""
    if lists := [contract.actions for contract in contracts if contract.actions is not None]:
        for step in turn.steps:
            if step.kind is TOOL_STEP:
                step.changes_state = bool(step.changes_state) or any(step.name in tools for tools in lists)


def work_of(turn: Turn) -> Work:
    spend = spend_of(turn)
    return Work(
        input=turn.input,
        output=turn.output,
        error=turn.error,
        tool_calls=[ToolCall.of(step) for step in turn.steps if step.kind is TOOL_STEP],
        latency_ms=measured_ms(turn),
        tokens=spend.tokens,
        # Zero becomes None: it means that the instrumentation does not record these.
        model_calls=sum(step.kind is LLM_STEP for step in turn.steps) or None,
        ended=turn.ended and turn.stop is None,  # A stopped turn had no chance to finish.
        may_be_masked=True,
        uncounted=spend.uncounted,
        untraced=not turn.steps and not only_proxy_saw(turn),  # A proxy says itself what it could not see.
    )


def checked_violations(checks: list[Check]) -> Iterator[Violation]:
    """One for each broken clause, to be merged with the reported ones."""
    for check in checks:
        span = check.turn.span
        for clause in sorted(check.broken, key=_call_start):
            is_precondition = clause.type is ViolationType.PRECONDITION_FAIL
            yield Violation(
                check.contract.id,
                check.turn.agent,
                clause.type,
                span.start_ns if is_precondition else max(span.start_ns, span.end_ns),
                check.turn,
                clause.message,
                list(clause.fields),
                clause.name,
                checked=True,
                versions=Versions(contract_version=str(check.contract.version)),
                step=offending_call(clause),
            )


def _call_start(clause: Clause) -> int:
    """Of several calls that breach, the violation names the first."""
    return step.span.start_ns if (step := offending_call(clause)) else 0


def attach_contracts(violations: list[Violation], book: ContractBook) -> None:
    """Gives each violation its contract where that is registered, and the declared versions where none were seen."""
    for violation in violations:
        if violation.is_own_drift and not book.versions(violation.contract_id):
            # Its contract has since been deleted.
            violation.contract_id = NO_CONTRACT_DRIFT
        named, key = violation.versions.contract_version, violation.contract_id
        time_ns = violation.turn.span.start_ns if violation.turn else violation.time_ns
        violation.contract = book.version(key, _number(named)) if named else book.in_effect(key, time_ns)
        if violation.contract:
            _fill_versions(violation.versions, violation.contract)
        if violation.turn and not violation.step and any(name.startswith(CONDUCT_PREFIX) for name in violation.fields):
            # A proxy reports a breach of conduct on the span of the call.
            calls = (step for step in violation.turn.steps if step.span.span_id == violation.span_id)
            violation.step = next(calls, None)


def _contracts_of(turn: Turn, book: ContractBook) -> Iterator[tuple[Contract, bool]]:
    """The turn's contracts, each with False if the turn names a version that is not registered."""
    named_id, named_version = label(turn.span.attributes, ("contract.id",)), turn.versions.contract_version
    known = [named_id] if named_id else book.ids_for(turn.agent)
    if (trial := book.trial) and binds(trial, turn.agent):
        known = [key for key in known if key != trial.id]
        yield trial, True
    candidates = [key for key in known if not book.was_retired(key, turn.span.start_ns)]
    number = _number(named_version) if candidates else 0
    is_registered = not named_version or any(book.version(key, number) for key in candidates)
    for key in candidates:
        contract = book.version(key, number) or book.in_effect(key, turn.span.start_ns)
        if contract and (named_id or binds(contract, turn.agent)):
            yield contract, is_registered


def _judge(turn: Turn, book: ContractBook, calls: RecordedCalls) -> Iterator[Check]:
    for contract, is_registered in _contracts_of(turn, book):
        if is_registered:
            work = replace(work_of(turn), occasions=calls.occasions(turn)) if contract.conduct else work_of(turn)
            clauses = as_enforced(turn, book.checker(contract).check(work))
            yield Check(turn, contract, clauses, list(_mismatches(turn, contract)))
        else:
            # Another version's clauses could accuse a worker that kept its own.
            message = f"The turn names version {shown(turn.versions.contract_version)}, which is not registered."
            yield Check(
                turn, contract, [Clause("version", ViolationType.OBLIGATION_FAIL, ClauseState.UNCHECKED, message)]
            )


def _mismatches(turn: Turn, contract: Contract) -> Iterator[str]:
    for key in VERSION_KEYS:
        declared, observed = getattr(contract, key), getattr(turn.versions, key)
        if declared and observed and declared not in (observed, _SNAPSHOT_DATE.sub("", observed)):
            yield f"The contract declares {key} {declared}, but the turn ran with {observed}."


def _fill_versions(versions: Versions, contract: Contract) -> None:
    if not versions.contract_version or _number(versions.contract_version) == contract.version:
        versions.contract_version = str(contract.version)
        for key in VERSION_KEYS:
            setattr(versions, key, getattr(versions, key) or getattr(contract, key))


def _number(version: str) -> int:
    """Returns 0, which no version has, if the text is not a version number."""
    return int(match[1]) if (match := _VERSION_NUMBER.fullmatch(version.strip())) else 0
