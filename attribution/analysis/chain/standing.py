"""Tells the violations that began a failure from those that followed from it, and from those that were repaired."""

from attribution.analysis.chain.producers import HANDED_ON, field_values, find_producer, shared_share
from attribution.analysis.chain.turns import TurnIndex
from attribution.analysis.contracts.enforced import SETTLED_BY, was_withheld
from attribution.analysis.contracts.remedies import actions_in, mentions
from attribution.analysis.coordination.humans import DEALT_WITH_EVENT
from attribution.analysis.dialects.values import label
from attribution.analysis.findings import Finding, Standing, Violation, ViolationType
from attribution.analysis.model import Role, Run, Turn
from attribution.analysis.text.words import name_key, terms


def assign_standing(run: Run, violations: list[Violation], proofs: list[Finding]) -> None:
    """Sets `charged`, `standing` and how each remedy went. `proofs` were found without any contract."""
    if not violations:
        return
    index = TurnIndex(run)
    breaches = [violation for violation in violations if violation.type is not ViolationType.DRIFT_DETECTED]
    for violation in violations:
        is_precondition = violation.type is ViolationType.PRECONDITION_FAIL
        violation.charged = find_producer(violation, index) if is_precondition else violation.turn
    _mark_escalations_answered(breaches, run)
    _mark_repaired(breaches, index)
    standing = [violation for violation in breaches if violation.standing is not Standing.REPAIRED]
    broken = {found.turn for found in standing if found.turn and found.type is not ViolationType.PRECONDITION_FAIL}
    wrongly_fed = {found.turn for found in standing if found.turn and found.type is ViolationType.PRECONDITION_FAIL}
    proven = {proof.turn: proof for proof in reversed(proofs)}
    for violation in standing:
        if violation.type is ViolationType.PRECONDITION_FAIL:
            follows = violation.charged in broken
        else:
            follows = violation.turn in wrongly_fed or _inherited(violation, broken, proven, index)
        if follows:
            violation.standing = Standing.DOWNSTREAM


def _mark_repaired(violations: list[Violation], index: TurnIndex) -> None:
    by_turn: dict[Turn, list[Violation]] = {}
    for violation in violations:
        if violation.turn:
            by_turn.setdefault(violation.turn, []).append(violation)
    # Latest first, so that a retry which needed a retry of its own is already settled.
    for turn in sorted(by_turn, key=lambda turn: -turn.span.start_ns):
        if _settle_as_proxy_reported(turn, by_turn[turn], index):
            continue
        remedy = " ".join(violation.remedy_path for violation in by_turn[turn])
        successor = _next_attempt(turn, remedy, index)
        if successor and (held := _attempt_that_held(successor, by_turn.get(successor, []))):
            for violation in by_turn[turn]:
                violation.standing, violation.repaired_by = Standing.REPAIRED, held
        elif successor and successor.ended:
            for violation in by_turn[turn]:
                violation.failed_attempt = successor


def _settle_as_proxy_reported(turn: Turn, violations: list[Violation], index: TurnIndex) -> bool:
    """Settles the violations if Backtrail's proxy named the span of its remedy. Returns whether it did."""
    settled_by = label(turn.span.attributes, (SETTLED_BY,))
    actions = next(filter(None, (actions_in(violation.remedy_path) for violation in violations)), [])
    if not settled_by or not actions:
        return False
    for violation in violations:
        violation.settled = True
        # After a discard the caller has no answer, so the failure stands.
        if actions[-1] != "discard":
            violation.standing = Standing.REPAIRED
        if actions[-1] in ("retry", "fallback"):
            violation.repaired_by = index.owners.get(settled_by)
    return True


def _mark_escalations_answered(violations: list[Violation], run: Run) -> None:
    escalated = [violation for violation in violations if actions_in(violation.remedy_path)[-1:] == ["escalate"]]
    if not escalated:
        return
    answered_ns = max((turn.span.start_ns for turn in run.turns if turn.role is Role.HUMAN), default=-1)
    dealt_with = {label(event.attributes, ("task",)) for event in run.events if event.name == DEALT_WITH_EVENT}
    for violation in escalated:
        violation.settled = violation.time_ns <= answered_ns or violation.contract_id in dealt_with


def _attempt_that_held(attempt: Turn, violations: list[Violation]) -> Turn | None:
    if violations:
        return violations[0].repaired_by
    return attempt if attempt.ended and attempt.error is None and attempt.output != "" else None


def _next_attempt(turn: Turn, remedy: str, index: TurnIndex) -> Turn | None:
    """The retry or fallback that followed. A later turn on another task is neither, even by the same worker."""
    # In a shared conversation every turn is given the user's request, so that input alone marks no retry.
    has_own_task = turn.role is not Role.PLANNER and turn.input != index.run.request
    for later in index.following(turn):
        is_same_task = bool(turn.input) and later.input == turn.input
        if later.agent == turn.agent:
            if (is_same_task and has_own_task) or (mentions(remedy, "retry") and _may_restate(turn.input, later.input)):
                return later
        elif later.role is not Role.PLANNER and mentions(remedy, "fallback"):
            is_named = name_key(later.agent) in name_key(remedy) or name_key(turn.agent) in name_key(later.agent)
            if is_named or is_same_task:
                return later
    return None


def _may_restate(task: str | None, retry: str | None) -> bool:
    """A retry may add feedback to a task, but keeps its ids and amounts."""
    return not task or not retry or {term for term in terms(task) if term[0].isdigit()} <= terms(retry)


def _inherited(violation: Violation, broken: set[Turn], proven: dict[Turn, Finding], index: TurnIndex) -> bool:
    """Whether the turn broke its obligation with what a faulty turn had given it."""
    turn = violation.turn
    if turn is None or violation.type is not ViolationType.OBLIGATION_FAIL or turn in proven:
        return False
    wrong = field_values(turn.output, violation.fields)
    for earlier in index.ended_by(turn.span.end_ns):
        is_finished_first = earlier.span.end_ns <= turn.span.start_ns or earlier.dispatcher is turn
        if earlier.agent == turn.agent or not is_finished_first or was_withheld(earlier):
            continue
        if earlier in broken and (_fed(earlier, turn) or (wrong and wrong <= terms(earlier.output))):
            return True
        if earlier in proven and _stated_values(proven[earlier]) & (wrong or terms(violation.message)):
            return True
    return False


def _fed(earlier: Turn, turn: Turn) -> bool:
    if earlier.dispatcher is turn or shared_share(earlier.output, turn.input) >= HANDED_ON:
        return True
    figures = {term for term in terms(earlier.output) - terms(earlier.input) if term[0].isdigit() and len(term) > 1}
    return bool(figures & (terms(turn.input) | terms(turn.output)))


def _stated_values(proof: Finding) -> frozenset[str]:
    quoted = terms(" ".join(evidence.value for evidence in proof.evidence))
    return quoted & terms(proof.turn.output)
