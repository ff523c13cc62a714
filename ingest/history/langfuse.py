"""Langfuse's traces, observations and scores, as its pages, API, SDK and scheduled exports give them."""

from collections.abc import Collection

from ingest.decoded import Decoded
from ingest.history.calls import KIND_KEY, LANGCHAIN_SCOPE, call_attributes, is_langchain
from ingest.history.fields import (
    Fields,
    finished,
    label,
    mapping,
    mappings,
    number,
    present,
    snake_case,
    span_id_of,
    time_ns,
    trace_id_of,
)
from ingest.history.names import UNTIMED_KEY
from ingest.history.printed_objects import storable_unquoted
from ingest.history.scores import Score
from ingest.json_text import text_or_json
from ingest.records import STATUS_ERROR, Attributes, Records, Span

_KINDS = {"GENERATION": "LLM", **{kind: kind for kind in ("AGENT", "TOOL", "RETRIEVER", "EMBEDDING")}}
_KINDS |= {"GUARDRAIL": "GUARDRAIL", "EVALUATOR": "EVALUATOR"}
_TRACE_MARKS = ("observations", "html_path", "bookmarked", "release", "public", "tags")


def is_observation(keys: Collection[str]) -> bool:
    return all(key in keys for key in ("id", "type", "start_time", "trace_id"))


def is_trace(keys: Collection[str]) -> bool:
    return "id" in keys and "timestamp" in keys and any(key in keys for key in _TRACE_MARKS) and "messages" not in keys


def is_score(keys: Collection[str]) -> bool:
    return "name" in keys and "value" in keys and any(key in keys for key in ("trace_id", "data_type", "subject"))


def read_observation(fields: Fields) -> Decoded:
    return Decoded(Records([_span(snake_case(fields))]))


def read_trace(fields: Fields) -> Decoded:
    """The trace's observations may be inside it, or in another file."""
    trace = snake_case(fields)
    written = label(trace, "id")
    shared = {key: trace.get(key) for key in ("session_id", "user_id", "environment", "release")} | {
        "trace_id": written
    }
    spans = [_span(shared | present(snake_case(found))) for found in mappings(trace.get("observations"))]
    start_ns = min((span.start_ns for span in spans), default=time_ns(trace, "timestamp"))
    seconds = number(trace, "latency")
    own = {"id": f"t-{written}", "type": "SPAN", "start_time": trace.get("timestamp"), "trace_id": written}
    root = _span(trace | own | {"end_time": own["start_time"], "untimed": not spans and seconds is None})
    root.start_ns = start_ns
    root.end_ns = max((span.end_ns for span in spans), default=start_ns + round((seconds or 0) * 1e9))
    tops = [span for span in spans if not span.parent_span_id]
    if len(tops) == 1 and (tops[0].span_id == root.span_id or _repeats(root, tops[0])):
        tops[0].attributes = root.attributes | tops[0].attributes
    else:
        for top in tops:
            top.parent_span_id = root.span_id
        spans.append(finished(root))
    decoded = Decoded(Records(spans))
    for score in mappings(trace.get("scores")):
        decoded.extend(
            read_score({"trace_id": written, "timestamp": trace.get("timestamp")} | present(snake_case(score)))
        )
    return decoded


def read_score(fields: Fields) -> Decoded:
    score = snake_case(fields)
    subject, kind = snake_case(mapping(score.get("subject"))), label(score, "data_type").upper()
    ids = {f"{label(subject, 'kind')}_id": subject.get("id")} | subject | present(score)
    if not (trace_id := trace_id_of(label(ids, "trace_id"))):
        return Decoded(reasons=["A score of a whole session or experiment was left out: it names no trace"])
    value, said = number(score, "value"), label(score, "string_value")
    if value is None or kind in ("CATEGORICAL", "TEXT", "CORRECTION"):
        value, said = None, said or label(score, "value")
    is_boolean = kind == "BOOLEAN" or isinstance(score.get("value"), bool)
    found = Score(label(score, "name"), value, said, score.get("comment"), is_boolean)
    event = found.event(trace_id, span_id_of(label(ids, "observation_id")), time_ns(score, "timestamp", "created_at"))
    return Decoded(Records([], [event]))


def _repeats(root: Span, top: Span) -> bool:
    return all(root.attributes.get(key) in (None, top.attributes.get(key)) for key in ("input.value", "output.value"))


def _span(fields: Fields) -> Span:
    name, given, returned = (
        label(fields, "name"),
        storable_unquoted(fields.get("input")),
        storable_unquoted(fields.get("output")),
    )
    metadata = {key: storable_unquoted(value) for key, value in mapping(fields.get("metadata")).items()}
    # For a span that arrived by OpenTelemetry, Langfuse keeps in metadata whatever it has no column for.
    sent, resource, scope = (mapping(metadata.pop(key, None)) for key in ("attributes", "resourceAttributes", "scope"))
    kind = _KINDS.get(label(fields, "type").upper(), "CHAIN")
    attributes = call_attributes(kind, name, given, returned, fields.get("tags"))
    attributes |= present(
        {
            "session.id": label(fields, "session_id"),
            "user.id": label(fields, "user_id"),
            "metadata": text_or_json(metadata or None),
            "llm.prompt_template.version": label(fields, "prompt_version"),
        }
    )
    attributes |= _usage(fields) if kind in ("LLM", "EMBEDDING") else {}
    if sent.keys() & {KIND_KEY, "gen_ai.operation.name"}:
        attributes.pop("tool.name", None)
        attributes.pop(KIND_KEY)
    origin, start_ns = label(scope, "name"), time_ns(fields, "start_time")
    if not origin or origin.startswith("langfuse"):
        origin = LANGCHAIN_SCOPE if is_langchain(name, metadata) else "openinference.langfuse"
    environment = label(fields, "environment")
    described = {
        "service.version": label(fields, "release"),
        "deployment.environment.name": "" if environment == "default" else environment,
        UNTIMED_KEY: fields.get("untimed") or None,
    }
    span = Span(
        trace_id_of(label(fields, "trace_id")),
        span_id_of(label(fields, "id")),
        span_id_of(label(fields, "parent_observation_id")),
        name,
        start_ns,
        time_ns(fields, "end_time") or (start_ns if label(fields, "type").upper() == "EVENT" else 0),
        attributes | {key: value for key, value in sent.items() if not key.startswith("langfuse.")},
        resource={"service.name": "langfuse"} | resource | present(described),
        scope=origin,
    )
    if label(fields, "level").upper() == "ERROR":
        span.status, span.status_message = STATUS_ERROR, text_or_json(fields.get("status_message")) or ""
    return finished(span)


def _usage(fields: Fields) -> Attributes:
    details = {key: number({key: value}, key) or 0 for key, value in mapping(fields.get("usage_details")).items()}
    plain = snake_case(mapping(fields.get("usage"))) | present(fields)

    def total(*words: str) -> float | None:
        """Langfuse counts each token under one key, such as input or input_cached_tokens."""
        return sum(count for key, count in details.items() if all(word in key for word in words)) or None

    older = mapping(fields.get("usage"))
    return present(
        {
            "llm.model_name": label(fields, "model", "provided_model_name"),
            "llm.token_count.prompt": total("input")
            or total("prompt")
            or number(older, "input")
            or number(plain, "prompt_tokens", "input_usage"),
            "llm.token_count.completion": total("output")
            or total("completion")
            or number(older, "output")
            or number(plain, "completion_tokens", "output_usage"),
            "llm.token_count.prompt_details.cache_read": total("cache", "read") or total("cached"),
            "llm.token_count.prompt_details.cache_write": total("cache", "creation"),
            "llm.token_count.completion_details.reasoning": total("reasoning"),
            # Langfuse writes 0 for a model whose price it does not know.
            "llm.cost.total": number(mapping(fields.get("cost_details")), "total")
            or number(plain, "calculated_total_cost", "total_cost")
            or None,
        }
    )
