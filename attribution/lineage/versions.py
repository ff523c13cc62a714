"""A project's versions over a time range."""

from dataclasses import replace
from datetime import timedelta
from functools import cache

from django.utils import timezone

from attribution.analysis.contracts.contract import Contract
from attribution.analysis.lineage.flows import Flow, Mismatch, schema_mismatches
from attribution.analysis.lineage.timelines import Timeline
from attribution.analysis.text.words import name_key
from attribution.contracts.books import contract_book, current_contracts
from attribution.lineage.queries import versions
from attribution.runs.queries.row_filter import RowFilter

DEFAULT_RANGE = "30d"
UP_TO_DATE = timedelta(minutes=1)


def timelines(scope: RowFilter, workers: list[str] | None = None) -> dict[str, Timeline]:
    now, width = timezone.now(), timedelta(seconds=scope.during.bucket_seconds)
    present = now if scope.during.end >= now - UP_TO_DATE else None
    found = {name: Timeline(rows, width, present) for name, rows in sorted(versions.traffic(scope, workers).items())}
    if scope.env:
        _keep_what_runs_elsewhere(found, scope)
    return found


def _keep_what_runs_elsewhere(found: dict[str, Timeline], scope: RowFilter) -> None:
    """A version can be retired only if no other environment needs it either."""
    workers = [worker for worker, timeline in found.items() if any(lane.can_retire for lane in timeline.lanes)]
    for worker, everywhere in timelines(replace(scope, env=""), workers).items() if workers else ():
        unused = {(lane.dimension, lane.version) for lane in everywhere.lanes if lane.can_retire}
        for lane in found[worker].lanes:
            lane.can_retire &= (lane.dimension, lane.version) in unused


def mismatches(scope: RowFilter, flows: list[Flow]) -> list[Mismatch]:
    """Flows are judged by the contracts in effect at the end of the range."""
    book = contract_book(scope.project_id)

    @cache
    def contracts_of(worker: str) -> list[Contract]:
        return book.for_worker(worker, scope.during.end_ns)

    return schema_mismatches(flows, contracts_of)


def project_mismatches(scope: RowFilter, workers: list[str]) -> list[Mismatch]:
    """Reads only the turns of workers whose contracts name the schemas that they accept."""
    contracts = current_contracts(scope.project_id).values()
    choosy = {name_key(contract.worker) for contract in contracts if contract.accepts_schema_versions}
    consumers = [worker for worker in workers if name_key(worker) in choosy]
    return mismatches(scope, versions.flows(scope, consumers)) if consumers else []
