"""How long a worker may go without a turn, judged by the same hours of earlier days."""

import math

import numpy as np

from attribution.analysis.drift.sample import DAY, HOUR, Floats

SHORTEST_SILENCE, LONGEST_SILENCE = 15 * 60, 14 * DAY
LEAST_DAYS, MOST_DAYS = 3, 28
# A period that usually has this many turns is empty by chance once in 500 million.
LEAST_USUAL_TURNS = 20
WEEK, FIRST_FRIDAY = 7 * DAY, DAY  # The epoch was a Thursday.
# From Friday 00:00 UTC. A worker's time zone is not known.
WEEKEND_SOMEWHERE, WEEKEND_EVERYWHERE = (12 * HOUR, 80 * HOUR), (36 * HOUR, 59 * HOUR)


def tolerated_silence(times: Floats, weights: Floats) -> float | None:
    """Seconds after the last turn. None until there is history enough to tell a silence from a night or a weekend."""
    totals = np.r_[0, np.cumsum(weights)]
    for length in np.geomspace(SHORTEST_SILENCE, LONGEST_SILENCE, 40):
        starts = times[-1] - DAY * (math.ceil(length / DAY) + np.arange(MOST_DAYS))
        starts = starts[starts >= times[0]]
        if len(starts) < LEAST_DAYS:
            return None
        # Work that comes in batches ends a little earlier or later each day, so the first quarter is not counted.
        turns = totals[np.searchsorted(times, starts + length)] - totals[np.searchsorted(times, starts + length / 4)]
        if turns.min() > 0 and np.median(turns) >= LEAST_USUAL_TURNS:
            return _past_first_weekend(times[0], times[-1], float(length))
    return None


def _past_first_weekend(first: float, last: float, length: float) -> float:
    """Until a weekend has been seen, extends a silence that would end in one to the next weekday."""
    opens, closes = WEEKEND_EVERYWHERE
    next_close = first + (FIRST_FRIDAY + closes - first) % WEEK
    if last >= next_close - (closes - opens):
        return length
    while WEEKEND_SOMEWHERE[0] <= (last + length - FIRST_FRIDAY) % WEEK < WEEKEND_SOMEWHERE[1]:
        length += DAY
    return length
