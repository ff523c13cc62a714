import re

import pytest
from django.utils import timezone

from attribution.api.openapi import openapi_document
from attribution.incidents.models import Incident
from tests.support.storing import store
from tests.support.traffic import QUOTE, priced


def test_a_misspelt_filter_is_refused_with_the_right_spelling(api):
    answer = api.get("/api/v1/runs", {"verdicts": "attributed", "limit": 5})
    assert answer.status_code == 400
    assert answer.json()["detail"] == "verdicts: This request takes no such parameter. Did you mean verdict?"


def test_a_second_value_is_not_dropped(api):
    assert "takes one value" in api.get("/api/v1/runs?user=ann&user=bob").json()["detail"]


@pytest.mark.parametrize("path", ["runs", "violations", "incidents"])
def test_a_filter_is_the_same_under_each_of_its_names(api, path):
    assert api.get(f"/api/v1/{path}?worker=a&agent=a&worker_id=a").status_code == 200
    assert api.get(f"/api/v1/{path}?worker=a&agent=b").json()["errors"][0]["field"] == "worker"


def test_lists_are_narrowed_by_worker_and_environment(api, project):
    assert api.post("/api/v1/contracts", QUOTE, "application/json").status_code == 201
    broken = priced(-1, env="staging")
    store(project, *broken)
    own = f"violations?trace_id={broken[0].trace_id}"

    def found(path, query):
        return len(api.get(f"/api/v1/{path}{'&' if '?' in path else '?'}{query}").json()["results"])

    for path in ("violations", own, "conversations", "review-queue", "health", "contracts", "contract-tests"):
        assert (found(path, f"worker={QUOTE['worker']}"), found(path, "worker=nobody")) == (1, 0), path
    for path in ("violations", own, "conversations", "review-queue"):
        assert (found(path, "env=staging"), found(path, "env=production")) == (1, 0), path


def test_either_name_for_the_environment_narrows_a_list(api, project):
    times = dict.fromkeys(("first_seen_at", "last_seen_at", "opened_at", "began_at"), timezone.now())
    for key, environment in enumerate(("production", "staging")):
        Incident.objects.create(project=project, key=key, environment=environment, **times)
    for name in ("env", "environment"):
        found = api.get("/api/v1/incidents", {name: "staging"}).json()["results"]
        assert [incident["environment"] for incident in found] == ["staging"]


def test_every_operation_refuses_what_it_does_not_declare(api):
    for path, operations in openapi_document()["paths"].items():
        address = re.sub(r"{\w+}", "1", path.replace("{report_id}", "00000000-0000-0000-0000-000000000001"))
        for method in operations:
            assert "colour" in api.generic(method.upper(), f"{address}?colour=red").text, (method, path)


@pytest.mark.parametrize("query", ["runs?user=", "runs?conversation=%20", "violations?trace_id="])
def test_an_empty_id_does_not_widen_the_answer(api, query):
    assert api.get(f"/api/v1/{query}").json()["errors"][0]["message"] == "It is empty. Give a value, or leave it out."


def test_other_empty_filters_are_left_out(api):
    assert api.get("/api/v1/runs?env=&worker=&q=").status_code == 200


@pytest.mark.parametrize("path", ["/api/v1/runs", "/mcp"])
def test_too_many_parameters_get_the_error_of_the_api(api, path):
    answer = api.get(f"{path}?{'&'.join(['user=a'] * 1001)}")
    assert (answer.status_code, answer.json()["detail"]) == (400, "The request has more than 1,000 parameters.")


def test_a_crash_is_json_for_a_program_and_a_page_for_a_person(api, member, project, monkeypatch):
    monkeypatch.setattr("attribution.runs.queries.run_filter.RunFilter.from_query", None)
    person = member()
    api.raise_request_exception = person.raise_request_exception = False
    assert api.get("/api/v1/runs").json() == {"detail": "The request failed; the server's log says why."}
    assert "<html" in person.get("/p/shop/runs").text
