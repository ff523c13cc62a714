"""The stories that only show across many runs."""

from datetime import UTC, datetime, timedelta

from attribution.demo import company, feed, releases, responder
from attribution.drift.models import Series, State
from attribution.drift.schedule import evaluate_due
from attribution.health.board import Counts
from attribution.incidents.fixes import fix_of
from attribution.incidents.from_runs import follow
from attribution.incidents.models import Cursor, Incident
from attribution.lineage.explanations import explain_change
from attribution.runs.digest import digest_waiting
from attribution.web.timerange import TimeRange

NOW = datetime(2026, 10, 7, 12, tzinfo=UTC)
# The dispatcher waits for the slow route.
TOUCHED_BY_A_STORY = {"rate_agent", "booking_agent", "route_agent", "survey_agent", "dispatcher"}


def test_the_roll_out_is_found_as_drift_then_violations_and_pages_its_owner(project):
    project.created_at = NOW
    feed.catch_up(project, company.origin_ns(project), days=2)
    digest_waiting()
    evaluate_due(NOW, budget_seconds=600)
    follow(NOW)

    counts = Counts.read(project.id, TimeRange(NOW - timedelta(days=1), NOW), "production")
    assert {row.contract_id: row.state for row in counts.health()} == {
        "freight-rate": "below_objective",
        "route-plan": "getting_worse",
        "damage-survey": "below_objective",
        "capacity-hold": "healthy",
        "claim-payout": "healthy",
        "hazmat-check": "too_little_data",
        "rail-slot": "no_traffic",
    }

    drifting = Series.objects.filter(project=project, environment="production", state=State.DRIFTING)
    assert {series.worker for series in drifting} <= TOUCHED_BY_A_STORY
    violations_began = NOW + timedelta(hours=releases.FIRST_MISREADING)
    for explanation in (
        drifting.get(worker="rate_agent", field="confidence").explanation,
        explain_change(project.id, "production", "rate_agent", violations_began),
    ):
        assert (explanation.change.old, explanation.change.new) == (releases.STABLE_RATER, releases.NEW_RATER)

    incident = Incident.objects.get(project=project, environment="production", contract="freight-rate")
    assert (incident.worker, incident.owner, incident.state) == ("rate_agent", "pricing", "open")
    assert incident.paged_at

    chat = Incident.objects.active().get(project=project, subject="booking_chat")
    assert chat.title == "Bad results when chat_agent retrieves “Launch offer: free cancellation”"
    assert chat.run_count == chat.bad_count
    digest_waiting()
    responder.guard_the_chat(project)
    digest_waiting()
    Cursor.objects.update(resting_until=None)
    follow(NOW + timedelta(minutes=1))
    chat.refresh_from_db()
    fix = fix_of(chat)
    assert (chat.state, fix.answer, bool(chat.paged_at)) == ("regressed", "back", True)
    assert chat.run_count > chat.bad_count + fix.matched
    assert fix.matched < fix.checked < fix.runs
    told = [entry for entry in chat.entries.all() if entry.actor]
    assert [entry.change for entry in told] == ["guarded", "resolved"]
    assert chat.first_seen_at < told[0].at < told[1].at
