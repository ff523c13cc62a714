import json

import pytest
from aiohttp import web

from attribution.analysis.contracts.remedies import remedy_result
from attribution.proxy import tool_history
from attribution.proxy.calls import Request
from attribution.proxy.tool_arguments import Arguments
from tests.support.conduct import LOOK_FIRST, ONLY_OPEN_LOANS

TOOLS = ["get_loan", "renew_loan"]
LOOK, RENEW = ("GET", "/get_loan?loan_id=7", None), ("POST", "/renew_loan", {"loan_id": 7, "weeks": 9})


@pytest.fixture
def worker(rig):
    """Sends the worker a task on which it makes these calls. Gives the proxy's answer and each call's."""
    rig.script |= {"get_loan": [{"state": "lost"}], "renew_loan": [{"renewed": True}]}

    async def making(*calls, traced=True, told=(), **options):
        replies = []

        async def work(request):
            headers = {"traceparent": request.headers["traceparent"]} if traced else {}
            headers.update(told)
            for method, path, body in calls:
                reply = await rig.http.request(method, rig.tools_url + path, json=body, headers=headers)
                replies.append((reply.status, await reply.json(content_type=None)))
            return web.json_response({"price": 1})

        rig.script["pricing"] = [work]
        return await rig.call(**options), [status for status, _ in replies], replies[-1][1]

    return making


async def test_a_breaching_call_never_reaches_its_tool_and_is_one_violation_at_that_call(rig, worker):
    await rig.start({"conduct": [ONLY_OPEN_LOANS]}, tools=TOOLS)
    answer, statuses, refusal = await worker(LOOK, RENEW)
    assert (answer.result, statuses, rig.seen["renew_loan"]) == ("passed", [200, 422], [])
    assert refusal["detail"].endswith('goes against only-open-loans-are-renewed: loan.state is "lost".')
    [violation] = (await rig.analysis()).violations
    assert (violation.reported, violation.checked, violation.fields) == (
        True,
        True,
        [f"conduct.{ONLY_OPEN_LOANS['name']}"],
    )
    assert violation.step.name == "renew_loan"
    assert remedy_result(violation).summary == "The proxy refused the call before it ran."


@pytest.mark.parametrize("named", [{"Backtrail-Conversation": "talk"}, {"baggage": "a=1,session.id=talk"}])
async def test_a_look_up_counts_in_its_own_conversation_only(rig, worker, named):
    await rig.start({"conduct": [LOOK_FIRST]}, tools=TOOLS)
    await worker(LOOK, headers=named)
    statuses = [
        (await worker(RENEW, headers=headers))[1] for headers in (named, {"Backtrail-Conversation": "other"}, {})
    ]
    assert statuses == [[200], [422], [422]]
    assert json.loads(rig.seen["renew_loan"][0].body) == RENEW[2]


async def test_what_the_proxy_cannot_know_refuses_nothing(rig, worker):
    await rig.start({"conduct": [LOOK_FIRST]}, tools=["renew_loan"])
    answer, statuses, _ = await worker(RENEW)
    assert (statuses, answer.headers["Backtrail-Unchecked"]) == ([200], "conduct.look-first")


async def test_a_call_of_unknown_origin_is_held_only_to_its_arguments(rig, worker):
    short = {"name": "short", "tool": "renew_loan", "require": "args.weeks <= 10"}
    await rig.start({"conduct": [LOOK_FIRST, short]}, tools=TOOLS)
    _, statuses, _ = await worker(RENEW, ("POST", "/renew_loan?weeks=11", None), traced=False)
    assert statuses == [200, 422]
    await rig.stop()
    assert [event.attributes["field"] for event in rig.exported.events] == ["conduct.short"]


async def test_calls_that_were_forgotten_accuse_nobody(rig, worker, monkeypatch):
    monkeypatch.setattr(tool_history, "MAX_CALLS_EACH", 1)
    await rig.start({"conduct": [LOOK_FIRST]}, tools=TOOLS)
    assert (await worker(LOOK, RENEW, RENEW))[1] == [200, 200, 200]


async def test_the_request_is_the_user_s_only_where_the_trace_begins(rig, worker):
    await rig.start({"conduct": [{"name": "agreed", "tool": "renew_loan", "require": '"yes" in request'}]}, tools=TOOLS)
    dispatched = {"headers": {"traceparent": f"00-{'ab' * 16}-{'cd' * 8}-01"}}
    sendings = ({"task": {"weight_kg": "yes"}}, {}, dispatched)
    assert [(await worker(RENEW, **options))[1] for options in sendings] == [[200], [422], [200]]


async def test_a_call_too_large_to_check_is_refused(rig, worker):
    await rig.start({"conduct": [ONLY_OPEN_LOANS]}, tools=TOOLS, max_body_bytes=1000)
    assert (await worker(("POST", "/renew_loan", {"note": "x" * 2000})))[1] == [413]


async def test_an_observer_reports_the_call_and_lets_it_through(rig, worker):
    await rig.start({"conduct": [LOOK_FIRST]}, tools=TOOLS, observe_only=True)
    assert (await worker(RENEW))[1] == [200]
    assert [violation.remedy_path for violation in (await rig.analysis()).violations] == ["observe"]


async def test_a_call_that_names_its_conversation_needs_no_trace_context(rig, worker):
    await rig.start({"conduct": [ONLY_OPEN_LOANS]}, tools=TOOLS)
    talk = {"Backtrail-Conversation": "talk"}
    assert (await worker(LOOK, RENEW, traced=False, told=talk, headers=talk))[1] == [200, 422]
    assert (await worker(RENEW, headers=talk))[1] == [422]


@pytest.mark.parametrize(
    "named", [{"Backtrail-Conversation": "talk"}, {"traceparent": f"00-{'ab' * 16}-{'cd' * 8}-01"}]
)
async def test_a_call_made_after_its_attempt_ended_still_belongs_to_the_conversation(rig, worker, named):
    once = {"name": "once", "tool": "renew_loan", "require": 'not any(c.tool == "renew_loan" for c in calls)'}
    await rig.start({"conduct": [once]}, tools=TOOLS)
    await rig.call(headers=named)
    late = {"traceparent": rig.seen["pricing"][0].headers["traceparent"]}
    assert (await rig.http.post(f"{rig.tools_url}/renew_loan", headers=late)).status == 200
    assert (await worker(RENEW, headers=named))[1] == [422]
    assert (await rig.http.post(f"{rig.tools_url}/renew_loan", headers=late)).status == 422


@pytest.mark.parametrize(
    ("target", "body", "arguments"),
    [
        ("?loan=7&loan=8&weeks=2", b"", {"loan": ["7", "8"], "weeks": "2"}),
        ("", b"loan=7&loan=8&note=", {"loan": ["7", "8"], "note": ""}),
        ("?loan=7&loan=7", b"", {"loan": "7"}),
        ("?loan=7&weeks=2", b'{"loan": 8, "weeks": 2}', {"loan": ["7", 8], "weeks": 2}),
        ("/read", b'{"path": "notes.txt"}', {"path": "notes.txt"}),
    ],
)
def test_a_repeated_field_keeps_all_its_values(target, body, arguments):
    request = Request("POST", target, {"Content-Type": "application/x-www-form-urlencoded"})
    assert json.loads(Arguments(request, body, bool).call("renew_loan").arguments) == arguments


@pytest.mark.parametrize(
    ("require", "query", "body", "status"),
    [
        ("args.weeks <= 10", "weeks=1&weeks=11", None, 422),
        ("args.weeks <= 10", "weeks=11&weeks=1", None, 422),
        ("args.weeks <= 10", "weeks=1&weeks=2", None, 200),
        ("args.weeks <= 10", "weeks=11", {"weeks": 1}, 422),
        ("args.weeks <= 10", "weeks=1", {"weeks": 11}, 422),
        ("args.weeks <= 10", "weeks=11", [7, 8], 422),
        ("args.weeks <= 10", "weeks=1", [7, 8], 200),
        ('"weeks" not in args or args.weeks <= 10', "weeks=11", "please", 422),
        ('args.to != "lost"', "to=lost&to=open", None, 422),
        ("args.weeks * 1 + args.days <= 10", "weeks=6&weeks=1&days=1&days=6", None, 422),
        ("len(args.loan) <= 2", "loan=7&loan=8&loan=9", None, 422),
        ("all(loan < 8 for loan in args)", "weeks=1", [7, 8], 422),
        ('"WHERE" in args', "format=csv", "DELETE WHERE id = 7", 200),
        ("args.weeks <= 300", "&".join(f"weeks={number}" for number in range(300)), None, 413),
        ("args.weeks <= 10", "&".join(f"loan={number}" for number in range(300)), {"weeks": 1}, 200),
    ],
    ids=lambda value: str(value)[:30],
)
async def test_a_clause_must_hold_whichever_value_the_tool_takes(rig, worker, require, query, body, status):
    await rig.start({"conduct": [{"name": "rule", "tool": "renew_loan", "require": require}]}, tools=TOOLS)
    assert (await worker(("POST", f"/renew_loan?{query}", body)))[1] == [status]
    assert len(rig.seen["renew_loan"]) == (status == 200)
    assert len((await rig.analysis()).violations) == (status == 422)


async def test_an_earlier_call_with_several_values_counts_with_its_last(rig, worker):
    once = {"name": "once", "tool": "renew_loan", "require": 'last("renew_loan", loan_id=args.loan_id) == null'}
    await rig.start({"conduct": [once]}, tools=TOOLS)
    assert (await worker(("POST", "/renew_loan?loan_id=8&loan_id=7", None), RENEW))[1] == [200, 422]


async def test_a_text_of_a_round_length_is_not_taken_for_a_cut_one(rig):
    safe = {"name": "safe", "tool": "tariff", "require": '"DROP" not in args'}
    await rig.start({"conduct": [safe]}, tools=["tariff"])
    assert (await rig.http.post(f"{rig.tools_url}/tariff", data="DROP TABLE t".ljust(200, "t"))).status == 422
