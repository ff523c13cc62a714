from typing import Any

from multidict import CIMultiDict

from attribution.analysis.findings import Clause, ClauseState
from attribution.proxy.calls import Call, Reply, Result, ToolUse
from ingest.json_text import json_bytes

RESULT_HEADER = "Backtrail-Result"
UNCHECKED_HEADER = "Backtrail-Unchecked"


def delivery(reply: Reply, result: Result, clauses: list[Clause]) -> Reply:
    """The worker's reply, with any `Backtrail-` headers replaced by the proxy's own."""
    headers = CIMultiDict(item for item in reply.headers.items() if not item[0].lower().startswith("backtrail-"))
    headers[RESULT_HEADER] = result.value
    if unchecked := [clause.name for clause in clauses if clause.state is ClauseState.UNCHECKED]:
        headers[UNCHECKED_HEADER] = ", ".join(unchecked)
    return Reply(reply.status, headers, reply.body)


def problem(status: int, result: Result, detail: str, **more: Any) -> Reply:
    headers = CIMultiDict({"Content-Type": "application/problem+json", RESULT_HEADER: result.value})
    return Reply(status, headers, json_bytes({"status": status, "result": result, "detail": detail, **more}))


def breach(call: Call, result: Result, ending: str) -> Reply:
    """The error for the caller when no attempt kept the contract."""
    first, last = call.attempts[0], call.attempts[-1].reply
    status = 422 if last is None else 504 if last.error and last.status == 504 else 502
    who = "The input" if first.reply is None else first.worker
    detail = f"{who} broke {call.checker.contract}: {first.broken[0].message.rstrip('.')}. {ending}"
    return problem(status, result, detail, remedies=call.remedies, **account(call))


def account(call: Call) -> dict[str, Any]:
    contract = call.checker.contract
    violations = [
        {"worker": attempt.worker, "type": clause.type, "clause": clause.name, "message": clause.message}
        for attempt in call.attempts
        for clause in attempt.broken
    ]
    return {
        "contract_id": contract.id,
        "contract_version": contract.version,
        "trace_id": call.trace.trace_id,
        "violations": violations,
    }


def refusal(use: ToolUse) -> Reply:
    """Written for the worker's model, which can read it and try something else."""
    rules = {clause.key: clause for clause in use.contract.conduct}
    violations = [
        {
            "clause": one.name,
            "message": one.message,
            "require": rules[one.name].require,
            "description": rules[one.name].description,
        }
        for one in use.broken
    ]
    detail = f"The tool was not run, because {use.broken[0].message}."
    named = {"contract_id": use.contract.id, "contract_version": use.contract.version}
    reply = problem(422, Result.REFUSED, detail, violations=violations, **named)
    reply.error = "was refused by the proxy"
    return reply
