import json

import pytest

from attribution.analysis.model import StopKind
from attribution.analysis.runs.assemble import build_run
from tests.support.spans import agent, llm, records, span, span_event, tool

STACK = 'Traceback (most recent call last):\n  File "app.py", line 3, in run\n    go()\n'


def raising(kind, message=""):
    return {
        "error": message,
        "events": [span_event("exception", {"exception.type": kind, "exception.message": message})],
    }


def ended_by(**ending):
    worker = agent("clerk", task="Pay it", **ending)
    call = llm(worker, calls=[("pay", {})])
    return build_run(records(worker, call, tool("pay", worker, at=200, **ending)))


@pytest.mark.parametrize(
    ("ending", "kind"),
    [
        (raising("langgraph.errors.GraphInterrupt", "(Interrupt(value='Sure?'),)"), StopKind.WAITING),
        ({"error": f"GraphInterrupt((Interrupt(value=1),)){STACK}"}, StopKind.WAITING),
        ({"events": raising("GraphInterrupt")["events"]}, StopKind.WAITING),
        ({"attributes": {"pydantic_ai.tool.deferral.name": "CallDeferred"}}, StopKind.WAITING),
        (raising("asyncio.exceptions.CancelledError"), StopKind.CANCELLED),
        (raising("AbortError", "This operation was aborted"), StopKind.CANCELLED),
        ({"attributes": {"error.type": "GeneratorExit"}}, StopKind.CANCELLED),
        ({"attributes": {"strands.cancellation.type": "CancelledError"}}, StopKind.CANCELLED),
        (raising("agents.exceptions.ToolInputGuardrailTripwireTriggered"), StopKind.GUARDRAIL),
        (raising("langgraph.errors.ParentCommand", "Command(goto='teller')"), None),
    ],
)
def test_control_flow_is_no_failure_and_no_missing_content(ending, kind):
    run = ended_by(**ending)
    (turn,) = run.turns
    assert (run.error, turn.error, turn.steps[1].error, run.capture_hint) == (None, None, None, "")
    assert [work.stop and work.stop.kind for work in (run, turn, turn.steps[1])] == [kind] * 3
    assert not any(map(run.failed, run.spans))


@pytest.mark.parametrize(
    ("ending", "error"),
    [
        ({"error": f"{STACK}KeyError: 'iban'"}, "KeyError: 'iban'"),
        ({"error": f"KeyError('iban'){STACK}KeyError: 'iban'"}, "KeyError('iban')"),
        (raising("TypeError", "x is undefined\n    at pay (bank.js:3:9)"), "x is undefined"),
        (raising("ValueError", "1 error\niban\n  missing"), "1 error iban missing"),
        (raising("ConnectionResetError"), "ConnectionResetError"),
        (raising("OrderError", "The order was cancelled"), "The order was cancelled"),
        (raising("AbortError", "The operation was aborted due to timeout"), "The operation was aborted due to timeout"),
    ],
)
def test_a_failure_stays_one_and_is_one_line(ending, error):
    run = ended_by(**ending)
    assert (run.error, run.turns[0].error, run.steps[1].error, run.stop) == (error, error, error, None)


def test_work_that_a_deadline_cancelled_has_timed_out():
    root = span("job", ms=1000, **raising("TimeoutError"))
    worker = agent("clerk", root, **raising("CancelledError"))
    run = build_run(records(root, worker, llm(worker, **raising("CancelledError"))))
    assert (run.turns[0].error, run.steps[0].error, run.stop) == ("TimeoutError", "TimeoutError", None)


def test_a_turn_that_went_on_after_a_cancelled_call_has_not_stopped():
    worker = agent("clerk")
    run = build_run(records(worker, llm(worker, **raising("CancelledError")), llm(worker, at=200, output="Paid")))
    assert (run.result, run.stop, run.turns[0].stop) == ("Paid", None, None)


def test_a_guardrail_is_named_and_the_answer_that_it_held_back_is_no_result():
    root = span("POST /ask", ms=1000, error="")
    worker = agent("clerk", root, error="Guardrail tripwire triggered: {'guardrail': 'no_secrets'}")
    run = build_run(records(root, worker, llm(worker, output="The code is 4417")))
    assert (run.stop.kind, run.stop.name, run.result, run.error) == (StopKind.GUARDRAIL, "no_secrets", None, None)


def test_a_graph_that_returns_an_interrupt_waits():
    state = {"messages": [], "__interrupt__": [{"value": "Sure?"}]}
    attributes = {"openinference.span.kind": "CHAIN", "output.value": json.dumps(state)}
    graph = span("desk", attributes=attributes, ms=900, scope="openinference.instrumentation.langchain")
    run = build_run(records(graph, llm(graph, calls=[("pay", {})])))
    assert (run.stop.kind, run.result, run.capture_hint) == (StopKind.WAITING, None, "")
