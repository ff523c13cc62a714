"""One scenario, streamed, failing, handed off and so on. See tests/fixtures/emitters/README.md."""

import json

import msgspec
import pytest
import zstandard

from attribution.analysis.dialects.values import parsed
from attribution.analysis.model import Role, StepKind, StopKind
from attribution.analysis.pipeline import analyse
from attribution.analysis.rules import Rules
from attribution.analysis.runs.assemble import build_run
from attribution.analysis.runs.membership import is_run, split_runs
from ingest.masking.content import without_content
from ingest.records import Records
from tests.support.emitters import FOLDER
from tests.support.spans import agent, llm, records


class Variant(msgspec.Struct):
    name: str
    records: Records
    input_tokens: int
    output_tokens: int


PACKED = (FOLDER / "variants" / "runs.json.zst").read_bytes()
VARIANTS = {found.name: found for found in msgspec.json.decode(zstandard.decompress(PACKED), type=list[Variant])}
REQUEST = "Can orders A-1042 and B-2077 ship?"
ANSWER = "A-1042 is paid, 129.9 EUR. The lookup of B-2077 failed."
RESULT = "Ship A-1042 for 129.9 EUR. B-2077 could not be checked."
STRUCTURED = {"order_id": "A-1042", "amount": 129.9}
UNFINISHED = ("fatal", "max_turns", "max_iterations", "direct", "guardrail", "approval", "no_content")
ONE_AGENT = ("client", "litellm/", "solo")


def variants(*having, without=()):
    names = [name for name in VARIANTS if not having or any(word in name for word in having)]
    return pytest.mark.parametrize("name", [name for name in names if not any(word in name for word in without)])


def records_of(name):
    (run,) = filter(is_run, split_runs(VARIANTS[name].records))
    return run


def read(name):
    return build_run(records_of(name))


def members(run):
    return [turn for turn in run.turns if not turn.agent.endswith("GroupChatManager")]


def model_calls(run):
    choices = {step for turn in run.turns if turn not in members(run) for step in turn.steps}
    return [step for step in run.steps if step.kind is StepKind.LLM and step not in choices]


def has_one_agent(name):
    return name.startswith(ONE_AGENT) or name.endswith(ONE_AGENT)


@variants()
def test_tokens_count_once_and_only_real_agents_have_turns(name):
    run, truth = read(name), VARIANTS[name]
    assert (run.input_tokens, run.output_tokens) == (truth.input_tokens, truth.output_tokens)
    agents = sorted(turn.agent for turn in members(run) if turn.role is not Role.HUMAN)
    if name == "smolagents/openinference/chat-fatal":  # Only the span that never ends names the planner.
        assert agents == ["clerk", "order-desk"]
        return
    assert agents in ([["order-desk"], ["clerk"]] if has_one_agent(name) else [["clerk", "planner"]])
    assert run.workflow.casefold() != "agent workflow"


@variants(without=UNFINISHED)
def test_answers_hold_no_reasoning_and_no_envelope(name):
    run = read(name)
    answer = STRUCTURED if "structured" in name else ANSWER
    assert parsed(next(turn for turn in members(run) if turn.agent != "planner").output) == answer
    assert parsed(run.result) == (answer if has_one_agent(name) or "handoff" in name else RESULT)
    assert run.request.endswith(REQUEST)
    assert (run.error, run.stop, run.capture_hint) == (None, None, "")
    for call in model_calls(run):
        acts_in_text = "code" in name or "react" in name
        assert call.error or acts_in_text or parsed(call.output) in ("", "Let me check.", answer, RESULT)
        assert not any("Thinking privately" in message.text for message in call.prompt())
        assert len(set(call.offered_tools())) == len(call.offered_tools())


@variants(without=UNFINISHED)
def test_the_only_tool_calls_are_the_two_lookups(name):
    tools = [step for step in read(name).steps if step.kind is StepKind.TOOL]
    found, failed = sorted(tools, key=lambda step: step.arguments)
    assert (found.name, parsed(found.arguments), found.error) == ("get_order", {"order_id": "A-1042"}, None)
    assert parsed(found.output) == {**STRUCTURED, "status": "paid"}
    assert ("Error running tool" if name.startswith("openai_agents") else "returned 503") in failed.error
    assert not failed.error.startswith("{")


@variants("handoff")
def test_a_hand_off_makes_a_planner_and_a_decision(name):
    planner, clerk = members(read(name))
    assert (planner.role, clerk.dispatcher, clerk.decision) == (Role.PLANNER, planner, planner.steps[0])


@variants("fatal", "max_turns")
def test_a_run_that_ends_in_an_exception_has_failed_and_has_no_result(name):
    analysis = analyse(records_of(name), Rules())
    assert ("Max turns exceeded" if "max_turns" in name else "quota is used up") in analysis.run.error
    assert (analysis.chain.verdict, analysis.run.result) == ("attributed", None)
    assert {turn.output for turn in members(analysis.run)} == {None}


def test_text_beside_a_tool_call_that_a_crash_prevented_is_no_answer():
    run = read("llama_index/openinference/handoff-max_iterations")
    assert (run.result, run.turns[-1].output) == (None, None)
    assert run.error.startswith("Max iterations")


@variants("autogen/own/agent_tool", "autogen/own/team_tool")
def test_calls_that_autogen_relays_are_the_inner_agents(name):
    planner, clerk = members(read(name))
    assert [step.kind for step in planner.steps] == [StepKind.LLM, StepKind.DISPATCH, StepKind.LLM]
    assert [step.kind for step in clerk.steps] == [StepKind.LLM, StepKind.TOOL, StepKind.TOOL, StepKind.LLM]


def test_the_result_of_a_tool_that_returns_directly_is_the_answer():
    assert parsed(read("llama_index/openinference/direct-solo").result) == {**STRUCTURED, "status": "paid"}


def test_autogens_user_proxy_is_a_person():
    assert [turn.output for turn in read("autogen/own/user_proxy").turns if turn.role is Role.HUMAN] == ["Go on."]


def test_mlflow_results_are_not_quoted():
    assert read("mlflow/semconv/responses").turns[0].steps[1].output == ANSWER


@variants("guardrail", "approval")
def test_a_stopped_run_has_no_error_and_no_result(name):
    run = read(name)
    assert run.stop.kind is (StopKind.WAITING if "approval" in name else StopKind.GUARDRAIL)
    assert not any([run.error, run.result, run.capture_hint, *(turn.error for turn in run.turns)])


@variants("crewai/openllmetry", "langchain/openllmetry", "guardrail")
def test_dropping_content_adds_no_turn_and_no_failure(name):
    run = build_run(without_content(records_of(name)))
    assert (sorted(turn.agent for turn in run.turns), run.error) == (["clerk", "planner"], None)


def test_dropping_content_leaves_no_recording_with_its_request():
    kept = {name: msgspec.json.encode(without_content(found.records)) for name, found in VARIANTS.items()}
    assert [name for name, stored in kept.items() if b"A-1042" in stored] == []


def test_the_user_of_a_litellm_call_is_the_runs():
    assert read("litellm/own/litellm").user_id == "u-1"


def test_parts_that_pydantic_ai_lists_without_content_are_not_empty_answers():
    run = read("pydantic_ai/own/chat-no_content")
    assert {run.request, run.result, *(turn.output for turn in run.turns)} == {None}
    assert {step.output for step in run.steps if step.kind is StepKind.TOOL} == {None}
    assert "include_content" in run.capture_hint


def test_a_failed_call_names_the_model_that_was_asked():
    assert model_calls(read("client/openinference/chat-fatal"))[-1].name == "gpt-4o"


@variants("litellm/own", "client/openllmetry/gemini", "adk/own")
def test_cached_and_reasoning_tokens_are_read(name):
    assert {call.token_shares for call in model_calls(read(name))} == {(256, 0, 32)}


def test_litellm_states_its_cost_and_why_a_call_finished():
    last = model_calls(read("litellm/own/litellm"))[-1]
    assert (last.cost, last.finish_reason) == (pytest.approx(0.0067275), "stop")


@pytest.mark.parametrize(("repeated", "outputs"), [("A-1042", ["paid"]), ("B-2077", [])])
def test_a_result_without_an_id_answers_only_the_call_that_the_prompt_repeats(repeated, outputs):
    call = {"type": "tool_call", "name": "get_order", "arguments": {"order_id": repeated}}
    prompt = [{"role": "assistant", "parts": [call]}, {"role": "tool", "content": "paid"}]
    clerk = agent("clerk")
    asking = llm(clerk, calls=[("get_order", {"order_id": "A-1042"})])
    answering = llm(clerk, at=200, output="Paid.", attributes={"gen_ai.input.messages": json.dumps(prompt)})
    run = build_run(records(clerk, asking, answering))
    assert [step.output for step in run.steps if step.kind is StepKind.TOOL] == outputs
