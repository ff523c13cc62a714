"""What turns cost, how long they took and how they ended."""

from collections import defaultdict
from dataclasses import dataclass, fields
from datetime import datetime

from attribution.health.queries.filters import Turns, Violations, WorkerFilter
from attribution.runs.queries.run_filter import UNPRICED
from attribution.trace_store import clickhouse, of_project

FED_WRONGLY = "Its output failed the precondition of a later turn."
# BFloat16 quantiles are within 0.8% and, unlike sampled ones, do not depend on the order of the rows.
_PERFORMANCE = f"""count(), countIf(violated), countIf(failed), countIf(retries > 0),
    countIf(timeouts > 0), sumIf(input_tokens, NOT uncounted), sumIf(output_tokens, NOT uncounted), sum(cost),
    count(cost), countIf({UNPRICED}), countIf(uncounted), quantilesBFloat16(0.5, 0.95, 0.99)(duration_ms)"""


@dataclass(slots=True)
class Performance:
    """All but the tokens, the cost and the percentiles are counts of turns."""

    turns: int
    violated: int
    failed: int
    retried: int
    timed_out: int
    input_tokens: int  # These two leave out the uncounted turns.
    output_tokens: int
    cost: float | None
    priced: int
    unpriced: int
    uncounted: int
    percentiles_ms: list[float]  # p50, p95 and p99.

    def per_counted_turn(self, tokens: int) -> float | None:
        return tokens / (self.turns - self.uncounted) if self.turns > self.uncounted else None

    @property
    def tokens_per_turn(self) -> float | None:
        return self.per_counted_turn(self.input_tokens + self.output_tokens) or None

    @property
    def cost_per_turn(self) -> float | None:
        return None if self.cost is None else self.cost / self.priced


@dataclass(slots=True)
class ListedTurn:
    started_at: datetime
    run_id: str
    span_id: str
    worker: str
    dispatcher: str
    workflow: str
    environment: str
    duration_ms: float
    input_tokens: int
    output_tokens: int
    violated: bool
    failed: bool
    is_root: bool
    retries: int
    timeouts: int
    message: str = ""  # Of a violation that is charged to it.


def total(chosen: WorkerFilter) -> int:
    rows, parameters = chosen.rows()
    return int(clickhouse().value(f"SELECT count() FROM {rows}", parameters))


def by_worker(chosen: Turns) -> dict[str, Performance]:
    rows, parameters = chosen.rows()
    found = clickhouse().rows(f"SELECT worker, {_PERFORMANCE} FROM {rows} GROUP BY worker", parameters)
    return {worker: Performance(*figures) for worker, *figures in found}


def over_time(chosen: Turns) -> tuple[Performance | None, dict[int, Performance]]:
    """The whole period, and each bucket by its start in epoch seconds."""
    rows, parameters = chosen.rows()
    found = clickhouse().rows(
        f"""SELECT intDiv(toUInt32(started_at), {{width:UInt32}}) * {{width:UInt32}} AS bucket, {_PERFORMANCE}
        FROM {rows} GROUP BY bucket WITH ROLLUP ORDER BY grouping(bucket)""",
        parameters | {"width": chosen.during.bucket_seconds},
    )
    if len(found) < 2:
        return None, {}
    return Performance(*found[-1][1:]), {bucket: Performance(*figures) for bucket, *figures in found[:-1]}


def listed(chosen: Turns, slowest: bool, limit: int, offset: int) -> list[ListedTurn]:
    """Sorts narrow columns first, and reads the ids only for the turns on the page."""
    rows, parameters = chosen.rows()
    order = f"{'duration_ms' if slowest else 'started_at'} DESC, key DESC"
    place = "toDate(started_at), worker, started_at, key"
    found = clickhouse().rows(
        f"""SELECT {", ".join(field.name for field in fields(ListedTurn)[:-1])} FROM {of_project("turns FINAL")}
        AND ({place}) IN (
            SELECT {place} FROM {rows} ORDER BY {order} LIMIT {limit:d} OFFSET {offset:d}
        ) ORDER BY {order}""",
        parameters,
    )
    turns = [ListedTurn(*row) for row in found]
    if violated := [turn for turn in turns if turn.violated]:
        _add_messages(chosen, violated)
    return turns


def _add_messages(chosen: Turns, turns: list[ListedTurn]) -> None:
    """Of the chosen contract where a turn has several."""
    rows, parameters = Violations(chosen.project_id, chosen.during).rows()
    found = clickhouse().rows(
        f"""SELECT run_id, span_id, charged_worker, violation_type = 'precondition_fail', message FROM {rows}
        AND run_id IN {{runs:Array(String)}} AND violation_type != 'drift_detected'
        ORDER BY violation_type = 'precondition_fail', contract_id = {{contract:String}}, occurred_at DESC""",
        parameters | {"runs": [turn.run_id for turn in turns], "contract": chosen.contract},
    )
    own, caused = {}, defaultdict(set)
    for run_id, span_id, charged_worker, is_precondition, message in found:
        # A turn that was wrongly fed is excused its own violations.
        own[run_id, span_id] = "" if is_precondition else message
        if is_precondition:
            caused[run_id, charged_worker].add(message)
    for turn in turns:
        # A failed precondition names the producing agent but not its turn, so one of several may be another turn's.
        downstream = caused[turn.run_id, turn.worker]
        fallback = FED_WRONGLY if len(downstream) > 1 else min(downstream, default="")
        turn.message = own.get((turn.run_id, turn.span_id)) or fallback
