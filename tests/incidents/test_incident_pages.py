import csv

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from attribution.incidents import actions
from attribution.incidents.conditions import Condition, open_condition
from attribution.incidents.models import Severity, Suppression
from attribution.incidents.owners import set_profile
from attribution.incidents.suspect_changes import find_suspect_changes
from attribution.projects import keys
from attribution.projects.models import Role, Scope
from tests.support.faults import arrive, broken, expire, healthy, outcome, report, tick, turn, wrong_refunds
from tests.support.prompts import FILLER

HOSTILE = "<img src=x> [a](http://b.example) | @all"


@pytest.fixture
def responder(member):
    return member(Role.RESPONDER)


@pytest.fixture
def incident(project):
    return arrive(project, *broken(6, attributes={"user.id": "=u-17", "session.id": "c-4"}))[0]


def post(client, incident, action, **fields):
    page = client.post(f"{incident.get_absolute_url()}/{action}", fields, follow=True)
    incident.refresh_from_db()
    return page.text


def test_the_page_names_the_change_the_rollback_and_what_sets_the_runs_apart(project, responder):
    good = [turn(age=age, model="m1", attributes={"region": "us"}) for age in range(300, 100, -2)]
    bad = [turn(age=age, model="m2", attributes={"region": "eu" if age % 3 else "us"}) for age in range(100, 40, -2)]
    [incident] = arrive(project, *good, *bad, *map(report, bad))
    find_suspect_changes()
    incident.refresh_from_db()
    change = incident.explanation.change
    assert (change.old, change.new, change.rollback["model_version"]) == ("m1", "m2", "m1")
    page = responder.get(incident.get_absolute_url()).text
    assert "model m1" in page
    for run in (bad[0], bad[-1]):
        said = responder.get(f"/p/shop/runs/{run.trace_id}/change").context["explanation"]
        assert (said.change, said.began_at) == (change, incident.began_at)
    assert f"/runs/{bad[-1].trace_id}" in page
    found = responder.get(f"{incident.get_absolute_url()}/contrast").context["differences"]
    assert [each.trait[1:] for each in found] == [("scorer's model version", "m2"), ("region", "eu")]


def test_strays_from_long_before_do_not_set_the_bad_runs_apart(project, responder):
    strays = [turn(age=day * 86400, attributes={"region": "closed"}) for day in range(3, 23, 2)]
    bad = [turn(age=age, model="m2") for age in range(100, 40, -3)]
    [incident] = arrive(project, *healthy(60, age=200), *strays, *bad, *map(report, strays + bad))
    found = responder.get(f"{incident.get_absolute_url()}/contrast").context["differences"]
    assert [(each.trait.value, each.bad_share) for each in found] == [("m2", 1)]


def test_a_long_prompt_does_not_set_the_bad_runs_apart(project, responder):
    bad = [turn(age=age, attributes={"gen_ai.tool.definitions": FILLER}) for age in range(100, 40, -3)]
    [incident] = arrive(project, *healthy(60, age=200), *bad, *map(report, bad))
    assert responder.get(f"{incident.get_absolute_url()}/contrast").context["differences"] == []


def test_a_change_is_not_blamed_for_another_fault_of_the_same_worker(project):
    good = [turn(age=age, model="m1") for age in range(300, 100, -2)]
    bad = [turn(age=age, model="m2") for age in range(100, 40, -2)]
    steady = [report(span, "format") for span in (good[20], good[50], good[80], bad[-1])]
    arrive(project, *good, *bad, *map(report, bad), *steady)
    find_suspect_changes()
    blamed = {found.contract: bool(found.explanation.change) for found in project.incidents.all()}
    assert blamed == {"score-range": True, "format": False}


def test_a_responder_takes_an_incident_through_its_life(incident, responder):
    me = User.objects.get()
    post(responder, incident, "assign", assignee=me.pk)
    post(responder, incident, "snooze", length="1 hour")
    assert not incident.project.incidents.unacknowledged().exists()
    post(responder, incident, "snooze")
    post(responder, incident, "acknowledge")
    post(responder, incident, "acknowledge")
    assert "Rolled back" in post(responder, incident, "comment", text="Rolled back")
    post(responder, incident, "resolve", dimension="model_version", version="m2", upcoming="on")
    assert (incident.assignee, incident.fixed_in, incident.replaced_versions) == (
        me,
        "model_version=m2",
        ["model_version=m1"],
    )
    assert "already resolved" in post(responder, incident, "acknowledge")
    inbox = responder.get("/p/shop/incidents?tab=resolved").context
    assert (inbox["to_acknowledge"][1], inbox["to_resolve"][1], list(inbox["page"])) == (1, 1, [incident])
    post(responder, incident, "reopen")
    changes = "opened paged assigned snoozed snooze_ended acknowledged commented resolved reopened"
    assert [entry.change for entry in incident.entries.all()] == changes.split()


def test_bad_input_is_explained_and_changes_nothing(incident, responder, member):
    outsider = User.objects.create_user("outsider")
    for action, fields, message in [
        ("assign", {"assignee": outsider.pk}, "Choose a responder"),
        ("snooze", {"length": "for ever"}, "Snooze for one of"),
        ("merge", {"target": incident.pk}, "Choose another"),
        ("merge", {"target": "9" * 30}, "Choose an incident"),
        ("comment", {"text": " "}, "required"),
        ("resolve", {"version": "m2"}, "which kind of version"),
        ("dismiss", {}, "without a contract"),
    ]:
        assert message in post(responder, incident, action, **fields)
    assert member(Role.VIEWER).post(f"{incident.get_absolute_url()}/resolve").status_code == 403
    assert incident.entries.count() == 2


def test_the_inbox_sorts_by_impact(project, responder):
    costly = broken(2, "billing")
    arrive(project, *healthy(900, "stray"), *broken(7, "stray"), *broken(6, "loud"), *costly, *map(outcome, costly[:2]))
    page = responder.get("/p/shop/incidents").context["page"]
    assert [found.worker for found in page] == ["billing", "loud", "stray"]


def test_the_export_holds_users_and_conversations_as_text(incident, responder):
    text = responder.get(f"{incident.get_absolute_url()}/runs.csv").content.decode("utf-8-sig")
    rows = list(csv.DictReader(text.splitlines()))
    assert [(row["user_id"], row["conversation_id"]) for row in rows] == [("'=u-17", "c-4")] * 6


def test_trace_text_stays_text_on_the_page_and_in_the_post_mortem(project, responder):
    span = turn(HOSTILE)
    [incident] = arrive(project, span, report(span, message=HOSTILE))
    for path in (incident.get_absolute_url(), "/p/shop/incidents", f"/p/shop/runs/{span.trace_id}"):
        assert "<img src=x>" not in responder.get(path).text
    draft = responder.get(f"{incident.get_absolute_url()}/post-mortem.md").text
    assert draft.startswith(r"# Post-mortem: \<img src=x\> \[a\](http\://b.example) \| \@all breaks score-range")
    assert "| Runs affected | 1 |" in draft


def test_the_chain_is_still_drawn_when_the_traces_are_gone(project, responder, clickhouse):
    [incident] = arrive(project, *wrong_refunds(1))
    expire(clickhouse, project)
    page = responder.get(incident.get_absolute_url()).text
    assert [
        text for text in ("Its traces are gone", "<mark>842.5</mark>", "R-7731", "no longer stored") if text not in page
    ] == []


def test_not_a_fault_shows_on_the_run_page_and_is_taken_back_there(project, responder):
    spans = wrong_refunds(1)
    [incident] = arrive(project, *spans)
    run_page = f"/p/shop/runs/{spans[0].trace_id}"
    assert incident.get_absolute_url() in responder.get(run_page).text
    post(responder, incident, "dismiss")
    assert incident.resolution == "not_a_fault"
    assert "counts towards no incident" in responder.get(run_page).text
    undo = f"/p/shop/incidents/suppressions/{Suppression.objects.get().pk}/remove"
    assert responder.post(undo, {"next": run_page}).url == run_page
    tick()
    assert project.incidents.get().state == "open"


def test_a_worker_gets_an_owner_without_a_contract(incident, responder):
    profile = {"worker": "scorer", "owner": "risk", "next": "//elsewhere.example"}
    refused = responder.post("/p/shop/incidents/worker-profile", profile | {"runbook": "javascript:go()"}, follow=True)
    assert "starts with http" in refused.text
    saved = responder.post("/p/shop/incidents/worker-profile", profile | {"runbook": "http://wiki/scorer"})
    incident.refresh_from_db()
    assert (saved.url, incident.owner, incident.runbook) == ("/p/shop/incidents", "risk", "http://wiki/scorer")
    assert incident.get_absolute_url() in responder.get("/p/shop/", follow=True).text


def test_the_api_lists_reads_and_changes_incidents(incident, api, make_project):
    path = f"/api/v1/incidents/{incident.pk}"
    [listed] = api.get("/api/v1/incidents?state=open&contract_id=score-range").json()["results"]
    assert (listed["run_count"], listed["url"]) == (6, incident.url)
    assert api.get("/api/v1/incidents?state=closed").status_code == 400
    first = api.get(f"{path}/runs?limit=4").json()
    assert len({run["run_id"] for run in first["results"] + api.get(first["next"]).json()["results"]}) == 6
    assert api.post(f"{path}/acknowledge", content_type="application/json").json()["state"] == "acknowledged"
    assert api.post(f"{path}/resolve", {"version": "m2"}, "application/json").status_code == 400
    api.post(f"{path}/comments", {"text": "On it"}, "application/json")
    document = api.post(f"{path}/resolve", content_type="application/json").json()
    assert [entry["change"] for entry in document["timeline"]][2:] == ["acknowledged", "commented", "resolved"]
    assert document["evidence"][0]["suspects"][0]["agent"] == "scorer"
    assert api.post(f"{path}/acknowledge", content_type="application/json").status_code == 409
    _, secret = keys.issue(make_project("other"), "theirs", Scope.ADMIN)
    assert Client(headers={"Authorization": f"Bearer {secret}"}).get(path).status_code == 404


def test_the_change_and_the_owner_are_found_under_the_agents_present_spelling(project):
    arrive(project, *broken(1, "Scorer", age=86400))
    set_profile(project.id, "scorer", "risk", "")
    assert project.incidents.get().owner == "risk"
    good = [turn(age=age, model="m1") for age in range(300, 100, -2)]
    bad = [turn(age=age, model="m2") for age in range(100, 40, -2)]
    arrive(project, *good, *bad, *map(report, bad))
    find_suspect_changes()
    incident = project.incidents.get()
    assert (incident.worker, incident.owner, incident.explanation.change.new) == ("Scorer", "risk", "m2")


def test_the_board_of_one_environment_shows_stalled_ingest(incident, responder):
    stall = Condition(incident.project_id, "ingest_silent")
    open_condition(stall, "Ingest has gone silent", "Nothing arrives.", timezone.now(), severity=Severity.CRITICAL)
    assert "Ingest has gone silent" in responder.get(f"{reverse('health:board', args=['shop'])}?env=production").text


def test_the_board_counts_a_regression_from_when_it_began(project, incident, responder):
    actions.resolve(incident, "ana", timezone.now())
    arrive(project, *broken(7, age=0))
    assert ": 7 runs, began" in responder.get(reverse("health:board", args=["shop"])).text


def test_a_surge_is_counted_from_when_it_began_and_earlier_strays_are_named(project, responder):
    [incident] = arrive(project, *broken(1, age=90_000), *broken(1, age=50_000), *broken(20, age=30))
    assert (incident.run_count, incident.current_run_count) == (22, 20)
    page = responder.get(incident.get_absolute_url()).text
    assert all(part in page for part in (">Began<", "20 runs since", "Runs in all"))
    assert ": 20 runs, began" in responder.get(reverse("health:board", args=["shop"])).text
    draft = responder.get(f"{incident.get_absolute_url()}/post-mortem.md").text
    assert "| Runs affected | 22 |\n| Runs since it began | 20 |" in draft
    [incident] = arrive(project, *broken(1))
    assert (incident.run_count, incident.current_run_count) == (23, 21)
