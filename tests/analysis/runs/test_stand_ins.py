import json

import pytest

from attribution.analysis.pipeline import analyse
from attribution.analysis.rules import Rules
from attribution.analysis.runs.assemble import build_run
from attribution.analysis.runs.membership import split_runs
from ingest.records import VIOLATION_EVENT
from tests.support.otlp import report
from tests.support.spans import agent, event, llm, records, span, tool, workflow

LANGCHAIN = "openinference.instrumentation.langchain"
SHOP = {"service.name": "shop"}


def build(*spans):
    return build_run(records(*spans))


def chain(name, parent=None, kind="CHAIN", returned=None, **options):
    attributes = {"openinference.span.kind": kind, "output.value": returned and json.dumps(returned)}
    return span(name, parent, attributes=attributes, scope=LANGCHAIN, resource=SHOP, **{"ms": 900} | options)


def loop(parent):
    return (
        llm(parent, prompt="Stock?", calls=[("count", {})]),
        tool("count", parent, at=200, result="3"),
        llm(parent, at=400, output="Three"),
    )


@pytest.mark.parametrize(
    ("root", "name"),
    [
        (lambda: workflow("stock"), "stock"),
        (lambda: chain("stock_chain"), "stock_chain"),
        (lambda: chain("RunnableSequence"), "shop"),
        (lambda: span("GET /stock", ms=900, resource=SHOP), "shop"),
    ],
)
def test_calls_with_no_agent_are_one_turn(root, name):
    root = root()
    run = build(root, *loop(root))
    assert [(turn.agent, len(turn.steps)) for turn in run.turns] == [(name, 3)]
    assert (run.request, run.result, run.result_turn) == ("Stock?", "Three", run.turns[0])


def test_a_lone_call_is_a_turn_and_calls_whose_root_is_missing_have_not_ended():
    (turn,) = build(llm(None, output="Hello", resource=SHOP)).turns
    assert (turn.agent, turn.output, turn.ended) == ("shop", "Hello", True)
    (turn,) = build(*loop(workflow("stock"))).turns
    assert (len(turn.steps), turn.ended) == (3, False)


def test_each_chain_below_a_request_is_a_turn():
    root = span("POST /ask", ms=3000)
    draft, polish = chain("draft", root), chain("polish", root, at=1000)
    run = build(root, draft, polish, llm(draft, output="Hi"), llm(polish, output="Hello"))
    assert ([turn.agent for turn in run.turns], run.result) == (["draft", "polish"], "Hello")


def test_plumbing_is_no_agent_and_a_state_is_no_result():
    executor = chain("AgentExecutor", None, "AGENT", {"output": "Three", "intermediate_steps": [["count", "3"]]})
    parts = [chain(name, executor, "AGENT", ms=5) for name in ("RunnableMap<agent_scratchpad>", "AgentOutputParser")]
    run = build(executor, *parts, *loop(executor))
    assert [turn.output for turn in run.turns] == ["Three"]
    printed = workflow("stock", output="{'messages': [HumanMessage(content='Stock?'), AIMessage(content='Three')]}")
    assert build(printed, *loop(printed)).result == "Three"
    rag = chain("rag", returned={"context": ["Three are left."], "answer": "Three"})
    assert build(rag, llm(rag, output="Three")).result == "Three"


@pytest.mark.parametrize("outer", ["Stock Clerk", None])
def test_a_gateways_span_around_an_agent_is_the_same_turn(outer):
    gateway = span(
        "invoke_agent", ms=1000, attributes={"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": outer}
    )
    hop = span("POST /agents", gateway, ms=950)
    inner = agent("stock_clerk", hop)
    assert [(turn.agent, turn.output) for turn in build(gateway, hop, inner, *loop(inner)).turns] == [
        ("stock_clerk", "Three")
    ]


@pytest.mark.parametrize(("fields", "ended"), [({"remote_parent": True}, True), ({"kind": 2}, True), ({}, False)])
def test_a_run_below_another_backends_span_has_ended(fields, ended):
    worker = agent("clerk", span("elsewhere"), output="Three", **fields)
    assert build(worker).ended is ended


def test_a_remote_worker_does_not_end_a_run_whose_planner_is_still_at_work():
    planner = agent("planner")
    worker = agent("clerk", planner, at=200, output="Three", remote_parent=True)
    assert not build(llm(planner, calls=[("clerk", {})]), worker).ended


def test_an_agent_called_without_trace_context_joins_its_caller():
    talk = {"gen_ai.conversation.id": "c-1"}
    desk = agent("desk", output="Three are left", attributes=talk)
    call = tool("send_message", desk, at=100, ms=2000, arguments={"agent": "clerk", "task": "Count"}, result="3")
    during, after = (agent("clerk", at=at, ms=500, task="Count", output="3", attributes=talk) for at in (200, 90_000))
    runs = [build_run(part) for part in split_runs(records(desk, call, during, after))]
    assert [[turn.dispatcher and turn.dispatcher.agent for turn in run.turns] for run in runs] == [
        [None, "desk"],
        [None],
    ]


@pytest.mark.parametrize(
    ("sent", "name"),
    [
        ("pricer-0b5e2c1a-77aa-4c1e-9f00-5d3c2b1a0f9e", "pricer"),
        ("pricer_9f3a61c2", "pricer"),
        ("pricer (48213)", "pricer"),
        ("order 7781234 pricer", "order pricer"),
        ("pricer-01J9ZQ3M8XK4T7V2B6N5R0CDEF", "pricer"),
        ("nightly 2026-03-14", "nightly"),
        ("0b5e2c1a-77aa-4c1e-9f00-5d3c2b1a0f9e", "agent"),
        *((name, name) for name in ("worker-2", "tax_2025", "gpt4o-judge", "facade", "B2B [EU]")),
    ],
)
def test_ids_are_folded_out_of_names(sent, name):
    flow = workflow("checkout-48213")
    run = build(flow, agent(sent, flow))
    assert (run.workflow, run.turns[0].agent) == ("checkout", name)


def test_a_report_about_one_instance_finds_the_agents_turn():
    worker = agent("pricer-48213", output="12")
    fields = report(worker_id="pricer-48213", upstream_trace_id=worker.trace_id)
    (violation,) = analyse(records(worker, event(VIOLATION_EVENT, worker, fields)), Rules()).violations
    assert (violation.worker, violation.turn.span) == ("pricer", worker)
