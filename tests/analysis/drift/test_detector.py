from statistics import NormalDist

import numpy as np
import pytest

from attribution.analysis.drift import state_text
from attribution.analysis.drift.detector import assess
from attribution.analysis.drift.measures import ERROR_RATE, LATENCY
from attribution.analysis.drift.profile import profile
from attribution.analysis.drift.sample import DAY, HOUR
from attribution.analysis.drift.silence import tolerated_silence
from tests.support import streams


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def assessed(*parts, name="field", seconds_apart=600, changed_at=None):
    items = [item for part in parts for item in np.asarray(part, object).tolist()]
    times = streams.MONDAY + seconds_apart * np.arange(len(items))
    return assess(name, streams.sample(times, {name: streams.values(items)}), changed_at)


def sentence(found):
    assert found.is_drifting
    return state_text.describe_shift(found, found.shift, "w")


@pytest.mark.parametrize("a_day", [20, 500, 50_000])
def test_a_drop_is_found_and_dated_at_any_traffic_even_on_the_first_day(rng, a_day):
    found = assessed(rng.normal(0.5, 0.2, 2000), rng.normal(0.35, 0.2, 400), seconds_apart=DAY / a_day)
    assert sentence(found).startswith("w's field fell from 0.")
    assert found.shift.start == pytest.approx(2000, abs=25)


@pytest.mark.parametrize("cycle", [0.1, 0.6])
def test_wobble_and_cycles_are_no_drift(rng, cycle):
    times = streams.arrivals(rng, 500, 24)
    column = streams.values(streams.scores(rng, 0.5 + 0.2 * streams.wobble(rng, times, cycle)).tolist())
    turns = streams.sample(times, {"score": column})
    assert not any(assess("score", turns[:end]).shift for end in range(8000, len(times), 100))


@pytest.mark.parametrize("items", [["ok"] * 900, [3] * 900, [0] * 900, ["a", "b", "b"] * 300])
def test_constant_values_and_equal_shares_are_no_drift(items):
    found = assessed(items)
    assert (found.shift, found.needed) == (None, 0)
    assert np.isfinite([found.smallest_change(), found.window().seconds]).all()


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        ([1, 2, 3] * 200, [None] * 20, "is missing or null in 100% of turns, against 0% before"),
        ([1, 2, 3] * 200, ["1", "2"] * 10, "is a string instead of a number in 100%"),
        (["a", "b"] * 300, [1] * 20, "is a number instead of a string"),
        (["a", "b"] * 300, ["new", "a", "b", "a"] * 20, "is “new” in 25% of turns, against 0% before"),
        (["a", "b"] * 300, ["a"] * 80, "is “a” in 100% of turns, against 50% before"),
        ([5] * 600, [6] * 20, "rose from 5 to 6"),
        ([4, 5, 6] * 200, [1, 9] * 40, "is outside 4 to 6 in 100%"),
    ],
)
def test_each_kind_of_change_is_named(before, after, words):
    assert words in sentence(assessed(before, after))


def test_a_new_field_is_learnt_and_is_no_change():
    found = assessed([None] * 500, [1, 2] * 30)
    assert (found.shift, found.needed) == (None, 90)


def test_names_and_serial_numbers_are_not_watched(rng):
    assert assessed([f"name {index}" for index in range(400)]) is None
    assert assessed(np.arange(400) + rng.integers(0, 3, 400)) is None


def test_a_rate_drifts_only_when_it_rises(rng):
    low, high = (rng.random(1500) < 0.01) * 1, (rng.random(400) < 0.1) * 1
    assert "error rate rose from" in sentence(assessed(low, high, name=ERROR_RATE))
    assert assessed(high, low, name=ERROR_RATE).shift is None


def test_a_few_per_cent_of_a_steady_latency_are_no_drift():
    assert assessed([1000, 1001] * 400, [1010] * 400, name=LATENCY).shift is None
    assert "rose from 1 s to 1.5 s" in sentence(assessed([1000] * 800, [1500] * 40, name=LATENCY))


def test_a_slow_ramp_is_not_absorbed(rng):
    assert assessed(rng.normal(0.5, 0.2, 3000), rng.normal(np.linspace(0.5, 0.35, 5000), 0.2)).is_drifting


def test_a_canary_and_its_roll_out_are_dated_at_the_canary(rng):
    canary = rng.normal(np.where(rng.random(500) < 0.35, 0.68, 0.88), 0.05)
    found = assessed(rng.normal(0.88, 0.05, 2000), canary, rng.normal(0.68, 0.05, 400))
    assert found.shift.start == pytest.approx(2000, abs=25)


def test_a_drift_that_is_over_has_both_its_ends(rng):
    found = assessed(rng.normal(0.5, 0.1, 1500), rng.normal(0.2, 0.1, 200), rng.normal(0.5, 0.1, 150))
    assert not found.is_drifting
    assert (found.shift.start, found.shift.end) == pytest.approx((1500, 1700), abs=10)


def test_the_window_is_the_same_in_turns_and_follows_the_traffic_in_time(rng):
    numbers = rng.normal(0.5, 0.2, 4000)
    quiet, busy = (assessed(numbers, seconds_apart=apart).window() for apart in (4000, 400))
    assert quiet.turns == pytest.approx(busy.turns, rel=0.4)
    assert quiet.seconds > 6 * busy.seconds


def test_the_band_widens_as_traffic_thins(rng):
    times = streams.MONDAY + np.r_[np.arange(3000) * 60, 180_000 + np.arange(300) * 600]
    found = assess("score", streams.sample(times, {"score": streams.values(rng.normal(0.5, 0.2, 3300).tolist())}))
    ((dense, thin),) = profile(found, 0, found.sample, times[[2999, -1]].astype(float), 5 * HOUR, []).runs
    assert thin.high - thin.low > 1.5 * (dense.high - dense.low)
    assert (dense.is_outside, thin.is_outside) == (False, False)


def test_nights_and_weekends_are_no_silence():
    times = streams.MONDAY + np.arange(0, 26 * DAY, 60.0)
    times = times[~streams.is_weekend(times) & (times % DAY >= 9 * HOUR) & (times % DAY < 17 * HOUR)]
    friday_noon = times[times < streams.MONDAY + 25.5 * DAY]
    assert tolerated_silence(friday_noon, np.ones(len(friday_noon))) is not None
    assert tolerated_silence(times, np.ones(len(times))) > 64 * HOUR


@pytest.mark.parametrize("zone", [-8, 0, 9])
@pytest.mark.parametrize(("opens", "closes"), [(9, 17), (0, 24)])
def test_a_first_quiet_weekend_is_no_silence_but_the_days_after_it_are(zone, opens, closes):
    local = np.arange(0, 5 * DAY, 60.0)
    local = local[(local % DAY >= opens * HOUR) & (local % DAY < closes * HOUR)]
    missed_at = local[-1] + tolerated_silence(streams.MONDAY + local - zone * HOUR, np.ones(len(local)))
    assert 7 * DAY + opens * HOUR < missed_at < 9 * DAY


def test_a_worker_that_works_at_weekends_is_missed_on_one():
    times = streams.MONDAY + np.arange(0, 6 * DAY, 30.0)
    assert tolerated_silence(times, np.ones(len(times))) <= HOUR


def test_a_short_burst_at_the_crest_of_a_cycle_is_no_drift_but_the_same_from_the_usual_level_is():
    def around(level, count):
        return level + np.array([NormalDist(0, 0.2).inv_cdf((0.5 + turn * 0.618034) % 1) for turn in range(count)])

    times = streams.MONDAY + np.r_[np.arange(8000) * 150.0, 8000 * 150 + np.arange(1200.0)]
    for preceding, is_drift in ((0.56, False), (0.5, True)):
        column = streams.values(np.r_[around(0.5, 8000), around(preceding, 1020), around(0.635, 180)].tolist())
        assert assess("score", streams.sample(times, {"score": column})).is_drifting == is_drift


def test_a_busy_worker_is_missed_within_the_hour_and_a_new_one_not_at_all():
    times = streams.MONDAY + np.arange(0, 4 * DAY, 30.0)
    assert tolerated_silence(times, np.ones(len(times))) <= HOUR
    assert tolerated_silence(times[:2000], np.ones(2000)) is None


def test_a_few_wild_values_do_not_push_the_line_out_of_its_band_but_a_shift_shows_in_full(rng):
    steady = np.where(rng.random(3000) < 0.03, 50, rng.normal(1, 0.1, 3000))
    found = assessed(steady, [7] * 60)
    times = found.sample.times
    before, after = profile(found, 0, found.sample, times[100::20], 30 * 600, [times[3000]]).runs
    assert not any(point.is_outside for point in before)
    assert after[-1].value == 7


def test_one_long_pause_does_not_stretch_the_window(rng):
    column = {"score": streams.values(rng.normal(0.5, 0.2, 4000).tolist())}
    times = streams.MONDAY + 600.0 * np.arange(4000)
    steady, paused = (
        assess("score", streams.sample(when, column)).window()
        for when in (times, np.r_[times[:-1], times[-1] + 9 * DAY])
    )
    assert paused.seconds == pytest.approx(steady.seconds, rel=0.2)
