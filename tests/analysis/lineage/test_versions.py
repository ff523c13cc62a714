from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from attribution.analysis.lineage.combinations import lineage_texts, read_upstream
from attribution.analysis.lineage.intervals import mean_estimate, quantile_estimate, share_estimate
from attribution.analysis.lineage.timelines import Timeline, Traffic
from attribution.analysis.model import Role, Turn
from tests.support.spans import span

DAY, START = timedelta(days=1), datetime(2026, 1, 1, tzinfo=UTC)


def standings(is_present=True, **turns_a_day):
    traffic = [
        Traffic(("", "", version, *[""] * 5), day, turns, 0, START + day * DAY, START + (day + 0.99) * DAY)
        for version, days in turns_a_day.items()
        for day, turns in enumerate(days)
        if turns
    ]
    now = max(row.last_at for row in traffic) if is_present else None
    return {lane.version: (lane.standing, lane.can_retire) for lane in Timeline(traffic, DAY, now).lanes}


def test_a_canary_is_told_from_a_roll_out_and_from_a_lasting_split():
    assert standings(a=[100, 90], b=[0, 10]) == {"a": ("current", False), "b": ("canary", False)}
    assert standings(a=[100, 10], b=[0, 90]) == {"a": ("phasing_out", False), "b": ("current", False)}
    assert standings(a=[70, 70], b=[30, 30]) == {"a": ("current", False), "b": ("current", False)}


def test_a_version_with_no_traffic_left_can_be_retired():
    assert standings(a=[100, 0, 0], b=[0, 100, 100])["a"] == ("replaced", True)
    assert standings(a=[100, 80, 100, 100], b=[0, 20, 0, 0])["b"] == ("rolled_back", True)


def test_a_version_that_ran_from_the_start_is_not_called_rolled_back():
    traffic = [
        Traffic(("", "", version, *[""] * 5), int(day), 100, 0, START + day * DAY, START + (day + 0.9) * DAY)
        for version, day in (("a", 0), ("b", 0.01), ("a", 1), ("a", 2))
    ]
    assert [lane.standing for lane in Timeline(traffic, DAY, None).lanes] == ["current", "replaced"]


def test_a_rare_version_or_a_past_range_retires_nothing():
    assert standings(a=[100] * 12, b=[50, 0, 0, 0, 0, 0, 0, 50, 0, 0, 0, 0])["b"][1] is False
    assert standings(is_present=False, a=[100, 0, 0], b=[0, 100, 100])["a"] == ("replaced", False)


def test_upstream_is_what_came_before_and_never_what_ran_beside():
    planner = Turn("planner", Role.PLANNER, span("planner", ms=1000))
    times = {"first": 10, "left": 200, "right": 210, "last": 400}
    turns = [planner, *(Turn(name, Role.WORKER, span(name, at=at), dispatcher=planner) for name, at in times.items())]
    found = {
        turn.agent: {other.worker: other.feeds for other in read_upstream(text)}
        for turn, (_, text) in zip(turns, lineage_texts(turns), strict=True)
    }
    assert found["first"] == {"planner": True}
    assert found["right"] == {"first": True, "planner": False}
    assert found["last"] == {"left": True, "right": True, "first": False, "planner": False}
    assert found["planner"] == dict.fromkeys(times, False)


@pytest.mark.parametrize(
    ("estimate", "truth"),
    [
        (lambda values: mean_estimate(values.mean(), values.std(ddof=1), len(values)), 0),
        (quantile_estimate, 0),
        (lambda values: quantile_estimate(values, 0.95), 1.645),
        (
            lambda values: (
                share_estimate(int((values[:50] > 1).sum()), 50) - share_estimate(int((values[50:] > 1).sum()), 50)
            ),
            0,
        ),
    ],
)
def test_intervals_hold_the_truth_about_95_times_in_100(estimate, truth):
    found = [estimate(values) for values in np.random.default_rng(1).normal(size=(600, 100))]
    assert 0.93 <= np.mean([one.low <= truth <= one.high for one in found]) <= 0.99
