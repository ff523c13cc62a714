"""Spellings of one agent's name count as one agent."""

from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.utils import timezone

from attribution.alerts.models import Rule
from attribution.alerts.routing import selects
from attribution.drift.models import Series
from attribution.incidents import actions
from attribution.incidents.from_drift import follow_drift
from attribution.incidents.models import Suppression
from attribution.incidents.owners import Ownership, ownership, set_profile
from attribution.incidents.templatetags.incident_pages import profile_form
from tests.support.faults import announcements, arrive, broken, tick
from tests.support.refunds import refund


def wrong_refund(worker):
    return refund(842.5, worker=worker, age_seconds=20).spans


def test_not_a_fault_holds_for_a_later_spelling_and_is_taken_back_for_all(project, member):
    [incident] = arrive(project, *wrong_refund("pricing"))
    actions.suppress(project.id, "ana", timezone.now(), [("pricing", "amount", incident.kind)])
    spans = wrong_refund("Pricing")
    [incident] = arrive(project, *spans)
    assert (incident.resolution, incident.run_count) == ("not_a_fault", 0)
    assert "counts towards no incident" in member().get(f"/p/shop/runs/{spans[0].trace_id}").text
    actions.suppress(project.id, "ana", timezone.now(), [("Pricing", "amount", incident.kind)])
    only = Suppression.objects.get()
    project.suppressions.create(worker="PRICING", field="amount", kind=incident.kind)
    actions.unsuppress(only, timezone.now())
    tick()
    assert project.incidents.values_list("state", "run_count").get() == ("open", 2)


def test_the_inbox_the_api_and_the_badge_count_all_spellings(project, member, api):
    arrive(project, *broken(1, "Risk-Scorer", "range"), *broken(1, "risk_scorer", "format"), *broken(1, "search"))
    viewer = member()
    inbox = viewer.get("/p/shop/incidents?worker=risk scorer").context
    assert (inbox["tabs"]["unresolved"], inbox["workers"]) == (2, ["risk scorer", "search"])
    assert len(api.get("/api/v1/incidents?worker=risk_scorer").json()["results"]) == 2
    marks = [[badge.label for badge in row["badges"]] for row in viewer.get("/p/shop/workers").context["rows"]]
    assert sorted(filter(None, marks)) == [["2 incidents"], ["2 incidents"], ["Incident"]]


def test_an_owner_set_under_one_spelling_is_shown_and_replaced_under_another(project):
    set_profile(project.id, "risk_scorer", "risk", "http://wiki/risk")
    assert profile_form({"project": project}, "Risk-Scorer").initial["owner"] == "risk"
    set_profile(project.id, "Risk-Scorer", "fraud", "")
    assert ownership(project.id, "risk_scorer") == Ownership("fraud", "")
    set_profile(project.id, "risk_scorer", "", "")
    assert ownership(project.id, "Risk-Scorer") == Ownership("", "")


def test_drift_under_two_spellings_is_one_incident_that_pages_once(project):
    found = {"changed_at": timezone.now() - timedelta(hours=1), "description": "Its score rose."}
    for worker in ("Risk-Scorer", "risk_scorer"):
        names = {"project": project, "environment": "production", "worker": worker, "field": "score"}
        series = Series.objects.create(state="drifting", **found, **names)
        series.drifts.create(detected_at=timezone.now(), live=True, **found)
        follow_drift(timezone.now())
    Series.objects.filter(worker="Risk-Scorer").delete()
    follow_drift(timezone.now())
    assert announcements(project.incidents.get()) == ["paged"]
    series.drifts.update(ended_at=timezone.now(), description="It rose further.")
    follow_drift(timezone.now())
    assert project.incidents.get().resolution == "recovered"


@pytest.mark.parametrize(
    ("names", "worker", "is_selected"),
    [
        ("search, risk_scorer", "Risk-Scorer", True),
        ("risk_scorer", "RiskScorer", True),
        ("risk_*", "Risk Scorer", True),
        ("risk_*", "riskless", False),
        ("risk", "Risk-Scorer", False),
        ("risk,", "", False),
    ],
)
def test_a_rule_or_silence_matches_any_spelling(names, worker, is_selected):
    assert selects(Rule(worker=names), SimpleNamespace(worker=worker)) is is_selected
