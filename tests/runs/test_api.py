import time

import pytest
from django.urls import reverse

from attribution.runs.judgements import record_review
from attribution.runs.loading import load_analysis
from attribution.runs.queries.figures import reviews_by_author
from attribution.trace_store import writer
from ingest.otlp import PROTOBUF, encode_traces
from ingest.store.errors import QueryTooLarge
from tests.support.spans import agent, llm, new_trace_id, records, span
from tests.support.storing import ALL_TIME, store


def post(api, path, document):
    return api.post(f"/api/v1/{path}", document, content_type="application/json")


@pytest.fixture
def broken(project, api):
    """A planner's run in which `scorer` broke its contract."""
    planner = agent("planner", task="Rate it", output="Rated", zero_ns=time.time_ns() - 10**11)
    decision = llm(planner, at=1, calls=[("scorer", {})], tokens=(30, 4))
    scorer = agent("scorer", planner, at=200, output={"score": 7})
    writer().write(project.id, records(planner, decision, scorer))
    report = {"contract_id": "range", "worker_id": "scorer", "violation_type": "obligation_fail"}
    post(api, "violations", report | {"upstream_trace_id": planner.trace_id})
    return planner, decision, scorer


def test_the_chain_reflects_what_is_not_digested_yet(api, broken):
    planner, decision, scorer = broken
    assert api.get("/api/v1/status").json()["pending"] == 1
    chain = api.get(f"/api/v1/runs/{planner.trace_id.upper()}/chain").json()
    assert chain["verdict"] == "attributed"
    assert (chain["suspects"][0]["span_id"], chain["suspects"][0]["decision_span_id"]) == (
        scorer.span_id,
        decision.span_id,
    )
    assert api.get(f"/api/v1/runs/{planner.trace_id}").json()["input_tokens"] == 30


def test_lists_show_digested_runs_and_violations(project, api, broken):
    store(project)
    status = api.get("/api/v1/status").json()
    assert (status["spans"], status["pending"]) == (3, 0)
    (run,) = api.get("/api/v1/runs?violation=obligation_fail&contract=range").json()["results"]
    assert (run["run_id"], run["root_agent"]) == (broken[0].trace_id, "scorer")
    listed = api.get("/api/v1/violations?worker_id=scorer").json()
    assert listed == api.get(f"/api/v1/violations?trace_id={broken[0].trace_id}").json()
    assert [violation["contract_id"] for violation in listed["results"]] == ["range"]
    assert api.get("/api/v1/violations?worker_id=planner").json()["results"] == []


def test_a_trace_warns_of_a_missing_parent(project, api):
    orphan = span("step", span("never sent"))
    store(project, orphan)
    (shown,) = api.get(f"/api/v1/traces/{orphan.trace_id}").json()["spans"]
    assert "parent" in shown["warnings"][0]


@pytest.mark.parametrize("path", ["traces/{}", "runs/{}", "runs/{}/chain"])
def test_unknown_and_foreign_traces_are_not_found(api, make_project, path):
    foreign = agent("worker")
    store(make_project("other"), foreign)
    for trace_id in (new_trace_id(), foreign.trace_id, "not-an-id"):
        assert api.get("/api/v1/" + path.format(trace_id)).status_code == 404


def test_the_latest_outcome_counts(project, api):
    run = agent("worker", output="done")
    for verdict in ("good", "bad"):
        assert post(api, "outcomes", {"trace_id": run.trace_id, "verdict": verdict}).status_code == 201
    store(project, run)
    assert [found["run_id"] for found in api.get("/api/v1/runs?outcome=bad").json()["results"]] == [run.trace_id]


def test_bad_input_is_refused_by_field(api):
    reply = post(api, "outcomes", {"trace_id": "12", "verdict": "meh"})
    assert (reply.status_code, [error["field"] for error in reply.json()["errors"]]) == (400, ["trace_id", "verdict"])
    assert api.get("/api/v1/runs?since=yesterday").json()["errors"][0]["field"] == "since"


def test_a_correction_replaces_the_root_and_counts_against_the_analysis(project, broken):
    trace_id = broken[0].trace_id
    analysis = load_analysis(project, trace_id)
    record_review(project, analysis, analysis.chain.suspects[0].turn, "responder")
    store(project)
    assert reviews_by_author(project.id, ALL_TIME) == {"": (1, 1)}
    for _ in range(2):
        analysis = load_analysis(project, trace_id)
        record_review(project, analysis, analysis.run.turns[0], "responder")
    store(project)
    assert reviews_by_author(project.id, ALL_TIME) == {"": (0, 1)}
    assert load_analysis(project, trace_id).chain.suspects[0].turn.agent == "planner"


def test_a_project_that_drops_content_is_not_told_to_record_it(project, api, member):
    member().post(reverse("sources:masking", args=[project.slug]), {"drop_content": "on"})
    run = agent("worker", task="Rate it", output="Rated")
    api.post("/v1/traces", encode_traces([run, llm(run, output="Rated")]), content_type=PROTOBUF)
    chain = api.get(f"/api/v1/runs/{run.trace_id}/chain").json()
    assert chain["verdict"] == "undetermined"
    assert "this project drops it" in chain["conclusion"]


def test_a_listed_violation_names_its_run(project, api, broken):
    store(project)
    for query in ("", f"trace_id={broken[0].trace_id}"):
        assert [found["run_id"] for found in api.get(f"/api/v1/violations?{query}").json()["results"]] == [
            broken[0].trace_id
        ]


@pytest.mark.parametrize(("period", "count"), [("since=2020", 1), ("since=2100", 0), ("until=2020", 0)])
def test_the_violations_of_one_run_keep_to_a_given_period(api, broken, period, count):
    address = f"/api/v1/violations?trace_id={broken[0].trace_id}&{period}-01-01T00:00:00Z"
    assert len(api.get(address).json()["results"]) == count


def test_an_outcome_says_what_of_it_was_not_stored(api):
    sent = {"trace_id": new_trace_id(), "verdict": "bad", "note": "Too dear"}
    assert "warning" not in post(api, "outcomes", sent).json()
    assert post(api, "outcomes", sent | {"comment": "Late"}).json()["warning"] == "Not stored: comment."
    api.patch("/api/v1/masking", {"drop_content": True}, "application/json")
    answer = post(api, "outcomes", sent).json()
    assert (answer["note"], answer["warning"]) == ("", "Not stored: note.")


def test_a_query_that_is_too_large_is_not_called_an_outage(api, monkeypatch):
    def too_large(*_, **__):
        raise QueryTooLarge

    monkeypatch.setattr("attribution.runs.api.runs.list_runs", too_large)
    assert "Narrow the time range" in api.get("/api/v1/runs").json()["detail"]
