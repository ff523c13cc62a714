"""What is broken, in a few words that hold for all of an incident's runs."""

from attribution.analysis.coordination.flags import KINDS
from attribution.incidents.causes import BAD_OUTCOME, UNKNOWN_PRODUCER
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
    BAD_OUTCOME: "Bad results in {place} with no proven root",
    Source.OVERFLOW: "Too many new causes to list one by one",
}


def title_of(incident: Incident) -> str:
    pattern = _TITLES.get(incident.kind, "{place}: {kind}")
    if incident.contract and incident.subject == UNKNOWN_PRODUCER:
        pattern = "{worker} is given input that breaks {contract}"
    return pattern.format(
        worker=incident.worker,
        contract=incident.contract,
        kind=(KINDS[incident.kind].label if incident.kind in KINDS else incident.kind.replace("_", " ")).lower(),
        place=incident.worker or incident.subject or "runs",
    )
