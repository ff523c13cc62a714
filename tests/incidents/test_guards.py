import time
from random import Random

import pytest
from django.utils import timezone

from attribution.incidents import charts
from attribution.incidents.queries.incident_rows import IncidentRows
from attribution.projects.models import Role
from attribution.runs.digest import digest_waiting
from attribution.runs.loading import load_analysis
from attribution.web.timerange import TimeRange
from tests.support.faults import announcements, arrive, outcome, tick
from tests.support.spans import agent, llm, new_span_id, tool

YES = ["Good news, your order is eligible for a refund.", "Certainly, it is eligible for a full refund."]
NO = "I am sorry, clearance goods are not eligible for a refund."
PROMISE = {
    "form": "invariant",
    "worker": "support",
    "when": 'last("get_order").result.line == "clearance"',
    "says": "eligible for a refund",
}
CHOICE = Random(5)


def reply(answer, *calls, age, conversation=None):
    about = {"gen_ai.conversation.id": conversation or new_span_id()}
    start = time.time_ns() - int(age * 1e9)
    turn = agent("support", task="Can I get a refund?", output=answer, zero_ns=start, ms=1, attributes=about)
    made = [
        tool(name, turn, arguments=given, result=result, at=0.1 * place, ms=0.05)
        for place, (name, given, result) in enumerate(calls)
    ]
    return [turn, *made, llm(turn, output=answer, at=0.8, ms=0.1)]


def chats(count, line, answer=None, verdict=None, *, age=0):
    items = []
    for _ in range(count):
        order = "get_order", {"order_id": new_span_id()}, {"line": line, "paid_by": CHOICE.choice(["card", "cash"])}
        spans = reply(answer or CHOICE.choice(YES), order, age=age)
        items += [*spans, *([outcome(spans[0], verdict)] if verdict else [])]
    return items


def digest(project):
    digest_waiting()
    tick(20)
    return project.incidents.active().first()


@pytest.fixture
def incident(project):
    before = chats(12, "clearance", NO, age=9000) + chats(25, "regular", verdict="good", age=9000)
    [found] = arrive(
        project, *before, *chats(18, "clearance", verdict="bad", age=3000), *chats(17, "clearance", age=3000)
    )
    return found


def test_a_complaint_becomes_a_guard_that_reopens_its_incident_with_no_more_feedback(project, api, member, incident):
    url = f"/api/v1/incidents/{incident.pk}"
    assert (incident.source, incident.run_count) == ("outcome", 18)

    def fix():
        return api.get(url).json()["fix"]

    best = api.get(f"{url}/guards/proposals").json()["results"][0]
    assert (best["guard"]["when"], best["guard"]["says"]) == (PROMISE["when"], PROMISE["says"])
    caught = {group: (catch["matched"], catch["tried"]) for group, catch in best["groups"].items()}
    assert caught == {"incident": (18, 18), "unjudged": (17, 29), "other_bad": (0, 0), "good": (0, 25)}
    assert api.post(f"{url}/guards", best["guard"], "application/json").status_code == 201
    incident = digest(project)
    assert (incident.run_count, incident.bad_count) == (35, 18)

    api.post(f"{url}/resolve", {}, "application/json")
    arrive(project, *chats(20, "regular"))
    assert [fix()[key] for key in ("answer", "runs", "checked")] == ["unknown", 20, 0]
    arrive(project, *chats(4, "clearance", NO))
    assert [fix()[key] for key in ("answer", "checked", "needed")] == ["too_early", 4, 10]
    arrive(project, *chats(6, "clearance", NO))
    assert fix()["answer"] == "fixed"

    again = chats(29, "clearance", "Yes, for a refund this one is fully eligible.")
    [incident] = arrive(project, *again)
    assert (incident.state, incident.run_count, incident.severity) == ("regressed", 64, "high")
    assert announcements(incident)[-2:] == ["resolved", "paged"]
    assert [fix()[key] for key in ("answer", "runs", "checked", "matched")] == ["back", 59, 39, 29]
    assert "29 of 39 checked runs" in member().get(incident.get_absolute_url()).text
    assert load_analysis(project, again[0].trace_id).chain.verdict == "attributed"


def test_without_a_guard_unjudged_runs_are_never_shown_as_healthy(project, api, member, incident):
    api.post(f"/api/v1/incidents/{incident.pk}/resolve", {}, "application/json")
    [incident] = arrive(project, *chats(29, "clearance"))
    assert "No run since it was resolved could be checked" in member().get(incident.get_absolute_url()).text
    during = TimeRange(incident.began_at, timezone.now())
    shares = charts.rate_chart(incident, IncidentRows.of(incident), during, "").spec["data"][1]["y"]
    assert [share for share in shares if share is not None] == [pytest.approx(18 / 35)]

    api.post(f"/api/v1/incidents/{incident.pk}/guards", PROMISE, "application/json")
    assert digest(project).state == "regressed"


def test_a_guard_is_tried_saved_and_removed_on_the_page(project, member, incident):
    browser, url = member(Role.RESPONDER), f"{incident.get_absolute_url()}/guards"
    assert "Find more like this" in browser.get(url).text
    assert "18 of 18" in browser.get(f"{url}/proposed").text
    assert "25 of 25" in browser.post(f"{url}/try", PROMISE | {"when": ""}).text
    refused = browser.post(f"{url}/add", PROMISE | {"when": "order.line == <b>"})
    assert (refused.status_code, "order.line == &lt;b&gt;" in refused.text) == (400, True)
    assert "needs a model" in browser.post(f"{url}/try", PROMISE | {"form": "criterion", "criterion": "Kind"}).text
    assert member(Role.VIEWER).post(f"{url}/add", PROMISE).status_code == 403
    for _ in range(2):
        browser.post(f"{url}/add", PROMISE)
    assert digest(project).run_count == 35
    browser.post(f"{url}/{incident.saved_guards.get().pk}/remove")
    assert digest(project).run_count == 18


def test_a_skipped_look_up_is_proposed_as_a_conduct_clause(project, api):
    def refund(verdict, same_order):
        order, chat = {"order_id": new_span_id()}, new_span_id()
        looked_up = "get_order", order if same_order else {"order_id": "another"}, {"line": "regular"}
        spans = reply("Found it.", looked_up, age=60, conversation=chat)
        spans += reply("It is on its way.", ("refund", order, {"state": "queued"}), age=50, conversation=chat)
        last = reply("You are welcome.", age=40, conversation=chat)
        return [*spans, *last, outcome(last[0], verdict)]

    items = [item for verdict in ["bad"] * 4 + ["good"] * 8 for item in refund(verdict, verdict == "good")]
    [incident] = arrive(project, *items)
    url = f"/api/v1/incidents/{incident.pk}/guards"
    best = api.get(f"{url}/proposals").json()["results"][0]["guard"]
    assert (best["tool"], best["require"]) == ("refund", 'last("get_order", order_id=args.order_id) != null')
    api.post(url, best, "application/json")
    assert digest(project).bad_count == 4
    assert project.incidents.count() == 1
