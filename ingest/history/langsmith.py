"""LangSmith's runs, which are spans here, and its feedback."""

from collections.abc import Collection, Iterator

from ingest.decoded import Decoded
from ingest.history.calls import LANGCHAIN_SCOPE, call_attributes, is_langchain
from ingest.history.fields import (
    Fields,
    finished,
    first,
    label,
    listed,
    mapping,
    mappings,
    number,
    present,
    snake_case,
    span_id_of,
    time_ns,
    trace_id_of,
)
from ingest.history.scores import Score
from ingest.json_text import text_or_json
from ingest.records import STATUS_ERROR, Attributes, Event, Records, Span

_KINDS = ("LLM", "TOOL", "RETRIEVER", "EMBEDDING")
_UUID_CHARS = 36


def is_run(keys: Collection[str]) -> bool:
    return "run_type" in keys and ("id" in keys or "run_id" in keys)


def is_feedback(keys: Collection[str]) -> bool:
    return "key" in keys and "run_id" in keys


def read_run(run: Fields) -> Decoded:
    run = snake_case(run)
    span = _span(run)
    decoded = Decoded(Records([span], list(_summarised_feedback(run, span))))
    for child in mappings(first(run, "child_runs", "children")):
        decoded.extend(read_run({"trace_id": span.trace_id, "parent_run_id": _id(run)} | present(child)))
    for feedback in mappings(first(run, "feedback", "feedbacks")):
        decoded.extend(read_feedback({"trace_id": span.trace_id, "run_id": _id(run)} | present(feedback)))
    return decoded


def read_feedback(feedback: Fields) -> Decoded:
    feedback = snake_case(feedback)
    if not (run_id := label(feedback, "run_id")):
        return Decoded(reasons=["Feedback on a whole project or thread was left out: it names no run"])
    is_boolean = isinstance(feedback.get("score"), bool)
    value, said = number(feedback, "score"), label(feedback, "value")
    score = Score(label(feedback, "key"), value, said, feedback.get("comment"), is_boolean)
    # Feedback that names no trace is nearly always on the root, whose id is the trace's.
    trace_id = trace_id_of(label(feedback, "trace_id") or run_id)
    return Decoded(Records([], [score.event(trace_id, span_id_of(run_id), time_ns(feedback, "created_at"))]))


def _id(run: Fields) -> str:
    return label(run, "id", "run_id")


def _span(run: Fields) -> Span:
    name, kind, extra = label(run, "name"), label(run, "run_type").upper(), mapping(run.get("extra"))
    metadata = mapping(extra.get("metadata")) or mapping(first(run, "metadata", "custom_metadata"))
    kind = kind if kind in _KINDS else "CHAIN"
    # A run that failed, or whose content was hidden, has an empty object for its inputs or outputs.
    given, returned = (mapping(run.get(side)) or None for side in ("inputs", "outputs"))
    attributes = call_attributes(kind, name, {} if kind == "TOOL" and not given else given, returned, run.get("tags"))
    attributes |= present(
        {
            # The run's own session_id is its project.
            "session.id": label(metadata, "session_id", "thread_id", "conversation_id") or label(run, "thread_id"),
            "user.id": label(metadata, "user_id"),
            "metadata": text_or_json(metadata or None),
        }
    )
    if kind in ("LLM", "EMBEDDING"):
        attributes |= _usage(run, metadata, mapping(extra.get("invocation_params")))
    path = [step[-_UUID_CHARS:] for step in str(run.get("dotted_order") or "").split(".") if step]
    parent = label(run, "parent_run_id") or "".join(path[-2:-1])
    traced_by = label(mapping(extra.get("runtime")), "library")
    described = {
        "service.name": label(run, "session_name") or "langsmith",
        "service.version": label(metadata, "revision_id"),
        "deployment.environment.name": label(metadata, "environment"),
    }
    span = Span(
        trace_id_of(label(run, "trace_id") or "".join(path[:1]) or parent or _id(run)),
        span_id_of(_id(run)),
        span_id_of(parent),
        name,
        time_ns(run, "start_time"),
        time_ns(run, "end_time"),
        attributes,
        resource=present(described),
        scope=LANGCHAIN_SCOPE
        if is_langchain(name, metadata) or "langchain" in traced_by
        else "openinference.langsmith",
    )
    if error := run.get("error"):
        span.status, span.status_message = STATUS_ERROR, str(error)
    return finished(span)


def _usage(run: Fields, metadata: Fields, parameters: Fields) -> Attributes:
    outputs = mapping(run.get("outputs"))
    usage = mapping(first(outputs, "usage_metadata", "usage")) or mapping(metadata.get("usage_metadata"))
    usage = usage or mapping(mapping(outputs.get("llm_output")).get("token_usage"))
    totals = mapping(run.get("token_usage")) | mapping(run.get("costs")) | present(run)
    cached = mapping(run.get("prompt_token_details")) or mapping(usage.get("input_token_details"))
    written = mapping(run.get("completion_token_details")) or mapping(usage.get("output_token_details"))
    return present(
        {
            "llm.model_name": label(metadata, "ls_model_name") or label(parameters, "model", "model_name"),
            "llm.token_count.prompt": number(totals, "prompt_tokens") or number(usage, "input_tokens", "prompt_tokens"),
            "llm.token_count.completion": number(totals, "completion_tokens")
            or number(usage, "output_tokens", "completion_tokens"),
            "llm.token_count.prompt_details.cache_read": number(cached, "cache_read"),
            "llm.token_count.prompt_details.cache_write": number(cached, "cache_creation"),
            "llm.token_count.completion_details.reasoning": number(written, "reasoning"),
            "llm.cost.total": number(totals, "total_cost") or None,
            "gen_ai.tool.definitions": text_or_json(listed(parameters.get("tools")) or None),
        }
    )


def _summarised_feedback(run: Fields, span: Span) -> Iterator[Event]:
    for key, stats in mapping(run.get("feedback_stats")).items():
        average, values = number(mapping(stats), "avg"), list(mapping(mapping(stats).get("values")))
        if average is not None or len(values) == 1:
            comment = next(filter(None, listed(mapping(stats).get("comments"))), None)
            score = Score(key, average, values[0] if len(values) == 1 else "", comment)
            yield score.event(span.trace_id, span.span_id, span.end_ns or span.start_ns)
