"""Converts a Langfuse or LangSmith call, whose input and output may have any shape, to OpenInference attributes."""

from typing import Any

from ingest.history.fields import Fields, first, label, listed, mapping, parsed, present
from ingest.json_text import text_or_json
from ingest.records import Attributes

LANGCHAIN_SCOPE = "openinference.instrumentation.langchain"
KIND_KEY = "openinference.span.kind"

_LANGCHAIN_MARKS = ("langgraph_node", "ls_integration", "lc_agent_name")
_WRAPPERS = ("input", "output", "inputs", "outputs")


def is_langchain(name: str, metadata: Fields) -> bool:
    """Guesses from a span's name and metadata, since exports do not say what made it."""
    return name == "LangGraph" or any(mark in metadata for mark in _LANGCHAIN_MARKS)


def with_metadata(attributes: Attributes) -> Attributes:
    """Rejoins OpenInference's `metadata`, which Phoenix splits into one attribute for each key."""
    spread = {key.removeprefix("metadata."): value for key, value in attributes.items() if key.startswith("metadata.")}
    if not spread:
        return attributes
    others = {key: value for key, value in attributes.items() if not key.startswith("metadata.")}
    return others | {"metadata": text_or_json(mapping(attributes.get("metadata")) | present(spread))}


def call_attributes(kind: str, name: str, given: Any, returned: Any, tags: Any) -> Attributes:
    given, returned = unwrapped(given), unwrapped(returned)
    attributes: Attributes = {KIND_KEY: kind, "tag.tags": listed(tags) or None}
    if kind == "TOOL":
        attributes["tool.name"] = name
        message = mapping(mapping(returned).get("kwargs")) or mapping(returned)
        if "tool_call_id" in message and "content" in message:
            returned = message["content"]
            attributes["tool.id"] = label(message, "tool_call_id")
            attributes["gen_ai.tool.status"] = label(message, "status")
    elif kind == "LLM":
        attributes["gen_ai.tool.definitions"] = text_or_json(listed(mapping(given).get("tools")) or None)
        given, returned = call_prompt(given), call_reply(returned)
    return present(attributes) | _valued("input", given) | _valued("output", returned)


def _valued(side: str, value: Any) -> Attributes:
    return {} if value is None else {f"{side}.value": text_or_json(value)}


def unwrapped(value: Any) -> Any:
    """Takes off what a tracing decorator put around a function's arguments or its result."""
    fields = mapping(value)
    if fields.keys() == {"args", "kwargs"}:
        positional, named = listed(fields["args"]), mapping(fields["kwargs"])
        if not positional:
            return named
        return value if named else positional[0] if len(positional) == 1 else positional
    if len(fields) == 1 and next(iter(fields)) in _WRAPPERS:
        return next(iter(fields.values()))
    return value


def call_prompt(given: Any) -> Any:
    fields = mapping(given)
    messages = listed(first(fields, "messages", "input"))
    # LangChain records a batch of prompts, which for a traced call holds one.
    if len(messages) == 1 and isinstance(messages[0], list) and all(isinstance(one, dict) for one in messages[0]):
        messages = messages[0]
    if not messages:
        return "\n".join(str(prompt) for prompt in listed(fields.get("prompts"))) or given
    instructions = first(fields, "system", "instructions")
    return [*([{"role": "system", "content": instructions}] if instructions else []), *map(_typed, messages)]


def call_reply(returned: Any) -> Any:
    generation: Any = mapping(returned).get("generations")
    while isinstance(generation, list) and generation:
        generation = generation[0]
    if not isinstance(generation, dict):
        return returned
    return [_typed(generation["message"])] if generation.get("message") else generation.get("text")


def _typed(message: Any) -> Any:
    """Some versions of LangChain give a message's role only in its class name."""
    fields = mapping(message)
    if not (path := listed(fields.get("id"))) or not isinstance(inner := parsed(fields.get("kwargs")), dict):
        return message
    return {**inner, "type": str(path[-1]).removesuffix("Chunk").removesuffix("Message").lower(), "id": None}
