from datetime import timedelta

import pytest
from django.utils import timezone

from attribution.analysis.drift.measures import VIOLATION_RATE
from attribution.drift.evaluation import record_drift
from attribution.drift.models import Drift, Ending, Series
from attribution.incidents import actions
from attribution.incidents.from_drift import follow_drift
from attribution.lineage.queries.samples import Subject
from tests.support.faults import announcements, arrive, broken, report, turn
from tests.support.storing import store


def drift(project, field="score", live=True, hours_ago=1):
    changed_at, description = timezone.now() - timedelta(hours=hours_ago), f"scorer's {field} rose."
    names = {"project": project, "environment": "production", "worker": "scorer", "field": field}
    series = Series.objects.create(state="drifting", changed_at=changed_at, description=description, **names)
    spell = series.drifts.create(changed_at=changed_at, detected_at=timezone.now(), description=description, live=live)
    follow_drift(timezone.now())
    return spell


def test_a_workers_drifting_series_are_one_incident_until_they_end(project, member):
    drift(project)
    drift(project, "confidence")
    incident = project.incidents.get()
    assert "confidence rose" in member().get(incident.get_absolute_url()).text
    Drift.objects.update(ended_at=timezone.now())
    follow_drift(timezone.now())
    assert (incident.title, announcements(incident)) == ("scorer is drifting", ["paged", "resolved"])


def test_drift_found_in_history_pages_nobody(project):
    drift(project, live=False)
    assert announcements(project.incidents.get()) == []


def test_drift_in_the_rate_of_violations_is_left_to_the_error_budget(project):
    drift(project, VIOLATION_RATE)
    assert not project.incidents.exists()


def test_resolved_drift_stays_resolved_until_a_new_change(project):
    drift(project)
    actions.resolve(project.incidents.get(), "ana", timezone.now())
    follow_drift(timezone.now())
    assert project.incidents.get().state == "resolved"
    drift(project, "confidence", hours_ago=0)
    assert project.incidents.get().state == "regressed"


def test_drift_of_a_worker_that_has_paged_is_shown_there_instead(project, member):
    [incident] = arrive(project, *broken(6))
    drift(project)
    assert "score rose" in member().get(incident.get_absolute_url()).text
    actions.resolve(incident, "ana", timezone.now())
    follow_drift(timezone.now())
    assert project.incidents.count() == 1


def test_the_violation_that_records_a_drift_opens_no_second_incident(project):
    span = turn()
    arrive(project, span)
    record_drift(drift(project), Subject(project.id, "scorer", "production"), span.start_ns / 1e9)
    assert [found.source for found in arrive(project, turn())] == ["drift"]
    [proxys] = [found for found in arrive(project, span, report(span, kind="drift_detected")) if found.has_runs]
    assert proxys.contract == "score-range"


@pytest.mark.parametrize("is_followed", [True, False])
def test_drift_waits_for_a_fault_that_came_with_it_so_one_cause_pages_once(project, is_followed):
    (arrive if is_followed else store)(project, *broken(1))
    drift(project, "$latency")
    [incident] = arrive(project, *broken(5))
    follow_drift(timezone.now() + timedelta(hours=1))
    assert (project.incidents.count(), announcements(incident)) == (1, ["paged"])


def test_a_stray_fault_delays_the_page_for_drift_only_briefly(project):
    arrive(project, *broken(1))
    drift(project)
    follow_drift(timezone.now() + timedelta(minutes=6))
    assert announcements(project.incidents.get(source="drift")) == ["paged"]


def test_drift_that_came_first_gives_way_to_its_fault_and_can_page_again(project):
    drift(project, "$latency", hours_ago=0.1)
    _, fault = arrive(project, *broken(6))
    follow_drift(timezone.now())
    assert list(project.incidents.active()) == [fault]
    actions.resolve(fault, "ana", timezone.now())
    drift(project, hours_ago=0)
    follow_drift(timezone.now() + timedelta(minutes=6))
    assert announcements(project.incidents.get(source="drift")) == ["paged", "merged", "paged"]


@pytest.mark.parametrize("resolution", ["accepted", "muted"])
def test_accepted_or_muted_drift_is_closed_as_that_by_its_responder_with_its_finding(project, member, resolution):
    series = drift(project).series
    responder = member()
    if resolution == "muted":
        responder.post(f"{series.get_absolute_url()}/mute", {"muted": "true"})
    else:
        Drift.objects.update(ended_at=timezone.now(), ending=Ending.ACCEPTED, accepted_by="admin-0")
        Series.objects.update(state="learning", description="Learning scorer's score.")
    follow_drift(timezone.now())
    incident = project.incidents.get()
    assert (incident.resolution, incident.entries.last().actor) == (resolution, "admin-0")
    page = responder.get(incident.get_absolute_url())
    assert [spell.description for spell in page.context["ended_drifts"]] == ["scorer's score rose."]
    assert "Recovered" not in page.text


@pytest.mark.parametrize("drift_is_first", [True, False])
def test_a_fault_and_its_drift_page_once_though_they_spell_the_agent_differently(project, drift_is_first):
    if drift_is_first:
        drift(project, hours_ago=0)
        project.incidents.update(severity="high")
    arrive(project, *broken(6, "Scorer"))
    if not drift_is_first:
        drift(project, hours_ago=0)
    assert [(found.source, bool(found.paged_at)) for found in project.incidents.active()] == [("violation", True)]
