"""Checks an attempt with the same checker as the server, and adds what only HTTP can get wrong."""

from collections.abc import Callable
from dataclasses import replace

from attribution.analysis.contracts.checker import Checker
from attribution.analysis.contracts.contract import CONDUCT_PREFIX, Contract, Schema
from attribution.analysis.contracts.payloads import TooCostlyError, payload
from attribution.analysis.contracts.schemas import Validator
from attribution.analysis.contracts.work import Work
from attribution.analysis.excerpts import excerpt
from attribution.analysis.findings import Clause, ClauseState, ViolationType
from attribution.proxy.calls import Attempt, Call, Reply, text_of
from attribution.proxy.reported_steps import NOTHING_HELD, ReportedSteps
from ingest.json_text import NOT_JSON, from_json, json_text

KEPT, BROKEN, UNCHECKED = ClauseState.KEPT, ClauseState.BROKEN, ClauseState.UNCHECKED
_ABOUT_MODELS = ("budgets.tokens", "budgets.model_calls", "budgets.calls")
_ABOUT_ALL_TOOLS = ("budgets.tool_calls", "allowed_tools")


def check_input(checker: Checker, body: bytes | None) -> list[Clause]:
    schema = checker.contract.input_schema
    if body is None or not checker.contract.precondition:
        return checker.before(None)
    if (text := _as_json(body, schema)) is None:
        message = f"the input is not JSON: {_opening(body)}"
        return [Clause("precondition.schema", ViolationType.PRECONDITION_FAIL, BROKEN, message)]
    return [_broken_if_unchecked_schema(clause) for clause in checker.before(text)]


def check_reply(call: Call, reply: Reply, work: Work) -> list[Clause]:
    """Every clause but those of the precondition and of conduct. `work` has the steps and figures."""
    contract = call.checker.contract
    if reply.is_denial:
        return []
    if reply.failure:
        said = f": {_opening(reply.body)}" if reply.body else ""
        name = "obligation.schema" if contract.output_schema else "reply"
        return [Clause(name, ViolationType.OBLIGATION_FAIL, BROKEN, f"the worker {reply.failure}{said}")]
    output = None
    if reply.body is not None:
        has_fields = any(needed.fields for needed in contract.evidence)
        if (output := _as_json(reply.body, contract.output_schema, has_fields)) is None:
            message = f"the reply is not JSON: {_opening(reply.body)}"
            return [Clause("obligation.schema", ViolationType.OBLIGATION_FAIL, BROKEN, message)]
    given = _as_json(call.request.body) if call.request.body is not None and contract.invariants else None
    clauses = call.checker.check(replace(work, input=given, output=output))
    return [
        clause if output is None else _broken_if_unchecked_schema(clause)
        for clause in clauses
        if clause.type is not ViolationType.PRECONDITION_FAIL and not clause.name.startswith(CONDUCT_PREFIX)
    ]


class Judge:
    def __init__(self, held: ReportedSteps, watched_tools: frozenset[str]) -> None:
        self._held, self._watched = held, watched_tools
        self._counts_held = _ABOUT_MODELS if watched_tools else _ABOUT_MODELS + _ABOUT_ALL_TOOLS

    async def check(self, call: Call, attempt: Attempt, reply: Reply) -> list[Clause]:
        """Backtrail is asked only when the answer has passed all that the proxy can check alone."""
        clauses = self._clauses_with(call, attempt, reply, NOTHING_HELD)
        waiting = self._evidence_held(call.checker.contract) + self._counts_held
        is_open = all(clause.state is not BROKEN for clause in clauses)
        if is_open and call.trace.sampled and any(clause.name.startswith(waiting) for clause in clauses):
            async for held in self._held.arriving(attempt.worker, call.trace.trace_id, attempt.span_id):
                clauses = self._clauses_with(call, attempt, reply, held)
                if all(clause.state is KEPT for clause in clauses):
                    break
        return clauses + self._unchecked_conduct(call.checker, attempt)

    def _unchecked_conduct(self, checker: Checker, attempt: Attempt) -> list[Clause]:
        """Only unchecked conduct clauses count. A breach does not: its call was refused, and the worker may recover."""
        unserved = (rule for rule in checker.conduct.rules if not self._watched.issuperset(rule.clause.tool))
        found = [rule.finding(UNCHECKED, "The proxy does not serve its tools.") for rule in unserved]
        return list({one.name: one for one in (*found, *attempt.conduct) if one.state is UNCHECKED}.values())

    def _evidence_held(self, contract: Contract) -> tuple[str, ...]:
        return _evidence_names(contract, lambda tool: tool not in self._watched)

    def _clauses_with(self, call: Call, attempt: Attempt, reply: Reply, held: Work) -> list[Clause]:
        contract = call.checker.contract
        calls = [*attempt.tool_calls, *(made for made in held.tool_calls or () if made.name not in self._watched)]
        untraced = held.untraced and not self._watched
        work = replace(held, tool_calls=calls, latency_ms=attempt.seconds * 1000, ended=True, untraced=untraced)
        # If calls may have gone unseen, missing evidence and kept limits are unproven, so they become unchecked.
        doubted = _evidence_names(contract, attempt.doubted_tools.__contains__)
        limits = _limits_on(contract, attempt.doubted_tools)
        unproven = {BROKEN: doubted, KEPT: limits}
        if not held.ended:
            unproven = {BROKEN: doubted + self._evidence_held(contract), KEPT: limits + self._counts_held}
        return [
            Clause(clause.name, clause.type, UNCHECKED, "Not every call could be seen.")
            if clause.name.startswith(unproven.get(clause.state, ()))
            else clause
            for clause in check_reply(call, reply, work)
        ]


def _evidence_names(contract: Contract, is_meant: Callable[[str], bool]) -> tuple[str, ...]:
    return tuple(f"evidence[{index}]" for index, required in enumerate(contract.evidence) if is_meant(required.tool))


def _limits_on(contract: Contract, tools: list[str]) -> tuple[str, ...]:
    """The clauses that a further call of one of these tools could break."""
    if not tools:
        return ()
    allowed = {*(contract.allowed_tools or ()), *(required.tool for required in contract.evidence)}
    return ("budgets.tool_calls", "budgets.calls", *(() if allowed.issuperset(tools) else ("allowed_tools",)))


def _wants_json(schema: Schema, text: str) -> bool:
    if "type" in schema:
        return "string" not in schema["type"]
    if not {"properties", "required", "items"}.isdisjoint(schema):
        return True
    # The structure may lie behind `$ref` or `anyOf`. That matters only if the checker would find JSON in the text.
    try:
        return isinstance(payload(text, schema), dict | list) and bool(Validator(schema).errors(text))
    except TooCostlyError:
        return True


def _as_json(body: bytes, schema: Schema | None = None, must_be_json: bool = False) -> str | None:
    """The body as JSON text, or None. Stricter than the checker, since the receiver will not find JSON in prose."""
    text = text_of(body) or ""
    try:
        from_json(body.removeprefix(b"\xef\xbb\xbf"))
    except NOT_JSON:
        return None if must_be_json or (schema and _wants_json(schema, text)) else json_text(text)
    return text


def _broken_if_unchecked_schema(clause: Clause) -> Clause:
    """Treats an unchecked schema as broken, so that a body too costly to validate cannot bypass it."""
    if clause.state is UNCHECKED and clause.name.endswith(".schema"):
        return replace(clause, state=BROKEN)
    return clause


def _opening(body: bytes) -> str:
    return excerpt(text_of(body[:1000]) or "", 120) or "it is empty"
