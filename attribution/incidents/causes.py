"""The causes of what went wrong in one run. Downstream violations count towards their cause."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum

from attribution.analysis.calls import RECENT_RUNS, asking_steps, calls_of, is_action
from attribution.analysis.compliance import charges
from attribution.analysis.coordination.actions import has_side_effect
from attribution.analysis.coordination.flags import KINDS, Family, Flag, FlagKind
from attribution.analysis.coordination.humans import escalations
from attribution.analysis.detectors.violations import contract_name
from attribution.analysis.excerpts import excerpt, sentence
from attribution.analysis.findings import Analysis, Finding, Standing, Suspect, Violation, ViolationType
from attribution.analysis.guards.matching import GUARD_KIND
from attribution.analysis.model import Step, Turn
from attribution.analysis.provenance.faults import FaultKind
from attribution.analysis.ranking import is_likely
from attribution.analysis.rules import ActiveGuard
from attribution.analysis.text.words import name_key
from attribution.incidents.models import Source
from attribution.runs.tables.columns import root_of
from ingest.json_text import json_bytes
from ingest.records import PROXY_REPORTER

# A turn with one of these flags should not have happened, so every action in it counts as harm.
_NEEDLESS_TURNS = (FlagKind.DUPLICATE_DELIVERY, FlagKind.OVERLAPPING_CLAIM)

BAD_OUTCOME = "bad_outcome"
UNKNOWN_PRODUCER = "unknown producer"
# Keeps what a model suspects apart from proven faults of the same kind.
UNPROVEN = "unproven"
_PROVENANCE_KINDS = frozenset((*FaultKind, "false_claim", "reversed_statement", "miscount"))
_ABSENCE_KINDS = {
    FaultKind.INVENTED,
    "false_claim",
    *(kind for kind in KINDS.values() if kind.family in (Family.GAP, Family.LIVENESS, Family.HUMAN)),
}


class Harm(IntEnum):
    NONE = 0
    CHANGE = 1
    EFFECT = 2  # It paid, sent, booked or deleted, which is hard to take back.


def harm_of(kind: str, turn: Turn, step: Step | None) -> Harm:
    """A model call's harm is that of the tool calls it asked for. Failed or stopped calls do no harm."""
    asking = asking_steps(turn)
    calls = (call for call in calls_of(turn) if kind in _NEEDLESS_TURNS or (step and step in (call, asking.get(call))))
    done = [call for call in calls if call.error is None and call.stop is None]
    return Harm.EFFECT if any(map(has_side_effect, done)) else Harm(any(map(is_action, done)))


@dataclass(slots=True)
class Cause:
    source: Source
    kind: str
    reason: str
    turn: Turn | None = None
    worker: str = ""
    contract: str = ""
    subject: str = ""
    field_name: str = ""
    violation: Violation | None = None
    from_absence: bool = False
    bad: bool = False
    downstream: list[Violation] = field(default_factory=list)
    step: Step | None = None
    lead: Finding | None = None  # Where no root is known, the first suspect.
    joins: int | None = None  # The key of a guard's incident.

    def key(self, environment: str) -> int:
        return self.joins or cause_key(environment, self.worker, self.contract, self.kind, self.subject)

    @property
    def harm(self) -> Harm:
        turn, step = (self.lead.turn, self.lead.step) if self.lead else (self.turn, self.step)
        return harm_of(self.kind, turn, step) if turn and self.reached_the_result else Harm.NONE

    @property
    def needs_a_person(self) -> bool:
        """Only our own proxy's escalations page. Other proxies notify a person themselves."""
        escalated = escalations([self.violation, *self.downstream] if self.violation else self.downstream)
        return any(found.standing is not Standing.REPAIRED and found.reporter == PROXY_REPORTER for found in escalated)

    @property
    def reached_the_result(self) -> bool:
        found = self.violation
        return not found or (found.standing is Standing.ORIGIN and found.type is not ViolationType.DRIFT_DETECTED)


def find_causes(analysis: Analysis) -> list[Cause]:
    """The root comes first. Two workers that each failed by themselves are two causes."""
    distinct: dict[tuple[str, str], Cause] = {}
    for cause in _candidates(analysis):
        distinct.setdefault((name_key(cause.worker), cause.contract), cause)
    causes = list(distinct.values())
    is_bad = analysis.outcome is not None and analysis.outcome.bad
    environment = analysis.run.environment
    for cause in _guarded(analysis, is_bad):
        if all(other.key(environment) != cause.key(environment) for other in causes):
            causes.append(cause)
    first = next((cause for cause in causes if cause.reached_the_result), None)
    if first is None and (flagged := _flagged(analysis)):
        causes += flagged
        first = flagged[0]
    if first is None and (judged := _judged(analysis)):
        causes.append(first := judged)
    if first is None and is_bad:
        conclusion, workflow = analysis.chain.conclusion, analysis.run.workflow
        causes.append(first := Cause(Source.OUTCOME, BAD_OUTCOME, conclusion, subject=workflow, from_absence=True))
        first.lead = next(iter(analysis.chain.suspects), None)
    if first:
        first.bad = is_bad
        first.downstream = [found for found in analysis.violations if found.standing is Standing.DOWNSTREAM]
    return causes


def budgets_spent(analysis: Analysis, cause: Cause) -> list[str]:
    spent = set()
    for turn, found in charges(analysis):
        if found is not cause.violation and found not in cause.downstream:
            continue
        if found.type is ViolationType.PRECONDITION_FAIL:
            spent |= {check.contract.id for check in analysis.checks if check.turn is turn}
        else:
            spent.add(found.contract_id)
    return sorted(spent)


def _candidates(analysis: Analysis) -> Iterator[Cause]:
    if (root := root_of(analysis)) and root.kind != GUARD_KIND:
        yield _of_violation(root.violation, root.reason) if root.violation else _of_suspect(root)
    for found in sorted(analysis.violations, key=lambda found: found.standing is Standing.REPAIRED):
        if found.standing is not Standing.DOWNSTREAM and not found.is_own_drift:
            yield _of_violation(found, _violation_reason(found))


def _guarded(analysis: Analysis, is_bad: bool) -> list[Cause]:
    """A complaint may come runs after the fault, so a bad run takes the latest match in its conversation."""
    run: Analysis | None = analysis
    for _ in range(RECENT_RUNS if is_bad else 1):
        if run is None:
            break
        if found := [_of_guard(active, check.finding) for active, check in run.guards.items() if check.finding]:
            return found
        run = run.previous
    return []


def _of_guard(active: ActiveGuard, found: Finding) -> Cause:
    guard = active.guard
    return Cause(
        Source.GUARD,
        GUARD_KIND,
        found.reason,
        found.turn,
        found.turn.agent,
        from_absence=bool(guard.kind) or "null" in guard.when + guard.require,
        step=found.step,
        joins=active.cause,
    )


def _flagged(analysis: Analysis) -> list[Cause]:
    """One for each agent. A flag with a contract is also a violation, and is counted as that."""
    first_flags: dict[str, Flag] = {}
    for flag in analysis.coordination.flags:
        if not flag.contract_id:
            first_flags.setdefault(name_key(flag.turn.agent) if flag.turn else "", flag)
    return [
        Cause(
            Source.FLAG,
            flag.kind.value,
            flag.message,
            flag.turn,
            flag.turn.agent if flag.turn else "",
            subject="" if flag.turn and flag.turn.agent else analysis.run.workflow,
            field_name=flag.subject,
            from_absence=flag.kind in _ABSENCE_KINDS,
        )
        for flag in first_flags.values()
    ]


def _judged(analysis: Analysis) -> Cause | None:
    """A model's finding counts once, on the run that it investigated, even if the step is in an earlier run."""
    root = next(filter(is_likely, analysis.chain.suspects), None)
    if not root or root.concerns not in analysis.run.trace_ids or (analysis.outcome and not analysis.outcome.bad):
        return None
    reason = f"Likely root, says {root.author}: {root.reason}"
    # A model has few kinds to choose from, so its faults at different tools are different causes.
    subject = f"{UNPROVEN} {root.field}".rstrip()
    return Cause(Source.MODEL, root.kind, reason, root.turn, root.turn.agent, "", subject, root.field, step=root.step)


def _of_suspect(root: Suspect) -> Cause:
    return Cause(
        Source.PROVENANCE if root.kind in _PROVENANCE_KINDS else Source.FLAG if root.kind in KINDS else Source.FAILURE,
        root.kind,
        root.reason,
        root.turn,
        root.turn.agent,
        field_name=root.field,
        from_absence=root.kind in _ABSENCE_KINDS,
        step=root.step,
    )


def _of_violation(found: Violation, reason: str) -> Cause:
    is_unclaimed = found.type is ViolationType.PRECONDITION_FAIL and found.charged is None
    return Cause(
        Source.VIOLATION,
        found.type.value,
        reason,
        found.charged or found.turn,
        found.charged.agent if found.charged else found.worker,
        found.contract_id,
        UNKNOWN_PRODUCER if is_unclaimed else "",
        found.fields[0] if found.fields else "",
        found,
        from_absence=is_unclaimed or (found.type is ViolationType.EVIDENCE_MISSING and not found.reported),
        step=found.step,
    )


def _violation_reason(found: Violation) -> str:
    contract = contract_name(found)
    if found.type is ViolationType.DRIFT_DETECTED:
        statement = f"{found.worker} was reported as drifting under {contract}"
    elif found.type is ViolationType.PRECONDITION_FAIL:
        giver = f"{found.charged.agent} gave {found.worker}" if found.charged else f"{found.worker} was given"
        statement = f"{giver} input that failed the precondition of {contract}"
    else:
        statement = f"{found.worker} broke {contract}"
    if found.standing is Standing.REPAIRED:
        statement += ", and a remedy repaired it"
    return sentence(f"{statement}: {excerpt(found.message)}" if found.message else statement)


def cause_key(environment: str, worker: str, contract: str, kind: str, subject: str = "") -> int:
    """The same for all spellings of the worker, since a proxy and a trace may differ in it."""
    parts = json_bytes([environment, name_key(worker) or worker, contract, kind, subject])
    return int.from_bytes(hashlib.blake2b(parts, digest_size=8).digest(), signed=True)
