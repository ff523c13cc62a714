"""The stored turns that a contract concerns."""

from collections.abc import Iterable, Set
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from attribution.analysis.text.words import name_key, spellings_among
from attribution.runs.queries.content import SINCE, traces_with_attribute
from attribution.trace_store import clickhouse, of_project
from ingest.store import arrivals
from ingest.times import to_ns

_OF_WORKERS = "worker IN {workers:Array(String)}"
_IN_ENVIRONMENT = "({environment:String} = '' OR environment = {environment:String})"


@dataclass(frozen=True, slots=True)
class StoredTurn:
    trace_id: str
    span_id: str
    suspect: bool  # It failed, broke a contract, was named as a root, or was part of a bad result.


def worker_names(project_id: int) -> list[str]:
    rows = clickhouse().poll(
        "turns", f"SELECT DISTINCT worker FROM {of_project('turns')} ORDER BY worker", {"project": project_id}
    )
    return [name for (name,) in rows]


def workers_named(project_id: int, *names: str) -> list[str]:
    """The stored spellings of these names."""
    return spellings_among(worker_names(project_id), *names)


def count_turns(project_id: int, workers: list[str], environment: str) -> int:
    count: int = clickhouse().value(
        f"SELECT count() FROM {of_project('turns FINAL', _OF_WORKERS)} AND {_IN_ENVIRONMENT}",
        {"project": project_id, "workers": workers, "environment": environment},
    )
    return count


def latest_turns(project_id: int, workers: list[str], environment: str, limit: int) -> list[StoredTurn]:
    rows = clickhouse().rows(
        f"""SELECT trace_id, span_id, failed OR violated OR is_root OR run_outcome = 'bad'
        FROM {of_project("turns FINAL", _OF_WORKERS)} AND {_IN_ENVIRONMENT} ORDER BY started_at DESC LIMIT {limit:d}""",
        {"project": project_id, "workers": workers, "environment": environment},
    )
    return [StoredTurn(trace_id, span_id, bool(suspect)) for trace_id, span_id, suspect in rows]


def reported_worker(project_id: int, contract_id: str) -> str | None:
    """A worker that was reported to have broken the contract."""
    rows = clickhouse().rows(
        f"SELECT worker FROM {of_project('violations')} AND contract_id = {{contract:String}} LIMIT 1",
        {"project": project_id, "contract": contract_id},
    )
    return rows[0][0] if rows else None


def queue_waiting_traces(project_id: int, job: str) -> None:
    selection = f"SELECT trace_id, minute FROM {of_project(f'({arrivals.WAITING})')}"
    arrivals.queue_again(clickhouse(), project_id, job, selection)


def queue_traces_naming(project_id: int, job: str, contract_ids: Set[str], since: datetime) -> None:
    """Queues traces with a span that names one of the contracts, which can apply it to a worker of another name."""
    parameters: dict[str, Any] = {"since": since, "ids": [text for key in contract_ids for text in (key, f'"{key}"')]}
    names_one = " OR ".join(
        f"JSONExtractRaw({column}, 'contract.id') IN {{ids:Array(String)}}" for column in ("attributes", "resource")
    )
    traces = traces_with_attribute("contract.id", parameters, f"{SINCE} AND ({names_one})")
    arrivals.queue_again(clickhouse(), project_id, job, f"SELECT trace_id, 0 AS minute FROM ({traces})", **parameters)


def queue_judged_traces(
    project_id: int, job: str, workers: Iterable[tuple[str, datetime]], versions: Iterable[int] = ()
) -> int:
    """Queues each worker's turns since its given time, and any that name one of `versions`. Returns the job's size."""
    earliest = {name_key(name): since for name, since in sorted(workers, key=lambda pair: pair[1], reverse=True)}
    stored = [name for name in worker_names(project_id) if name_key(name) in earliest]
    starts = {name: to_ns(earliest[name_key(name)]) // 1000 for name in stored}
    names = [f"{prefix}{version}{suffix}" for version in versions for prefix in ("", "v", "V") for suffix in ("", ".0")]
    start = "transform(worker, {workers:Array(String)}, {starts:Array(Int64)}, toInt64(0))"
    selection = f"""SELECT trace_id, toUnixTimestamp(toStartOfMinute(started_at)) AS minute
        FROM {of_project("turns", _OF_WORKERS)} AND NOT deleted
            AND (toUnixTimestamp64Micro(started_at) >= {start} OR contract_version IN {{names:Array(String)}})"""
    parameters = {"workers": list(starts), "starts": list(starts.values()), "names": names}
    return arrivals.queue_again(clickhouse(), project_id, job, selection, **parameters)
