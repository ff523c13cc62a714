"""One cause pages once, and the timeline says who was paged."""

from datetime import timedelta

import pytest
from django.utils import timezone

from attribution.alerts import announcing, silences
from attribution.drift.models import Series
from attribution.incidents import actions
from attribution.incidents.episodes import UNTOLD, headed_entries
from attribution.incidents.from_drift import follow_drift
from tests.alerts.documented import PAGER_KEY, documented_reply
from tests.support.faults import arrive, broken, healthy, tick

PAGER = f"https://events.pagerduty.com/integration/{PAGER_KEY}/enqueue"


@pytest.fixture
def drift(project):
    def page():
        now = timezone.now()
        found = {"changed_at": now - timedelta(minutes=20), "description": "scorer got faster."}
        names = {"project": project, "environment": "production", "worker": "scorer", "field": "$latency"}
        Series.objects.create(state="drifting", **found, **names).drifts.create(detected_at=now, live=True, **found)
        follow_drift(now)
        project.incidents.update(severity="medium")  # As with a suspect change.
        return project.incidents.get()

    return page


def burn(project):
    """Pages at medium severity."""
    *_, fault = arrive(project, *healthy(150, age=900), *broken(12, age=900))
    assert (fault.severity, bool(fault.paged_at)) == ("medium", True)
    return fault


def page_headings(incident):
    return [heading for heading, entry in headed_entries(incident) if entry.change == "paged"]


def test_a_fault_takes_over_the_page_of_its_drift(project, drift, add_channel, receiver, deliver, member):
    add_channel(receiver.url)
    symptom = drift()
    deliver()
    fault = burn(project)
    announcing.catch_up(timezone.now())
    follow_drift(timezone.now())
    deliver()
    assert list(project.incidents.active()) == [fault]
    assert [sent["event"] for sent in receiver.documents] == ["opened"]
    assert page_headings(symptom) == page_headings(fault) == ["Paged on-call"]
    assert "Nobody was told" not in member().get(symptom.get_absolute_url()).text
    arrive(project, *broken(30))
    deliver()
    actions.resolve(fault, "ana", timezone.now())
    deliver()
    assert [sent["event"] for sent in receiver.documents] == ["opened", "severity_raised", "resolved"]


def test_a_pagers_alert_for_drift_stays_answered_and_closes_with_the_fault(
    project, drift, add_channel, service, deliver
):
    add_channel(PAGER)
    actions.acknowledge(drift(), "ana", timezone.now())
    deliver()
    fault = burn(project)
    deliver()
    [trigger] = service.documents
    assert fault.state == "acknowledged"
    actions.resolve(fault, "ana", timezone.now())
    deliver()
    assert trigger["dedup_key"] in [sent["dedup_key"] for sent in service.documents[1:]]


def test_a_drifts_alert_whose_reply_was_lost_closes_with_the_fault(
    project, drift, add_channel, service, deliver, later
):
    add_channel(PAGER)
    drift()
    service.replies = lambda _: (504, b"")
    deliver()
    service.replies = documented_reply
    actions.resolve(burn(project), "ana", later(minutes=1))
    deliver()
    latest = {sent["dedup_key"]: sent["event_action"] for sent in service.documents}
    assert list(latest.values()) == ["resolve", "resolve"]


def test_a_fault_that_is_more_severe_than_its_drift_pages(project, drift, add_channel, receiver, deliver):
    add_channel(receiver.url)
    drift()
    deliver()
    arrive(project, *broken(6))
    deliver()
    assert [sent["incidents"][0]["severity"] for sent in receiver.documents] == ["medium", "high"]


def test_only_a_page_that_arrived_is_shown_as_paged(project, add_channel, receiver, deliver, member):
    [incident] = arrive(project, *broken(6))
    viewer, url = member(), incident.get_absolute_url()
    for text in (viewer.get(url).text, viewer.get(f"{url}/post-mortem.md").text):
        assert UNTOLD in text
        assert "Paged" not in text
    actions.resolve(incident, "ana", timezone.now())
    add_channel(receiver.url)
    arrive(project, *broken(6, age=0))
    tick(30)
    assert page_headings(incident) == [UNTOLD, "Page not delivered yet"]
    incident.deliveries.update(due_at=timezone.now())
    deliver()
    assert page_headings(incident) == [UNTOLD, "Paged on-call"]


def pager_alerts(service):
    return list({sent["dedup_key"]: sent["event_action"] for sent in service.documents}.values()).count("trigger")


@pytest.mark.parametrize("is_held", [False, True])
@pytest.mark.parametrize("fault_contracts", ["", "another"], ids=["routed", "not routed"])
def test_a_pager_keeps_one_alert_when_drift_merges_into_a_more_severe_fault(
    fault_contracts, is_held, project, drift, add_channel, service, deliver, later
):
    rule = project.alert_rules.create(name="wake")
    rule.channels.add(add_channel(PAGER))
    if is_held:
        project.silences.create(reason="Deploy", ends_at=timezone.now() + timedelta(hours=1))
    drift()
    deliver()
    project.alert_rules.update(contract=fault_contracts)
    _, fault = arrive(project, *broken(6))
    follow_drift(timezone.now())
    silences.release(later(hours=2))
    deliver()
    assert (list(project.incidents.active()), pager_alerts(service)) == ([fault], 1)
    actions.resolve(fault, "ana", timezone.now())
    deliver()
    assert pager_alerts(service) == 0


def test_a_held_page_is_not_passed_to_a_fault_that_is_answered(project, drift, add_channel, service, deliver, later):
    project.alert_rules.create(name="wake").channels.add(add_channel(PAGER))
    project.silences.create(reason="Deploy", ends_at=timezone.now() + timedelta(hours=1))
    drift()
    _, fault = arrive(project, *broken(6))
    actions.acknowledge(fault, "ana", timezone.now())
    follow_drift(timezone.now())
    silences.release(later(hours=2))
    deliver()
    assert service.requests == []


def test_drift_does_not_merge_into_a_fault_that_has_ended(project, drift, add_channel, service, deliver):
    add_channel(PAGER)
    symptom = drift()
    actions.resolve(arrive(project, *broken(6))[1], "ana", timezone.now())
    follow_drift(timezone.now())
    deliver()
    assert (list(project.incidents.active()), pager_alerts(service)) == ([symptom], 1)
