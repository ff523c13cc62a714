import random
from collections import Counter

import msgspec
import pytest

from attribution.analysis.contracts.contract import Contract
from attribution.health import summary_text
from attribution.health.contract_health import ContractHealth
from attribution.health.queries.compliance import PREVIOUS
from attribution.health.states import State, find_change
from attribution.health.tallies import Ratio
from tests.support.traffic import QUOTE


def health(*buckets, previous=None, objective=0.99, contract_id="quote"):
    slots = {slot: Counter(tally) for slot, tally in enumerate(buckets)} | {PREVIOUS: Counter(previous)}
    contract = msgspec.convert(QUOTE | {"objective": objective}, Contract)
    return ContractHealth(contract_id, contract, "", "", ["pricing"], slots)


@pytest.mark.parametrize(
    ("tally", "state"),
    [
        ({}, State.IDLE),
        ({"kept": 3}, State.TOO_LITTLE),
        ({"kept": 2, "broken": 1}, State.TOO_LITTLE),
        ({"broken": 3}, State.FAILING),
        ({"kept": 998, "broken": 2}, State.HEALTHY),
        ({"kept": 992, "broken": 8}, State.AT_RISK),
        ({"kept": 988, "broken": 12}, State.AT_RISK),
        ({"kept": 970, "broken": 30}, State.FAILING),
        ({"unchecked": 500}, State.UNCHECKED),
        ({"other": 500}, State.UNCHECKED),
        ({"partly_checked": 500}, State.PARTLY_CHECKED),
        ({"kept": 40, "unchecked": 500}, State.PARTLY_CHECKED),
    ],
)
def test_the_state_says_no_more_than_the_counts_show(tally, state):
    assert health(tally).state is state


def test_three_turns_out_of_three_are_not_a_hundred_percent():
    row = health({"kept": 3})
    assert (row.compliance, row.budget_left) == (None, None)


def test_a_budget_is_spent_exactly_by_the_turns_that_it_allows():
    assert health({"kept": 90, "broken": 10}, objective=0.9).budget_left == 0
    assert health({"kept": 95, "broken": 5}, objective=0.9).budget_left == 0.5
    assert health({"kept": 70, "broken": 30}, objective=0.9).budget_left == -2


def test_an_objective_of_all_turns_fails_at_the_first_violation():
    assert health({"kept": 999, "broken": 1}, objective=1).state is State.FAILING
    assert health({"kept": 1000}, objective=1).state is State.HEALTHY


def test_a_proxys_reports_on_unrecorded_turns_are_weighed_against_those_turns():
    row = health({"unchecked": 997, "charged": 3})
    assert (row.ratio, row.is_ceiling, row.state) == (Ratio(1000, 3), True, State.PARTLY_CHECKED)


def test_reports_from_before_registration_do_not_count_against_the_turns_since():
    assert health({"other": 5000, "reported": 40}, {"kept": 100}).ratio == Ratio(100, 0)


def test_a_rise_within_the_budget_is_getting_worse():
    row = health({"kept": 9940, "broken": 60}, previous={"kept": 9990, "broken": 10})
    assert row.state is State.WORSENING
    assert "Compliance fell from 99.9% to 99.4% since the period before." in summary_text.explain(row)


def test_a_late_rise_is_seen_with_no_period_before():
    assert health(*[{"kept": 1000}] * 6, *[{"kept": 985, "broken": 15}] * 2).state is State.WORSENING


def test_a_burst_that_has_passed_is_not_getting_worse():
    row = health(*[{"kept": 992, "broken": 8}] * 6, *[{"kept": 1000}] * 2, previous={"kept": 8000})
    assert row.state is State.HEALTHY
    assert "recovered" in summary_text.explain(row)


def test_a_rise_too_small_to_matter_is_ignored_however_certain():
    assert health({"kept": 9_945_000, "broken": 55_000}, previous={"kept": 9_950_000, "broken": 50_000}).change is None


@pytest.mark.parametrize(("turns", "rate"), [(5, 0.1), (50, 0.02), (200, 0.01)])
def test_a_steady_contract_is_called_worse_on_under_one_board_in_a_hundred(turns, rate):
    chance = random.Random(1)

    def draw(count):
        return Ratio(count, sum(chance.random() < rate for _ in range(count)))

    changes = [find_change(draw(8 * turns), [draw(turns) for _ in range(8)], 0.99) for _ in range(600)]
    assert sum(bool(change and change.worse) for change in changes) <= 6


def test_a_quiet_environment_does_not_hide_a_healthy_one():
    assert summary_text.headline([health({"kept": 3}), health({"kept": 500})]) == "The one contract is healthy."


def test_the_headline_counts_a_contract_once_by_its_worst_environment():
    rows = [health({"broken": 50}), health({"kept": 50}), health({"kept": 50}, contract_id="stock")]
    assert summary_text.headline(rows) == "1 of 2 contracts needs attention."
