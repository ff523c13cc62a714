"""False alarms, delay and cost of the drift detector, beside river's ADWIN and a fixed one-hour window.

    python -m tests.benchmarks.drift [--seed N] [--scale X] [--cycle SD] [--traffic N] [alarms] [delay] [speed]

The detector is given what the job would read at each look: the latest turns and a thinned history.
"""

import argparse
import math
import time
from dataclasses import replace

import numpy as np
from river.drift import ADWIN

from attribution.analysis.drift import state_text
from attribution.analysis.drift.detector import assess
from attribution.analysis.drift.fields import Kind
from attribution.analysis.drift.ladder import WINDOWS
from attribution.analysis.drift.measures import LATENCY, VIOLATION_RATE
from attribution.analysis.drift.sample import DAY, HOUR, RECENT_TURNS, SAMPLED_TURNS, Coded, Column
from tests.support import streams

KINDS = ("score", LATENCY, "label", VIOLATION_RATE)
WARM_UP_DAYS = 14
# Turns a day: series-months of each kind, and trials of the drop.
EFFORT = {20: (100, 200), 500: (50, 200), 5000: (30, 120), 50_000: (60, 200)}
DROP, MOST_DELAY = 0.15, 3000
LOOK_SECONDS = 15
SCREENS_A_MONTH = 10


def column(rng, kind, wobble, drop=0.0):
    if kind == "score":
        return Column.of_numbers(streams.scores(rng, 0.5 + 0.2 * wobble - drop))
    if kind == LATENCY:
        return Column.of_numbers(np.exp(rng.normal(7 + 0.8 * wobble, 0.8)))
    # A deviation of a coin near one half is 2 in log-odds.
    odds = np.exp(2 * wobble) * (1 if kind == "label" else 0.01)
    hits = rng.random(len(wobble)) < odds / (1 + odds)
    if kind == VIOLATION_RATE:
        return Column.of_numbers(hits.astype(float))
    codes = np.where(hits, 0, rng.choice([1, 2, 3], len(hits), p=[0.6, 0.3, 0.1]))
    numbers = Column.of_numbers(hits.astype(float))
    return replace(numbers, kinds=np.full(len(hits), Kind.LABEL), labels=Coded(codes, list("abcd")))


class Stream:
    screen = 0.6  # The share of the threshold that a look must reach for the whole detector to run on it.

    def __init__(self, rng, kind, times, cycle, change=None):
        drop = DROP * (np.arange(len(times)) >= change) if change else 0
        self.kind, self.times = kind, times
        self.turns = streams.sample(times, {kind: column(rng, kind, streams.wobble(rng, times, cycle), drop)})
        self.numbers, self.keys = self.turns.columns[kind].numbers, rng.random(len(times))
        # Every thinned history is a part of the first, which spares a pass over all turns at each look.
        self.share = SAMPLED_TURNS / max(np.searchsorted(times, times[0] + WARM_UP_DAYS * DAY) - RECENT_TURNS, 1)
        self.sampled = np.flatnonzero(self.keys < self.share)

    def look(self, end):
        """The detector's view when `end` turns have arrived."""
        recent = max(end - RECENT_TURNS, 0)
        share = min(SAMPLED_TURNS / max(recent, 1), 1)
        older = self.sampled[: np.searchsorted(self.sampled, recent)]
        older = older[self.keys[older] < share]
        seen = self.turns[np.r_[older, recent:end]]
        seen.weights[: len(older)] = 1 / share
        return assess(self.kind, seen)

    def suspicious_looks(self, first):
        """Those at which some window leaves a much narrower band. The others are taken to raise no alarm."""
        looks = first + np.flatnonzero(np.diff(self.times[first - 1 :] // LOOK_SECONDS))
        column = self.turns.columns[self.kind]
        for ends in np.array_split(looks + 1, SCREENS_A_MONTH):
            if not len(ends):
                continue
            found, origin = self.look(ends[0]), max(ends[0] - RECENT_TURNS, 0)
            values, _ = found.scale.read(column[origin : ends[-1]])
            windows, suspicious = WINDOWS[min(RECENT_TURNS, ends[0]) >= WINDOWS], np.zeros(len(ends), bool)
            for row in np.flatnonzero(values.any(axis=1)):
                expected = replace(found.expectation(row), threshold=self.screen * found.ladder.threshold)
                totals = np.r_[0, np.cumsum(values[row])]
                latest = totals[ends - origin]
                for window, low, high in zip(windows, *expected.band(windows.astype(float)), strict=True):
                    sums = latest - totals[ends - origin - window]
                    suspicious |= (sums < low * window - 1e-6) | (sums > high * window + 1e-6)
            # Longer windows reach into the thinned history, and move slowly.
            suspicious[:: max(len(ends) // 3, 1)] = True
            yield from ends[suspicious]

    def detector_alarms(self, first):
        return (end - 1 for end in self.suspicious_looks(first) if self.look(end).is_drifting)

    def adwin_alarms(self, first, last=None):
        """With its defaults, on the values from `last` turns before `first`."""
        adwin, start = ADWIN(), max(first - (last or first), 0)
        numbers = np.log(self.numbers) / 4 if self.kind == LATENCY else self.numbers
        for index, number in enumerate(numbers[start:].tolist(), start):
            adwin.update(number)
            if adwin.drift_detected and index >= first:
                yield index

    def hourly_alarms(self, first):
        """A two-sided z-test at 5% of each clock hour's mean against the warm-up."""
        numbers = np.log(self.numbers) if self.kind == LATENCY else self.numbers
        edges = np.r_[0, np.flatnonzero(np.diff(self.times // HOUR)) + 1, len(numbers)]
        counts = np.diff(edges)
        means = np.add.reduceat(numbers, edges[:-1]) / counts
        strays = abs(means - numbers[:first].mean()) * np.sqrt(counts) > 1.96 * numbers[:first].std()
        return (edges[1:] - 1)[strays & (edges[1:] > first)]


def pages(times, alarms):
    """An alarm silences its series for a day."""
    count, quiet_until = 0, 0
    for index in alarms:
        if times[index] >= quiet_until:
            count, quiet_until = count + 1, times[index] + DAY
    return count


def false_alarms(seed, scale, cycle, traffic):
    print("False alarms a series in 30 days (alarms / series-months)")
    for a_day in traffic:
        months, rng = EFFORT[a_day][0], np.random.default_rng(seed)
        totals = {"detector": [], "ADWIN": [], "one hour": []}
        for month in range(math.ceil(months * scale)):
            times = streams.arrivals(rng, a_day, WARM_UP_DAYS + 30)
            first = int(np.searchsorted(times, times[0] + WARM_UP_DAYS * DAY))
            for kind in KINDS:
                stream = Stream(rng, kind, times, cycle)
                totals["detector"].append(pages(times, stream.detector_alarms(first)))
                if month * a_day < 5_000:
                    totals["one hour"].append(pages(times, stream.hourly_alarms(first)))
                    totals["ADWIN"].append(pages(times, stream.adwin_alarms(first, 50_000)))
        cells = (f"{name} {np.mean(found):.3f} ({sum(found)} / {len(found)})" for name, found in totals.items())
        kinds = {kind: sum(totals["detector"][place :: len(KINDS)]) for place, kind in enumerate(KINDS)}
        print(f"  {a_day:>6,} a day: {'; '.join(cells)}; the detector's by kind: {kinds}", flush=True)


def delays(seed, scale, cycle, traffic):
    print(f"A drop of {DROP} in a score with sd 0.2: share found in {MOST_DELAY:,} turns or 30 days, median turns")
    for a_day in traffic:
        trials, rng = EFFORT[a_day][1], np.random.default_rng(seed)
        found, dated = {"detector": [], "ADWIN": [], "one hour": []}, []
        days = WARM_UP_DAYS + 7 + min(30, MOST_DELAY / a_day * 3)
        times = streams.arrivals(rng, a_day, days)
        for _ in range(math.ceil(trials * scale)):
            change = int(np.searchsorted(times, times[0] + (WARM_UP_DAYS + rng.uniform(0, 7)) * DAY))
            stream = Stream(rng, "score", times[: change + MOST_DELAY], cycle, change)
            looks = ((end, stream.look(end)) for end in range(change + 5, len(stream.times), 5))
            end, seen = next(((end, seen) for end, seen in looks if seen.is_drifting), (math.inf, None))
            found["detector"].append(end - change)
            if seen:
                dated.append(abs(np.searchsorted(times, seen.sample.times[seen.shift.start]) - change))
            found["ADWIN"].append(next(stream.adwin_alarms(change, 10_000), math.inf) + 1 - change)
            found["one hour"].append(next(iter(stream.hourly_alarms(change)), math.inf) + 1 - change)
        cells = (f"{name} {np.isfinite(turns).mean():.1%}, {np.median(turns):.0f}" for name, turns in found.items())
        dating = f"dated within {np.median(dated):.0f} turns (p95 {np.quantile(dated, 0.95):.0f})"
        print(f"  {a_day:>6,} a day, {len(found['detector'])} trials: {'; '.join(cells)}; {dating}", flush=True)


def speed(seed, scale, cycle, traffic):
    rng = np.random.default_rng(seed)
    times = streams.arrivals(rng, 5000, 30)
    views = [(kind, Stream(rng, kind, times, cycle).look(len(times)).sample) for kind in KINDS]
    started = time.process_time()
    for index in range(1000):
        found = assess(*views[index % len(views)])
        found.window(), state_text.describe_sensitivity(found)
    print(f"1,000 series of {len(views[0][1]):,} turns each: {time.process_time() - started:.2f} s of CPU")


if __name__ == "__main__":
    parts = {"alarms": false_alarms, "delay": delays, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"Any of {', '.join(parts)}. Default: all.")
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--scale", type=float, default=1, help="Multiplies the number of trials.")
    parser.add_argument("--cycle", type=float, default=0.1, help="The daily and weekly cycles in the values, in sd.")
    parser.add_argument("--traffic", type=int, action="append", choices=EFFORT, help="Turns a day. Default: each.")
    options = parser.parse_args()
    for name in options.parts or parts:
        parts[name](options.seed, options.scale, options.cycle, options.traffic or EFFORT)
