"""A Hypothesis strategy for the inputs that a precondition allows."""

from typing import Any

from hypothesis import strategies
from hypothesis.errors import HypothesisException, InvalidArgument
from hypothesis_jsonschema import from_schema

from attribution.analysis.contracts.contract import Contract
from attribution.analysis.contracts.schemas import ANNOTATIONS

_FORMATS = {"uuid": strategies.uuids().map(str)}
# With any other keyword, closing an object could leave no valid value.
_PLAIN_OBJECT = ANNOTATIONS | {"type", "properties", "required", "$defs", "definitions"}


def inputs_for(contract: Contract) -> strategies.SearchStrategy[Any]:
    """The generator knows draft 7 only, so what it gives must still be checked against the precondition."""
    values = _naming_faults(from_schema(_closed(contract.input_schema), custom_formats=_FORMATS, allow_x00=False))
    if not contract.accepts_schema_versions:
        return values
    return strategies.builds(_with_version, values, strategies.sampled_from(contract.accepts_schema_versions))


@strategies.composite
def _naming_faults(draw: strategies.DrawFn, values: strategies.SearchStrategy[Any]) -> Any:
    """The generator has errors of its own, as for a schema that refers to itself, and exports none of them."""
    try:
        return draw(values)
    except HypothesisException:
        raise
    except Exception as error:
        raise InvalidArgument(str(error)) from error


def _closed(schema: Any) -> Any:
    """Only the fields that the schema names: random others cost calls, and no worker reads them."""
    if not isinstance(schema, dict):
        return schema
    closed = {key: value for key, value in schema.items() if key not in ("$schema", "$id")}
    if "items" in schema:
        closed["items"] = _closed(schema["items"])
    fields = {name: {} for name in schema.get("required", ())} | schema.get("properties", {})
    if fields and schema.keys() <= _PLAIN_OBJECT:
        closed |= {"type": schema.get("type", "object"), "additionalProperties": False}
        closed["properties"] = {name: _closed(inner) for name, inner in fields.items()}
    return closed


def _with_version(value: Any, version: str) -> Any:
    if not isinstance(value, dict):
        return value
    is_number = isinstance(value.get("schema_version"), int | float) and version.isdecimal()
    return value | {"schema_version": int(version) if is_number else version}
