"""What responders said and did stays true, whatever follows."""

import time
from datetime import timedelta

import pytest
from django.utils import timezone

from attribution.alerts.escaping import inert
from attribution.alerts.messages import Message
from attribution.alerts.models import Channel, Delivery
from attribution.incidents import actions, charts
from attribution.incidents.queries.incident_rows import IncidentRows
from attribution.web.timerange import TimeRange
from tests.support.faults import announcements, arrive, broken, healthy, tick
from tests.support.spans import agent


def test_a_second_responders_note_is_kept_once(project):
    [incident] = arrive(project, *broken(1))
    for actor, note in [("ana", "Rolled back"), ("ana", "Rolled back"), *[("bo", "Cache flushed")] * 2, ("cy", "")]:
        actions.resolve(incident, actor, timezone.now(), note)
    said = incident.entries.exclude(actor="").values_list("change", "actor", "text")
    assert list(said) == [("resolved", "ana", "Rolled back"), ("commented", "bo", "Cache flushed")]


def test_a_mistyped_fix_is_refused_with_the_versions_seen(project, member, api):
    [incident] = arrive(project, *broken(1, model="quote-v3", age=60), *healthy(1, model="quote-v4"))
    responder, url, fix = member(), incident.get_absolute_url(), {"dimension": "model_version"}
    assert 'value="quote-v4"' in responder.get(f"{url}/versions").text
    refusal = api.post(f"/api/v1/incidents/{incident.pk}/resolve", fix | {"version": "v4"}, "application/json")
    assert (refusal.status_code, "Did you mean model version quote-v4?" in refusal.text) == (400, True)
    unseen = fix | {"version": "qoute-v4"}
    assert "Seen: quote-v4, quote-v3." in responder.post(f"{url}/resolve", unseen, follow=True).text
    assert project.incidents.get().is_active
    responder.post(f"{url}/resolve", unseen | {"upcoming": "on"})
    assert arrive(project, *broken(1, model="quote-v3", age=0))[0].state == "resolved"
    assert arrive(project, *broken(1, model="quote-v4", age=0))[0].state == "regressed"


@pytest.mark.parametrize(("deployed", "told"), [("m2", []), ("other", ["paged"])])
def test_a_fix_that_no_run_uses_excuses_faults_for_an_hour_only(project, deployed, told):
    [incident] = arrive(project, *broken(6, age=30))
    actions.resolve(incident, "ana", timezone.now() - timedelta(hours=2), "", "model_version", "m2")
    arrive(project, *broken(6), *healthy(1, model=deployed))
    tick()
    assert announcements(incident)[2:] == told


def test_a_regression_counts_its_own_runs_and_keeps_the_first_response(project, member):
    [incident] = arrive(project, *broken(20))
    actions.acknowledge(incident, "ana", incident.paged_at + timedelta(minutes=2))
    actions.resolve(incident, "ana", timezone.now())
    [incident] = arrive(project, *broken(6, age=0))
    delivery = Delivery(incident=incident, event="regressed")
    alert = Message(Channel(project=project), [delivery]).text(inert)
    assert all(part in alert for part in ("6 runs, since", "(26 in all", "Last time: Acknowledged by ana"))
    viewer = member()
    draft = viewer.get(f"{incident.get_absolute_url()}/post-mortem.md").text
    assert f"| Began | {incident.first_seen_at:%Y-%m-%d %H:%M:%S}" in draft
    assert "| Runs affected | 26 |\n| Runs since it came back | 6 |" in draft
    assert "| Time to acknowledge | 2 min, then none |" in draft
    assert "acknowledged in 2 min by ana" in viewer.get(incident.get_absolute_url()).text
    until = (timezone.now() + timedelta(hours=1)).isoformat()
    inbox = viewer.get("/p/shop/incidents", {"from": incident.first_seen_at.isoformat(), "to": until})
    assert inbox.context["to_acknowledge"] == (120, 1)


def test_a_merged_incidents_rate_is_of_the_runs_of_all_its_workers(project):
    arrive(project, *broken(1, age=30))
    target, other = arrive(project, *broken(3, "search", age=30), *healthy(4, "search", age=30), *healthy(9, "idle"))
    actions.merge(other, "ana", timezone.now(), target)
    chosen, during = IncidentRows.of(target), charts.span_of(target, timezone.now())
    assert [sum(charts.by_bucket(chosen, during, of)) for of in ("incident", "population")] == [4, 8]
    assert "Share of runs" in str(charts.rate_chart(target, chosen, during, ""))


def test_after_a_fix_the_chart_shows_no_fault_only_where_runs_were_checked(project):
    [incident] = arrive(project, *broken(2, age=5 * 3600), *healthy(2, age=5 * 3600))
    actions.resolve(incident, "ana", timezone.now() - timedelta(hours=4))
    no_content = agent("scorer", zero_ns=time.time_ns() - 3600 * 10**9)
    no_content.resource = {"deployment.environment.name": "production"}
    [incident] = arrive(project, *healthy(3, age=3 * 3600), no_content)
    during = TimeRange(incident.began_at, timezone.now())
    shares = charts.rate_chart(incident, IncidentRows.of(incident), during, "").spec["data"][1]["y"]
    assert [share for share in shares if share is not None] == [0.5, 0]
