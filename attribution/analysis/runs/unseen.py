"""What a call could draw on that its trace does not show."""

import re
from collections.abc import Iterable, Iterator

from attribution.analysis.dialects import dialect_of
from attribution.analysis.dialects.hosted import WEB_SEARCH, hosted_phrase, provider_sources
from attribution.analysis.dialects.media import MARKER
from attribution.analysis.dialects.messages import read_messages
from attribution.analysis.dialects.node import Node
from attribution.analysis.dialects.retrieval import unseen_findings
from attribution.analysis.dialects.values import WITHHELD, is_cut_json
from ingest.records import DROPPED_ATTRIBUTES_KEY, DROPPED_EVENTS_KEY, Span
from ingest.values import MAX_TEXT_CHARS

_MEDIA = {"image": "an image", "audio": "audio", "video": "a video", "file": "a file"}
# The SDKs' default limit. A span that has reached it has likely lost more, though not every format says so.
_ATTRIBUTE_LIMIT = 128
_CUT_MARK = re.compile(r"(?:[\[<(]|\.\.\. ?|… ?)[\w ,]{0,20}truncated[\w ,:]{0,30}[\]>)]?\W{0,8}$", re.I)
_LENGTH_LIMITS = {500, 4095, MAX_TEXT_CHARS, *(2**power for power in range(8, 21)), *range(1000, 100_001, 1000)}
_PROMPT_PREFIXES = (
    *("gen_ai.input.", "gen_ai.prompt", "gen_ai.system_instructions", "llm.input_messages.", "ai.prompt"),
    *("input.value", "traceloop.entity.input", "gcp.vertex.agent.llm_request"),
)
_RESULT_PREFIXES = (
    *("gen_ai.tool.call.result", "gen_ai.retrieval.documents", "gen_ai.memory.records", "retrieval.documents."),
    *("output.value", "traceloop.entity.output", "ai.toolCall.result", "tool_response"),
)


def unseen_by_model(node: Node, agent: Node | None) -> tuple[str, ...]:
    found: list[str] = []
    for record in filter(None, (node, node.twin)):
        span, dialect = record.span, dialect_of(record.span)
        # The raw request has parts that some instrumentations leave out of its messages.
        prompt = dialect.prompt(span, record.events) + read_messages(span.attributes.get("input.value"), "user")
        found += _media((message.text for message in prompt), "in the prompt")
        ran = [(hosted_phrase(request.name), result) for request, result in record.hosted]
        # A web search's result lists its pages, and keeps their text encrypted.
        shown = {phrase for phrase, result in ran if result and phrase != WEB_SEARCH}
        found += [phrase for phrase, result in ran if not result or phrase == WEB_SEARCH]
        offered = dialect.tool_entries(span)
        found += [phrase for phrase in provider_sources(span.attributes, node.name, offered) if phrase not in shown]
        found += _lost(span, _PROMPT_PREFIXES, "part of the prompt")
    if agent and "gen_ai.data_source.id" in agent.span.attributes:
        found += provider_sources(agent.span.attributes, "", [])
    return tuple(dict.fromkeys(found))


def unseen_by_tool(node: Node) -> tuple[str, ...]:
    found = [
        *_media([node.output or ""], f"that {node.name} returned"),
        unseen_findings(node.span, node.output),
        *_lost(node.span, _RESULT_PREFIXES, f"part of what {node.name} returned"),
    ]
    return tuple(dict.fromkeys(filter(None, found)))


def _media(texts: Iterable[str], where: str) -> list[str]:
    return [f"{_MEDIA[kind]} {where}" for text in texts for kind in MARKER.findall(text)]


def _lost(span: Span, prefixes: tuple[str, ...], content: str) -> Iterator[str]:
    attributes = span.attributes
    if attributes.get(DROPPED_ATTRIBUTES_KEY) or len(attributes) == _ATTRIBUTE_LIMIT:
        yield "attributes that the SDK dropped"
    if attributes.get(DROPPED_EVENTS_KEY):
        yield "events that the SDK dropped"
    pairs = [*attributes.items(), *(pair for event in span.events for pair in event.attributes.items())]
    lengths = sorted(len(value) for _, value in pairs if isinstance(value, str))
    # An SDK leaves no mark where it cuts a value. If the longest has a round length, take that as the SDK's limit.
    limit = lengths[-1] if lengths and lengths[-1] in _LENGTH_LIMITS else None
    for key, value in pairs:
        if isinstance(value, str) and (key.startswith(prefixes) or key == "content"):
            if key.endswith("_ref") or value in WITHHELD:
                yield f"{content}, which was withheld"
            elif (
                (len(value) == limit and value[-1] not in ".?!}]")
                or _CUT_MARK.search(value[-60:])
                or is_cut_json(value)
            ):
                yield f"{content}, which was cut short"
