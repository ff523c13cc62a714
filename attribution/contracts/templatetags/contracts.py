from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django import template

from attribution.analysis.contracts import remedies
from attribution.analysis.contracts.checker import BUDGET_UNITS
from attribution.analysis.contracts.contract import LAYERS, Contract, IntentLayer, Retry, Schema
from attribution.analysis.contracts.schemas import ANNOTATIONS
from attribution.analysis.findings import Analysis, Check, Clause, ClauseState, Violation
from ingest.json_text import json_text

register = template.Library()
register.filter("remedy_words", remedies.describe)

MOST_CARDS = 4
MOST_OTHERS = 12
_LAID_OUT = ANNOTATIONS | {"type", "properties", "required"}
_WORDS = {"minimum": "at least", "maximum": "at most", "exclusiveMinimum": "above", "exclusiveMaximum": "below"}


@dataclass(frozen=True, slots=True)
class FieldRow:
    name: str
    type: str
    required: bool
    rules: list[str]
    description: str


@dataclass(frozen=True, slots=True)
class Breach:
    """One turn's violations of one contract."""

    contract: Contract
    violations: list[Violation]
    check: Check | None

    @property
    def other_clauses(self) -> list[Clause]:
        return [clause for clause in self.check.clauses if clause.state is not ClauseState.BROKEN] if self.check else []

    @property
    def remedy(self) -> remedies.RemedyResult:
        return remedies.remedy_result(max(self.violations, key=lambda violation: bool(violation.remedy_path)))


@register.filter
def as_json(value: Any) -> str:
    return value if isinstance(value, str) else json_text(value).replace('","', '", "').replace(',"', ', "')


@register.filter
def pairs(mapping: dict[str, Any]) -> list[tuple[str, Any]]:
    """In a template, `.items` would return the value of a key named "items"."""
    return list(mapping.items())


@register.filter
def schema_fields(schema: Schema) -> list[FieldRow]:
    whole, *fields = _rows(schema, "", required=False)
    return fields if fields and not whole.rules else [whole, *fields]


@register.filter
def ordered_layers(stack: list[IntentLayer]) -> list[tuple[IntentLayer, list[tuple[str, Any]]]]:
    """From business to constraint, each with its further keys."""
    ordered = sorted(stack, key=lambda layer: LAYERS.index(layer["layer"]))
    return [(layer, [pair for pair in layer.items() if pair[0] not in ("layer", "value")]) for layer in ordered]


@register.filter
def budget_words(contract: Contract) -> list[str]:
    return [f"{limit:,.12g} {BUDGET_UNITS[name]}" for name, limit in contract.limits.items()]


@register.filter
def retries_unsafely(contract: Contract) -> bool:
    return not contract.idempotent and any(isinstance(remedy, Retry) for remedy in contract.remedy)


@register.filter
def breaches(analysis: Analysis) -> list[Breach]:
    """The run's breaches of registered contracts, with the root's first."""
    checks = {(check.turn, check.contract.id): check for check in analysis.checks}
    first = [suspect.violation for suspect in analysis.chain.suspects if suspect.violation]
    found: dict[tuple[object, str], Breach] = {}
    for violation in dict.fromkeys([*first, *analysis.violations]):
        if violation.contract:
            check = checks.get((violation.turn, violation.contract_id)) if violation.turn else None
            breach = Breach(violation.contract, [], check)
            found.setdefault((violation.turn, violation.contract_id), breach).violations.append(violation)
    return list(found.values())[:MOST_CARDS]


@register.filter
def unbroken_checks(analysis: Analysis) -> list[Check]:
    broken = {(violation.turn, violation.contract_id) for violation in analysis.violations}
    checks = [check for check in analysis.checks if (check.turn, check.contract.id) not in broken]
    return sorted(checks, key=lambda check: not check.mismatches)[:MOST_OTHERS]


@register.filter
def is_partial(check: Check) -> bool:
    return bool(check.count(ClauseState.UNCHECKED))


def _rows(schema: Any, name: str, required: bool) -> Iterator[FieldRow]:
    if not isinstance(schema, dict):
        yield FieldRow(name, "any" if schema else "not allowed", required, [], "")
        return
    types, items = schema.get("type", "any"), schema.get("items")
    rules = [_rule(key, value) for key, value in schema.items() if key not in _LAID_OUT and value is not items]
    kind = " or ".join(types) if isinstance(types, list) else types
    yield FieldRow(name, kind, required, rules, schema.get("description", ""))
    needed = schema.get("required", [])
    for key, inner in (
        schema.get("properties", {}) | dict.fromkeys(needed, True) | schema.get("properties", {})
    ).items():
        yield from _rows(inner, f"{name}.{key}" if name else key, key in needed)
    if isinstance(items, dict):
        yield from _rows(items, f"{name}[]", required=False)


def _rule(keyword: str, value: Any) -> str:
    if keyword == "enum":
        return f"one of {', '.join(map(as_json, value))}"
    if keyword == "additionalProperties" and value is False:
        return "no other fields"
    return f"{_WORDS.get(keyword, keyword)} {as_json(value)}"
