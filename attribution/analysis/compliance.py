"""How each turn of a run counts towards the compliance of each contract."""

from collections import defaultdict
from collections.abc import Iterator
from enum import StrEnum

from attribution.analysis.findings import Analysis, Check, ClauseState, Violation, ViolationType
from attribution.analysis.model import Turn

# Every violation names a contract, so the drift of a worker that has none is recorded under this id.
NO_CONTRACT_DRIFT = "drift"


class Result(StrEnum):
    KEPT = "kept"
    PARTLY_CHECKED = "partly_checked"  # Kept in every clause that could be checked.
    UNCHECKED = "unchecked"
    NOT_CALLED = "not_called"  # Only conduct clauses are on the worker, and it called none of their tools.
    BROKEN = "broken"
    CHARGED = "charged"  # No clause could be checked, but a proxy or a consumer found fault with it.
    REPORTED = "reported"  # A proxy reported it under a contract that was not in effect here.


DECIDED = frozenset((Result.KEPT, Result.PARTLY_CHECKED, Result.BROKEN))


def charges(analysis: Analysis) -> Iterator[tuple[Turn, Violation]]:
    """The violations that spend a budget. Drift spends none, nor does a turn whose precondition failed."""
    wrongly_fed = {found.turn for found in analysis.violations if found.type is ViolationType.PRECONDITION_FAIL}
    for found in analysis.violations:
        excused = found.type is not ViolationType.PRECONDITION_FAIL and found.turn in wrongly_fed
        if found.charged and found.type is not ViolationType.DRIFT_DETECTED and not excused:
            yield found.charged, found


def turn_results(analysis: Analysis) -> dict[Turn, dict[str, Result]]:
    """By turn and contract. A failed precondition breaks its producer's contracts."""
    results: dict[Turn, dict[str, Result]] = defaultdict(dict)
    for check in analysis.checks:
        results[check.turn][check.contract.id] = _before_charges(check)
    for turn, violation in charges(analysis):
        of_turn = results[turn]
        if violation.type is ViolationType.PRECONDITION_FAIL:
            of_turn |= {contract_id: _CHARGED[result] for contract_id, result in of_turn.items()}
        else:
            of_turn[violation.contract_id] = _CHARGED[of_turn.get(violation.contract_id, Result.REPORTED)]
    return results


def unkept_clauses(analysis: Analysis) -> dict[Turn, dict[str, dict[str, dict[str, list[str]]]]]:
    """The names of the broken and the unchecked, by turn, contract, type and state."""
    found: dict[Turn, dict[str, dict[str, dict[str, list[str]]]]] = {}
    for check in analysis.checks:
        for clause in check.clauses:
            if clause.state in (ClauseState.BROKEN, ClauseState.UNCHECKED):
                by_type = found.setdefault(check.turn, {}).setdefault(check.contract.id, {})
                by_type.setdefault(clause.type.value, {}).setdefault(clause.state.value, []).append(clause.name)
    return found


_CHARGED = {
    Result.KEPT: Result.BROKEN,
    Result.PARTLY_CHECKED: Result.BROKEN,
    Result.BROKEN: Result.BROKEN,
    Result.UNCHECKED: Result.CHARGED,
    Result.NOT_CALLED: Result.CHARGED,
    Result.CHARGED: Result.CHARGED,
    Result.REPORTED: Result.REPORTED,
}


def _before_charges(check: Check) -> Result:
    # Whether the input was sound says nothing of how the worker did.
    states = {clause.state for clause in check.clauses if clause.type is not ViolationType.PRECONDITION_FAIL}
    if not states and check.state is not ClauseState.UNCHECKED:
        return Result.KEPT
    if states == {ClauseState.NOT_CALLED}:
        return Result.NOT_CALLED
    if states <= {ClauseState.UNCHECKED, ClauseState.NOT_CALLED}:
        return Result.UNCHECKED
    return Result.PARTLY_CHECKED if ClauseState.UNCHECKED in states else Result.KEPT
