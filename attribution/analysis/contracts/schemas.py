"""JSON Schemas that cannot reach outside themselves, and cannot take long."""

from collections.abc import Iterator
from graphlib import CycleError
from itertools import islice
from typing import Any

import jsonschema_rs

from attribution.analysis.contracts import schema_graph
from attribution.analysis.contracts.contract import Schema
from attribution.analysis.contracts.masks import MaskedError, least_length, may_equal
from attribution.analysis.contracts.payloads import TooCostlyError, is_masked, measure
from attribution.analysis.contracts.problems import MAX_PROBLEMS, Fault, Path, not_among, shown, suggestion
from ingest.masking.masker import MASK
from ingest.values import shortened

MAX_SUBSCHEMAS = 3000
MAX_REFERENCES = 200
MAX_PATTERNS = 100
MAX_STACKING = 16
# Limits on subschemas applied: along one path into a value, to a whole value, and when errors are listed.
MAX_PATH_WORK = 5000
MAX_WORK = 10_000_000
MAX_LISTED_WORK = 100_000
MAX_ERRORS = 20

TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
ANNOTATIONS = frozenset(
    {"title", "description", "default", "examples", "example", "deprecated", "readOnly", "writeOnly", "discriminator"}
    | {"$schema", "$id", "$comment", "contentEncoding", "contentMediaType"}
)
LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties", "minContains")
UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties", "maxContains")
_KEYWORDS = ANNOTATIONS.union(
    (
        "type",
        "enum",
        "const",
        "required",
        "dependentRequired",
        "pattern",
        "format",
        "multipleOf",
        "uniqueItems",
        "$ref",
    ),
    LOWER_BOUNDS,
    UPPER_BOUNDS,
    schema_graph.SAME_VALUE,
    schema_graph.ONE_CHILD,
    schema_graph.ANY_CHILD,
    schema_graph.HELD,
)
_POINTERS_ONLY = 'A schema can refer only to its own parts, as in "#/$defs/line".'
_HINTS = {
    "nullable": ' To allow null, list it in type, as in [string, "null"].',
    **dict.fromkeys(("$anchor", "$dynamicRef", "$dynamicAnchor", "$recursiveRef"), f" {_POINTERS_ONLY}"),
}


# Masking a field cannot make these keywords fail.
_OF_SHAPE = frozenset({"required", "minItems", "maxItems", "minProperties", "maxProperties"})
_OF_TEXT = frozenset({"maxLength", "pattern", "format"})
_OF_NUMBERS = frozenset({"minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "multipleOf"})
_OF_NAMES = frozenset({"propertyNames", "patternProperties"})

Errors = Iterator[jsonschema_rs.ValidationError]


class Validator:
    def __init__(self, schema: Schema) -> None:
        """The schema must be free of `schema_faults`."""
        self._nodes = schema_graph.subschemas(schema)
        self._same = schema_graph.same_value(self._nodes)
        self._work = schema_graph.work_by_depth(self._nodes)
        self._compiled = _compile(schema)

    def errors(self, value: Any, may_be_masked: bool = False) -> list[Fault]:
        """Raises TooCostlyError, or MaskedError where a mask may have decided the result."""
        depth, size = measure(value)
        work = self._work[min(depth, len(self._work) - 1)] * size
        if depth > schema_graph.MAX_VALUE_DEPTH or work > MAX_WORK:
            raise TooCostlyError
        if self._compiled.is_valid(value):
            if may_be_masked and is_masked(value) and (work > MAX_LISTED_WORK or self._reads_a_mask(value)):
                raise MaskedError
            return []
        if work > MAX_LISTED_WORK:
            if may_be_masked and is_masked(value):
                raise MaskedError
            return [((), "it does not match the schema, and is too large to say where")]
        errors = self._compiled.iter_errors(value)
        found = islice(self._not_from_masks(errors, value) if may_be_masked else errors, MAX_ERRORS)
        if faults := [fault for error in found for fault in _explained(error)][:MAX_ERRORS]:
            return faults
        raise MaskedError

    def _not_from_masks(self, errors: Errors, value: Any) -> Errors:
        applied = schema_graph.applications(self._nodes, self._same, value)
        doubtful = {path for path, part in applied if path[-1:] == ("if",) and self._reads_a_mask(part, path)}
        for error in errors:
            conditions = schema_graph.conditions_on(self._nodes, error.evaluation_path)
            if not _from_mask(error) and doubtful.isdisjoint(conditions):
                yield error

    def _reads_a_mask(self, value: Any, start: Path = ()) -> bool:
        applied = schema_graph.applications(self._nodes, self._same, value, start)
        return any(_depends_on_mask(self._nodes[path], part) for path, part in applied)


def schema_faults(schema: Schema) -> list[Fault]:
    nodes = schema_graph.subschemas(schema)
    if len(nodes) > MAX_SUBSCHEMAS:
        return [((), f"Has more than {MAX_SUBSCHEMAS:,} subschemas.")]
    references = {str(node["$ref"]) for node in nodes.values() if "$ref" in node}
    patterns = {pattern for node in nodes.values() for pattern in schema_graph.patterns_of(node)}
    if len(references) > MAX_REFERENCES or len(patterns) > MAX_PATTERNS:
        return [((), f"Has more than {MAX_REFERENCES} different references, or {MAX_PATTERNS} patterns.")]
    found = (fault for path, node in nodes.items() for fault in _keyword_faults(path, node, nodes))
    return list(islice(found, MAX_PROBLEMS)) or _work_faults(nodes) or _compile_faults(schema)


def _compile(schema: Schema) -> jsonschema_rs.Validator:
    # This regex engine matches in linear time, which rules out look-around and backreferences.
    patterns = jsonschema_rs.RegexOptions(size_limit=2**21)
    return jsonschema_rs.validator_for(schema, offline=True, pattern_options=patterns, validate_formats=True)


def _keyword_faults(path: Path, node: Schema, nodes: schema_graph.Nodes) -> Iterator[Fault]:
    for key in node:
        if key not in _KEYWORDS and not key.startswith("x-"):
            hint = _HINTS.get(key) or suggestion(key, sorted(_KEYWORDS)) or " Fields belong under properties."
            yield (*path, key), f"Unknown schema keyword.{hint}"
    if path and "$id" in node:
        yield (*path, "$id"), f"Is allowed only at the top. {_POINTERS_ONLY}"
    if "$ref" in node:
        target = schema_graph.target_of(node["$ref"], nodes[()])
        if target is None or not (target[0] in nodes or isinstance(target[1], bool)):
            yield (*path, "$ref"), f"{shown(node['$ref'])} is not in this schema. {_POINTERS_ONLY}"
    types = node.get("type", [])
    for name in types if isinstance(types, list) else [types]:
        if name not in TYPES:
            yield (*path, "type"), 'Write "null" in quotes.' if name is None else not_among(name, TYPES)


def _work_faults(nodes: schema_graph.Nodes) -> list[Fault]:
    try:
        stacking = schema_graph.stacking(nodes)
    except CycleError as error:
        looping = next(path for path in error.args[1] if "$ref" in nodes[path])
        return [((*looping, "$ref"), "Leads back to itself without entering a field or an item, so it never ends.")]
    if stacking > MAX_STACKING:
        return [((), f"Its references and alternatives are stacked more than {MAX_STACKING} deep on one value.")]
    work = schema_graph.work_by_depth(nodes)
    # A recursive schema's work has no bound, so check a shallow depth here, and each value when it is validated.
    recursive = len(work) > schema_graph.MAX_VALUE_DEPTH
    if work[3 if recursive else -1] > MAX_PATH_WORK:
        return [((), f"Its references and alternatives multiply to more than {MAX_PATH_WORK:,} checks of one value.")]
    return []


def _compile_faults(schema: Schema) -> list[Fault]:
    try:
        _compile(schema)
    except jsonschema_rs.ValidationError as error:
        hint = " Look-around, backreferences and very large repeats are not supported." * ('"regex"' in error.message)
        return [(tuple(error.instance_path), f"Not valid JSON Schema: {shortened(error.message, 200)}.{hint}")]
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        return [((), f"Not valid JSON Schema: {shortened(str(error), 200)}.")]
    return []


def _depends_on_mask(node: Schema, value: Any) -> bool:
    choices = [*node.get("enum", ()), *([node["const"]] if "const" in node else [])]
    if value not in choices and any(may_equal(value, choice) for choice in choices):
        return True
    if isinstance(value, dict):
        return not _OF_NAMES.isdisjoint(node) and is_masked(list(value))
    if not isinstance(value, str) or not MASK.search(value):
        return False
    if least_length(value) < node.get("minLength", 0) or not _OF_TEXT.isdisjoint(node):
        return True
    # A whole mask may stand for a number.
    types = node.get("type", ())
    wants_number = "string" not in types and ("number" in types or "integer" in types)
    return MASK.fullmatch(value) is not None and (wants_number or not _OF_NUMBERS.isdisjoint(node))


def _from_mask(error: jsonschema_rs.ValidationError) -> bool:
    kind, value = error.kind.name, error.instance
    if kind == "additionalProperties":
        return all(map(is_masked, error.kind.as_dict()["unexpected"]))
    # Only a whole mask can have changed the type: text with a mask inside was text before.
    if kind == "type":
        return isinstance(value, str) and MASK.fullmatch(value) is not None
    return kind not in _OF_SHAPE and is_masked(value)


def _explained(error: jsonschema_rs.ValidationError) -> list[Fault]:
    path, details = tuple(error.instance_path), error.kind.as_dict() if error.kind.name != "anyOf" else {}
    match error.kind.name:
        case "required":
            return [((*path, details["property"]), "it is missing")]
        case "additionalProperties" | "unevaluatedProperties":
            return [((*path, name), "the contract allows no such field") for name in details["unexpected"]]
        case "maximum" | "minimum" as bound:
            side = "above" if bound == "maximum" else "below"
            return [(path, f"{shown(error.instance)} is {side} the {bound} of {details['limit']}")]
        case "type":
            return [(path, f"{shown(error.instance)} is not of type {' or '.join(details['types'])}")]
    message = error.message
    # The value comes first and may be long; the reason comes last.
    return [(path, message if len(message) <= 200 else f"{message[:80]}…{message[-100:]}")]
