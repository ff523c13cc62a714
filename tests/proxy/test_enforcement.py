import asyncio
import gzip
import json
import time

import pytest
from aiohttp import web
from yarl import URL

from attribution.analysis.contracts.contract import Retry
from attribution.proxy.enforcement import backoff_seconds

GOOD, BAD = {"price": 6.5}, {"price": -1}
RETRY = {"action": "retry", "attempts": 2, "backoff_ms": 1}
FALLBACK = {"action": "fallback", "worker": "backup"}
LAST_GOOD = {"action": "last_good"}
DISCARD = {"action": "discard", "compensation": "release"}


def replying(body, **options):
    async def reply(_request):
        return web.Response(body=body, **options)

    return reply


async def hanging(request):
    while request.transport:
        await asyncio.sleep(0.01)
    return web.Response()


async def test_a_good_answer_passes_with_its_path_headers_and_bytes(rig):
    rig.script["pricing"] = [replying(b'{"price":  6.50}', status=201, headers={"X-Tariff": "7"})]
    await rig.start()
    response = await rig.call(path="/eu?fast=1", headers={"Authorization": "Bearer the-callers-own"})
    assert (response.status, response.result, response.bytes) == (201, "passed", b'{"price":  6.50}')
    assert response.headers["X-Tariff"] == "7"
    [request] = rig.seen["pricing"]
    assert (request.raw_path, request.headers["Authorization"]) == ("/pricing/eu?fast=1", "Bearer the-callers-own")


@pytest.mark.parametrize("body", [b'{"size": 2}', b'Price this: {"weight_kg": 2}', b""])
async def test_bad_input_reaches_no_worker(rig, body):
    await rig.start({"idempotent": True, "remedy": [RETRY, FALLBACK]})
    response = await rig.call(data=body)
    assert (response.status, response.result) == (422, "escalated")
    assert json.loads(response.bytes)["violations"][0]["type"] == "precondition_fail"
    assert not rig.seen["pricing"] + rig.seen["backup"]


@pytest.mark.parametrize("contract", [{"idempotent": True}, {"remedy": [RETRY]}])
async def test_without_both_a_retry_remedy_and_idempotency_a_breach_is_escalated(rig, contract):
    rig.script["pricing"] = [BAD, GOOD]
    await rig.start(contract)
    response = await rig.call()
    assert (response.status, response.result, len(rig.seen["pricing"])) == (502, "escalated", 1)


async def test_remedies_run_in_order_and_each_result_is_checked(rig):
    rig.script |= {"pricing": [BAD], "backup": [{}], "release": [500]}
    remedies = [RETRY, FALLBACK, LAST_GOOD, DISCARD, {"action": "escalate", "to": "on-call"}]
    await rig.start({"idempotent": True, "remedy": remedies})
    document = json.loads((await rig.call()).bytes)
    assert document["remedies"] == ["retry", "fallback", "last_good", "discard", "escalate"]
    assert [found["worker"] for found in document["violations"]] == ["pricing"] * 3 + ["backup"]
    assert document["detail"].endswith("It was escalated to on-call.")


def test_backoff_doubles_with_jitter():
    for number, middle in enumerate((0.2, 0.4, 0.8)):
        waits = {backoff_seconds(Retry(), number) for _ in range(20)}
        assert len(waits) > 1
        assert all(middle / 2 <= wait <= middle * 1.5 for wait in waits)


async def test_a_discard_tells_the_hook_what_to_undo_but_not_the_callers_credentials(rig):
    rig.script["pricing"] = [BAD]
    await rig.start({"remedy": [DISCARD]})
    assert (await rig.call(headers={"Authorization": "secret"})).result == "discarded"
    [request] = rig.seen["release"]
    assert json.loads(request.body)["outputs"] == [{"worker": "pricing", "output": json.dumps(BAD)}]
    assert "Authorization" not in request.headers


async def test_the_last_good_result_goes_only_to_its_own_caller_for_its_own_input(rig):
    rig.script["pricing"] = [GOOD, BAD]
    await rig.start({"remedy": [LAST_GOOD]})
    await rig.call(headers={"X-Shop": "a", "X-Request-Id": "1"})
    stale = await rig.call(headers={"X-Shop": "a", "X-Request-Id": "2"})
    assert (stale.result, json.loads(stale.bytes), "Age" in stale.headers) == ("stale", GOOD, True)
    others = [
        await rig.call(headers={"X-Shop": "b"}),
        await rig.call({"weight_kg": 3}, headers={"X-Shop": "a"}),
        await rig.call(path="?shop=b", headers={"X-Shop": "a"}),
    ]
    assert [response.result for response in others] == ["escalated"] * 3


async def test_a_last_good_result_past_its_age_is_not_served(rig):
    rig.script["pricing"] = [GOOD, BAD]
    await rig.start({"remedy": [LAST_GOOD | {"max_age_seconds": 0}]})
    assert [(await rig.call()).result for _ in range(2)] == ["passed", "escalated"]


async def test_no_remedy_gets_around_a_worker_that_denies_the_caller(rig):
    rig.script["pricing"] = [GOOD, 403]
    await rig.start({"remedy": [FALLBACK, LAST_GOOD]})
    await rig.call()
    response = await rig.call()
    assert (response.status, response.result, rig.seen["backup"]) == (403, "denied", [])


@pytest.mark.parametrize(
    ("worker", "options", "status", "said"),
    [
        (hanging, {"timeout_seconds": 0.05}, 504, "timed out, with no whole reply in 0.05 s"),
        (replying(b"<html>Oops</html>"), {}, 502, "the reply is not JSON: <html>Oops</html>"),
        (replying(b'Sure: {"price": 6.5}'), {}, 502, "the reply is not JSON"),
        (replying(b"x" * 500), {}, 502, "the reply is not JSON"),
        (replying(b'{"price": 1, "note": "\xff"}'), {}, 502, "the reply is not JSON"),
        (replying(b'{"price": -1, "a": ' + b"[" * 99 + b"]" * 99 + b"}"), {}, 502, "too deeply nested"),
        (replying(b" " * 2000), {"max_body_bytes": 1000}, 502, "more than the limit of 1,000 bytes"),
        (replying(b"", status=307, headers={"Location": "/backup"}), {}, 502, "answered with status 307"),
    ],
)
async def test_a_reply_that_is_no_answer_gets_a_clear_result(rig, worker, options, status, said):
    rig.script["pricing"] = [worker]
    await rig.start(**options)
    response = await rig.call()
    assert (response.status, response.result) == (status, "escalated")
    assert said in json.loads(response.bytes)["detail"]


async def test_the_latency_budget_ends_the_wait(rig):
    rig.script["pricing"] = [hanging]
    await rig.start({"budgets": {"latency_ms": 50}})
    assert b"in 0.05 s" in (await rig.call()).bytes


async def test_a_contract_may_ask_for_plain_text(rig):
    rig.script["pricing"] = [replying(b"x" * 500), replying(b"y" * 500)]
    await rig.start({"obligation": {"schema": {"type": "string", "pattern": "^x"}}})
    assert [(await rig.call()).result for _ in range(2)] == ["passed", "escalated"]


async def test_duplicates_are_worked_once_even_when_they_come_together(rig):
    async def held(_request):
        await released.wait()
        return web.json_response(GOOD)

    rig.script["pricing"], released = [held, GOOD], asyncio.Event()
    await rig.start()
    message = {"Idempotency-Key": "m-1"}
    together = asyncio.gather(*(rig.call(headers=message) for _ in range(4)))
    await rig.until(lambda: rig.seen["pricing"])
    await rig.call(path="/later")  # Once this is answered, the proxy has all four.
    released.set()
    responses = [*await together, await rig.call(headers=message)]
    assert [json.loads(response.bytes) for response in responses] == [GOOD] * 5
    assert sum("Backtrail-Duplicate" in response.headers for response in responses) == 4
    assert (await rig.call({"weight_kg": 3}, headers=message)).status == 409
    assert [request.path.endswith("/later") for request in rig.seen["pricing"]] == [False, True]
    assert "Backtrail-Duplicate" not in (await rig.call(headers=message | {"Authorization": "another"})).headers


@pytest.mark.parametrize(("idempotent", "second"), [(True, "passed"), (False, "escalated")])
async def test_a_failed_message_is_worked_again_only_if_that_is_safe(rig, idempotent, second):
    rig.script["pricing"] = [BAD, GOOD]
    await rig.start({"idempotent": idempotent})
    assert [(await rig.call(headers={"Message-Id": "m-1"})).result for _ in range(2)] == ["escalated", second]


@pytest.mark.parametrize(("idempotent", "status", "worked"), [(False, 409, 1), (True, 200, 2)])
async def test_a_restart_has_a_message_worked_again_only_if_that_is_safe(rig, idempotent, status, worked):
    for expected in (200, status):
        await rig.start({"idempotent": idempotent})
        assert (await rig.call(headers={"Message-Id": "m-1"})).status == expected
        await rig.stop()
    assert len(rig.seen["pricing"]) == worked


async def test_a_renewed_token_has_a_message_worked_again_only_if_the_old_one_was_denied(rig):
    rig.script["pricing"] = [401, GOOD]
    await rig.start()
    sendings = ({"Idempotency-Key": "5f0c2a9e-7b1d-4c63", "Authorization": token} for token in "abc")
    assert [(await rig.call(headers=headers)).status for headers in sendings] == [401, 200, 409]


async def test_observing_changes_nothing_and_still_reports(rig):
    large = b"x" * 300_000
    rig.script["pricing"] = [BAD, replying(large, status=500), 204]
    await rig.start({"remedy": [FALLBACK]}, observe_only=True, max_body_bytes=1000)
    message = {"Message-Id": "m-1"}
    bad, huge = await rig.call({"size": 1}, headers=message), await rig.call(data=large, headers=message)
    assert (bad.status, json.loads(bad.bytes), bad.result) == (200, BAD, None)
    assert (huge.status, huge.bytes, rig.seen["pricing"][1].body) == (500, large, large)
    assert (await rig.call()).status == 204
    await rig.stop()
    events = [event.attributes for span in rig.exported.spans for event in span.events]
    assert {(event["violation_type"], event["remedy_path"]) for event in events} == {
        ("precondition_fail", "observe"),
        ("obligation_fail", "observe"),
    }


async def test_workers_get_neither_a_backtrail_key_nor_another_callers_cookie(rig):
    rig.script["pricing"] = [replying(b'{"price": 1}', headers={"Set-Cookie": "who=a", "Backtrail-Unchecked": "x"})]
    await rig.start()
    assert "Backtrail-Unchecked" not in (await rig.call()).headers
    await rig.call(headers={"Authorization": f"Bearer {rig.key}"})
    assert {"Authorization", "Cookie"}.isdisjoint(rig.seen["pricing"][1].headers)


async def test_only_the_configured_addresses_can_be_reached(rig):
    await rig.start(tools=["tariff"], max_body_bytes=1000)
    statuses = [
        (await rig.http.get(f"{rig.stand_ins}/backup", proxy=rig.url)).status,
        (await rig.http.get(URL(f"{rig.url}/%2e%2e/backup", encoded=True))).status,
        (await rig.http.get(f"{rig.tools_url}/backup")).status,
        (await rig.call(data=b" " * 2000)).status,
    ]
    assert statuses == [400, 400, 404, 413]
    assert not rig.seen["backup"] + rig.seen["pricing"]


async def test_a_health_probe_is_passed_on_unchecked(rig):
    rig.script["pricing"] = [replying(b"ok")]
    await rig.start()
    assert await (await rig.http.get(f"{rig.url}/healthz")).text() == "ok"
    assert (await rig.http.head(f"{rig.url}/healthz")).status == 200


async def test_a_caller_that_gives_up_does_not_stop_the_remedies(rig):
    rig.script["pricing"] = [hanging]
    await rig.start({"remedy": [DISCARD]}, timeout_seconds=2)
    calling = asyncio.create_task(rig.call())
    await rig.until(lambda: rig.seen["pricing"] or rig.seen["release"])
    calling.cancel()
    await rig.stop()
    assert len(rig.seen["release"]) == 1


async def test_an_observed_worker_that_hangs_is_reported_when_its_caller_gives_up(rig):
    rig.script["pricing"] = [hanging]
    await rig.start({"budgets": {"latency_ms": 1}}, observe_only=True)
    calling = asyncio.create_task(rig.call())
    await rig.until(lambda: rig.seen["pricing"])
    overdue = time.monotonic() + 0.001
    await rig.until(lambda: time.monotonic() > overdue)
    assert calling.cancel()
    await rig.until(lambda: rig.exported)
    assert "timed out" in rig.exported.spans[1].events[0].attributes["message"]


async def test_compressed_bodies_are_checked_and_limited_by_what_they_hold(rig):
    gzipped = {"Content-Encoding": "gzip"}
    rig.script["pricing"] = [replying(gzip.compress(b'{"price": 1}' + b" " * n), headers=gzipped) for n in (0, 10**6)]
    await rig.start(max_body_bytes=10_000)
    task = gzip.compress(b'{"weight_kg": 2}')
    assert (await rig.call(data=task, headers=gzipped)).bytes == b'{"price": 1}'
    assert b"more than the limit" in (await rig.call(data=task, headers=gzipped)).bytes
    assert (await rig.call(data=b"not gzip at all", headers=gzipped)).status == 400


async def test_a_header_that_is_not_utf_8_does_not_fail_the_call(rig):
    await rig.start()
    reader, writer = await asyncio.open_connection("127.0.0.1", URL(rig.url).port)
    writer.write(b'POST / HTTP/1.0\r\nMessage-Id: caf\xe9\r\nContent-Length: 16\r\n\r\n{"weight_kg": 2}')
    assert b" 200 " in await reader.readline()
    writer.close()
    await rig.until(lambda: rig.exported)


PRICED = {"type": "object", "required": ["price"]}


@pytest.mark.parametrize(
    "schema",
    [{"$ref": "#/$defs/a", "$defs": {"a": PRICED}}, {"anyOf": [PRICED, {"type": "null"}]}, {"allOf": [PRICED]}],
)
async def test_json_inside_prose_is_no_answer_however_the_schema_is_written(rig, schema):
    rig.script["pricing"] = [GOOD, replying(b'Sure: {"price": 6.5}'), replying(b'```json\n{"price": 6.5}\n```')]
    await rig.start({"obligation": {"schema": schema}})
    assert [(await rig.call()).result for _ in range(3)] == ["passed", "escalated", "escalated"]


async def test_prose_that_quotes_json_passes_where_the_schema_allows_text(rig):
    rig.script["pricing"] = [replying(b'Sure: {"price": 6.5}')]
    await rig.start({"obligation": {"schema": {"anyOf": [PRICED, {"type": "string"}]}}})
    assert (await rig.call()).result == "passed"


@pytest.mark.parametrize("header", ["X-Amz-Date", "X-Ms-Date", "Elastic-Apm-Traceparent", "Newrelic", "Grpc-Trace-Bin"])
async def test_a_new_date_or_trace_does_not_make_a_duplicate_another_callers(rig, header):
    await rig.start()
    for value in "12":
        response = await rig.call(headers={"Message-Id": "m-1", header: value})
    assert (response.headers.get("Backtrail-Duplicate"), len(rig.seen["pricing"])) == ("true", 1)


@pytest.mark.parametrize("observe_only", [False, True])
async def test_an_encoding_that_the_proxy_does_not_undo_stays_declared(rig, observe_only):
    rig.script["pricing"] = [replying(b"packed", headers={"Content-Encoding": "snappy"})]
    await rig.start({"precondition": None, "obligation": None}, observe_only=observe_only)
    response = await rig.call(data=b"packed", headers={"Content-Encoding": "snappy"})
    assert [one.headers.get("Content-Encoding") for one in (rig.seen["pricing"][0], response)] == ["snappy"] * 2
