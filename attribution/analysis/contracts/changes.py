"""What changed between two versions of a contract, and whether those who rely on it could break.

A change breaks others when the worker promises less or asks for more. Where that cannot be told from a schema's
keywords, the change counts as breaking.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from attribution.analysis.contracts.contract import Contract
from attribution.analysis.contracts.problems import Path, dotted
from attribution.analysis.contracts.schemas import ANNOTATIONS, LOWER_BOUNDS, UPPER_BOUNDS

_PLAIN = (
    *("owner", "description", "severity", "runbook", "objective", "effective_from", "schema_version"),
    *("business_policy_version", "model_version", "allowed_tools", "actions", "remedy", "examples"),
)
_PROMISES_LESS = "Consumers may now get answers that they could not before."
_ASKS_MORE = "Input that callers could send before may now be refused."
_UNKNOWN = "Its effect on others cannot be worked out, so check it yourself."


@dataclass(frozen=True, slots=True)
class Change:
    """`before` is None for an addition, and `after` for a removal."""

    field: str
    before: Any
    after: Any
    breaking: str = ""  # How it can break a consumer or a caller.


def changes(old: Contract, new: Contract) -> list[Change]:
    """Breaking changes first."""
    found = [
        Change("worker", old.worker, new.worker, "Callers must address another agent."),
        Change("idempotent", old.idempotent, new.idempotent, "Callers may no longer retry." * old.idempotent),
        *(
            Change(key, msgspec.to_builtins(getattr(old, key)), msgspec.to_builtins(getattr(new, key)))
            for key in _PLAIN
        ),
        *_members("intent_stack", old.intent_stack, new.intent_stack),
        *_schemas(("precondition", "schema"), old.input_schema or {}, new.input_schema or {}, is_output=False),
        _accepted_versions(old.accepts_schema_versions, new.accepts_schema_versions),
        *_schemas(("obligation", "schema"), old.output_schema or {}, new.output_schema or {}, is_output=True),
        *_members("obligation.invariants", old.invariants, new.invariants, removed="This is no longer promised."),
        *_members("obligation.owns", old.owns, new.owns, added="Other agents may no longer set this field."),
        *_members("evidence", _evidence(old), _evidence(new), removed="Answers no longer need this backing."),
        *_members("criteria", old.criteria, new.criteria),
        *_conduct(old, new),
        *_budgets(old.limits, new.limits),
    ]
    return sorted((change for change in found if change.before != change.after), key=lambda change: not change.breaking)


def _members(field: str, old: list[Any], new: list[Any], added: str = "", removed: str = "") -> Iterator[Change]:
    before, after = ({msgspec.json.encode(item, order="sorted"): item for item in side} for side in (old, new))
    yield from (Change(field, item, None, removed) for key, item in before.items() if key not in after)
    yield from (Change(field, None, item, added) for key, item in after.items() if key not in before)


def _evidence(contract: Contract) -> list[str]:
    calls = contract.evidence
    return [*(call.tool for call in calls), *(f"{call.tool}: {field}" for call in calls for field in call.fields)]


def _conduct(old: Contract, new: Contract) -> Iterator[Change]:
    before, after = ({clause.key: clause for clause in contract.conduct} for contract in (old, new))
    for key in before | after:
        was, now = before.get(key), after.get(key)
        reason = "This is no longer promised." if now is None else ""
        if was and now and ((was.given, was.require) != (now.given, now.require) or not set(was.tool) <= set(now.tool)):
            reason = _UNKNOWN
        yield Change(key, msgspec.to_builtins(was), msgspec.to_builtins(now), reason)


def _accepted_versions(old: list[str], new: list[str]) -> Change:
    narrowed = bool(new) and (not old or not set(old) <= set(new))
    return Change(
        "precondition.accepts_schema_versions", sorted(old) or None, sorted(new) or None, _ASKS_MORE * narrowed
    )


def _budgets(old: dict[str, float], new: dict[str, float]) -> Iterator[Change]:
    for name in old | new:
        slower = name == "latency_ms" and name in old and new.get(name, float("inf")) > old[name]
        yield Change(f"budgets.{name}", old.get(name), new.get(name), "Callers may time out first." * slower)


def _schemas(path: Path, old: Any, new: Any, is_output: bool) -> Iterator[Change]:
    if not isinstance(old, dict) or not isinstance(new, dict):
        yield _keyword(path, old, new, is_output)
        return
    for key in old | new:
        before, after, here = old.get(key), new.get(key), (*path, key)
        if before == after:
            continue
        if key == "properties":
            yield from _properties(here, old, new, is_output)
        elif key in ("items", "additionalProperties"):
            before, after = ({} if side in (None, True) else side for side in (before, after))
            yield from _schemas(here, before, after, is_output)
        elif key == "required":
            reasons = {"removed": "Consumers may no longer find this field."} if is_output else {"added": _ASKS_MORE}
            yield from _members(dotted(here), before or [], after or [], **reasons)
        else:
            yield _keyword(here, before, after, is_output)


def _properties(path: Path, old: dict[str, Any], new: dict[str, Any], is_output: bool) -> Iterator[Change]:
    before, after = old.get("properties", {}), new.get("properties", {})
    for name in before | after:
        field = dotted((*path, name))
        if name not in before:
            closed = is_output and old.get("additionalProperties") is False
            narrowed = not is_output and name in old.get("required", ())
            yield Change(field, None, after[name], _PROMISES_LESS * closed + _ASKS_MORE * narrowed)
        elif name not in after:
            closed = new.get("additionalProperties") is False
            yield Change(
                field, before[name], None, "This field is no longer promised." if is_output else _ASKS_MORE * closed
            )
        else:
            yield from _schemas((*path, name), before[name], after[name], is_output)


def _keyword(path: Path, before: Any, after: Any, is_output: bool) -> Change:
    effect = _effect(str(path[-1]), before, after)
    if effect is None:
        return Change(dotted(path), before, after, _UNKNOWN)
    allows_more, allows_less = effect
    return Change(dotted(path), before, after, _PROMISES_LESS * allows_more if is_output else _ASKS_MORE * allows_less)


def _effect(keyword: str, before: Any, after: Any) -> tuple[bool, bool] | None:
    """Whether the change lets in new values, and whether it shuts out old ones."""
    if keyword in ANNOTATIONS or keyword.startswith("x-"):
        return False, False
    if before is None or after is None:
        return (False, False) if keyword in ("$defs", "definitions") else (after is None, before is None)
    if keyword in LOWER_BOUNDS:
        return after < before, after > before
    if keyword in UPPER_BOUNDS:
        return after > before, after < before
    if keyword in ("type", "enum"):
        old, new = (_options(keyword, side) for side in (before, after))
        return bool(new - old), bool(old - new)
    if keyword in ("additionalProperties", "items") and (before is False or after is False):
        return before is False, after is False
    return None


def _options(keyword: str, listed: Any) -> set[bytes]:
    options = listed if isinstance(listed, list) else [listed]
    return {msgspec.json.encode(one) for one in options + ["integer"] * (keyword == "type" and "number" in options)}
