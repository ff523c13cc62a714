from datetime import timedelta

import pytest
from django.utils import timezone

from attribution.alerts.encryption import Address, seal
from attribution.analysis.investigation.dialogue import ModelError
from attribution.analysis.model import Message
from attribution.incidents.from_runs import follow
from attribution.investigations import budget, runner
from attribution.investigations.models import Investigator, State, Trigger
from attribution.investigations.project_model import ask_model
from attribution.investigations.queueing import tidy, try_again_now
from attribution.investigations.runner import MOST_ATTEMPTS, work_through
from attribution.investigations.triggers import find_work
from attribution.runs.digest import digest_waiting
from tests.support.faults import outcome, turn
from tests.support.investigated import FINDING, reply
from tests.support.merges import unmerged
from tests.support.spans import event, link, tool
from tests.support.storing import store


def run_jobs(project, rounds=1):
    for _ in range(rounds):
        digest_waiting()
        find_work(timezone.now())
        work_through(project.id)


def complain(api, chat, **more):
    api.post("/api/v1/outcomes", {"trace_id": chat.last.trace_id, "verdict": "bad", **more}, "application/json")


def ask(api, project, chat):
    api.post(f"{chat.path}/investigation")
    work_through(project.id)
    return api.get(f"{chat.path}/investigation").json()


def stored(api, chat):
    events = api.get(f"/api/v1/traces/{chat.first.trace_id}").json()["events"]
    return [found["attributes"] for found in events if found["name"] == "run.finding"]


def test_with_no_model_nothing_is_asked_for(api, project, chat):
    complain(api, chat)
    run_jobs(project)
    assert api.post(f"{chat.path}/investigation").status_code == 400
    assert not project.investigations.exists()


def test_a_complaint_is_investigated_once_for_each_case(api, project, chat, model):
    run_jobs(project)
    assert not model.requests
    complain(api, chat)
    run_jobs(project, 3)
    assert api.post(f"{chat.path}/investigation").status_code == 200
    assert (len(model.requests), budget.spent_today(project.id)) == (1, 1000)
    assert [(found["source"], found["quote"]) for found in stored(api, chat)] == [("judge-1", "renew_loan")]
    complain(api, chat, note="It was reserved.")
    run_jobs(project, 3)
    assert len(model.requests) == 2
    assert b"It was reserved." in model.requests[1].body


def test_a_new_incidents_typical_runs_are_investigated(project, stored_chat, model):
    for chat in [stored_chat() for _ in range(5)]:
        report = {"contract_id": "desk", "worker_id": "librarian", "violation_type": "obligation_fail"}
        store(project, event("contract.violation", chat.last, report))
    follow(timezone.now())
    run_jobs(project, 2)
    assert list(project.investigations.values_list("trigger", "state")) == [(Trigger.INCIDENT, State.DONE)] * 3


def test_criteria_are_estimated_from_the_sample_alone(api, member, project, stored_chat, model):
    contract = {"id": "desk", "version": 1, "worker": "librarian", "criteria": ["Renews nothing that is reserved"]}
    api.post("/api/v1/contracts", contract | {"effective_from": "2020-01-01"}, "application/json")
    model.said = [reply(criteria={"C1": "kept"})]
    ask(api, project, chat := stored_chat())
    assert "Not judged" in member().get("/p/shop/health").text
    project.investigations.all().delete()
    Investigator.objects.create(project=project, sample_percent=100)
    model.said = [reply(FINDING | {"criterion": "C1"}, criteria={"C1": "kept"})]
    run_jobs(project, 3)
    assert sorted(project.judgements.values_list("kept", flat=True)) == [False, True]
    assert {chat.first.trace_id, chat.last.trace_id} == set(project.judgements.values_list("run_id", flat=True))
    for page in ("/p/shop/health", "/p/shop/contracts/desk"):
        assert "9% to 91%" in member().get(page).text


def test_the_sample_leaves_half_of_the_budget_to_people(api, project, chat, model):
    Investigator.objects.create(project=project, sample_percent=100, daily_tokens=50_000)
    budget.book(project.id, "judge-1", "sample", (20_000, 0), 50_000)
    run_jobs(project)
    assert not model.requests
    assert ask(api, project, chat)["state"] == "done"


def test_what_is_over_budget_waits_for_the_next_day(api, member, project, chat, model):
    Investigator.objects.create(project=project, daily_tokens=50_000)
    budget.book(project.id, "judge-1", "request", (40_000, 0), 50_000)
    assert ask(api, project, chat)["state"] == "waiting"
    assert project.investigations.get().due_at == budget.renewal()
    assert "budget is used up" in member().get(chat.page).text
    with pytest.raises(ModelError, match="budget"):
        ask_model(project, [Message("user", "Hello")], "drafting")
    assert not model.requests
    tidy(timezone.now() + timedelta(days=3))
    assert project.investigations.get().state == State.FAILED


def test_throttling_loses_nothing_and_repeats_no_paid_call(api, project, chat, model):
    model.said, model.statuses = ['{"read": [1]}', reply(FINDING)], [200, 429]
    assert "throttling" in ask(api, project, chat)["problem"]
    work_through(project.id)
    assert len(model.requests) == 2
    try_again_now(project)
    work_through(project.id)
    assert [len(asked["messages"]) for asked in model.documents] == [2, 4, 4]
    assert (len(stored(api, chat)), budget.spent_today(project.id)) == (1, 2000)
    assert project.investigations.get().replies == []


def test_a_worker_that_died_after_the_answer_is_not_paid_for_again(api, project, chat, model, monkeypatch):
    def die(*_):
        raise SystemExit

    with monkeypatch.context() as patched, pytest.raises(SystemExit):  # noqa: PT012
        patched.setattr(runner, "store_findings", die)
        ask(api, project, chat)
    work_through(project.id)
    assert (len(model.requests), len(stored(api, chat))) == (1, 1)


def test_a_service_that_stays_down_is_given_up_and_can_be_asked_again(api, project, chat, model):
    model.statuses = [503] * MOST_ATTEMPTS
    complain(api, chat)
    for _ in range(MOST_ATTEMPTS + 2):
        try_again_now(project)
        run_jobs(project)
    assert (project.investigations.get().state, len(model.requests)) == (State.FAILED, MOST_ATTEMPTS)
    assert budget.spent_today(project.id) == 0
    assert ask(api, project, chat)["findings"] == 1


@pytest.mark.parametrize(
    ("said", "shown"),
    [("A purple cow did it.", "other than findings"), (reply(FINDING | {"quote": "purple cow"}), "thrown away")],
)
def test_babble_is_dropped_and_the_page_says_so(api, member, project, chat, model, said, shown):
    model.said = [said]
    ask(api, project, chat)
    page = member().get(chat.page).text
    assert (shown in page, "purple" in page, stored(api, chat)) == (True, False, [])


def test_a_projects_own_address_is_guarded_at_each_call(api, project, chat, model, settings):
    Investigator.objects.create(project=project, model="own", sealed=seal(Address(model.url)))
    assert "BACKTRAIL_OUTBOUND_ALLOW" in ask(api, project, chat)["problem"]
    assert (model.requests, budget.spent_today(project.id)) == ([], 0)
    settings.OUTBOUND_ALLOW = ["127.0.0.1"]
    assert ask(api, project, chat)["model"] == "own"
    assert "the-key" not in str(model.requests[0].headers)


@pytest.mark.parametrize("stored_fields", [{"enabled": False}, {"model": "own", "sealed": "under another key"}])
def test_the_operators_model_is_no_fallback(api, project, chat, model, stored_fields):
    Investigator.objects.create(project=project, **stored_fields)
    complain(api, chat)
    run_jobs(project)
    assert not model.requests


def test_a_guards_criterion_is_judged_and_its_breaches_join_the_incident(api, project, stored_chat, model):
    store(project, event("run.outcome", stored_chat().last, {"verdict": "bad", "note": "It was reserved."}))
    follow(timezone.now())
    url = f"/api/v1/incidents/{project.incidents.get().pk}"
    guard = api.get(f"{url}/guards/proposals").json()["results"][-1]["guard"]
    assert "It was reserved." in guard["criterion"]
    api.post(f"{url}/guards", guard, "application/json")
    model.said = [reply(FINDING | {"criterion": "C1"})]
    ask(api, project, later := stored_chat())
    store(project)
    assert any(guard["criterion"].encode() in request.body for request in model.requests)
    assert later.first.trace_id in {run["run_id"] for run in api.get(f"{url}/runs").json()["results"]}


def test_a_run_that_has_merged_into_another_is_not_investigated_by_itself(project, model, clickhouse):
    first, second = turn(age=6), turn(age=5)
    handoff = tool("notify", second, ms=0.5, attributes={"upstream_trace_id": first.trace_id})
    handoff.links = [link(first)]
    with unmerged(clickhouse, "runs"):
        store(project, first, second, outcome(second))
        store(project, handoff)
        find_work(timezone.now())
    assert list(project.investigations.values_list("run_id", flat=True)) == [first.trace_id]
