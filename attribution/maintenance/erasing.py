"""Removes whole traces from ClickHouse."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from attribution.maintenance.store import erase, project_tables
from attribution.trace_store import PROJECT, clickhouse, of_project
from ingest.store.passages import begin_sweep, hour_of, unnamed_rows

# A mutation's text is parsed again later, under the default limit of 256 KiB.
IDS_A_MUTATION, ROWS_A_MUTATION = 3000, 5000
OF_TRACES = "trace_id IN {ids:Array(String)}"
OF_RUNS = "run_id IN {ids:Array(String)}"
# A link from another trace to an erased one belongs to that other trace, and stays.
IN_INDEX = f"({OF_TRACES} OR (relation IN ('run', 'speaker') AND key IN {{ids:Array(String)}}))"
BEFORE_THE_SWEEP = f"{PROJECT} AND sweep < {{sweep:UInt32}}"
SWEPT = f"{BEFORE_THE_SWEEP} AND hour IN {{hours:Array(DateTime)}} AND row_id IN {{rows:Array(UInt64)}}"


class Step(NamedTuple):
    table: str
    condition: str
    parameters: Mapping[str, Any]

    def take(self) -> bool:
        return erase(*self)


class Sweep(NamedTuple):
    """Removes the passages of some hours that no record names."""

    project_id: int
    hours: Collection[int]

    def take(self) -> bool:
        if not (hours := [hour for hour in self.hours if unnamed_rows(clickhouse(), self.project_id, hour)]):
            return False
        parameters = {"project": self.project_id, "sweep": begin_sweep(clickhouse(), self.project_id), "hours": hours}
        row_ids = [row_id for hour in hours for row_id in unnamed_rows(clickhouse(), self.project_id, hour)]
        for start in range(0, len(row_ids), ROWS_A_MUTATION):
            erase("passages", SWEPT, parameters | {"rows": row_ids[start : start + ROWS_A_MUTATION]})
        return True


def raw_steps(project_id: int, trace_ids: Sequence[str]) -> Iterator[Step | Sweep]:
    """The index goes last, as it leads to the passages. The digest's queue holds only ids, so it is left alone."""
    hours = _hours_of(project_id, trace_ids)
    yield from _in_batches("records", OF_TRACES, project_id, trace_ids)
    yield Sweep(project_id, hours)
    yield from _in_batches("trace_index", IN_INDEX, project_id, trace_ids)


def derived_steps(project_id: int, trace_ids: Sequence[str]) -> Iterator[Step]:
    """A run's id is that of one of its traces."""
    for table, columns in project_tables().items():
        if "run_id" in columns:
            yield from _in_batches(table, OF_RUNS, project_id, trace_ids)


def project_steps(project_id: int) -> list[Step]:
    return [Step(table, PROJECT, {"project": project_id}) for table in project_tables()]


def _hours_of(project_id: int, trace_ids: Sequence[str]) -> set[int]:
    sql = f"""SELECT DISTINCT toUInt32(minute) FROM {of_project("records", OF_TRACES)} UNION DISTINCT
        SELECT toUInt32(minute) FROM {of_project("trace_index", "key IN {ids:Array(String)}", "relation = 'self'")}"""
    batches = _in_batches("records", OF_TRACES, project_id, trace_ids)
    return {hour_of(minute) for batch in batches for (minute,) in clickhouse().rows(sql, batch.parameters)}


def _in_batches(table: str, condition: str, project_id: int, trace_ids: Sequence[str]) -> Iterator[Step]:
    for start in range(0, len(trace_ids), IDS_A_MUTATION):
        ids = trace_ids[start : start + IDS_A_MUTATION]
        yield Step(table, f"{PROJECT} AND {condition}", {"project": project_id, "ids": ids})
