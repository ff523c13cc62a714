"""Shapes that the libraries' source or documentation gives, and that no recording holds."""

import json

import pytest

from attribution.analysis.model import StepKind, StopKind
from attribution.analysis.runs.assemble import build_run
from ingest.records import Event, Records, SpanEvent
from tests.support.spans import span

QUESTION, ANSWER = "What does a chain cost?", "A chain costs $38.50."


def under(scope, name, parent=None, attributes=None, **options):
    return span(name, parent, scope=scope, attributes=attributes, **{"ms": 100 if parent else 9000} | options)


def observation(kind, name, parent=None, at=0, **fields):
    attributes = {
        f"langfuse.observation.{key}": value if isinstance(value, str) else json.dumps(value)
        for key, value in {"type": kind, **fields}.items()
    }
    return under("langfuse-sdk", name, parent, attributes, at=at)


def run_of(*spans, events=()):
    return build_run(Records(list(spans), list(events)))


@pytest.mark.parametrize(
    "usage",
    [
        {"input": 60, "input_cache_read": 40, "output": 7, "output_reasoning": 3, "total": 110},
        {"input": 100, "input_cache_read": 40, "output": 10, "output_reasoning": 3, "total": 110},
        {"input": 60, "cache_read_input_tokens": 40, "output": 10},
        {"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 10},
        {"prompt_tokens": 100, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 40}},
    ],
)
def test_langfuse_usage_counts_each_token_once(usage):
    call = observation("generation", "call", usage_details=usage, cost_details={"input": 0.25, "output": 0.5})
    (step,) = run_of(call).steps
    assert (step.input_tokens, step.output_tokens, step.token_shares[0], step.cost) == (100, 10, 40, 0.75)


@pytest.mark.parametrize(
    "output",
    [
        ANSWER,
        {"choices": [{"text": ANSWER}]},
        {"choices": [{"message": {"content": ANSWER}}]},
        {"candidates": [{"content": {"role": "model", "parts": [{"text": ANSWER}]}}]},
        {"output": {"message": {"role": "assistant", "content": [{"text": ANSWER}]}}, "stopReason": "end_turn"},
        {"generations": [[{"text": ANSWER}]]},
        {"content": ANSWER, "type": "ai"},
        [{"type": "text", "text": ANSWER}],
        [
            {"type": "reasoning", "summary": []},
            {"role": "assistant", "content": [{"type": "output_text", "text": ANSWER}]},
        ],
    ],
)
def test_a_generations_reply_is_its_text_whoever_shaped_it(output):
    run = run_of(observation("generation", "call", input=QUESTION, output=output))
    assert (run.request, run.result) == (QUESTION, ANSWER)


def test_tools_that_langfuse_lists_as_messages_are_no_results():
    offered = {"role": "tool", "content": {"type": "function", "function": {"name": "price"}}}
    (step,) = run_of(observation("generation", "call", input=[{"role": "user", "content": QUESTION}, offered])).steps
    assert ([message.role for message in step.prompt()], step.offered_tools()) == (["user"], ["price"])


def test_untyped_functions_are_read_by_what_they_do():
    root = observation("span", "desk", input={"args": [QUESTION], "kwargs": {}}, output=ANSWER)
    asking = {"role": "assistant", "tool_calls": [{"id": "c1", "function": {"name": "price", "arguments": "{}"}}]}
    helper = observation("span", "complete", root, at=400)
    run = run_of(
        root,
        observation("generation", "call", root, output=asking),
        observation("span", "price", root, at=200, level="ERROR", status_message="no such part"),
        helper,
        observation("generation", "call", helper, output=ANSWER),
    )
    assert [(turn.agent, turn.input, turn.output) for turn in run.turns] == [("desk", QUESTION, ANSWER)]
    assert [(step.name, step.error) for step in run.steps if step.kind is StepKind.TOOL] == [("price", "no such part")]


def test_a_functions_result_keeps_the_fields_that_it_was_given():
    (turn,) = run_of(observation("agent", "pricing", input={"part": "a"}, output={"part": "a", "price": 3})).turns
    assert json.loads(turn.output) == {"part": "a", "price": 3}


def test_a_retriever_that_records_only_ids_says_so():
    root = observation("agent", "desk")
    (step,) = run_of(root, observation("retriever", "search", root, output=[{"id": "d1", "score": 0.8}])).steps
    assert step.unseen() == ("the text of retrieved documents",)


def test_langsmith_prompt_templates_are_no_model_calls_and_an_interrupt_is_a_wait():
    waiting = {"langsmith.span.kind": "chain", "langsmith.metadata.ls_run_status": "interrupted"}
    root = under("langsmith", "desk", None, waiting, error="stopped")
    template = under("langsmith", "Template", root, {"langsmith.span.kind": "prompt", "gen_ai.operation.name": "chat"})
    hidden = {"langsmith.span.kind": "llm", "gen_ai.prompt": "{}", "gen_ai.completion": "{}"}
    run = run_of(root, template, under("langsmith", "ChatOpenAI", root, hidden, at=200))
    assert ([step.output for step in run.steps], run.error, run.stop.kind) == ([None], None, StopKind.WAITING)


def test_mlflow_ids_lose_their_quotes():
    run = run_of(under("mlflow.tracing.provider", "desk", None, {"session.id": '"s-7"', "user.id": '"u-7"'}))
    assert (run.conversation_id, run.user_id) == ("s-7", "u-7")


def test_an_earlier_claude_code_needs_no_conventions_and_a_refusal_is_no_failure():
    scope, usage = "com.anthropic.claude_code.tracing", {"input_tokens": 5, "cache_read_tokens": 95, "output_tokens": 9}
    root = under(scope, "claude_code.interaction", None, {"user_prompt": QUESTION})
    tool = under(scope, "claude_code.tool", root, {"tool_name": "Bash", "full_command": "rm a"}, at=200)
    title = {"model": "small", "query_source": "generate_session_title", "response.model_output": "Chains"}
    run = run_of(
        root,
        under(scope, "claude_code.llm_request", root, {"model": "big", **usage}),
        tool,
        under(scope, "claude_code.tool.blocked_on_user", tool, {"decision": "reject", "source": "user_reject"}),
        under(scope, "claude_code.llm_request", root, {"model": "big", "response.model_output": ANSWER}, at=400),
        under(scope, "claude_code.llm_request", root, title, at=600),
    )
    assert (run.request, run.result, run.input_tokens, run.stop) == (QUESTION, ANSWER, 100, None)
    refused = run.steps[1]
    assert (refused.name, refused.error, refused.stop.kind) == ("Bash", None, StopKind.CANCELLED)


def test_a_mastra_workflows_code_is_a_source_and_its_moderator_is_no_agent():
    def step(kind, name, parent, at=0, **sides):
        operation = {"agent_run": "invoke_agent", "workflow_run": "invoke_workflow"}.get(kind, kind)
        attributes = {"mastra.span.type": kind, "gen_ai.operation.name": operation}
        attributes |= {f"mastra.{kind}.{side}": json.dumps(value) for side, value in sides.items()}
        return under("@mastra/otel-exporter", f"{operation} {name}", parent, attributes, at=at)

    root = step("workflow_run", "quote", None)
    desk = step("agent_run", "desk", root, at=200, output={"text": ANSWER, "files": []})
    check = step("processor_run", "moderation", desk)
    run = run_of(
        root, step("workflow_step", "price", root, output={"usd": 38.5}), desk, check, step("agent_run", "judge", check)
    )
    assert ([turn.agent for turn in run.turns], run.result) == (["desk"], ANSWER)
    assert [(step.name, step.output) for step in run.steps] == [("price", '{"usd": 38.5}')]


def test_an_unnamed_vercel_agent_is_not_named_for_its_model_and_answers_with_its_last_step():
    parts = [{"type": "text", "content": "One moment."}, {"type": "tool_call"}, {"type": "text", "content": ANSWER}]
    attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.request.model": "gpt-4o",
        "gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": parts}]),
    }
    (turn,) = run_of(under("gen_ai", "invoke_agent gpt-4o", None, attributes, resource={"service.name": "shop"})).turns
    assert (turn.agent, turn.output) == ("shop", ANSWER)


@pytest.mark.parametrize("recorded_in", ["attributes", "events", "logs"])
def test_spring_ai(recorded_in):
    def spring(name, parent, kind, attributes, **options):
        known = {"gen_ai.operation.name": "framework" if kind else "chat", "spring.ai.kind": kind}
        return under("org.springframework.boot", name, parent, known | attributes, **options)

    def chat(at, given, made):
        usage = {"gen_ai.usage.input_tokens": str(given), "gen_ai.usage.output_tokens": str(made)}
        known = {"gen_ai.request.model": "gpt-4o", "gen_ai.response.model": "none"}
        return spring(
            "chat gpt-4o", advisor, None, usage | known | {"gen_ai.response.finish_reasons": '["STOP"]'}, at=at
        )

    client = spring("spring_ai chat_client", None, "chat_client", {"spring.ai.chat.client.conversation.id": "s-7"})
    client.resource = {"service.name": "shop"}
    advisor = spring("call", client, "advisor", {"spring.ai.advisor.name": "call"}, ms=900)
    called = {"spring.ai.tool.definition.name": "price", "spring.ai.tool.call.result": '"38.5 USD"'}
    first, last = chat(0, 100, 10), chat(400, 230, 25)
    prompt, said, logs = f'["Be "brief".", "{QUESTION}"]', f'["{ANSWER}"]', []
    for call, key, heading, listed in (
        (first, "gen_ai.prompt", "Chat Model Prompt Content", prompt),
        (last, "gen_ai.completion", "Chat Model Completion", said),
    ):
        if recorded_in == "attributes":
            call.attributes[key] = listed
        elif recorded_in == "events":
            call.events.append(SpanEvent("gen_ai.content", call.end_ns, {key: listed}))
        else:
            logs.append(Event(call.trace_id, call.span_id, key, "", call.end_ns, body=f"{heading}:\n{listed}"))
    run = run_of(
        client, advisor, first, spring("tool_call price", advisor, "tool_call", called, at=200), last, events=logs
    )
    assert [(turn.agent, turn.input, turn.output) for turn in run.turns] == [("shop", QUESTION, ANSWER)]
    assert (run.conversation_id, run.input_tokens, run.output_tokens) == ("s-7", 230, 25)
    shown = [(step.name, step.finish_reason or step.output) for step in run.steps]
    assert shown == [("gpt-4o", "stop"), ("price", "38.5 USD"), ("gpt-4o", "stop")]
