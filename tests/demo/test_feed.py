from datetime import UTC, datetime, timedelta

import pytest

from attribution.demo import company, feed
from attribution.demo.models import SentDay
from attribution.demo.traffic import MINUTE_NS, MINUTES_A_DAY, runs_of
from attribution.projects.models import Project
from attribution.runs.digest import digest_waiting
from tests.support.storing import table

HOUR_NS = 60 * MINUTE_NS


@pytest.fixture
def origin(project):
    project.created_at = datetime.now(UTC) - timedelta(hours=5)
    return company.origin_ns(project)


def stored_runs(project):
    digest_waiting()
    return table(project, "runs", "run_id, toUnixTimestamp64Nano(run_started_at) AS start_ns, imported, review")


def test_a_restart_neither_repeats_a_run_nor_leaves_a_hole(project, origin):
    feed.catch_up(project, origin + HOUR_NS, days=1)
    feed.catch_up(project, origin + 2 * HOUR_NS, days=1)
    # As if the server had died between storing runs and noting that it had.
    SentDay.objects.update(minutes=30)
    feed.catch_up(project, origin + 4 * HOUR_NS, days=1)

    played = (run.play() for minute in range(4 * 60 - 1) for run in runs_of(minute, origin))
    expected = sorted({span.trace_id for spans in played for span in spans})
    assert len(expected) > 30
    assert [run["run_id"] for run in stored_runs(project)] == expected


def test_only_the_last_hour_is_live_and_some_of_its_roots_are_confirmed(project, origin):
    SentDay.objects.create(project=project, day=-1, minutes=MINUTES_A_DAY - 180)
    feed.catch_up(project, origin, days=1)

    runs = stored_runs(project)
    live_from = origin - (feed.LIVE_MINUTES + 1) * MINUTE_NS
    assert {(run["start_ns"] < live_from, run["imported"]) for run in runs} == {(True, True), (False, False)}
    assert "confirmed" in {run["review"] for run in runs}


def test_every_run_has_ended_by_the_time_its_minute_is_sent(origin):
    for minute in range(-120, 0):
        for run in runs_of(minute, origin):
            assert max(span.end_ns for span in run.play()) < origin + (minute + 2) * MINUTE_NS


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("while_sending", [False, True])
def test_the_feed_stops_quietly_when_its_project_is_deleted(project, while_sending, monkeypatch, caplog):
    delete = Project.objects.filter(pk=project.pk).delete
    if while_sending:
        monkeypatch.setattr(feed, "accept", lambda *_: delete())
    else:
        delete()
    monkeypatch.setattr(feed, "PAUSE_SECONDS", None)  # So that another round is an error, and no endless loop.
    feed.keep_sending(project)
    assert caplog.text == ""
    assert not SentDay.objects.exists()


def test_only_the_escalations_of_live_runs_still_wait_for_a_person(project, origin):
    SentDay.objects.create(project=project, day=-1, minutes=MINUTES_A_DAY - 180)
    feed.catch_up(project, origin, days=1)

    imported = {run["run_id"]: run["imported"] for run in stored_runs(project)}
    waits = [wait for wait in table(project, "waits", "run_id, task, dealt_with_by") if wait["task"] == "freight-rate"]
    assert {(imported[wait["run_id"]], wait["dealt_with_by"]) for wait in waits} == {(True, feed.ON_CALL), (False, "")}


def test_a_simulated_investigation_is_shown_as_one(project, origin, member):
    SentDay.objects.create(project=project, day=-1, minutes=MINUTES_A_DAY - 70)
    company.configure(project)
    Project.objects.filter(pk=project.pk).update(simulated=True)
    feed.catch_up(project, origin, days=1)

    flagged = project.investigations.filter(likely_findings=1).first()
    page = member().get(f"/p/shop/runs/{flagged.run_id}").text
    assert all(words in page for words in ("Simulated", "simulated model", "that the policy excludes"))
    assert set(project.judgements.values_list("kept", flat=True)) == {True, False}


def test_the_contracts_are_no_news_on_the_first_day(project):
    company.configure(project)
    registered = project.contract_versions.values_list("registered_at", flat=True)
    assert {(project.created_at - moment).days for moment in registered} == {12, 45}
