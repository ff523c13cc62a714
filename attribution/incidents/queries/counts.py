"""What an incident's runs add up to. It is counted afresh each time, so retries and arrival order cannot matter."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from attribution.incidents.models import Source
from attribution.incidents.policy import GRACE, MIN_COMPLAINANTS, WINDOWS
from attribution.incidents.queries.incident_rows import CURRENT, IncidentRows
from attribution.runs.queries.row_filter import ticks
from attribution.trace_store import clickhouse

WAITING = "(from_absence AND received_at > {grace:DateTime64(6)})"
END_USER = "xxh3(multiIf(user_id != '', user_id, conversation_id != '', conversation_id, run_id))"


@dataclass(frozen=True, slots=True)
class Tally:
    days: dict[str, list[int]]  # Runs and bad results, by the day on which they started.
    first_at: datetime
    last_at: datetime
    current: int
    bad_lately: int  # In the longest window.
    current_since: datetime
    current_until: datetime
    live: int
    live_bad: int
    complainants: int
    live_escalated: int
    live_since: datetime
    waiting: int  # Live, but within their grace period.
    imported_lately: int
    spent: list[str]
    guarded: int  # Live runs that a guard matched.
    changes: int  # Current runs whose faulty step changed something,
    effects: int  # and those of them that are hard to take back.
    sampled: dict[timedelta, int]
    unsampled: dict[timedelta, int]

    @property
    def runs(self) -> int:
        return sum(runs for runs, _ in self.days.values())

    @property
    def bad(self) -> int:
        return sum(bad for _, bad in self.days.values())


def tally(chosen: IncidentRows, now: datetime) -> Tally:
    starts = {f"start{index}": ticks(now - window) for index, window in enumerate(WINDOWS)}
    # Small groups first, so that each row is touched by few functions.
    window = " + ".join(f"(started_at < {{{name}:DateTime64(6)}})" for name in starts)
    row = clickhouse().rows(
        f"""SELECT sumMap([day], [runs], [bads]), min(first), max(last),
            sumIf(runs, current), sumIf(bads, current AND slot < {len(WINDOWS)}),
            minIf(first, current), maxIf(last, current),
            sumIf(runs, live), sumIf(bads, live AND NOT waiting),
            length(groupUniqArrayArrayIf({MIN_COMPLAINANTS})(users, live AND NOT waiting)), sumIf(escalations, live),
            minIf(first, live), sumIf(runs, live AND waiting),
            sumIf(runs, imported AND slot < {len(WINDOWS)}), groupUniqArrayArrayIf(20)(budgets, live),
            sumIf(matches, live AND NOT waiting), sumIf(changed, current), sumIf(effected, current),
            groupArrayIf((slot, sampled, runs), live AND NOT waiting AND slot < {len(WINDOWS)})
        FROM (
            SELECT toDate(run_started_at) AS day, {window} AS slot, {CURRENT} AS current, imported, sampled,
                current AND NOT imported AS live, {WAITING} AS waiting, count() AS runs, countIf(bad) AS bads,
                countIf(escalated) AS escalations, groupUniqArrayIf({MIN_COMPLAINANTS})({END_USER}, bad) AS users,
                countIf(source = '{Source.GUARD}') AS matches,
                countIf(harm > 0) AS changed, countIf(harm > 1) AS effected,
                min(run_started_at) AS first, max(run_started_at) AS last, groupUniqArrayArray(spent) AS budgets
            FROM {chosen.rows} GROUP BY day, slot, current, imported, sampled, waiting
        )""",
        chosen.parameters | starts | {"grace": ticks(now - GRACE)},
    )[0]
    days = {day.isoformat(): [runs, bad] for day, runs, bad in zip(*row[0], strict=True)}
    sampled, unsampled = (
        {
            length: sum(runs for slot, is_sampled, runs in row[-1] if slot <= index and is_sampled == wanted)
            for index, length in enumerate(WINDOWS)
        }
        for wanted in (True, False)
    )
    return Tally(days, *row[1:-1], sampled=sampled, unsampled=unsampled)  # type: ignore[misc]


def runs_since(chosen: IncidentRows, since: datetime) -> int:
    query = f"SELECT count() FROM {chosen.rows} WHERE {CURRENT} AND run_started_at >= {{since:DateTime64(6)}}"
    runs: int = clickhouse().value(query, chosen.parameters | {"since": ticks(since)})
    return runs


def totals(chosen: IncidentRows, starts: Sequence[datetime]) -> Sequence[int]:
    """How much of the incident's population began since each time."""
    rows, time = chosen.population
    named = {f"start{index}": ticks(start) for index, start in enumerate(starts)}
    counts = ", ".join(f"countIf({time} >= {{{name}:DateTime64(6)}})" for name in named)
    parameters = chosen.parameters | named | {"earliest": ticks(min(starts))}
    return clickhouse().rows(f"SELECT {counts} FROM {rows} AND {time} >= {{earliest:DateTime64(6)}}", parameters)[0]


def variety(chosen: IncidentRows) -> Sequence[int]:
    """How many causes there are, and of how many workers."""
    counts = "uniqExact(cause), uniqExactIf(worker, worker != '')"
    return clickhouse().rows(f"SELECT {counts} FROM {chosen.causes}", chosen.parameters)[0]
