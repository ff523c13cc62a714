"""A project's versions over a time range."""

from dataclasses import replace
from datetime import timedelta

from django.utils import timezone

from attribution.analysis.lineage.flows import Mismatch, schema_mismatches
from attribution.analysis.lineage.timelines import Timeline
from attribution.contracts.books import contract_book
from attribution.lineage.queries import versions
from attribution.runs.queries.row_filter import RowFilter
from attribution.web.timerange import TimeRange

DEFAULT_RANGE = "30d"
UP_TO_DATE = timedelta(minutes=1)


def read_timelines(scope: RowFilter, workers: list[str] | None = None) -> dict[str, Timeline]:
    """By worker. Use `timelines` where `can_retire` is shown."""
    now, width = timezone.now(), timedelta(seconds=scope.during.bucket_seconds)
    present = now if scope.during.end >= now - UP_TO_DATE else None
    traffic, cut_at = versions.traffic(scope, workers)
    return {name: Timeline(rows, width, present, cut_at) for name, rows in sorted(traffic.items())}


def timelines(scope: RowFilter, workers: list[str] | None = None) -> dict[str, Timeline]:
    """Checks `can_retire` beyond the scope, which may hide another environment's turns or a version's long pauses."""
    found, usual = read_timelines(scope, workers), TimeRange.last(DEFAULT_RANGE)
    wider = replace(scope, env="", during=usual if scope.during.duration < usual.duration else scope.during)
    retiring = [worker for worker, timeline in found.items() if any(lane.can_retire for lane in timeline.lanes)]
    if retiring and wider != scope:
        for worker, everywhere in read_timelines(wider, retiring).items():
            unused = {(lane.dimension, lane.version) for lane in everywhere.lanes if lane.can_retire}
            for lane in found[worker].lanes:
                lane.can_retire &= (lane.dimension, lane.version) in unused
    return found


def mismatches(scope: RowFilter, worker: str | None = None) -> list[Mismatch]:
    """Judged by the contracts in effect at the end of the range. `worker` may be the producer or the consumer."""
    book, end_ns = contract_book(scope.project_id), scope.during.end_ns
    if not any(contract.accepts_schema_versions for contract in book.current(end_ns).values()):
        return []
    contracts = {name: book.for_worker(name, end_ns) for name in versions.worker_names(scope)}
    consumers = [name for name, bound in contracts.items() if any(one.accepts_schema_versions for one in bound)]
    found = schema_mismatches(versions.schema_flows(scope, consumers), contracts.__getitem__) if consumers else []
    return [one for one in found if worker in (None, one.producer, one.consumer)]
