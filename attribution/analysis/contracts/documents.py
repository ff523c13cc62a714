from typing import Any, TypedDict

from attribution.analysis.contracts.remedies import remedy_result
from attribution.analysis.findings import Check, Violation


class ClauseDocument(TypedDict):
    clause: str
    state: str
    message: str
    fields: list[str]


class CheckDocument(TypedDict):
    agent: str
    span_id: str
    contract_id: str
    contract_version: int
    state: str
    clauses: list[ClauseDocument]
    version_mismatches: list[str]


class BreachContext(TypedDict):
    intent_stack: list[dict[str, Any]]
    remedy: str
    remedy_worked: bool | None


def check_document(check: Check) -> CheckDocument:
    return {
        "agent": check.turn.agent,
        "span_id": check.turn.span.span_id,
        "contract_id": check.contract.id,
        "contract_version": check.contract.version,
        "state": check.state.value,
        "clauses": [
            {"clause": clause.name, "state": clause.state.value, "message": clause.message, "fields": [*clause.fields]}
            for clause in check.clauses
        ],
        "version_mismatches": check.mismatches,
    }


def breach_context(violation: Violation) -> BreachContext:
    result = remedy_result(violation)
    return {
        "intent_stack": violation.contract.intent_stack if violation.contract else [],
        "remedy": result.summary,
        "remedy_worked": result.worked,
    }
