import random
from datetime import timedelta

import pytest
from django.utils import timezone

from attribution.contracts.registry import register
from attribution.incidents import actions, evidence, from_runs
from attribution.incidents.fixes import fix_of
from attribution.incidents.from_runs import follow
from attribution.incidents.models import Cursor, Suppression
from attribution.incidents.owners import set_profile
from ingest.masking.content import without_content
from ingest.records import PROXY_REPORTER, REPORTER_KEY, Records
from tests.support.contracts import contracts_from
from tests.support.faults import (
    announcements,
    arrive,
    broken,
    expire,
    healthy,
    outcome,
    report,
    tick,
    turn,
    wrong_refunds,
)
from tests.support.spans import agent, link, tool
from tests.support.storing import store


def contract(project, **fields):
    register(project, contracts_from({"id": "score-range", "version": 1, "worker": "scorer"} | fields), backfill=True)


def test_a_burst_is_one_incident_a_cause_and_pages_once(project):
    arrive(project, *broken(20), *broken(6, "notifier", "notice-format"))
    incidents = arrive(project, *broken(5))
    assert {(found.title, found.run_count, found.severity) for found in incidents} == {
        ("scorer breaks score-range", 25, "high"),
        ("notifier breaks notice-format", 6, "high"),
    }
    assert [announcements(found) for found in incidents] == [["paged"], ["paged"]]
    assert all("7.3 is above 1" in found.cause for found in incidents)


def test_counts_do_not_depend_on_retries_or_order(project):
    items = broken(12) * 2
    random.Random(1).shuffle(items)
    for start in range(0, len(items), 16):
        incidents = arrive(project, *items[start : start + 16])
    assert [found.run_count for found in incidents if found.is_active] == [12]


def test_stray_violations_within_the_budget_stay_quiet_until_a_burst(project):
    [incident] = arrive(project, *healthy(400, age=600), *broken(3, age=600))
    assert (incident.state, incident.severity, announcements(incident)) == ("open", "low", [])
    [incident] = arrive(project, *broken(6))
    assert announcements(incident) == ["paged"]


def test_a_burst_pages_even_while_the_job_rests(project):
    Cursor.objects.create(project=project, resting_until=timezone.now() + timedelta(minutes=1))
    store(project, *broken(6))
    follow(timezone.now())
    assert announcements(project.incidents.get()) == ["paged"]


def test_a_slow_burn_pages_without_any_burst(project):
    [incident] = arrive(project, *healthy(200, age=7200), *broken(12, age=7200))
    assert (announcements(incident), incident.severity) == (["paged"], "low")
    assert "12 of 212 turns broke score-range" in incident.paging_reason


def test_violations_of_unsampled_turns_page_in_a_burst(project):
    [incident] = arrive(project, *(report(span) for span in healthy(8)))
    assert (incident.run_count, announcements(incident)) == (8, ["paged"])


def test_one_escalation_pages_only_if_it_is_our_own_proxys(project):
    theirs, ours = turn(), turn()
    [incident] = arrive(project, *healthy(200), theirs, report(theirs, remedy_path="escalate"))
    assert announcements(incident) == []
    escalation = report(ours, remedy_path="fallback > escalate", **{REPORTER_KEY: PROXY_REPORTER})
    # As a project that drops content would store it.
    arrive(project, ours, *without_content(Records([], [escalation])).events)
    assert announcements(incident) == ["paged"]


def test_environments_are_kept_apart(project):
    incidents = arrive(project, *broken(6, environment="staging"), *broken(1), *healthy(50))
    assert {found.environment: announcements(found) for found in incidents} == {"staging": ["paged"], "production": []}


def test_imported_history_pages_nobody(project):
    items = broken(20)
    [incident] = arrive(project, *items, outcome(items[0]), imported=True)
    assert (incident.run_count, incident.bad_count, announcements(incident)) == (20, 1, [])


def test_what_a_cause_breaks_downstream_joins_it(project):
    planner = turn("planner")
    planner.end_ns += 10**9
    first = agent("scorer", planner, at=1, ms=5, task="Score order 4471", output={"score": 7.31})
    second = agent("decider", planner, at=10, ms=5, task={"score": 7.31}, output="reject")
    reports = report(first), report(second, "decision-input", "precondition_fail"), report(second, "decision")
    [incident] = arrive(project, planner, first, second, *reports)
    assert (incident.worker, incident.contract, incident.downstream) == ("scorer", "score-range", ["decider"])


def test_a_failed_precondition_goes_to_the_producers_owner(project):
    contract(project, worker="decider", owner="deciders", runbook="https://wiki.example/decide")
    set_profile(project.id, "planner", "planners", "https://wiki.example/plan")
    planner = turn("planner")
    planner.end_ns += 10**9
    consumer = agent("decider", planner, at=10, ms=5, task={"score": 7.31}, output="reject")
    [incident] = arrive(project, planner, consumer, report(consumer, kind="precondition_fail"))
    assert (incident.worker, incident.owner, incident.runbook) == ("planner", "planners", "https://wiki.example/plan")


def test_a_producer_with_no_contract_is_held_to_its_consumers_objective(project):
    items = healthy(40, "planner", age=7200)
    for planner in items[-8:]:
        planner.end_ns += 10**9
        consumer = agent("decider", planner, at=10, ms=5, task={"score": 7.31}, output="reject")
        items += [consumer, report(consumer, kind="precondition_fail")]
    [incident] = arrive(project, *items)
    assert (incident.worker, announcements(incident)) == ("planner", ["paged"])


def test_a_contract_sets_the_owner_and_severity(project):
    contract(project, owner="risk", severity="critical")
    [incident] = arrive(project, *broken(1), *healthy(20))
    assert (incident.owner, incident.severity, announcements(incident)) == ("risk", "critical", [])


def test_provenance_alone_pages_only_with_bad_outcomes(project):
    spans = wrong_refunds(6)
    [incident] = arrive(project, *spans)
    assert (incident.source, incident.run_count, announcements(incident)) == ("provenance", 6, [])
    [incident] = arrive(project, *map(outcome, (spans[0], spans[-1])))
    assert (incident.severity, announcements(incident)) == ("high", ["paged"])


def test_provenance_pages_when_its_rate_rises(project):
    [incident] = arrive(project, *healthy(100, "pricing", age=40), *wrong_refunds(6))
    assert (announcements(incident), incident.paging_reason) == (["paged"], "Its rate rose from 0% to 100%.")


def test_many_bad_results_raise_the_severity(project):
    items = broken(10)
    arrive(project, *items)
    [incident] = arrive(project, *map(outcome, items[:10]))
    assert (incident.severity, announcements(incident)) == ("critical", ["paged", "severity_raised"])


def test_bad_results_with_no_root_share_an_incident(project):
    spans = healthy(2)
    [incident] = arrive(project, *spans, *map(outcome, spans))
    assert (incident.kind, incident.worker, incident.bad_count, announcements(incident)) == ("bad_outcome", "", 2, [])


def test_a_finding_from_absence_waits_out_its_grace_period(project):
    contract(project, evidence=[{"tool": "score_order"}])
    [incident] = arrive(project, *healthy(8))
    assert (incident.kind, announcements(incident)) == ("evidence_missing", [])
    tick(16)
    assert announcements(incident) == ["paged"]


def test_an_incident_whose_findings_are_withdrawn_closes_unannounced(project):
    contract(project, evidence=[{"tool": "score_order"}])
    spans = healthy(8)
    arrive(project, *spans)
    [incident] = arrive(project, *(tool("score_order", span, ms=0.5, result="done") for span in spans))
    assert (incident.resolution, incident.run_count, announcements(incident)) == ("withdrawn", 0, [])
    assert not incident.kept_runs.exists()


def test_a_flag_opens_an_incident_that_a_late_claim_withdraws(project):
    planner = turn("planner", attributes={"task.plan": '[{"id": "score"}, {"id": "notify"}]', "agent.role": "planner"})
    planner.end_ns += 10**9
    claims = [
        agent(name, planner, at=at, ms=5, task="Go", output="done", attributes={"task.id": task})
        for name, at, task in (("scorer", 1, "score"), ("notifier", 9, "notify"))
    ]
    [incident] = arrive(project, planner, claims[0])
    assert (incident.source, incident.title, announcements(incident)) == ("flag", "planner: unclaimed subtask", [])
    assert [found.resolution for found in arrive(project, claims[1])] == ["withdrawn"]


def test_two_runs_that_merge_count_once(project):
    first, second = turn(age=6), turn(age=5)
    assert arrive(project, first, second, report(first), report(second))[0].run_count == 2
    handoff = tool("notify", second, ms=0.5)
    handoff.attributes["upstream_trace_id"] = first.trace_id
    handoff.links = [link(first)]
    assert [found.run_count for found in arrive(project, handoff)] == [1]


def test_a_deletion_is_seen_after_the_cursor_has_passed_its_digest(project, monkeypatch):
    monkeypatch.setattr(from_runs, "OVERLAP_NS", 0)
    span = turn()
    arrive(project, span, outcome(span))
    verdict = outcome(span, "good")
    verdict.time_ns += 10**9
    assert arrive(project, verdict)[0].resolution == "withdrawn"


def test_a_resolved_incident_regresses_only_on_a_run_that_began_later(project):
    [incident] = arrive(project, *broken(6))
    actions.resolve(incident, "ana", timezone.now())
    assert arrive(project, *broken(6))[0].state == "resolved"
    [incident] = arrive(project, *broken(6, age=0))
    assert (incident.state, incident.run_count) == ("regressed", 18)
    assert announcements(incident) == ["paged", "resolved", "paged"]


@pytest.mark.parametrize(
    ("fix", "model", "state"),
    [
        ("m3", "m2", "resolved"),
        ("m3", "m1", "resolved"),
        ("m3", "m3", "regressed"),
        ("m3", "m4", "regressed"),
        ("m1", "m2", "resolved"),
        ("m1", "m1", "regressed"),
    ],
)
def test_stragglers_of_a_replaced_version_do_not_reopen_it(project, fix, model, state):
    [incident] = arrive(project, turn(age=60, model="m1"), *broken(1, model="m2"))
    actions.resolve(incident, "ana", timezone.now(), dimension="model_version", version=fix)
    assert arrive(project, *broken(1, age=0, model=model))[0].state == state


def test_silence_is_not_recovery_but_clean_runs_are(project):
    [incident] = arrive(project, *broken(6, age=60))
    tick(7200)
    assert project.incidents.get().state == "open"
    store(project, *healthy(40))
    tick(9000)
    assert (project.incidents.get().resolution, announcements(incident)) == ("recovered", ["paged", "resolved"])


def test_a_snoozed_incident_pages_when_the_snooze_ends(project):
    [incident] = arrive(project, *broken(1))
    actions.snooze(incident, "ana", timezone.now(), timezone.now() + timedelta(seconds=30))
    arrive(project, *broken(6))
    assert announcements(incident) == []
    tick(31)
    assert announcements(incident) == ["paged"]


def test_not_a_fault_holds_from_then_on_and_can_be_taken_back(project):
    [incident] = arrive(project, *wrong_refunds(1))
    actions.suppress(project.id, "ana", timezone.now(), [("pricing", "amount", incident.kind)])
    spans = wrong_refunds(2)
    [incident] = arrive(project, *spans, *map(outcome, spans))
    assert (incident.resolution, incident.run_count, announcements(incident)) == ("not_a_fault", 0, [])
    actions.unsuppress(Suppression.objects.get(), timezone.now())
    tick()
    incident.refresh_from_db()
    assert (incident.state, incident.run_count, announcements(incident)) == ("open", 3, ["paged"])


def test_merged_incidents_count_each_run_once_and_can_be_separated(project):
    both = turn()
    first, second = arrive(
        project, *broken(2), *broken(2, contract="format"), both, report(both), report(both, "format")
    )
    actions.merge(second, "ana", timezone.now(), first)
    first, second = arrive(project, *broken(1, contract=second.contract))
    assert (first.run_count, second.resolution) == (6, "merged")
    actions.separate(second, "ana", timezone.now())
    tick()
    assert [(found.run_count, found.state) for found in project.incidents.order_by("pk")] == [(3, "open"), (4, "open")]


def test_counts_and_evidence_outlive_the_traces(project, clickhouse):
    items = broken(4, age=3 * 86400, attributes={"user.id": "u-17"})
    arrive(project, *items)
    expire(clickhouse, project)
    tick(700)
    incident = project.incidents.get()
    assert (incident.state, incident.run_count, incident.kept_runs.count()) == ("open", 4, 3)
    assert evidence.forget(project.id, user_id="u-17") == 3
    assert (project.incidents.get().cause, incident.kept_runs.count()) == ("", 0)
    assert arrive(project, *broken(1))[0].run_count == 5


def test_a_page_that_cannot_be_stored_is_made_again(project, monkeypatch):
    def fail(*_):
        raise RuntimeError

    with monkeypatch.context() as patch:
        patch.setattr("attribution.alerts.announcing.queue_page", fail)
        [incident] = arrive(project, *broken(6))
    assert (incident.paged_at, announcements(incident)) == (None, [])
    tick(61)
    assert announcements(incident) == ["paged"]


def test_an_agents_turns_count_under_every_spelling_of_its_name(project):
    arrive(project, *healthy(100, "Risk Scorer", age=7200), *broken(1, "Risk Scorer", age=7200))
    [incident] = arrive(project, *healthy(595, "risk_scorer", age=30), *broken(5, "risk_scorer", age=30))
    assert (incident.run_count, incident.severity, announcements(incident)) == (6, "low", [])


def test_an_incident_that_a_report_opened_under_another_spelling_recovers(project):
    unsampled = report(span := turn("Risk-Scorer", age=70))
    unsampled.resource = span.resource
    arrive(project, unsampled)
    arrive(project, *broken(6, "risk_scorer", age=60))
    store(project, *healthy(60, "risk_scorer"))
    tick(9000)
    incident = project.incidents.get()
    assert (incident.worker, incident.resolution) == ("Risk-Scorer", "recovered")


def test_a_fix_leaves_out_the_replaced_version_under_every_spelling(project):
    [incident] = arrive(project, *broken(6, "Risk Scorer", age=60))
    store(project, turn("risk_scorer", age=30, model="m2"))
    actions.resolve(incident, "ana", timezone.now(), dimension="model_version", version="m2", upcoming=False)
    store(project, *healthy(3, "risk_scorer", age=0), *healthy(12, "risk_scorer", age=0, model="m2"))
    fix = fix_of(incident)
    assert (fix.answer, fix.runs, fix.checked) == ("fixed", 12, 12)


def refunds(count, arguments, age):
    """No turn records its tokens. With no arguments, neither does its call say what it asked for."""
    turns = healthy(count, age=age)
    return [*turns, *(tool("refund", span, ms=0.5, arguments=arguments, result="done") for span in turns)]


def limit_refunds(project):
    clause = {"name": "limit", "tool": ["refund"], "require": "args.amount <= 100"}
    contract(project, conduct=[clause], budgets={"latency_ms": 5000, "tokens": 1000})


def state_after(project, seconds):
    tick(seconds)
    return project.incidents.get().state


def test_it_recovers_only_on_runs_where_the_broken_clause_was_checked(project):
    limit_refunds(project)
    arrive(project, *refunds(6, {"amount": 900}, 60))
    store(project, *refunds(40, None, 30))
    assert state_after(project, 9000) == "open"
    store(project, *refunds(40, {"amount": 20}, 5))
    assert state_after(project, 10_000) == "resolved"
    assert project.incidents.get().entries.last().text == "40 runs since the last fault were clean."


def test_it_is_not_called_fixed_while_the_broken_clause_is_unchecked(project):
    limit_refunds(project)
    [incident] = arrive(project, *refunds(6, {"amount": 900}, 60))
    actions.resolve(incident, "ana", timezone.now())
    store(project, *refunds(20, None, 0))
    fix = fix_of(incident)
    assert (fix.answer, fix.runs, fix.checked) == ("unknown", 20, 0)


def test_a_producer_recovers_only_where_its_consumers_precondition_was_checked(project):
    def handed_over(count, task, age):
        planners = healthy(count, "planner", age=age)
        return [*planners, *(agent("scorer", span, ms=0.5, task=task, output="done") for span in planners)]

    contract(project, precondition={"schema": {"required": ["order"]}}, budgets={"latency_ms": 5000})
    [incident] = arrive(project, *handed_over(6, {"item": 7}, 60))
    store(project, *handed_over(40, None, 30))
    assert (incident.worker, state_after(project, 9000)) == ("planner", "open")
    store(project, *handed_over(40, {"order": 7}, 5))
    assert state_after(project, 10_000) == "resolved"


def test_a_fault_that_only_a_proxy_sees_recovers_though_clauses_go_unchecked_here(project):
    limit_refunds(project)
    arrive(project, *broken(6, age=60))
    store(project, *refunds(40, None, 5))
    assert state_after(project, 9000) == "resolved"


@pytest.mark.parametrize("older", ["violated", "NOT violated"])
def test_turns_stored_without_their_clauses_prove_no_recovery(project, clickhouse, older):
    limit_refunds(project)
    arrive(project, *refunds(6, {"amount": 900}, 60))
    store(project, *refunds(40, None, 5))
    clickhouse.command(
        f"""INSERT INTO turns SELECT * REPLACE ('' AS clauses, digested_ns + 1 AS digested_ns)
        FROM turns WHERE project_id = {project.id} AND {older}"""
    )
    assert state_after(project, 9000) == "open"
