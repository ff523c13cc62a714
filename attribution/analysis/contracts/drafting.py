"""Proposes a contract from a worker's observed turns."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec

from attribution.analysis.contracts.contract import (
    ConductClause,
    Contract,
    Escalate,
    Obligation,
    Precondition,
    RequiredCall,
    Schema,
)
from attribution.analysis.contracts.evidence import evidence_clauses
from attribution.analysis.contracts.inference import MAX_FIELDS, USUAL, infer_schema, rounded_up
from attribution.analysis.contracts.payloads import ABSENT, leaves, payload, was_cut
from attribution.analysis.contracts.reading import MAX_CLAUSES
from attribution.analysis.contracts.work import Work
from attribution.analysis.findings import ClauseState

# Rounding up to two digits adds at most a tenth, which keeps the budget within 1.5 to 2 times p99.
LATENCY_MARGIN = 1.6
# Below this share of structured content, the content is taken to be prose.
MOSTLY = 0.8


def draft_contract(
    worker: str, sound: Sequence[Work], latencies_ms: Sequence[float], conduct: Sequence[ConductClause] = ()
) -> Contract:
    """`sound` holds the turns worth imitating, and `latencies_ms` is of all turns."""
    given, answer = (_schema([getattr(work, side) for work in sound]) for side in ("input", "output"))
    tools = sorted({call.name for work in sound for call in work.tool_calls or () if 0 < len(call.name) <= 200})
    return Contract(
        id=re.sub(r"[\W_]+", "-", worker.lower()).strip("-")[:100] or "worker",
        version=1,
        worker=worker,
        intent_stack=_latency_layer(latencies_ms),
        precondition=Precondition(schema=given) if given else None,
        obligation=Obligation(schema=answer) if answer else None,
        evidence=[RequiredCall(tool, _backed_fields(tool, sound, answer)) for tool in _usual_tools(sound, tools)],
        conduct=list(conduct),
        allowed_tools=tools or None,
        remedy=[Escalate()],
    )


def as_next_version(draft: Contract, latest: Contract) -> Contract:
    """Merges the draft into the latest version, keeping what people wrote, such as the owner and remedies."""
    intent = [layer for layer in latest.intent_stack if layer.get("type") != "latency_budget"]
    given, answer = draft.input_schema or latest.input_schema, draft.output_schema or latest.output_schema
    precondition = msgspec.structs.replace(latest.precondition or Precondition(), schema=given)
    obligation = msgspec.structs.replace(latest.obligation or Obligation(), schema=answer)
    return msgspec.structs.replace(
        latest.successor(),
        intent_stack=intent + draft.intent_stack,
        precondition=None if precondition == Precondition() else precondition,
        obligation=None if obligation == Obligation() else obligation,
        evidence=draft.evidence,
        conduct=with_further(latest.conduct, draft.conduct),
        allowed_tools=draft.allowed_tools,
    )


def with_further(clauses: Sequence[ConductClause], proposed: Sequence[ConductClause]) -> list[ConductClause]:
    """Appends the proposed clauses that repeat no name and no rule, up to the limit."""
    found = list(clauses)
    for new in proposed:
        same = (old for old in found if (old.given, old.require) == (new.given, new.require))
        if all(old.name != new.name for old in found) and not any(set(new.tool) <= set(old.tool) for old in same):
            found.append(new)
    return found[:MAX_CLAUSES]


def _schema(texts: list[str | None]) -> Schema | None:
    values = [payload(text) for text in texts if text is not None and not was_cut(text)]
    structured = [value for value in values if isinstance(value, dict | list)]
    return infer_schema(structured) if structured and len(structured) >= MOSTLY * len(values) else None


def _latency_layer(latencies_ms: Sequence[float]) -> list[dict[str, Any]]:
    p99 = sorted(latencies_ms)[math.ceil(0.99 * len(latencies_ms)) - 1] if latencies_ms else 0
    if p99 <= 0:
        return []
    limit = rounded_up(LATENCY_MARGIN * p99, 2)
    return [{"layer": "constraint", "value": "Answer in time", "type": "latency_budget", "value_ms": limit}]


def _usual_tools(turns: Sequence[Work], tools: list[str]) -> list[str]:
    called = Counter(name for work in turns for name in {call.name for call in work.tool_calls or ()})
    return [tool for tool in tools if called[tool] >= USUAL * len(turns)][:MAX_FIELDS]


def _backed_fields(tool: str, turns: Sequence[Work], answer: Schema | None) -> list[str]:
    """Fields that the answer usually copies from the tool's result, under the same name."""
    results = (call.result for work in turns for call in work.tool_calls or () if call.name == tool and call.result)
    returned = {key for result in results for key, _ in leaves(payload(result))}
    fields = [field for field in (answer or {}).get("required", ()) if field in returned and 0 < len(field) <= 200]
    compared, differing = 0, Counter[str]()
    for work in turns if fields else ():
        value = ABSENT if work.output is None else payload(work.output, answer)
        clause = evidence_clauses("", RequiredCall(tool, fields), work, value)[-1]
        compared += clause.state is not ClauseState.UNCHECKED
        differing.update(clause.fields)
    return [field for field in fields if compared and differing[field] <= (1 - USUAL) * compared]
