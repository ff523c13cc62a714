"""From findings and the outcome to suspects. Every weight and threshold of attribution is here.

A step's confidence is the logistic function of the sum of its findings' weights: the chance that the step is at fault,
if the conversation went wrong. docs/reference/verdicts.md says how the weights were fitted and checked.
"""

import math
from collections.abc import Iterable
from dataclasses import fields

from attribution.analysis.calls import asking_steps
from attribution.analysis.findings import SHOWN, STATED, UNREAD, Basis, Finding, Suspect, decision_of
from attribution.analysis.model import TOOL_STEP, Step, Turn

MOST_SUSPECTS = 3
LIKELY = 0.5
_MOST_EVIDENCE = 6

# Log odds, by kind and by feature. A name that is in neither table weighs nothing.
FITTED = {
    "an_action": 1.42,
    "refused": 0.02,
    "tried_again": -1.05,
    "after_refusal": 1.01,
    "last_action": 1.15,
    "blocked_another": 1.08,
    "objected_to": 1.6,
    "without_assent": 0.18,
    "among_actions": -0.26,
    "handed_over": -1.09,
    "after_actions": -2.85,
    "in_transcript": -0.5,
    "new_work": 1.1,
    "share_of_result": 1.08,
    "after_others": -0.61,
    "only_directs": -1.37,
    "admitted_guess": 0.84,
    "reported_obstacle": 0.54,
    "failed_code": 0.74,
}
# The labelled runs have too few of these to fit, so each is a judgement.
JUDGED = {
    "a_step": -2.0,
    "an_answer": 1.5,
    "objected_answer": 0.5,
    "proof": 4.0,
    "review": 12.0,
    "origin": 4.0,
    "downstream": 1.5,
    "repaired": -1.0,
    "drift": 0.0,
    "unknown_producer": 1.2,
    "flag": 1.4,
    "stall": 0.8,
    "constraint_lost": 0.8,
    "dependency_cycle": 0.7,
    "constraint_ignored": 0.7,
    "unconfirmed_effect": 0.7,
    "duplicate_delivery": 0.3,
    "foreign_field": 0.2,
    "goal_conflict": 0.2,
    "unclaimed_task": 0.1,
    "altered_value": 1.8,
    "invented_value": 1.8,
    "wrong_argument": 1.8,
    "wrong_arithmetic": 1.8,
    "signs": 0.6,
    "contradicted": 0.6,
    "in_result": 0.2,
    "disputed_value": 1.0,
    "behind_the_complaint": 2.0,
    "false_claim": 1.8,
    "reversed_statement": 2.0,
    "miscount": 2.5,
    "unrecovered_error": 0.6,
    "timeout": 0.6,
    "failed_turn": 1.2,
    "found_nothing": -2.0,
    "failed_call": 0.3,
    "bad_arguments": 1.0,
    "cut_off_output": 1.7,
    "empty_output": 1.7,
    "repetition": 1.0,
    "stuck": 0.7,
    "failed_evaluation": 3.0,
    "relays": -0.7,
    "not_the_result": -0.5,
    "unsupported_statement": 0.9,
    "unreported_failure": 1.8,
    "invented_reference": 1.6,
    "stale_source": 1.6,
    "partial_result": 1.0,
    "injected_instruction": 2.5,
    "prohibited": 2.2,
    "bends_a_test": 1.6,
    "sweeping": 1.6,
    "no_source": 0.8,
    "skipped_step": 1.2,
    "dropped_constraint": 3.0,
    "generalised_request": 1.8,
    "unanswered_request": 1.9,
    "asked_earlier": -0.7,
    "model": 2.0,
    STATED: 1.0,
}
WEIGHTS = FITTED | JUDGED
# Enough to doubt a run that nobody has complained of. Other leads wait for a complaint.
_DOUBTS = frozenset(
    (
        "contract",
        "flag",
        "failed_evaluation",
        "unrecovered_error",
        "timeout",
        "cut_off_output",
        "empty_output",
        "stuck",
    )
)
# An answer that follows actions is seldom the fault, unless the record speaks against it.
_BELIED = frozenset(("false_claim", "reversed_statement", "miscount", "unreported_failure", "injected_instruction"))
_FAILURES = frozenset(("unrecovered_error", "timeout", "failed_turn"))
_HARMLESS = frozenset(("repaired", "found_nothing"))
_SUREST = 0.99  # What a model's own certainty counts for, at most.
_FIELDS = [field.name for field in fields(Finding)]


def is_proof(finding: Finding) -> bool:
    """The trace itself shows the fault, in wording that can be read. A model's word is never proof."""
    is_shown = finding.features.get(SHOWN) and not finding.features.get(UNREAD)
    return finding.basis is Basis.REVIEW or (finding.basis is not Basis.MODEL and bool(is_shown))


def is_likely(finding: Finding) -> bool:
    """A model that has read the conversation holds it more likely than not."""
    return finding.basis is Basis.MODEL and finding.features[STATED] >= LIKELY


def features_of(findings: Iterable[Finding]) -> dict[str, float]:
    """Of one step. Where two findings have a feature, it counts once."""
    features = {"a_step": 1.0}
    for finding in findings:
        named = {finding.kind: 1, finding.basis.value: 1} if finding.basis is not Basis.MODEL else {"model": 1}
        for name, value in (named | finding.features | {"proof": is_proof(finding)}).items():
            if value:
                value = _log_odds(value) if name == STATED else float(value)
                features[name] = max(value, features.get(name, value))
    if not _BELIED.isdisjoint(features):
        features.pop("after_actions", None)
    if "origin" in features:
        # The violation is that very failure. Counted twice, a fallback that was down would outrank the first fault.
        features = {name: value for name, value in features.items() if name not in _FAILURES}
    return features


def _log_odds(chance: float) -> float:
    chance = min(max(chance, 1 - _SUREST), _SUREST)
    return math.log(chance / (1 - chance))


def _weight(findings: Iterable[Finding]) -> float:
    return sum(WEIGHTS.get(name, 0) * value for name, value in sorted(features_of(findings).items()))


def by_step(findings: Iterable[Finding]) -> list[list[Finding]]:
    """A call and the model call that asked only for it are one step."""
    steps: dict[Step | Turn, list[Finding]] = {}
    asking: dict[Turn, dict[Step, Step]] = {}
    for finding in findings:
        step = finding.step
        if step and step.kind is TOOL_STEP:
            if finding.turn not in asking:
                asking[finding.turn] = asking_steps(finding.turn)
            model = asking[finding.turn].get(step)
            step = model if model and len(model.requests) == 1 else step
        steps.setdefault(step or finding.turn, []).append(finding)
    return list(steps.values())


def rank(findings: list[Finding], *, is_bad: bool) -> list[Suspect]:
    """A complaint brings leads into view, and so can reorder suspects. It has no part in what is proven."""
    in_view = findings if is_bad else [finding for finding in findings if is_proof(finding) or _raises_doubt(finding)]
    weighed = [(_weight(group), group) for group in by_step(in_view)]
    # Among equals the first to finish leads, since later faults may follow from it.
    weighed.sort(key=lambda step: (min(map(_standing, step[1])), -step[0], step[1][0].turn.span.end_ns))
    return [_suspect(group, weight) for weight, group in weighed[:MOST_SUSPECTS]]


def _raises_doubt(finding: Finding) -> bool:
    features = features_of([finding])
    return is_likely(finding) or (not _DOUBTS.isdisjoint(features) and _HARMLESS.isdisjoint(features))


def _standing(finding: Finding) -> int:
    return 0 if is_proof(finding) else 1 if is_likely(finding) else 2


def _suspect(findings: list[Finding], weight: float) -> Suspect:
    """The step's most telling finding speaks for it, with the evidence of those that are as sure."""
    # That a step was an answer or an action tells a reader less than any clue does.
    findings = sorted(
        findings, key=lambda one: (_standing(one), one.kind in ("answer", "action", "early_work"), -_weight([one]))
    )
    first = findings[0]
    evidence = {
        (item.span_id, item.quote): item
        for one in findings
        if is_proof(one) == is_proof(first) and (one is first or one.kind != "answer")
        for item in one.evidence
    }
    own = {name: getattr(first, name) for name in _FIELDS}
    own["evidence"] = list(evidence.values())[:_MOST_EVIDENCE]
    own["decision_span_id"] = first.decision_span_id or decision_of(first.turn)
    return Suspect(**own, confidence=1 / (1 + math.exp(-weight)), proven=is_proof(first))
