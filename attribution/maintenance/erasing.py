"""Removes whole traces from ClickHouse."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from attribution.maintenance.store import erase, project_tables
from attribution.trace_store import PROJECT

# A mutation's text is parsed again later, under the default limit of 256 KiB.
IDS_A_MUTATION = 3000
OF_TRACES = "trace_id IN {ids:Array(String)}"
OF_RUNS = "run_id IN {ids:Array(String)}"
# Another trace's link to an erased one is that trace's own, and stays.
IN_INDEX = f"({OF_TRACES} OR (relation IN ('run', 'speaker') AND key IN {{ids:Array(String)}}))"


class Step(NamedTuple):
    table: str
    condition: str
    parameters: Mapping[str, Any]

    def take(self) -> bool:
        return erase(*self)


def raw_steps(project_id: int, trace_ids: Sequence[str]) -> Iterator[Step]:
    """The queue holds nothing but ids, and the digest empties it."""
    yield from _in_batches("records", OF_TRACES, project_id, trace_ids)
    yield from _in_batches("trace_index", IN_INDEX, project_id, trace_ids)


def derived_steps(project_id: int, trace_ids: Sequence[str]) -> Iterator[Step]:
    """A run's id is that of one of its traces."""
    for table, columns in project_tables().items():
        if "run_id" in columns:
            yield from _in_batches(table, OF_RUNS, project_id, trace_ids)


def project_steps(project_id: int) -> list[Step]:
    return [Step(table, PROJECT, {"project": project_id}) for table in project_tables()]


def _in_batches(table: str, condition: str, project_id: int, trace_ids: Sequence[str]) -> Iterator[Step]:
    for start in range(0, len(trace_ids), IDS_A_MUTATION):
        ids = trace_ids[start : start + IDS_A_MUTATION]
        yield Step(table, f"{PROJECT} AND {condition}", {"project": project_id, "ids": ids})
