"""Derives everything again from the records. Rows are replaced in place, so pages work throughout."""

from collections.abc import Iterator
from datetime import datetime

from django.db import transaction
from django.db.models import QuerySet

from attribution.maintenance.models import Rebuild
from attribution.maintenance.store import clock_ns
from attribution.projects.models import Project
from attribution.runs.derived import derived_tables
from attribution.trace_store import clickhouse, of_project
from ingest.records import Event, Records, Span
from ingest.store.arrivals import count_waiting, queue_again
from ingest.store.rows import (
    BYTES_COLUMNS,
    INDEX_COLUMNS,
    LAST_MINUTE,
    RECORD_COLUMNS,
    Row,
    from_row,
    passages_of,
    to_batch,
)

JOB = "rebuild"
DAY_SECONDS = 24 * 3600
RECORDS_A_BLOCK = 1000
RECORDS_AN_INSERT = 50_000


@transaction.atomic
def request_rebuild(project: Project) -> Rebuild:
    """Restarts any rebuild under way, since its work may rest on rules that have changed."""
    Project.objects.select_for_update().get(pk=project.pk)
    Rebuild.objects.filter(project=project).delete()
    return Rebuild.objects.create(project=project)


@transaction.atomic
def digest_again(project: Project) -> None:
    """A rebuild that skips indexing, which rules do not affect, unless a rebuild under way has yet to finish it."""
    owed = due().filter(project=project).values_list("next_day", flat=True).first()
    _save(request_rebuild(project), next_day=LAST_MINUTE + DAY_SECONDS if owed is None else owed)


def due() -> QuerySet[Rebuild]:
    return Rebuild.objects.filter(finished_at=None)


def advance(rebuild: Rebuild, now: datetime) -> None:
    """First indexes the records and queues the traces. Later calls wait for the digest, then retire stale rows."""
    if rebuild.queued_ns is None:
        _index(rebuild)
        _queue(rebuild)
    elif waiting := count_waiting(clickhouse(), rebuild.project_id, JOB):
        _save(rebuild, traces_digested=max(rebuild.trace_count - waiting, 0))
    else:
        _retire_unconfirmed(rebuild)
        _save(rebuild, traces_digested=rebuild.trace_count, finished_at=now)


def _index(rebuild: Rebuild) -> None:
    days = clickhouse().rows(
        f"""SELECT intDiv(toUInt32(minute), {DAY_SECONDS}) * {DAY_SECONDS} AS day, count() FROM {of_project("records")}
        GROUP BY day ORDER BY day""",
        {"project": rebuild.project_id},
    )
    done = sum(count for day, count in days if day < rebuild.next_day)
    _save(rebuild, record_count=sum(count for _, count in days), records_indexed=done)
    for day in [day for day, _ in days if day >= rebuild.next_day]:
        for count, entries in _index_entries(rebuild.project_id, day):
            clickhouse().insert("trace_index", INDEX_COLUMNS, entries)
            _save(rebuild, records_indexed=(done := done + count))
        _save(rebuild, next_day=day + DAY_SECONDS)


def _index_entries(project_id: int, day: int) -> Iterator[tuple[int, list[Row]]]:
    """The entries that the writer makes for a day's records, in pieces, each with its number of records."""
    sql = f"""SELECT {", ".join(RECORD_COLUMNS)} FROM {of_project("records")}
        AND minute >= toDateTime({day:d}) AND minute < toDateTime({day + DAY_SECONDS:d})
        SETTINGS max_block_size = {RECORDS_A_BLOCK}, max_threads = 1"""
    count, entries = 0, list[Row]()
    for block in clickhouse().column_blocks(sql, {"project": project_id}, as_bytes=BYTES_COLUMNS):
        rows = list(zip(*block, strict=True))
        passages = passages_of(clickhouse(), project_id, rows)
        read = [from_row(row, passages) for row in rows]
        spans, events = [r for r in read if isinstance(r, Span)], [r for r in read if isinstance(r, Event)]
        entries += to_batch(project_id, Records(spans, events), received_ns=0, imported=False).index
        if (count := count + len(read)) >= RECORDS_AN_INSERT:
            yield count, entries
            count, entries = 0, []
    yield count, entries


def _queue(rebuild: Rebuild) -> None:
    queued_ns = clock_ns()
    selection = f"SELECT trace_id, minute FROM {of_project('trace_index')} AND relation = 'self'"
    _save(rebuild, trace_count=queue_again(clickhouse(), rebuild.project_id, JOB, selection), queued_ns=queued_ns)


def _retire_unconfirmed(rebuild: Rebuild) -> None:
    """Marks rows older than the rebuild as deleted: every run has been digested since, so they are stale."""
    for table in derived_tables():
        clickhouse().command(
            f"""INSERT INTO {table} SELECT * REPLACE ({{queued:UInt64}} AS digested_ns, 1 AS deleted) FROM (
                SELECT * FROM {of_project(f"{table} FINAL")} AND digested_ns < {{queued:UInt64}}
            )""",
            {"project": rebuild.project_id, "queued": rebuild.queued_ns},
        )


def _save(rebuild: Rebuild, **changes: object) -> None:
    """Does nothing to a rebuild that was replaced meanwhile."""
    Rebuild.objects.filter(pk=rebuild.pk).update(**changes)
