"""Has the digest judge stored turns again after a contract was registered."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter

from django.db import transaction

from attribution.contracts import queries
from attribution.contracts.books import book_of
from attribution.contracts.models import ContractVersion
from attribution.trace_store import clickhouse
from ingest.store.arrivals import count_waiting


@dataclass(frozen=True, slots=True)
class Progress:
    """How far a backfill has come, counted in traces."""

    done: int
    total: int


def queue_backfill(project_id: int, rows: Sequence[ContractVersion]) -> None:
    """Queues the turns that these committed versions must judge, with one set of scans for all. Safe to run twice."""
    job = f"contract-{rows[0].pk}"
    # A digest under way still uses the old contracts, so the traces that wait now are queued once more.
    queries.queue_waiting_traces(project_id, job)
    if earlier := [row for row in rows if row.effective_at < row.registered_at]:
        since = min(row.effective_at for row in earlier)
        queries.queue_traces_naming(project_id, job, {row.contract_id for row in earlier}, since)
    latest_first = sorted(rows, key=lambda row: row.effective_at, reverse=True)
    starts = {row.contract_id: row.effective_at for row in latest_first}
    # If a version moves the contract to another worker, the former worker's turns must be judged again too.
    book = book_of(project_id, starts)
    workers = [(contract.worker, start) for key, start in starts.items() for contract in book.versions(key)]
    traces = queries.queue_judged_traces(project_id, job, workers, {row.version for row in rows})
    with transaction.atomic():
        for row in rows:
            row.backfill_job, row.backfill_traces = job, traces
            unchanged = ContractVersion.objects.filter(pk=row.pk, effective_at=row.effective_at)
            unchanged.update(backfill_due=False, backfill_job=job, backfill_traces=traces)


def queue_interrupted_backfills() -> None:
    due = ContractVersion.objects.filter(backfill_due=True).order_by("project_id", "pk")
    for project_id, rows in groupby(due, attrgetter("project_id")):
        queue_backfill(project_id, list(rows))


def progress(row: ContractVersion) -> Progress | None:
    """None when nothing is left to do."""
    return progress_of([row])[0]


def progress_of(rows: Sequence[ContractVersion]) -> list[Progress | None]:
    """One query for each job, however many versions share it."""
    jobs = {(row.project_id, row.backfill_job) for row in rows if row.backfill_traces}
    counts = {job: count_waiting(clickhouse(), project_id, job) for project_id, job in jobs}
    return [_progress(counts.get(row.backfill_job, 0), row.backfill_traces) for row in rows]


def _progress(waiting: int, queued: int) -> Progress | None:
    total = max(queued, waiting)
    return Progress(total - waiting, total) if waiting else None
