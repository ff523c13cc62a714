"""Reads an `otel_traces` table, which does not say when a row was inserted.

The position is the number of rows that each recent minute had when it was last read. Where a count has changed, the
minute's span ids are compared with those stored here, and only the missing rows are fetched.
"""

import time
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cached_property

import clickhouse_connect
from clickhouse_connect.driver.client import Client

from attribution import trace_store
from attribution.jobs.leases import lease
from attribution.projects.models import Project
from attribution.sources import intake
from attribution.sources.models import PullState, Source
from attribution.sources.pull.config import TableSource
from ingest.otlp import from_table
from ingest.values import content_id

POLL_SECONDS = 5
# Every poll counts the last few minutes. All that may still get late rows are counted once a minute.
RECENT_SECONDS, SWEEP_SECONDS = 600, 60
DAY = 86_400
# A span is inserted when it ends. One that waited days for a person lands in a minute that is no longer counted.
LONG_SPAN_SECONDS, LONG_SWEEP_SECONDS = 3600, 600
ROWS_A_STEP, MINUTES_A_STEP, ROWS_A_FETCH = 50_000, 360, 2_000

_MINUTE = "intDiv(toUnixTimestamp64Milli(Timestamp), 60000) * 60"
_SPAN_HASH = "cityHash64(lower(toString({})), lower(toString({})))"
_THEIR_HASH, _OUR_HASH = _SPAN_HASH.format("TraceId", "SpanId"), _SPAN_HASH.format("trace_id", "span_id")

Counts = dict[int, int]  # Rows by the minute in which they start, as Unix time.


class TableReader:
    def __init__(self, source: TableSource) -> None:
        self.source = source

    def read(self, project: Project, now: float, deadline: float) -> bool:
        """False if it was not this worker's turn. `deadline` is on the monotonic clock."""
        with lease(f"pull-{self.source.name}") as held:
            if not held:
                return False
            state = PullState.objects.get(project=project, name=self.source.name)
            if (
                not state.waiting
                and state.backfill_share is None
                and now < state.position.get("polled", 0) + POLL_SECONDS
            ):
                return False
            _Turn(self, project, state, now, deadline).run()
            return True

    @cached_property
    def client(self) -> Client:
        """It changes no setting, so a read-only user will do."""
        source = self.source
        return clickhouse_connect.get_client(
            dsn=source.url.rstrip("/"),
            interface=source.url.partition(":")[0],
            username=source.user,
            password=source.password,
            ca_cert=source.ca_file,
            autogenerate_session_id=False,
            connect_timeout=3,
            send_receive_timeout=120,
        )

    def counts(self, start: int, end: int) -> Counts:
        return self._counts(self._rows(start, end))

    def counts_with_long_spans(self, start: int, end: int, ended_after: int) -> Counts:
        """The exporter's index on Duration spares this most of the table."""
        ended = f"toUnixTimestamp64Milli(Timestamp) / 1e3 + Duration / 1e9 >= {ended_after}"
        minutes = list(self._counts(f"{self._rows(start, end)} AND Duration > {LONG_SPAN_SECONDS * 10**9} AND {ended}"))
        return self._counts(self._rows_of(minutes)) if minutes else {}

    def span_hashes(self, minutes: list[int], share: str) -> list[int]:
        """In the table's own order, so that each fetch reads few of its granules."""
        rows = f"{self._rows_of(minutes)} AND {_THEIR_HASH} {share}"
        sql = f"SELECT {_THEIR_HASH} {rows} ORDER BY ServiceName, SpanName, Timestamp"
        return list(dict.fromkeys(row[0] for row in self.client.query(sql).result_rows))

    def fetch(self, minutes: list[int], hashes: list[int]) -> bytes:
        sql = f"SELECT {from_table.COLUMNS} {self._rows_of(minutes)} AND {_THEIR_HASH} IN {hashes}"
        return self.client.raw_query(sql, fmt=from_table.FORMAT)

    def _counts(self, rows: str) -> Counts:
        sql = f"SELECT {_MINUTE} AS backtrail_minute, count() {rows} GROUP BY backtrail_minute"
        return {row[0]: row[1] for row in self.client.query(sql).result_rows}

    def _rows_of(self, minutes: list[int]) -> str:
        return f"{self._rows(min(minutes), max(minutes) + 60)} AND {_MINUTE} IN {minutes}"

    def _rows(self, start: int, end: int) -> str:
        table = ".".join(f"`{part}`" for part in self.source.table.split("."))
        during = f"Timestamp >= toDateTime64({start}, 9) AND Timestamp < toDateTime64({end}, 9)"
        return f"FROM {table} WHERE {during} AND ({self.source.where})"


class _Turn:
    def __init__(self, reader: TableReader, project: Project, state: PullState, now: float, deadline: float) -> None:
        self.reader, self.project, self.state, self.now, self.deadline = reader, project, state, now, deadline
        source = reader.source
        identity = content_id(source.url, source.table, source.where)
        if state.position.get("of") != identity:
            # These are other rows, and those that are there already are history.
            state.started_at = datetime.fromtimestamp(now, UTC)
            state.position = {"of": identity, "counts": {}, "swept": now, "sweep_at": 0, "unsure": []}
        self.started = _minute(state.started_at.timestamp())
        self.first = _minute(self.started - source.backfill_days * DAY)
        self.late = source.late_hours * 3600
        self.position = state.position
        self.position.setdefault("backfilled_to", max(self.first, _minute(now - self.late)))

    def run(self) -> None:
        """Live rows go first, then late ones, then history."""
        position, sweeping = self.position, self.now >= self.position["sweep_at"]
        # Counted from the last whole sweep, so that an outage of any length leaves no gap.
        start = max(self.first, _minute(position["swept"] - self.late if sweeping else self.now - RECENT_SECONDS))
        counts = self.reader.counts(start, _minute(self.now) + DAY)
        known = position["counts"]
        changed = {minute: count for minute, count in counts.items() if known.get(str(minute)) != count}
        for minutes in self._copied(changed):
            known.update({str(minute): changed.pop(minute) for minute in minutes})
        self.state.waiting = sum(max(count - known.get(str(minute), 0), 1) for minute, count in changed.items())
        if sweeping and not changed:
            position["counts"] = {str(minute): count for minute, count in counts.items()}
            position.update(swept=self.now, sweep_at=self.now + SWEEP_SECONDS)
        position["polled"] = self.now
        self._fetch_long_spans()
        self._backfill()
        self._save()

    def _fetch_long_spans(self) -> None:
        """Newest minute first, so a turn that runs out of time leaves the next one the minutes before `long_until`."""
        position = self.position
        looked = position.setdefault("long_swept", self.now)
        if self.now < looked + LONG_SWEEP_SECONDS:
            return
        end = position.get("long_until", _minute(self.now - self.late))
        left = self.reader.counts_with_long_spans(self.first, end, int(looked - self.late))
        for minutes in self._copied(dict(left)):
            position["long_until"] = min(minutes)
        if not left or position["long_until"] == min(left):
            position.pop("long_until", None)
            position["long_swept"] = self.now

    def _backfill(self) -> None:
        position = self.position
        while (end := position["backfilled_to"]) > self.first and time.monotonic() < self.deadline:
            start = max(end - DAY, self.first)
            counts = self.reader.counts(start, end)
            for minutes in self._copied(counts):
                position["backfilled_to"] = min(minutes)
            if position["backfilled_to"] <= min(counts, default=end):
                position["backfilled_to"] = start
        left = position["backfilled_to"] - self.first
        self.state.backfill_share = max(1 - left / max(self.started - self.first, 1), 0) if left > 0 else None

    def _copied(self, counts: Counts) -> Iterator[list[int]]:
        """Stores the minutes, newest first, and yields each group once it is on disk. At least one group is done."""
        for minutes in self._groups(counts):
            # A group of many rows is split by hash, to bound the ids that are held at once.
            shares = -(-sum(counts[minute] for minute in minutes) // ROWS_A_STEP)
            # A write that was cut short may have left records that the digest never heard of.
            unsure = set(self.position["unsure"])
            self.position["unsure"] = sorted(unsure.union(minutes))
            self._save()
            for share in range(shares):
                self._copy(minutes, f"% {shares} = {share}", trusted=sorted(set(minutes) - unsure))
            self.position["unsure"] = sorted(unsure.difference(minutes))
            yield minutes
            if time.monotonic() > self.deadline:
                return

    def _groups(self, counts: Counts) -> Iterator[list[int]]:
        group: list[int] = []
        rows = 0
        for minute in sorted(counts, reverse=True):
            full = rows + counts[minute] > ROWS_A_STEP or len(group) == MINUTES_A_STEP
            if group and (full or minute < self.started <= group[-1]):
                yield group
                group, rows = [], 0
            group.append(minute)
            rows += counts[minute]
        if group:
            yield group

    def _copy(self, minutes: list[int], share: str, trusted: list[int]) -> None:
        sql = f"""SELECT {_OUR_HASH} AS hash FROM {trace_store.of_project("records")}
            AND minute IN {{minutes:Array(UInt32)}} AND event_id = '' AND hash {share}"""
        stored = {
            row[0] for row in trace_store.clickhouse().rows(sql, {"project": self.project.id, "minutes": trusted})
        }
        missing = [found for found in self.reader.span_hashes(minutes, share) if found not in stored]
        sender = intake.Sender(self.project, Source.TABLE, self.state.name, history=minutes[0] < self.started)
        for start in range(0, len(missing), ROWS_A_FETCH):
            intake.accept(
                sender, from_table.decode_rows(self.reader.fetch(minutes, missing[start : start + ROWS_A_FETCH]))
            )

    def _save(self) -> None:
        self.state.save(update_fields=["started_at", "position", "waiting", "backfill_share"])


def _minute(seconds: float) -> int:
    return int(seconds // 60) * 60
