"""A Hypothesis strategy for the inputs that a precondition allows."""

from typing import Any

from hypothesis import strategies
from hypothesis.errors import HypothesisException, InvalidArgument
from hypothesis_jsonschema import from_schema

from attribution.analysis.contracts.contract import Contract
from attribution.analysis.contracts.schemas import ANNOTATIONS

_FORMATS = {"uuid": strategies.uuids().map(str)}
# With any other keyword, forbidding extra properties could leave no valid value.
_PLAIN_OBJECT = ANNOTATIONS | {"type", "properties", "required", "$defs", "definitions"}


def inputs_for(contract: Contract) -> strategies.SearchStrategy[Any]:
    """The generator knows draft 7 only, so what it gives must still be checked against the precondition."""
    values = _with_public_errors(
        from_schema(_without_extra_fields(contract.input_schema), custom_formats=_FORMATS, allow_x00=False)
    )
    if not contract.accepts_schema_versions:
        return values
    return strategies.builds(_with_version, values, strategies.sampled_from(contract.accepts_schema_versions))


@strategies.composite
def _with_public_errors(draw: strategies.DrawFn, values: strategies.SearchStrategy[Any]) -> Any:
    """Re-raises the generator's private errors, such as for a recursive schema, as InvalidArgument."""
    try:
        return draw(values)
    except HypothesisException:
        raise
    except Exception as error:
        raise InvalidArgument(str(error)) from error


def _without_extra_fields(schema: Any) -> Any:
    """Forbids fields that the schema does not name: generating them costs calls, and no worker reads them."""
    if not isinstance(schema, dict):
        return schema
    closed = {key: value for key, value in schema.items() if key not in ("$schema", "$id")}
    if "items" in schema:
        closed["items"] = _without_extra_fields(schema["items"])
    fields = {name: {} for name in schema.get("required", ())} | schema.get("properties", {})
    if fields and schema.keys() <= _PLAIN_OBJECT:
        closed |= {"type": schema.get("type", "object"), "additionalProperties": False}
        closed["properties"] = {name: _without_extra_fields(inner) for name, inner in fields.items()}
    return closed


def _with_version(value: Any, version: str) -> Any:
    if not isinstance(value, dict):
        return value
    is_number = isinstance(value.get("schema_version"), int | float) and version.isdecimal()
    return value | {"schema_version": int(version) if is_number else version}
