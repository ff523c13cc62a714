import time
import uuid
from importlib import import_module

import pytest
from django.apps import apps

from attribution.contract_tests.cases import forget
from attribution.contract_tests.models import StoredReport
from attribution.contracts.registry import register
from attribution.projects import audit
from attribution.projects.models import Role
from tests.support.contracts import QUOTE, contract, quote_run
from tests.support.faults import arrive, broken, wrong_refunds
from tests.support.spans import agent, tool

PASSED = {"suite": "interface", "name": "example 1", "status": "passed", "clauses": ["obligation.schema"]}


def recently():
    return time.time_ns() - 30 * 10**9


def enact(project, **keys):
    register(project, [contract(effective_from="2020-01-01", **keys)], by="tests")


def send(api, *results, **keys):
    report = {"id": str(uuid.uuid4()), "contract_id": "quote", "contract_version": 1, "worker": "pricing"}
    return api.post("/api/v1/contract-test-reports", report | {"results": results} | keys, "application/json")


def snapshot(changed):
    return {"suite": "snapshots", "name": "<b>x", "status": "failed" if changed else "passed", "changed": changed}


def standing(api):
    return api.get("/api/v1/contract-tests").json()["results"][0]


def make_case(api, incident):
    return api.post(f"/api/v1/incidents/{incident.pk}/test-case", content_type="application/json")


def test_the_figures_reach_the_board_the_map_and_the_contract(project, api, member):
    enact(project, obligation={"schema": QUOTE, "invariants": ["output.amount < 99"]})
    arrive(project, *quote_run(zero_ns=recently()))
    assert (standing(api)["coverage"], standing(api)["snapshot_change_rate"]) == (0, None)
    again = str(uuid.uuid4())
    assert [send(api, PASSED, *[snapshot(False)] * 3, id=again).status_code for _ in "12"] == [201, 200]
    send(api, snapshot(True))
    found = standing(api)
    assert (found["coverage"], found["invariants"], found["snapshot_change_rate"]) == (0.5, 1, 0.25)
    assert found["suites"] == {"interface": "passed", "properties": "skipped", "snapshots": "failed"}
    viewer = member(Role.VIEWER)
    for path in ("/p/shop/health", "/p/shop/coverage", "/p/shop/contracts/quote"):
        page = viewer.get(path, follow=True).text
        assert "1 of 2 clauses" in page
        assert "25%" in page
    assert "Tests fail" in viewer.get("/p/shop/coverage").text
    assert "&lt;b&gt;x" in viewer.get(StoredReport.objects.first().get_absolute_url()).text


def test_results_of_another_version_cover_nothing(project, api):
    enact(project, version=2)
    send(api, PASSED)
    assert (standing(api)["coverage"], standing(api)["suites"]["interface"]) == (0, "skipped")


def test_only_the_latest_reports_are_kept(project, api):
    for number in range(22):
        send(api, PASSED, label=str(number))
    assert [int(stored.report.label) for stored in project.test_reports.all()] == list(range(21, 1, -1))


def test_a_malformed_report_is_refused_with_its_place(api):
    answer = send(api, PASSED | {"status": "green"})
    assert answer.status_code == 400
    assert "results[0].status" in answer.json()["detail"]


def test_a_case_from_an_altered_value_refuses_that_value(project, api):
    [incident] = arrive(project, *wrong_refunds(1))
    assert make_case(api, incident).json()["bad_run"]["status"] == "failed"
    assert make_case(api, incident).json() == make_case(api, incident).json()
    case = project.test_cases.get().case
    assert case.input == "Price order R-7731"
    assert list(case.faults('{"result": {"amount": 842.50}}'))
    assert list(case.faults('{"amount": 8425}'))
    assert not list(case.faults('{"amount": 84.25}'))


def test_a_case_from_a_failed_precondition_tests_the_producer(project, api):
    enact(project, worker="payer", obligation=None, precondition={"schema": QUOTE})
    planner = agent("planner", task="Refund R-7", output="Done.", zero_ns=recently(), ms=3000)
    quote = agent("pricing", planner, at=100, ms=100, task={"order": "R-7"}, output={"amount": -48.5})
    lookup = tool("get_order", quote, result={"amount": -48.5}, ms=10)
    payment = agent("payer", planner, at=900, ms=100, task={"amount": -48.5}, output="Paid.")
    [incident] = arrive(project, planner, quote, lookup, payment)
    assert make_case(api, incident).json()["worker"] == "pricing"
    case = project.test_cases.get().case
    assert list(case.faults('{"amount": -1}'))
    assert not list(case.faults('{"amount": 48.5}'))


def test_a_fault_that_no_reply_shows_makes_a_case_for_traces(project, member):
    enact(project, evidence=[{"tool": "get_order"}])
    [incident] = arrive(project, *quote_run(called=False, zero_ns=recently()))
    path = f"{incident.get_absolute_url()}/test-case"
    assert member(Role.VIEWER).post(path).status_code == 403
    assert "--cases regressions.jsonl" in member(Role.RESPONDER).post(path, {"expected": ""}, follow=True).text
    case = project.test_cases.get().case
    assert (case.contract, case.needs_traces) == ("quote", True)


def test_a_deleted_contracts_reports_do_not_vouch_for_the_next_of_its_id(project, api):
    enact(project)
    enact(project, version=2)
    send(api, PASSED)
    send(api, PASSED, contract_id="other")
    api.delete("/api/v1/contracts/quote")
    enact(project)
    assert standing(api)["suites"]["interface"] == "skipped"
    assert [report.contract_id for report in project.test_reports.all()] == ["other"]


def test_an_upgrade_drops_the_reports_from_before_a_deletion(project, api):
    send(api, PASSED, label="before")
    audit.record("somebody", "deleted contract", "quote", project=project)
    send(api, PASSED, label="after")
    migration = import_module("attribution.contract_tests.migrations.0002_reports_of_deleted_contracts")
    migration.drop_reports_of_deleted_contracts(apps, None)
    assert [stored.report.label for stored in project.test_reports.all()] == ["after"]


@pytest.mark.parametrize("subject", ["trace_ids", "user_id", "conversation_id"])
def test_a_deletion_request_leaves_nothing_of_a_case(project, api, subject):
    span, event = broken(1, attributes={"user.id": "u-1", "session.id": "c-1"})
    case_id = make_case(api, *arrive(project, span, event)).json()["id"]
    send(api, PASSED | {"status": "failed", "case": case_id, "message": "Score it", "detail": "Score it"})
    assert project.test_cases.get().status == "failed"
    assert "Score it" not in project.test_reports.get().document
    assert forget(project.id, ["0" * 32], "u-2", "c-2") == 0
    value = {"trace_ids": [span.trace_id], "user_id": "u-1", "conversation_id": "c-1"}[subject]
    assert forget(project.id, **{subject: value}) == 1
