from datetime import timedelta

import pytest
from django.utils import timezone

from attribution.projects.models import Role
from attribution.sources import intake, ledger
from attribution.sources.models import Arrivals, Rejection, Source
from tests.support.otlp import as_json, sent_span, traces_document


@pytest.fixture
def page(member, project):
    return lambda: member(Role.VIEWER).get(f"/p/{project.slug}/sources")


def test_an_empty_project_says_that_nothing_arrived(page):
    assert "No records arrived" in page().text


def test_the_page_counts_arrivals_and_gives_one_row_to_repeats_of_a_fault(api, page):
    for good in (1, 2):
        document = traces_document(*[sent_span() for _ in range(good)], sent_span(spanId=f"<b>{good}"))
        api.post("/v1/traces", as_json(document), "application/json")
    response = page()
    (rejection,) = response.context["page"]
    assert (rejection.times, rejection.records, rejection.place) == (2, 2, "key tests")
    assert "3 records accepted and 2 rejected" in response.text
    assert "&lt;b&gt;2" in response.text
    assert "<b>2" not in response.text


def test_another_projects_problems_are_not_shown(page, make_project):
    intake.turn_away(intake.Sender(make_project("other"), Source.FOLDER, "theirs.csv"), "their secret")
    assert "their secret" not in page().text


def test_pruning_keeps_the_latest_reasons_and_then_only_recent_ones(project, monkeypatch):
    monkeypatch.setattr(ledger, "REJECTIONS_KEPT", 2)
    for reason in "abc":
        intake.turn_away(intake.Sender(project, Source.OTLP_HTTP), reason)
    ledger.prune(timezone.now())
    assert {rejection.reason for rejection in Rejection.objects.all()} == {"b", "c"}
    ledger.prune(timezone.now() + ledger.KEPT + timedelta(minutes=1))
    assert not Rejection.objects.exists()
    assert not Arrivals.objects.exists()


def test_senders_whose_names_differ_in_a_number_are_listed_apart(project):
    for place in ("key shop 1", "key shop 2", "day 1.json:3", "day 1.json:4", "day 2.json:3"):
        intake.turn_away(intake.Sender(project, Source.FOLDER, place), "Unreadable")
    listed = dict(Rejection.objects.values_list("place", "times"))
    assert listed == {"key shop 1": 1, "key shop 2": 1, "day 1.json:4": 2, "day 2.json:3": 1}
