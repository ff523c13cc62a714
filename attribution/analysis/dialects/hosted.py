"""Tools that a model's provider runs inside the call, and state that it keeps between calls."""

import re
from collections.abc import Iterator
from typing import Any

from attribution.analysis.dialects.values import first, label, mapping, mappings, parsed
from ingest.records import Attributes

# By the name or type of a tool, a call or a result, in any provider's spelling.
_KINDS = {
    "the provider's web search": r"web_?(search|fetch)|google_?(search|maps)|url_?context|x_search|browser_search",
    "the provider's file search": r"file_?search|retrieval|vertex_?(ai_?search|rag)",
    "code that the provider ran": r"(\w+_)?code_?(interpreter|execution)|executable_?code",
}
_PATTERNS = {phrase: re.compile(rf"(?:\w+\.)?(?:{pattern})", re.I) for phrase, pattern in _KINDS.items()}
_OTHER = "a tool that the provider ran"
WEB_SEARCH = next(iter(_KINDS))
# Items of OpenAI's Responses API. OpenInference records them as calls to a function of that name.
HOSTED_CALLS = ("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "mcp_call")
_SEARCHING_MODEL = re.compile(r"(?:^|/)(?:sonar|compound)|-search-(?:preview|api)|deep-research|:online$")
_KEPT_HISTORY = ("previous_response_id", "previous_interaction_id", "conversation", "cached_content")
_KEPT_HISTORY_KEYS = ("gen_ai.request.previous_response.id", "gen_ai.request.previous_response_id")
_GROUNDS = re.compile(r'"(?:grounding_?[mM]etadata":\s*\{|url_citation"|web_search_result_location")')


def hosted_phrase(name: str) -> str:
    return _kind(name) or _OTHER


def provider_sources(attributes: Attributes, model: str, offered: list[Any]) -> Iterator[str]:
    """Reads the raw request and response, since most instrumentations leave these sources out of the messages."""
    request = mapping(attributes.get("input.value")) | mapping(attributes.get("llm.invocation_parameters"))
    request |= mapping(request.get("config"))
    raw = attributes.get("output.value")
    response = mapping(raw)
    if response.get("object") == "response":
        # The response lists every tool that ran, so tools that were only offered do not count.
        ran = (label(item, ("type",)) for item in mappings(response.get("output")))
        yield from (hosted_phrase(kind) for kind in ran if kind in HOSTED_CALLS)
    else:
        yield from filter(None, map(_offered_kind, [*offered, *mappings(request.get("tools"))]))
    is_grounded = isinstance(raw, str) and _GROUNDS.search(raw)
    if is_grounded or _SEARCHING_MODEL.search(model) or request.get("web_search_options") is not None:
        yield WEB_SEARCH
    if first(request, _KEPT_HISTORY) or first(response, _KEPT_HISTORY) or first(attributes, _KEPT_HISTORY_KEYS):
        yield "earlier messages that the provider keeps"
    if "gen_ai.data_source.id" in attributes:
        yield "the provider's knowledge base"


def _offered_kind(tool: Any) -> str:
    if not isinstance(tool := parsed(tool), dict):
        return ""
    if tool == {"name": None}:
        return _OTHER  # OpenLLMetry records only this for a tool that is not a function.
    kind = label(tool, ("type",))
    if kind in ("mcp", "provider", "provider-defined", "builtin"):
        return hosted_phrase(label(tool, ("id", "name")))
    # Gemini names a tool by its key.
    names = [kind] if kind else [key for key, value in tool.items() if isinstance(value, dict)]
    return next(filter(None, map(_kind, names)), "")


def _kind(name: str) -> str:
    return next((phrase for phrase, pattern in _PATTERNS.items() if pattern.match(name[:100])), "")
