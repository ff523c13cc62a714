"""Turns counted by how they fared under each contract."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

from attribution.health.queries.filters import Turns, of_workers_with
from attribution.trace_store import clickhouse
from attribution.web.timerange import TimeRange
from ingest.json_text import from_json

PREVIOUS = -1

Split = Literal["workflow", "dispatcher"]


@dataclass(slots=True)
class TurnCount:
    worker: str
    environment: str
    part: str  # The value of the column that the counts are split by.
    results: dict[str, str]  # By contract.
    by_slot: dict[int, int]


@dataclass(frozen=True, slots=True)
class Focus:
    """Spares a page all workers but these, those judged by the contract, and those that the dispatcher calls."""

    workers: list[str]
    contract: str = ""
    dispatcher: str = ""


_IN_FOCUS = of_workers_with("""worker IN {focus_workers:Array(String)}
    OR JSONHas(checks, {focus_contract:String}) OR dispatcher != '' AND dispatcher = {focus_dispatcher:String}""")


def by_bucket(
    project_id: int, during: TimeRange, environment: str, split: Split, focus: Focus | None
) -> list[TurnCount]:
    """A slot is an index into `during.buckets`, or PREVIOUS for the whole period before."""
    slot = f"""if(toUnixTimestamp64Nano(started_at) < {{start:Int64}}, {PREVIOUS},
        toInt32(intDiv(toUInt32(started_at), {{width:UInt32}}) - {{first:UInt32}}))"""
    rows, parameters = Turns(project_id, TimeRange(during.previous.start, during.end), environment).rows()
    width = during.bucket_seconds
    parameters |= {"start": during.start_ns, "width": width, "first": during.start_ns // 10**9 // width}
    if focus:
        rows += f" AND {_IN_FOCUS}"
        parameters |= {f"focus_{name}": value for name, value in asdict(focus).items()}
    return _count(rows, split, slot, parameters)


def by_window(project_id: int, windows: Sequence[timedelta], now: datetime) -> list[TurnCount]:
    """`windows` are in rising order, and a slot is the index of the shortest that holds the turn."""
    rows, parameters = Turns(project_id, TimeRange(now - windows[-1], now)).rows()
    starts = {f"start{index}": TimeRange(now - window, now).start_ns for index, window in enumerate(windows)}
    slot = " + ".join(f"(toUnixTimestamp64Nano(started_at) < {{{name}:Int64}})" for name in starts)
    return _count(rows, "''", slot, parameters | starts)


def _count(rows: str, part: str, slot: str, parameters: dict[str, Any]) -> list[TurnCount]:
    found = clickhouse().rows(
        f"""SELECT worker, environment, part, checks, groupArray(slot), groupArray(turn_count) FROM (
            SELECT worker, environment, {part} AS part, checks, {slot} AS slot, count() AS turn_count
            FROM {rows} GROUP BY worker, environment, part, checks, slot
        ) GROUP BY worker, environment, part, checks""",
        parameters,
    )
    return [
        TurnCount(worker, environment, part, from_json(checks or "{}"), dict(zip(slots, counts, strict=True)))
        for worker, environment, part, checks, slots, counts in found
    ]
