import asyncio
import json

import pytest
from aiohttp import web

NEEDS_TARIFF = {"evidence": [{"tool": "tariff", "fields": ["price"]}]}
TRACE = {"traceparent": f"00-{'ab' * 16}-{'cd' * 8}-01"}


def as_received(request):
    return {"traceparent": request.headers["traceparent"]}


def as_instrumented(request):
    return {"traceparent": f"00-{'ab' * 16}-{'ef' * 8}-01", "tracestate": request.headers["tracestate"]}


def using_the_tool(rig, passing=as_received, price=6.5):
    async def work(request):
        await (await rig.http.get(f"{rig.tools_url}/tariff/eu?kg=2", headers=passing(request))).read()
        return web.json_response({"price": price})

    return work


@pytest.mark.parametrize("passing", [as_received, as_instrumented])
async def test_a_call_through_the_proxy_is_evidence(rig, passing):
    rig.script["pricing"] = [using_the_tool(rig, passing)]
    await rig.start(NEEDS_TARIFF, tools=["tariff"])
    response = await rig.call(headers=TRACE)
    assert (response.result, response.headers.get("Backtrail-Unchecked")) == ("passed", None)
    assert (rig.seen["tariff"][0].raw_path, rig.seen["api"]) == ("/tariff/eu?kg=2", [])
    assert not (await rig.analysis()).violations


async def test_the_workers_word_a_changed_value_and_a_failed_call_are_no_evidence(rig):
    claim = {"price": 6.5, "tool_calls": [{"name": "tariff", "result": {"price": 6.5}}]}
    rig.script["pricing"] = [claim, using_the_tool(rig, price=9), using_the_tool(rig)]
    rig.script["tariff"].append(500)
    await rig.start(NEEDS_TARIFF, tools=["tariff"])
    assert [json.loads((await rig.call()).bytes)["violations"][0]["message"] for _ in range(3)] == [
        "tariff was never called",
        "price is 9, but tariff returned 6.5",
        "tariff failed: answered with status 500",
    ]


async def test_one_attempts_call_does_not_back_another_in_the_same_trace(rig):
    both_in, called = asyncio.Barrier(2), asyncio.Event()

    async def honest(request):
        await both_in.wait()
        response = await using_the_tool(rig, as_instrumented)(request)
        called.set()
        return response

    async def lazy(_request):
        await both_in.wait()
        await called.wait()
        return web.json_response({"price": 6.5})

    rig.script["pricing"] = [honest, lazy]
    await rig.start(NEEDS_TARIFF, tools=["tariff"])
    responses = await asyncio.gather(rig.call(headers=TRACE), rig.call(headers=TRACE))
    assert sorted(response.result for response in responses) == ["escalated", "passed"]


async def test_a_call_with_no_trace_context_leaves_evidence_unchecked(rig):
    rig.script["pricing"] = [using_the_tool(rig, lambda _request: {})]
    await rig.start(NEEDS_TARIFF, tools=["tariff"])
    response = await rig.call()
    assert (response.result, response.headers["Backtrail-Unchecked"]) == ("passed", "evidence[0], evidence[0].fields")
    assert not (await rig.analysis()).violations


@pytest.mark.parametrize("status", [503, 403, 404])
async def test_evidence_that_backtrail_cannot_give_is_neither_assumed_nor_held_against_the_worker(rig, status):
    rig.script |= {"api": [status], "pricing": [{"price": 6.5}, 500]}
    await rig.start(NEEDS_TARIFF | {"remedy": [{"action": "last_good"}]}, evidence_wait_seconds=0.05)
    response = await rig.call()
    assert (response.result, response.headers["Backtrail-Unchecked"]) == ("passed", "evidence[0], evidence[0].fields")
    assert (await rig.call()).result == "escalated"
    assert [found.type for found in (await rig.analysis()).violations] == ["obligation_fail"]


async def test_a_worker_whose_spans_never_come_soon_stops_costing_the_wait(rig):
    await rig.start(NEEDS_TARIFF, evidence_wait_seconds=0.05)
    for _ in range(3):
        await rig.call()
    rig.seen["api"].clear()
    await rig.call()
    assert len(rig.seen["api"]) == 1


async def test_limits_on_calls_that_nobody_saw_are_not_called_kept(rig):
    await rig.start({"allowed_tools": [], "budgets": {"tokens": 10, "tool_calls": 1}}, evidence_wait_seconds=0)
    assert (await rig.call()).headers["Backtrail-Unchecked"] == "budgets.tokens, budgets.tool_calls, allowed_tools"


@pytest.mark.parametrize(("tools", "unchecked"), [((), "allowed_tools"), (("tariff",), None)])
async def test_an_agent_span_with_no_steps_proves_nothing_of_its_tools(rig, tools, unchecked):
    trace = {"trace_id": "ab" * 16, "spans": []}

    async def work(request):
        span = {"span_id": "ef" * 8, "parent_span_id": request.headers["traceparent"].split("-")[2], "name": "pricing"}
        span |= dict.fromkeys(("started_at", "ended_at"), "2026-03-31T14:02:00Z") | {"events": [], "resource": {}}
        span |= dict.fromkeys(("status", "status_message", "scope"), "")
        trace["spans"].append(span | {"attributes": {"gen_ai.operation.name": "invoke_agent"}})
        return web.json_response({"price": 6.5})

    rig.script |= {"pricing": [work], "api": [trace]}
    await rig.start({"allowed_tools": []}, tools)
    assert (await rig.call()).headers.get("Backtrail-Unchecked") == unchecked


async def test_limits_that_the_proxy_could_not_check_are_not_kept_on_the_server(rig):
    await rig.start({"allowed_tools": [], "budgets": {"tool_calls": 1}}, evidence_wait_seconds=0)
    await rig.call()
    [check] = (await rig.analysis()).checks
    states = {clause.name: clause.state for clause in check.clauses}
    assert (states["allowed_tools"], states["budgets.tool_calls"]) == ("unchecked", "unchecked")


@pytest.mark.parametrize(
    ("allowed", "unchecked"), [([], "budgets.tool_calls, allowed_tools"), (["tariff"], "budgets.tool_calls")]
)
async def test_a_call_with_no_trace_context_leaves_the_limits_on_tools_unchecked(rig, allowed, unchecked):
    rig.script["pricing"] = [using_the_tool(rig, lambda _request: {})]
    await rig.start({"allowed_tools": allowed, "budgets": {"tool_calls": 0}}, tools=["tariff"])
    assert (await rig.call()).headers.get("Backtrail-Unchecked") == unchecked
