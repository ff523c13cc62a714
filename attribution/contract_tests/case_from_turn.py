"""Turns a failing turn into a case that its recorded answer would fail."""

import json
from collections.abc import Iterator
from typing import Any

import msgspec

from attribution.analysis.calls import asking_steps, calls_of, hands_to_a_person, is_action
from attribution.analysis.contracts.contract import Schema
from attribution.analysis.contracts.payloads import ABSENT, field_at, is_masked, payload, was_cut
from attribution.analysis.contracts.schemas import schema_faults
from attribution.analysis.findings import Analysis, Basis, Suspect, Violation, ViolationType
from attribution.analysis.guards.guard import Guard
from attribution.analysis.guards.matching import check_guard, is_negated, place_said, statements
from attribution.analysis.model import Turn
from attribution.analysis.provenance.faults import FaultKind
from attribution.analysis.text.stems import stems
from attribution.analysis.text.words import words
from attribution.contract_tests.suites.cases import Case, WrongCall, WrongValue, answer_in
from attribution.contract_tests.suites.expectations import is_only_denied, unmet
from attribution.contract_tests.suites.replay_context import history_before, recorded_calls
from attribution.incidents.causes import Cause
from attribution.incidents.models import Source
from ingest.json_text import json_or_text

MAX_CASE_BYTES = 4 * 2**20
_SEEN_ONLY_IN_TRACES = (
    "conduct",
    "allowed_tools",
    "budgets.tokens",
    "budgets.model_calls",
    "budgets.tool_calls",
    "budgets.calls",
)


class UntestableError(Exception):
    """Its text is a sentence for the responder."""


def case_of(analysis: Analysis, cause: Cause, turn: Turn, suspect: Suspect | None, guards: list[Guard]) -> Case:
    """`analysis` is of the turn's own run. Of the `guards`, the case keeps those that match this run."""
    if turn.input is None or was_cut(turn.input):
        raise UntestableError("The failing turn's input was not recorded whole, so it cannot be sent again.")
    run, answer = analysis.run, answer_in(turn.output) if turn.output else ABSENT
    wrong_values = [
        wrong for wrong in _wrong_values(analysis, cause, answer) if wrong.is_in(answer) and not is_masked(wrong.value)
    ][:20]
    needed = _needed(cause.violation, turn, answer)
    if suspect and suspect.basis is Basis.RULE and suspect.proven:
        guards = [*guards, Guard(form="finding", worker=turn.agent[:200], kind=suspect.kind)]
    case = Case(
        _input(analysis, turn, turn.input),
        wrong_values,
        needed,
        history=history_before(run, turn),
        calls=recorded_calls(run, turn),
        bad_answer=turn.output,
        expected=_correction(suspect, turn.output) if suspect and suspect.proven and turn.output else "",
        guards=matching_guards(guards, analysis),
        contract=cause.violation.contract_id if cause.violation and not needed else "",
    )
    if suspect and not (case.guards or case.contract or case.needed):
        case = msgspec.structs.replace(case, wrong_calls=_wrong_calls(suspect))
    if len(msgspec.json.encode(case)) > MAX_CASE_BYTES:
        raise UntestableError(f"The conversation and its tools' results are over {MAX_CASE_BYTES >> 20} MiB.")
    return case


def _wrong_calls(suspect: Suspect) -> list[WrongCall]:
    """The suspect step's actions, except repeated ones, since one of the repeats may have been right."""
    asking, made = asking_steps(suspect.turn), calls_of(suspect.turn)
    own = (step for step in made if suspect.step and suspect.step in (step, asking.get(step)))
    deeds = [WrongCall.of(step) for step in own if is_action(step) or hands_to_a_person(step)]
    every = [*map(WrongCall.of, made)]
    return [deed for deed in deeds if every.count(deed) == 1]


def matching_guards(guards: list[Guard], analysis: Analysis) -> list[Guard]:
    """The guards that find a fault in this run. Criterion guards need a model, so they could never pass a test."""
    usable = (guard for guard in dict.fromkeys(guards) if guard.form != "criterion")
    return [guard for guard in usable if check_guard(guard, analysis).finding]


def needs_traces(case: Case, cause: Cause, turn: Turn) -> bool:
    shows = turn.error or _breaks_obligation(cause) or (turn.output is not None and any(case.faults(turn.output)))
    return bool(case.history) or is_masked(case.input) or not shows


def _correction(suspect: Suspect, output: str) -> str:
    """What the answer should have said, where the trace shows that."""
    if suspect.kind == FaultKind.ALTERED:
        return next((one.value for one in suspect.evidence if one.value and one.value not in output), "")
    said = words(suspect.field) if suspect.kind == "reversed_statement" else []
    for phrase in filter(stems, (" ".join(said), *said[-1:])):
        if place_said(phrase, output):
            return f"not {phrase}"
        if is_only_denied(phrase, output):
            return phrase
    return ""


def contrast(bad: str, good: str) -> str:
    """Builds an expected answer from what a good answer to the same question says and the bad one does not."""
    wrong, right = answer_in(bad), answer_in(good)
    if isinstance(wrong, dict) and isinstance(right, dict):
        # Prose in a field is seldom worded alike twice.
        exact = {key: value for key, value in right.items() if len(str(value).split()) <= 3}
        differing = {key: value for key, value in exact.items() if wrong.get(key) != value}
        return json.dumps(differing, ensure_ascii=False) if differing else ""
    clauses = [good[start:end].strip(" .!") for start, end in statements(good)]
    denied = (clause for clause in clauses if is_negated(clause) and not place_said(clause, bad))
    told = set(stems(bad))
    lines = [f"not {word}" for clause in denied for word in _after_negation(clause)[:1] if told >= set(stems(word))]
    return "\n".join(dict.fromkeys(line for line in lines if any(unmet(line, bad))))


def _after_negation(clause: str) -> list[str]:
    said = clause.split()
    start = next((at for at, word in enumerate(said, 1) if is_negated(word)), len(said))
    return [word for word in said[start:] if stems(word)]


def _input(analysis: Analysis, turn: Turn, text: str) -> Any:
    schemas = (check.contract.input_schema for check in analysis.checks if check.turn is turn)
    if schema := next(filter(None, schemas), None):
        return payload(text, schema)
    return json_or_text(text)


def _breaks_obligation(cause: Cause) -> bool:
    found = cause.violation
    if not found or found.type is not ViolationType.OBLIGATION_FAIL:
        return False
    return not found.clause.startswith(_SEEN_ONLY_IN_TRACES)


def _wrong_values(analysis: Analysis, cause: Cause, answer: Any) -> Iterator[WrongValue]:
    """The wrong values that the contract alone would let through."""
    if answer is ABSENT:
        return
    if analysis.outcome and analysis.outcome.bad and analysis.outcome.value:
        yield WrongValue(analysis.outcome.value)
    if cause.violation and cause.violation.type is ViolationType.EVIDENCE_MISSING:
        yield from (WrongValue(field_at(answer, field), field) for field in cause.violation.fields)
    elif cause.source is Source.FAILURE:
        yield WrongValue(answer)
    elif cause.source is Source.PROVENANCE:
        evidence = (one for suspect in analysis.chain.suspects[:1] for one in suspect.evidence)
        if claim := next((one.value for one in evidence if one.label == f"{cause.worker} said"), ""):
            in_field = WrongValue(claim, cause.field_name)
            yield in_field if in_field.is_in(answer) else WrongValue(claim)


def _needed(found: Violation | None, producer: Turn, answer: Any) -> Schema | None:
    """A schema of the fields that the next worker's precondition refused, unless the producer dispatched it."""
    if not (found and found.contract and found.type is ViolationType.PRECONDITION_FAIL and isinstance(answer, dict)):
        return None
    if found.turn and producer in (found.turn, found.turn.dispatcher):
        return None
    schema = found.contract.input_schema or {}
    names = {field.replace("[", ".").partition(".")[0] for field in found.fields}
    fields = {name: inner for name, inner in schema.get("properties", {}).items() if name in names}
    if "schema_version" in names and (accepted := found.contract.accepts_schema_versions):
        fields["schema_version"] = {"enum": [*accepted, *(int(one) for one in accepted if one.isdecimal())]}
    needed = {
        "type": "object",
        "properties": fields,
        "required": sorted(names.intersection(schema.get("required", ()))),
    }
    needed |= {key: schema[key] for key in ("$defs", "definitions") if key in schema}
    return None if schema_faults(needed) else needed
