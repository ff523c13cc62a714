import random
from functools import partial

import pytest
from django.utils import timezone

from attribution.drift import actions, evaluation, queries, schedule
from attribution.drift.models import Drift, Ending, State, Watch
from attribution.lineage.queries import samples
from attribution.runs.digest import digest_waiting
from attribution.trace_store import clickhouse, writer
from tests.support.faults import healthy, outcome
from tests.support.histories import evaluated, scored_turns, start_times, turn
from tests.support.merges import unmerged
from tests.support.spans import records
from tests.support.storing import store, table


def test_a_drop_is_found_dated_and_tied_to_its_model(project):
    turns = scored_turns(changed=range(500, 600))
    store(project, *turns)
    found = evaluated(project)
    score = found["score"]
    assert "order_id" not in found
    assert [field for field, series in found.items() if series.state == State.DRIFTING] == ["score"]
    assert score.description.startswith("scorer's score fell from 0.")
    assert score.changed_at.timestamp() == pytest.approx(turns[500].start_ns / 1e9, abs=5 * 864)
    change = score.explanation.change
    assert (change.dimension, change.old, change.new) == ("model_version", "m1", "m2")
    assert change.rollback == {"model_version": "m1", "business_policy_version": "p2"}


def test_a_drift_is_recorded_once_and_spends_no_budget(project):
    store(project, *scored_turns(changed=range(500, 600)))
    for _ in range(3):
        evaluated(project)
        digest_waiting()
    assert table(project, "violations", "violation_type, worker, fields, model_version") == [
        {"violation_type": "drift_detected", "worker": "scorer", "fields": ["score"], "model_version": "m2"}
    ]
    assert not any(row["violated"] for row in table(project, "turns", "violated"))
    assert Drift.objects.get().live
    assert {row["verdict"] for row in table(project, "runs", "verdict")} == {"clean"}


def test_a_new_series_says_what_it_needs_and_late_history_completes_it(project):
    turns = scored_turns(count=400, changed=range(360, 400))
    store(project, *turns[360:])
    score = evaluated(project)["score"]
    assert (score.state, score.turns_needed) == (State.LEARNING, 110)
    assert "110 more turns needed, about 1 d" in score.description
    store(project, *turns[:360], imported=True)
    assert evaluated(project)["score"].state == State.DRIFTING
    assert not Drift.objects.get().live


def test_an_import_that_reaches_up_to_now_is_still_history(project):
    store(project, *scored_turns(count=400, changed=range(340, 400)), imported=True)
    assert evaluated(project)["score"].state == State.DRIFTING
    assert not Drift.objects.get().live


def test_history_that_is_still_being_digested_is_waited_for_but_not_for_ever(project):
    turns = scored_turns(count=300)
    store(project, *turns[:50], *turns[-5:])
    writer().write(project.id, records(*turns[50:-5]), False)
    assert evaluated(project) == {}
    assert evaluated(project, later=660)["score"].state == State.LEARNING
    digest_waiting()
    assert evaluated(project)["score"].state == State.STABLE


def test_a_drift_that_nobody_accepts_outlasts_the_history_that_is_read(project, monkeypatch):
    monkeypatch.setattr(samples, "history", partial(samples.history, recent=100))
    turns = scored_turns(count=700, days=70, changed=range(140, 700))
    store(project, *turns[:200])
    changed_at = evaluated(project)["score"].changed_at
    store(project, *turns[200:])
    score = evaluated(project)["score"]
    assert (score.state, score.changed_at) == (State.DRIFTING, changed_at)
    assert float(score.normal.removeprefix("about ")) == pytest.approx(0.6, abs=0.03)
    assert score.explanation.change.new == "m2"


def test_a_drift_stands_until_accepted_once_the_turns_before_it_are_deleted(project):
    turns = scored_turns(count=400, changed=range(200, 400))
    store(project, *turns[:260])
    evaluated(project)
    clickhouse().command(
        f"""INSERT INTO turn_values SELECT * REPLACE (digested_ns + 1 AS digested_ns, 1 AS deleted) FROM turn_values
        WHERE project_id = {project.id} AND toUnixTimestamp64Nano(started_at) < {turns[210].start_ns}"""
    )
    store(project, *turns[260:])
    score = evaluated(project)["score"]
    assert (score.state, score.description[-28:]) == (State.DRIFTING, "stands until it is accepted.")
    actions.accept(score, timezone.now())
    assert evaluated(project)["score"].state == State.STABLE


def test_a_rollback_ends_the_drift(project):
    turns = scored_turns(changed=range(400, 480))
    store(project, *turns[:480])
    assert evaluated(project)["score"].state == State.DRIFTING
    store(project, *turns[480:])
    evaluated(project)
    score = evaluated(project)["score"]
    assert (score.state, score.changed_at, score.explanation) == (State.STABLE, None, None)
    drift = score.drifts.get()
    assert drift.ending == Ending.RECOVERED
    assert drift.ended_at.timestamp() == pytest.approx(turns[480].start_ns / 1e9, abs=5 * 864)


def test_an_accepted_change_is_the_new_normal(project):
    turns = scored_turns(changed=range(350, 600))
    store(project, *turns[:550])
    actions.accept(evaluated(project)["score"], timezone.now())
    store(project, *turns[550:])
    score = evaluated(project)["score"]
    assert (score.state, score.normal[:9], score.drifts.get().ending) == (State.STABLE, "about 0.3", Ending.ACCEPTED)
    with pytest.raises(actions.NotDriftingError):
        actions.accept(score, timezone.now())


def test_a_field_whose_loss_was_accepted_is_not_reported_again(project):
    times = start_times(300, 3)
    store(project, *(turn("scorer", at, {"risk": 1} if index < 250 else {"a": 1}) for index, at in enumerate(times)))
    risk = evaluated(project)["risk"]
    assert risk.description == "scorer's risk is missing or null in 100% of turns, against 0% before."
    actions.accept(risk, timezone.now())
    Watch.objects.update(due_at=timezone.now())
    assert evaluated(project)["risk"].state == State.STABLE


def test_a_muted_series_is_evaluated_but_not_recorded(project):
    turns = scored_turns(changed=range(500, 600))
    store(project, *turns[:500])
    actions.set_muted(evaluated(project)["score"], True)
    store(project, *turns[500:])
    assert evaluated(project)["score"].state == State.DRIFTING
    digest_waiting()
    assert table(project, "violations") == []


def test_a_worker_that_stops_is_silent_until_its_next_turn(project):
    store(project, *scored_turns(count=800, days=8))
    assert evaluated(project)["$traffic"].state == State.STABLE
    assert evaluated(project, later=3600)["$traffic"].state == State.STABLE
    traffic = evaluated(project, later=86400)["$traffic"]
    assert (traffic.state, traffic.drifts.get().live) == (State.DRIFTING, True)
    store(project, turn("scorer", start_times(1, 1, ago=0)[0], {"score": 0.6}))
    assert evaluated(project)["$traffic"].state == State.STABLE


def test_the_end_of_an_import_is_no_silence(project):
    store(project, *scored_turns(count=300, days=5, ago=20 * 86400), imported=True)
    evaluated(project)
    traffic = evaluated(project, later=60)["$traffic"]
    assert (traffic.state, "history ends on" in traffic.description) == (State.STABLE, True)


def test_a_violation_rate_that_nothing_measured_is_not_called_steady(project):
    store(project, *scored_turns())
    rate = evaluated(project)["$violation_rate"]
    assert (rate.state, rate.normal) == (State.LEARNING, "")


def test_a_drift_stands_when_all_of_its_workers_turns_are_gone(project):
    store(project, *scored_turns(count=300, changed=range(200, 300)))
    evaluated(project)
    clickhouse().command(
        f"""INSERT INTO turn_values SELECT * REPLACE (digested_ns + 1 AS digested_ns, 1 AS deleted) FROM turn_values
        WHERE project_id = {project.id}"""
    )
    evaluation.evaluate(Watch.objects.get(), timezone.now())
    [drift] = Drift.objects.all()
    assert (drift.series.state, drift.ended_at) == (State.DRIFTING, None)


def test_environments_and_projects_have_their_own_series(project, make_project):
    staging = scored_turns(count=300, changed=range(250, 300))
    for span in staging:
        span.resource = {"deployment.environment.name": "staging"}
    store(project, *staging, *scored_turns(count=300, seed=2))
    store(other := make_project("other"), *scored_turns(count=20))
    assert evaluated(other)["score"].state == State.LEARNING
    states = evaluation.Series.objects.filter(project=project, field="score").values_list("environment", "state")
    assert dict(states) == {"staging": State.DRIFTING, "": State.STABLE}


def test_only_workers_with_new_turns_are_looked_at(project, monkeypatch):
    store(project, *scored_turns("first", count=5), *scored_turns("second", count=5))
    evaluated(project)
    looked_at = []
    monkeypatch.setattr(schedule, "evaluate", lambda watch, now: looked_at.append(watch.worker))
    evaluated(project)
    assert looked_at == []
    store(project, *scored_turns("second", count=1))
    evaluated(project)
    assert looked_at == ["second"]


def test_the_number_of_series_is_bounded(project, monkeypatch):
    monkeypatch.setattr(schedule, "MAX_WATCHES", 2)
    rng = random.Random(1)
    wide = [turn("wide", at, {f"part_{index}": rng.random() for index in range(90)}) for at in start_times(20, 1)]
    store(project, *wide, *(turn(f"other-{letter}", wide[0].start_ns, "yes") for letter in "abc"))
    assert sum(not field.startswith("$") for field in evaluated(project, "wide")) == evaluation.MAX_FIELD_SERIES
    assert Watch.objects.count() == 2


def test_a_change_early_in_history_that_is_imported_later_is_found_and_stays_found(project):
    turns = scored_turns(count=700, days=7, changed=range(180, 700))
    store(project, *turns[500:])
    assert evaluated(project)["score"].state == State.STABLE
    store(project, *turns[:500], imported=True)
    for _ in range(2):
        score = evaluated(project)["score"]
        assert score.state == State.DRIFTING
        assert score.changed_at.timestamp() == pytest.approx(turns[180].start_ns / 1e9, abs=5 * 864)
        Watch.objects.update(due_at=timezone.now())


def test_names_that_were_seen_briefly_give_their_places_to_new_workers(project, monkeypatch):
    monkeypatch.setattr(schedule, "MAX_WATCHES", 2)
    times = start_times(10, 1)
    store(project, *(turn("regular", at, "yes") for at in times), turn("passing", times[-1], "yes"))
    evaluated(project)
    store(project, turn("newcomer", times[-1], "yes"))
    evaluated(project, later=3700)
    assert set(Watch.objects.values_list("worker", flat=True)) == {"regular", "newcomer"}


def test_imported_turns_that_were_digested_again_count_once(project):
    subject, old = samples.Subject(project.id, "scorer", "production"), healthy(10, age=600)
    with unmerged(clickhouse(), "turn_values"):
        store(project, *old, imported=True)
        store(project, *healthy(15))
        store(project, *map(outcome, old), imported=True)
        assert not queries.is_mostly_imported(subject, 0)


def test_a_withdrawn_live_turn_does_not_make_an_import_live(project):
    subject = samples.Subject(project.id, "scorer", "production")
    with unmerged(clickhouse(), "turn_values"):
        store(project, *healthy(2), imported=True)
        store(project, *healthy(1))
        clickhouse().command(
            f"""INSERT INTO turn_values SELECT * REPLACE (digested_ns + 1 AS digested_ns, 1 AS deleted)
            FROM turn_values WHERE project_id = {project.id} AND NOT imported"""
        )
        assert queries.was_imported(subject, 0)
