import random
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from attribution.health.tallies import Ratio
from attribution.incidents.contrast import Trait, differences
from attribution.incidents.details import surge_start
from attribution.incidents.models import Severity, Source
from attribution.incidents.policy import HOUR, MINUTE, WINDOWS, Budget, Counts, Window, has_recovered, rule

NOW = datetime(2027, 1, 5, tzinfo=UTC)
DAYS = 72 * HOUR


def history(*stretches, source=Source.VIOLATION, objective=0.99, others=0, **options):
    """Each stretch is (length, turns a minute, share that fail), newest first. `others` are another cause's faults."""
    windows, ratios = {}, {}
    for window in WINDOWS:
        left, turns, faults = window, 0, 0
        for length, rate, share in stretches:
            minutes = min(length, left) / MINUTE
            turns, faults, left = (
                turns + minutes * rate,
                faults + minutes * rate * share,
                max(left - length, timedelta()),
            )
        windows[window] = Window(round(faults), 0, round(turns))
        ratios[window] = Ratio(round(turns) + others, round(faults) + others)
    budgets = [Budget("quote", objective, ratios)] if source is Source.VIOLATION else []
    return Counts(source, windows, live_runs=windows[DAYS].runs, objective=objective, budgets=budgets, **options)


@pytest.mark.parametrize("rate", [0.1, 1, 100, 30_000])
@pytest.mark.parametrize("share", [0.001, 0.005, 0.0099])
def test_violations_within_the_budget_never_page(rate, share):
    assert not rule(history((DAYS, rate, share))).pages


def test_chance_does_not_page_a_contract_that_keeps_half_its_budget():
    dice, faults = random.Random(6), [0]
    for minute in range(1, 3 * 24 * 60):
        faults.append(faults[-1] + sum(dice.random() < 0.005 for _ in range(20)))
        starts = {window: max(minute - window // MINUTE, 0) for window in WINDOWS}
        ratios = {window: Ratio(20 * (minute - at), faults[-1] - faults[at]) for window, at in starts.items()}
        windows = {window: Window(ratio.violated, 0, ratio.turns) for window, ratio in ratios.items()}
        assert not rule(Counts(Source.VIOLATION, windows, faults[-1], budgets=[Budget("quote", 0.99, ratios)])).pages
    assert faults[-1] > 300


@pytest.mark.parametrize("rate", [30, 1000, 30_000])
def test_ten_seconds_of_failure_page_however_long_all_was_well(rate):
    ruling = rule(history((MINUTE / 6, rate, 1), (DAYS, rate, 0)))
    assert (ruling.pages, ruling.severity) == (True, Severity.HIGH)


@pytest.mark.parametrize(
    ("stretches", "severity"),
    [
        ([(HOUR, 4, 0.2), (DAYS, 4, 0)], Severity.HIGH),
        ([(6 * HOUR, 20, 0.07), (DAYS, 20, 0)], Severity.MEDIUM),
        ([(DAYS, 20, 0.02)], Severity.LOW),
    ],
)
def test_the_faster_the_burn_the_more_severe(stretches, severity):
    ruling = rule(history(*stretches))
    assert (ruling.pages, ruling.severity) == (True, severity)
    assert "burns its error budget" in ruling.reason


def test_a_burn_that_is_over_does_not_page():
    assert not rule(history((7 * HOUR, 20, 0), (10 * HOUR, 20, 0.5), (DAYS, 20, 0))).pages


def test_a_stray_cause_does_not_page_for_anothers_burn():
    assert not rule(history((DAYS, 20, 0.001), others=5000)).pages


@pytest.mark.parametrize(("turns", "pages"), [(1, False), (2, False), (3, True)])
def test_with_almost_no_traffic_it_takes_three(turns, pages):
    assert rule(history((MINUTE, turns, 1))).pages is pages


def test_an_objective_of_all_turns_pages_for_one():
    ruling = rule(history((MINUTE, 1000, 0.001), objective=1))
    assert (ruling.pages, ruling.reason) == (
        True,
        "1 of 1,000 turns broke quote in 1 h, and its objective allows none.",
    )


def test_a_loose_objective_still_has_bursts():
    assert rule(history((MINUTE, 50, 1), (DAYS, 50, 0.1), objective=0.8)).pages
    assert not rule(history((DAYS, 50, 0.15), objective=0.8)).pages


@pytest.mark.parametrize(
    ("stretches", "pages"),
    [
        ([(DAYS, 20, 0.3)], False),
        ([(MINUTE, 50, 1)], False),
        ([(HOUR, 3000, 0.03), (DAYS, 3000, 0.02)], False),
        ([(HOUR, 20, 0.1), (DAYS, 20, 0.02)], True),
    ],
)
def test_provenance_alone_pages_only_on_a_rise_that_matters(stretches, pages):
    assert rule(history(*stretches, source=Source.PROVENANCE)).pages is pages


def test_imported_history_counts_as_what_was_usual():
    rise = [(HOUR, 20, 0.1), (DAYS, 20, 0)]
    assert not rule(history(*rise, source=Source.PROVENANCE, imported_lately=8500)).pages


@pytest.mark.parametrize(
    ("bad", "share", "severity"), [(2, 0.06, Severity.HIGH), (500, 0.015, Severity.HIGH), (10, 0.06, Severity.CRITICAL)]
)
def test_bad_results_page_and_are_critical_when_many_and_the_fault_is_common(bad, share, severity):
    ruling = rule(history((DAYS, 20, share), source=Source.PROVENANCE, live_bad=bad, complainants=2, bad_lately=bad))
    assert (ruling.pages, ruling.severity) == (True, severity)


def test_an_evaluators_usual_failures_do_not_page():
    assert not rule(
        history((DAYS, 20, 0.04), source=Source.OUTCOME, live_bad=3456, complainants=2, bad_lately=3456)
    ).pages


def test_a_contracts_severity_wins_but_does_not_decide_paging():
    assert rule(history((MINUTE, 50, 1), set_severity=Severity.LOW)).severity is Severity.LOW
    assert not rule(history((DAYS, 20, 0.001), set_severity=Severity.CRITICAL)).pages


@pytest.mark.parametrize(
    ("recent", "hour", "pages"), [(4, 4, False), (5, 5, True), (100, 1200, False), (600, 1700, True)]
)
def test_reports_without_turns_page_when_they_bunch(recent, hour, pages):
    windows = {MINUTE: Window(), 5 * MINUTE: Window(unsampled=recent), HOUR: Window(unsampled=hour)}
    assert rule(Counts(Source.VIOLATION, windows, live_runs=hour)).pages is pages


@given(st.sampled_from(Source), st.integers(1, 5000), st.floats(0, 1), st.floats(0, 1))
def test_more_faults_never_silence_a_page(source, rate, share, more):
    few, many = (
        rule(history((5 * MINUTE, rate, recent), (DAYS, rate, 0), source=source))
        for recent in (share, max(share, more))
    )
    assert many.pages >= few.pages


@pytest.mark.parametrize(
    ("quiet", "before", "clean", "recovered"),
    [
        (30 * DAYS, Ratio(100, 100), 0, False),
        (30 * MINUTE, Ratio(100, 100), 5000, False),
        (HOUR, Ratio(100, 100), 30, True),
        (HOUR, Ratio(10_000, 10), 5000, False),
        (HOUR, Ratio(10_000, 10), 10_000, True),
    ],
)
def test_recovery_needs_time_and_enough_clean_runs(quiet, before, clean, recovered):
    assert has_recovered(NOW - quiet, NOW, before, clean) is recovered


def test_a_surge_is_dated_by_its_first_run_and_not_by_earlier_strays():
    times = [0, 90_000, 250_000, *range(400_000, 403_000, 60)]
    assert surge_start(list(enumerate(times))) == 400_000


def test_a_steady_fault_has_no_surge():
    dice = random.Random(2)
    for _ in range(50):
        assert surge_start(list(enumerate(sorted(dice.uniform(0, 10**6) for _ in range(100))))) is None


def test_the_widest_gap_leads_and_noise_is_left_out():
    dice = random.Random(3)
    model, echo, region = Trait(False, "model", "m2"), Trait(True, "llm", "m2"), Trait(True, "region", "eu")

    def noise():
        return {Trait(True, f"key{index}", str(dice.randrange(3))) for index in range(60)}

    bad = [noise() | {model, echo} | ({region} if index < 60 else set()) for index in range(100)]
    good = [noise() | ({region} if index < 10 else set()) for index in range(100)]
    found = differences(bad, good)
    assert [(each.trait, each.alike, each.good_share) for each in found] == [(model, [echo], 0), (region, [], 0.1)]
    assert differences(bad, []) == []
