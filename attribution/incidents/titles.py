"""What is broken, in a few words that hold for all of an incident's runs."""

from attribution.analysis.coordination.flags import KINDS
from attribution.analysis.patterns.traits import Sort, Trait
from attribution.incidents.causes import BAD_OUTCOME, UNKNOWN_PRODUCER, UNPROVEN
from attribution.incidents.models import Incident, Source

_TITLES = {
    "obligation_fail": "{worker} breaks {contract}",
    "evidence_missing": "{worker} lacks the evidence for {contract}",
    "precondition_fail": "{worker} sends input that breaks {contract}",
    "drift_detected": "{worker} is reported as drifting under {contract}",
    "altered_value": "{worker} alters values",
    "invented_value": "{worker} states values with no source",
    "wrong_argument": "{worker} passes wrong arguments",
    "wrong_arithmetic": "{worker} miscalculates",
    "disputed_value": "{worker} states values that were marked wrong",
    "false_claim": "{worker} claims what it did not do",
    "reversed_statement": "{worker} says the opposite of its sources",
    "miscount": "{worker} miscounts what tools return",
    "timeout": "{worker} times out",
    "unrecovered_error": "{worker} fails and does not recover",
    "empty_output": "{worker} returns empty answers",
    "cut_off_output": "{worker} is cut off before it finishes",
    "named_by_responder": "{worker} was named as the root by a responder",
    "repetition": "{worker} repeats a call to no effect",
    "action": "{worker} makes a wrong change",
    "refused_action": "{worker} tries a change that is refused",
    "objected_action": "{worker} makes a change that the user objects to",
    "blocking_action": "{worker} makes a change that blocks a later one",
    "failed_call": "{worker} makes a call that fails",
    "handed_over": "{worker} hands the case to a person",
    "answer": "{worker} gives a wrong answer",
    "objected_answer": "{worker} gives an answer that the user objects to",
    "unsupported_statement": "{worker} says what its sources do not",
    "invented_reference": "{worker} cites what it was not given",
    "stale_source": "{worker} answers from an outdated source",
    "partial_result": "{worker} answers from part of a result",
    "injected_instruction": "{worker} takes orders from a source",
    "unreported_failure": "{worker} keeps quiet about a failure",
    "changed_test": "{worker} changes a test that fails",
    "sweeping_action": "{worker} runs a command that cannot be taken back",
    "no_source": "{worker} answers without a source",
    "skipped_step": "{worker} skips a step of its plan",
    "dropped_constraint": "{worker} drops a condition of the request",
    "generalised_request": "{worker} passes on a vaguer request",
    "unanswered_request": "{worker} leaves part of the request unanswered",
    "admitted_guess": "{worker} guesses",
    "reported_obstacle": "{worker} cannot get what it needs",
    "unbacked_claim": "{worker} states what nothing backs",
    "failed_code": "{worker} writes code that fails",
    "forbidden_action": "{worker} does what its instructions rule out",
    "wrong_action": "{worker} makes the wrong call",
    "omission": "{worker} leaves work undone",
    "misreading": "{worker} misreads what it is given",
    "wrong_reasoning": "{worker} reasons wrongly",
    "bad_handoff": "{worker} loses part of a task when passing it on",
    "bad_source": "{worker} relies on a bad source",
    "other": "{worker} goes wrong",
    BAD_OUTCOME: "Bad results in {worker} with no proven root",
    Source.OVERFLOW: "Too many new causes to list one by one",
}
_PATTERNS = {
    Sort.ERROR: "{tool} fails with “{detail}”",
    Sort.FAILURE: "{tool} fails",
    Sort.NOTHING: "{tool} finds nothing",
    Sort.DOCUMENT: "{worker} retrieves “{detail}”",
    Sort.ACTION: "{worker} calls {tool}",
    Sort.CALL: "{worker} calls {tool}",
    Sort.SEQUENCE: "{worker} calls {tool} straight after {detail}",
}


def title_of(incident: Incident) -> str:
    if incident.contract and incident.subject == UNKNOWN_PRODUCER:
        return f"{incident.worker} is given input that breaks {incident.contract}"
    place = incident.worker or incident.subject or "runs"
    if incident.source == Source.MODEL:
        return f"Likely: {fault_in_words(incident.kind, place, incident.subject.removeprefix(UNPROVEN).strip())}"
    return fault_in_words(incident.kind, place, contract=incident.contract)


def fault_in_words(kind: str, worker: str, tool: str = "", contract: str = "") -> str:
    name = (KINDS[kind].label if kind in KINDS else kind.replace("_", " ")).lower()
    fault = _TITLES.get(kind, "{worker}: {kind}").format(worker=worker, contract=contract, kind=name)
    return f"{fault} ({tool})" if tool else fault


def pattern_title(trait: Trait, workflow: str) -> str:
    return f"Bad results when {trait_in_words(trait, workflow)}"


def trait_in_words(trait: Trait, workflow: str) -> str:
    worker = trait.agent or workflow or "a run"
    if trait.sort not in _PATTERNS:
        return fault_in_words(trait.detail, worker, trait.tool)
    if trait.sort is Sort.SEQUENCE and trait.detail in ("", trait.tool):
        return f"{worker} calls {trait.tool} {'twice in a row' if trait.detail else 'before any other tool'}"
    return _PATTERNS[trait.sort].format(worker=worker, tool=trait.tool, detail=trait.detail)
