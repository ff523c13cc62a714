"""The tools that a model was offered, and what their annotations declare."""

import re
from typing import Any

from attribution.analysis.dialects.values import first, label, mapping, mappings, parsed, split_list, text
from attribution.analysis.model import ToolDefinition
from attribution.analysis.remembering import Remembered
from ingest.records import Attributes

LIST_KEYS = ("gen_ai.tool.definitions", "gen_ai.agent.tools", "ai.prompt.tools")
FIRST_ENTRY_KEY = "llm.tools.0.tool.json_schema"
_ENTRY = re.compile(r"llm\.tools\.\d+\.tool\.json_schema")
_FUNCTION_FIELD = re.compile(r"llm\.request\.functions\.(\d+)\.(\w+)")
_SCHEMA_FIELDS = ("parameters", "input_schema", "inputSchema", "parameters_json_schema")
_HINT_HOLDERS = ("gen_ai.tool.annotations", "mcp.tool.annotations", "tool.annotations", "metadata")
_HINT_PREFIXES = (*_HINT_HOLDERS, "gen_ai.tool", "mcp.tool", "tool", "traceloop.association.properties")
_READS, _DESTROYS = ("readOnlyHint", "read_only_hint"), ("destructiveHint", "destructive_hint")
_FLAT_HINTS = {f"{prefix}.{hint}": hint for prefix in _HINT_PREFIXES for hint in (*_READS, *_DESTROYS)}
_SIDE_EFFECT_KEY = "tool.side_effect"
_ANY_HINT_KEYS = frozenset((_SIDE_EFFECT_KEY, *_HINT_HOLDERS, *_FLAT_HINTS))


def offered_entries(attributes: Attributes) -> list[Any]:
    """Each tool as it was recorded: an object in any provider's shape, its JSON, or only a name."""
    entries: list[Any] = []
    functions: dict[str, Attributes] = {}
    for key, value in attributes.items():
        if key in LIST_KEYS:
            entries += _usual_lists[value] if isinstance(value, str) else value if isinstance(value, list) else []
        elif not key.startswith("llm."):
            continue
        elif _ENTRY.fullmatch(key):
            entries.append(value)
        elif match := _FUNCTION_FIELD.fullmatch(key):
            functions.setdefault(match[1], {})[match[2]] = value
    return [*entries, *functions.values()]


def definitions(entries: list[Any]) -> list[ToolDefinition]:
    found: list[ToolDefinition] = []
    for entry in entries:
        found += _usual_entries[entry] if isinstance(entry, str) else _read_entry(entry)
    # A span that follows two conventions lists each tool twice.
    return list({tool.name: tool for tool in found if tool.name}.values())


def _read_list(recorded: str) -> list[Any]:
    """Leaves each object as JSON, by which its definition is remembered."""
    if not isinstance(listed := parsed(recorded), list):
        return []
    pairs = zip(listed, split_list(recorded), strict=True)
    return [str(raw, "utf-8") if isinstance(entry, dict) else entry for entry, raw in pairs]


def _read_entry(recorded: Any) -> list[ToolDefinition]:
    if not isinstance(entry := parsed(recorded), dict):
        return [ToolDefinition(entry)] if isinstance(entry, str) else []
    grouped = mappings(first(entry, ("function_declarations", "functionDeclarations")))
    return list(map(_definition, grouped or [mapping(first(entry, ("function", "toolSpec"))) or entry]))


# Every call of an agent repeats its tools.
_usual_lists: Remembered[str, list[Any]] = Remembered(_read_list, most_bytes=2**20)
_usual_entries: Remembered[str, list[ToolDefinition]] = Remembered(_read_entry, most_bytes=2**20)


def declared_change(attributes: Attributes) -> bool | None:
    """Whether a tool's span says that it changes something."""
    if _ANY_HINT_KEYS.isdisjoint(attributes):
        return None
    if (stated := _flag(attributes.get(_SIDE_EFFECT_KEY))) is not None:
        return stated
    hints = {_FLAT_HINTS[key]: attributes[key] for key in attributes.keys() & _FLAT_HINTS.keys()}
    for key in _HINT_HOLDERS:
        if key in attributes and holds_hints(attributes[key]):
            hints |= mapping(attributes[key])
    return _changes(hints) if hints else None


def holds_hints(value: Any) -> bool:
    """A quick test that spares parsing a text."""
    return ("Hint" in value or "_hint" in value) if isinstance(value, str) else value is not None


def _definition(tool: Attributes) -> ToolDefinition:
    parameters = text(first(tool, _SCHEMA_FIELDS)) or ""
    return ToolDefinition(label(tool, ("name",)), label(tool, ("description",)), parameters, _changes(tool))


def _changes(fields: Attributes) -> bool | None:
    """In the Model Context Protocol, `destructiveHint` has a meaning only for a tool that is not read-only."""
    hints = mapping(fields.get("annotations")) or fields
    reads = _flag(first(hints, _READS))
    return (_flag(first(hints, _DESTROYS)) or None) if reads is None else not reads


def _flag(value: Any) -> bool | None:
    return (
        None
        if value is None
        else {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}.get(str(value).lower())
    )
