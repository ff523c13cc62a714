"""Each tracing library, on what it really exported."""

import random

import pytest

from attribution.analysis.dialects import conversation
from attribution.analysis.dialects.values import parsed
from attribution.analysis.model import Role, StepKind, StopKind
from attribution.analysis.pipeline import analyse
from attribution.analysis.rules import Rules
from attribution.analysis.runs.assemble import build_run
from ingest.masking.content import without_content
from ingest.records import Records
from tests.support.emitters import EMITTERS, emitted

REQUEST = "Is order A-1042 safe to ship? Give the total and the fraud score."
NO_CONTENT, NO_MODEL_CALLS = "claude_code_no_content", "claude_openinference"


def all_but(*left_out):
    return pytest.mark.parametrize("emitter", [name for name in EMITTERS if name not in left_out])


def workers(run):
    return [turn for turn in run.turns if turn.role is Role.WORKER]


@all_but(NO_CONTENT)
def test_the_request_the_result_and_each_workers_task_and_answer_are_read(emitter):
    for truth in emitted(emitter).values():
        run = build_run(truth.records)
        assert (run.request, run.result, run.capture_hint, run.ended) == (REQUEST, truth.result, "", True)
        answers = [(turn.agent, parsed(turn.output)) for turn in workers(run)]
        assert answers == [(agent, parsed(answer)) for agent, answer in truth.answers.items()]
        assert workers(run)[0].input == "Look up order A-1042."
        assert {turn.dispatcher.role for turn in workers(run)} == {Role.PLANNER}


@all_but(NO_CONTENT, NO_MODEL_CALLS)
def test_each_worker_has_the_model_call_that_chose_it(emitter):
    for turn in workers(build_run(emitted(emitter)["ok"].records)):
        decision = turn.decision
        assert turn.agent in f"{decision.output} {decision.requests}"


@all_but(NO_MODEL_CALLS)
def test_each_model_call_is_counted_once_with_its_cached_tokens(emitter):
    for truth in emitted(emitter).values():
        run = build_run(truth.records)
        assert (run.input_tokens, run.output_tokens) == (truth.input_tokens, truth.output_tokens)
        cached = sum(step.token_shares[0] for step in run.steps)
        assert cached == (0 if emitter == "any_agent" else truth.cached_tokens)


@all_but(NO_CONTENT)
def test_tools_have_their_arguments_results_and_errors(emitter):
    run = build_run(emitted(emitter)["tool_error"].records)
    lookup, score = [step for step in run.steps if step.kind is StepKind.TOOL and step.name != "find_policy"]
    assert (lookup.name.removeprefix("mcp__desk__"), lookup.error) == ("get_order", None)
    assert parsed(lookup.arguments) == {"order_id": "A-1042"}
    assert parsed(lookup.output) == {"order_id": "A-1042", "amount": 129.9, "currency": "EUR", "status": "paid"}
    assert "risk service returned 503" in score.error
    assert "Traceback" not in score.error


@all_but(NO_CONTENT)
def test_a_healthy_run_is_clean_and_a_slip_is_attributed(emitter):
    healthy, faulty = (analyse(emitted(emitter)[name].records, Rules()) for name in ("ok", "bad_value"))
    assert (healthy.chain.verdict, healthy.coordination.flags) == ("clean", [])
    assert (faulty.chain.verdict, faulty.chain.suspects[0].turn.agent) == ("attributed", "fraud_agent")


def test_claude_code_without_content_names_its_settings():
    run = build_run(emitted(NO_CONTENT)["ok"].records)
    assert (run.request, run.result, len(workers(run))) == (None, None, 3)
    assert "OTEL_LOG_TOOL_CONTENT" in run.capture_hint


def test_claude_code_states_its_cost_and_that_the_main_agents_prompt_is_unseen():
    thoughts = [step for step in build_run(emitted("claude_code")["ok"].records).steps if step.kind is StepKind.LLM]
    assert [step.cost for step in thoughts] == [step.span.attributes["cost_usd"] for step in thoughts]
    assert {step.name for step in thoughts if step.unseen()} == {"claude-sonnet-4-5"}


# any-agent has no sessions, and MLflow keeps those of plain functions out of its OTLP export.
@all_but("any_agent", "mlflow", "mlflow_semconv")
def test_the_session_and_the_user_are_found(emitter):
    run = build_run(emitted(emitter)["ok"].records)
    if emitter.startswith("claude"):
        assert {run.conversation_id} == {span.attributes.get("session.id") for span in run.spans} - {None}
    else:
        assert (run.conversation_id, run.user_id) == ("s-7", "u-7")


@pytest.mark.parametrize("emitter", ["langfuse", "langsmith", "mlflow"])
def test_three_providers_requests_and_a_retriever_are_read(emitter):
    order, fraud, writer = workers(build_run(emitted(emitter)["ok"].records))
    for turn, tool in ((order, "get_order"), (fraud, "score_order")):
        assert [message.role for message in turn.steps[-1].prompt()] == ["system", "user", "assistant", "tool"]
        assert turn.steps[0].offered_tools() == [tool]
    assert writer.steps[0].output.startswith("Orders with a score above 0.5 are held for manual review.\n")
    assert "policy-12" in writer.steps[0].output


@pytest.mark.parametrize("emitter", ["langfuse", "langsmith", "mlflow"])
def test_a_plain_chain_and_a_lone_agent_are_one_turn_and_an_approval_is_a_wait(emitter):
    runs = emitted(f"chains/{emitter}")
    for name in ("retrieval", "agent"):
        analysis = analyse(runs[name].records, Rules())
        assert [(turn.input, turn.output) for turn in analysis.run.turns] == [(REQUEST, runs[name].result)]
        assert analysis.chain.verdict == "clean"
    waiting = build_run(runs["approval"].records)
    assert (waiting.stop.kind, waiting.error, waiting.turns[0].error) == (StopKind.WAITING, None, None)


@all_but()
def test_order_changes_nothing_and_turns_hold_the_spans_that_arrived(emitter):
    def outline(run):
        return (
            run.result,
            run.conversation_id,
            [(turn.agent, turn.input, turn.output, turn.spans) for turn in run.turns],
        )

    records = emitted(emitter)["ok"].records
    shuffled = Records(*(random.Random(1).sample(part, len(part)) for part in (records.spans, records.events)))
    run = build_run(shuffled)
    assert outline(run) == outline(build_run(records))
    held = [holder.span for holder in (*run.turns, *run.steps)] + [span for turn in run.turns for span in turn.spans]
    assert set(map(id, held)) <= set(map(id, records.spans))


@all_but()
def test_a_run_is_readable_at_each_stage_of_its_arrival(emitter):
    records = emitted(emitter)["tool_error"].records
    arrived = sorted(records.spans, key=lambda span: span.end_ns)
    for size in range(1, len(arrived), 5):
        run = build_run(Records(arrived[:size], records.events))
        assert not (run.ended and run.turns)
        assert run.output_tokens <= emitted(emitter)["tool_error"].output_tokens


@all_but(NO_CONTENT, "claude_code", "claude_code_openinference")
def test_a_span_can_be_shown_as_a_conversation(emitter):
    truth = emitted(emitter)["ok"]
    sides = [side for span in truth.records.spans for side in conversation(span, truth.records.events)]
    assert truth.result in {message.text for side in sides for message in side if message.role == "assistant"}


@all_but("claude_openinference", "claude_code_openinference")
def test_dropping_content_keeps_the_agents_the_tokens_and_the_session(emitter):
    def outline(run):
        return [turn.agent for turn in workers(run)], run.input_tokens, run.output_tokens, run.conversation_id

    records = emitted(emitter)["tool_error"].records
    stripped = without_content(records)
    assert "A-1042" not in repr(stripped)
    run = build_run(stripped)
    assert outline(run) == outline(build_run(records))
    assert run.capture_hint
