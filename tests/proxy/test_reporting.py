"""What the proxy exports, read by the same analysis as on the server."""

import json
import time

import pytest
from aiohttp import web

from attribution.analysis.contracts.remedies import remedy_result
from attribution.analysis.coordination.humans import DEALT_WITH_EVENT
from attribution.proxy.answer_cache import LastGoodResults
from attribution.proxy.calls import Reply, Request
from attribution.proxy.export import Exporter
from attribution.proxy.setup import Setup
from attribution.proxy.spool import Spool
from ingest.otlp import PROTOBUF, decode_logs, decode_traces, encode_traces
from ingest.records import Records
from tests.support.spans import agent, event, llm, span, tool

GOOD, BAD = {"price": 6.5}, {"price": -1}
RETRY = {"action": "retry", "attempts": 2, "backoff_ms": 1}
FALLBACK = {"action": "fallback", "worker": "backup"}
DISCARD = {"action": "discard", "compensation": "release"}


class Planner:
    """Its spans stay open for a minute around now."""

    def __init__(self, task=None):
        self.turn = agent("planner", task="Send 2 kg", output="It costs 6.5.", zero_ns=time.time_ns() - 10**9)
        choice = json.dumps({"agent": "pricing", "task": task or {"weight_kg": 2}})
        self.decision = llm(self.turn, output=choice, at=1)
        self.spans = [self.turn, self.decision]

    def headers(self, below=None, flags="01"):
        return {"traceparent": f"00-{self.turn.trace_id}-{(below or self.turn).span_id}-{flags}"}


@pytest.mark.parametrize(
    ("remedies", "pricing", "backup", "path", "standing", "worked", "summary"),
    [
        ([RETRY], [BAD, BAD, GOOD], GOOD, "retry", "repaired", True, "A retry worked."),
        ([FALLBACK], [500], GOOD, "fallback", "repaired", True, "The fallback to backup worked."),
        ([RETRY, FALLBACK], [BAD], GOOD, "retry > fallback", "repaired", True, "A retry did not work. The fallback to"),
        ([DISCARD], [BAD], GOOD, "discard", "origin", True, "The result was discarded"),
        ([], [BAD], GOOD, "escalate", "origin", None, "It was escalated, and waits for a person."),
        ([FALLBACK], [BAD], BAD, "fallback > escalate", "origin", False, "The fallback did not work. It was escalated"),
        ([{"action": "last_good"}], [BAD], GOOD, "last_good > escalate", "origin", False, "There was no last good"),
    ],
)
async def test_the_run_shows_which_remedy_ran_and_how_it_went(
    rig, remedies, pricing, backup, path, standing, worked, summary
):
    rig.script |= {"pricing": list(pricing), "backup": [backup]}
    await rig.start({"idempotent": True, "remedy": remedies})
    planner = Planner()
    response = await rig.call(headers=planner.headers())
    analysis = await rig.analysis(*planner.spans)
    first, attempts = analysis.violations[0], analysis.run.turns[1:]
    assert (first.remedy_path, first.standing, remedy_result(first).worked) == (path, standing, worked)
    assert remedy_result(first).summary.startswith(summary)
    assert len(attempts) == len(rig.seen["pricing"] + rig.seen["backup"])
    assert len(analysis.violations) == len(attempts) - response.ok
    assert all(turn.decision.span.span_id == planner.decision.span_id for turn in attempts)
    assert all(found.reported and found.latency_overhead_ms > 0 for found in analysis.violations)
    assert analysis.chain.verdict == ("clean" if response.ok else "attributed"), analysis.chain.conclusion
    assert len(analysis.coordination.waits) == path.endswith("escalate")
    assert not analysis.coordination.flags
    assert {found.standing for found in analysis.violations} == {standing}


async def test_a_stale_answer_repairs_the_violation(rig):
    rig.script["pricing"] = [GOOD, BAD]
    await rig.start({"remedy": [{"action": "last_good"}]})
    planner = Planner()
    await rig.call(headers=Planner().headers())
    await rig.until(lambda: rig.exported)
    rig.exported.spans.clear()
    await rig.call(headers=planner.headers())
    analysis = await rig.analysis(*planner.spans)
    [found] = analysis.violations
    assert analysis.chain.verdict == "clean", analysis.chain.conclusion
    assert (found.standing, remedy_result(found).worked) == ("repaired", True)
    assert "marked as stale" in remedy_result(found).summary


async def test_an_escalation_worked_once_a_person_dealt_with_it(rig):
    rig.script["pricing"] = [BAD]
    await rig.start()
    await rig.call()
    [found] = (await rig.analysis()).violations
    dealt_with = event(DEALT_WITH_EVENT, found.turn.span, {"task": "parcel-price", "by": "ada"})
    assert remedy_result((await rig.analysis(events=[dealt_with])).violations[0]).worked


async def test_bad_input_is_the_planners_fault_alone(rig):
    await rig.start({"evidence": [{"tool": "tariff"}]})
    planner = Planner({"size": 2})
    call = tool("ask_pricing", planner.turn, result="Refused", at=500, ms=50_000)
    await rig.call({"size": 2}, headers=planner.headers(call))
    analysis = await rig.analysis(*planner.spans, call)
    assert [found.type for found in analysis.violations] == ["precondition_fail"]
    root = analysis.chain.suspects[0]
    assert (root.turn.agent, root.decision_span_id) == ("planner", planner.decision.span_id)


async def test_a_failed_attempt_is_not_credited_with_the_fallbacks_answer(rig):
    rig.script["pricing"] = [500]
    await rig.start({"remedy": [FALLBACK]})
    planner = Planner()
    call = tool("ask_pricing", planner.turn, result=GOOD, at=500, ms=50_000)
    await rig.call(headers=planner.headers(call))
    analysis = await rig.analysis(*planner.spans, call)
    assert [turn.output or None for turn in analysis.run.turns[1:]] == [None, json.dumps(GOOD)]
    assert analysis.chain.verdict == "clean"


@pytest.mark.parametrize("name", ["pricing", "Pricing", "assistant"])
async def test_a_workers_own_agent_span_makes_no_second_turn(rig, name):
    rig.script["pricing"] = [BAD]
    await rig.start()
    planner = Planner()
    await rig.call(headers=planner.headers())
    attempt = (await rig.analysis()).run.turns[0].span
    served = span("POST /", attempt, ms=0.01)
    own = agent(name, served, output=BAD, ms=0.01)
    analysis = await rig.analysis(*planner.spans, served, own, llm(own, output=BAD, ms=0.01))
    assert [turn.agent for turn in analysis.run.turns] == ["planner", "pricing"]
    assert [(found.reported, found.checked) for found in analysis.violations] == [(True, True)]
    assert analysis.chain.suspects[0].decision_span_id == planner.decision.span_id


async def test_a_callers_own_agent_span_still_leaves_one_turn_an_attempt(rig):
    rig.script["pricing"] = [BAD]
    await rig.start({"idempotent": True, "remedy": [RETRY | {"attempts": 1}, FALLBACK]})
    planner = Planner()
    client = agent("pricing", planner.turn, output=GOOD, at=500, ms=50_000)
    await rig.call(headers=planner.headers(client))
    analysis = await rig.analysis(*planner.spans, client)
    turns = analysis.run.turns[1:]
    assert [(turn.agent, json.loads(turn.output)) for turn in turns] == [("pricing", BAD)] * 2 + [("backup", GOOD)]
    assert all(turn.decision.span.span_id == planner.decision.span_id for turn in turns)
    assert [found.standing for found in analysis.violations] == ["repaired"] * 2


async def test_overhead_leaves_out_the_workers_time(rig):
    rig.script["pricing"] = [BAD]
    await rig.start()
    await rig.call()
    analysis = await rig.analysis()
    [found], whole = analysis.violations, analysis.run.spans[0]
    assert found.latency_overhead_ms != pytest.approx(whole.duration_ms, abs=0.01)
    assert found.latency_overhead_ms == pytest.approx(whole.duration_ms - found.turn.duration_ms, abs=0.01)


async def test_an_unsampled_trace_reports_only_its_violations(rig):
    rig.script["pricing"] = [GOOD, BAD]
    await rig.start()
    for _ in range(2):
        await rig.call(headers=Planner().headers(flags="00"))
    [found] = (await rig.analysis()).violations
    assert (found.turn, found.remedy_path, rig.exported.spans) == (None, "escalate", [])
    assert rig.seen["pricing"][0].headers["traceparent"].endswith("-00")


@pytest.mark.parametrize("restarts", [False, True])
async def test_violations_from_an_outage_arrive_afterwards(rig, restarts):
    rig.script |= {"pricing": [BAD], "v1": [503]}
    await rig.start({"remedy": [FALLBACK]})
    assert (await rig.call()).result == "fallback"
    await rig.until(lambda: rig.seen["v1"])
    if restarts:
        await rig.stop()
    rig.script["v1"] = [rig.take_export]
    if restarts:
        await rig.start()
    await rig.until(lambda: rig.exported)
    assert len((await rig.analysis()).violations) == 1
    assert not list(rig.spool.glob("*.traces"))


def test_a_full_spool_gives_up_healthy_calls_before_violations(tmp_path):
    spool = Spool(tmp_path, 3 * 5000)
    for letter in b"Vabcd":
        spool.add("traces", bytes([letter]) * 5000, has_violation=letter == ord("V"))
    assert sorted(path.read_bytes()[:1] for path in tmp_path.iterdir()) == [b"V", b"c", b"d"]
    assert Spool(tmp_path, 3 * 5000).next().read_bytes()[:1] == b"V"


def test_last_good_results_stay_within_their_memory():
    results, requests = LastGoodResults(30_000), [Request("POST", f"/{number}", {}) for number in range(5)]
    for request in requests:
        results.keep(request, Reply(200, body=b"x" * 10_000))
    assert [bool(results.find(request, 60)) for request in requests] == [False, False, False, True, True]


@pytest.mark.parametrize("status", [200, 400])
async def test_a_page_from_some_other_server_does_not_empty_the_spool(rig, status):
    async def page(_request):
        return web.Response(status=status, text="<h1>Not Backtrail</h1>", content_type="text/html")

    rig.script |= {"pricing": [BAD], "v1": [page, rig.take_export]}
    await rig.start()
    await rig.call()
    await rig.until(lambda: rig.seen["v1"])
    assert len((await rig.analysis()).violations) == 1


async def test_a_batch_that_backtrail_cannot_read_does_not_hold_up_the_next(rig):
    async def unreadable(_request):
        return web.Response(status=400, content_type=PROTOBUF)

    rig.script |= {"pricing": [BAD], "v1": [unreadable]}
    await rig.start()
    await rig.call()
    await rig.stop()
    assert rig.seen["v1"]
    assert not list(rig.spool.glob("*.traces"))


async def test_one_call_that_cannot_be_reported_spares_the_rest_of_its_batch(rig):
    await rig.start()
    await rig.stop()
    setup = Setup(rig.book, {"pricing": ""}, rig.spool, backtrail_url=rig.stand_ins, ingest_key=rig.key)
    exporter = Exporter(rig.http, setup)
    async with exporter.running():
        for records in (lambda: Records([span("first")]), lambda: 1 / 0, lambda: Records([span("last")])):
            exporter.add(records)
    assert [one.name for one in rig.exported.spans] == ["first", "last"]


@pytest.mark.parametrize("flags", ["01", "00"])
async def test_a_batch_that_is_too_large_for_a_reverse_proxy_arrives_in_parts(rig, flags):
    rig.script |= {"pricing": [BAD], "v1": [503]}
    await rig.start()
    for _ in range(5):
        await rig.call(headers=Planner().headers(flags=flags))
    await rig.stop()
    first, *others = sorted(rig.spool.glob("*.violations.*"))
    first.write_bytes(body := b"".join(path.read_bytes() for path in (first, *others)))
    for path in others:
        path.unlink()

    async def nginx(request):
        return web.Response(status=413) if len(request.body) > len(body) / 4 else await rig.take_export(request)

    rig.script["v1"] = [nginx]
    await rig.start()
    await rig.until(lambda: not first.exists())
    assert rig.exported == (decode_traces if flags == "01" else decode_logs)(body, PROTOBUF).records


async def test_a_span_that_is_too_large_by_itself_is_dropped_alone(rig):
    async def nginx(request):
        return web.Response(status=413) if len(request.body) > 5000 else await rig.take_export(request)

    spans = [span("first"), span("large", attributes={"text": "x" * 5000}), span("last")]
    Spool(rig.spool, 10**6).add("traces", encode_traces(spans), has_violation=False)
    rig.script["v1"] = [nginx]
    await rig.start()
    await rig.until(lambda: not list(rig.spool.glob("*.traces")))
    assert [one.name for one in rig.exported.spans] == ["first", "last"]
