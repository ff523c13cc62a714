"""Reads an `otel_traces` table, which does not say when a row was inserted.

The position is the number of rows that each recent minute had when it was last read. Where a count has changed, the
minute's span ids are compared with those stored here, and only the missing rows are fetched.
"""

import time
from collections.abc import Iterator
from datetime import UTC, datetime

from attribution import trace_store
from attribution.jobs.leases import lease
from attribution.projects.models import Project
from attribution.sources import intake
from attribution.sources.models import PullState, Source
from ingest.pull.config import TableSource
from ingest.pull.table import LONG_SPAN_SECONDS, OUR_HASH, Counts, SpanTable
from ingest.values import content_id

POLL_SECONDS = 5
# Each poll counts the last few minutes' rows. A sweep counts every minute that may still get late rows.
RECENT_SECONDS, SWEEP_SECONDS = 600, 60
DAY = 86_400
# A span is inserted when it ends, so a very long one lands in a minute that ordinary sweeps no longer count.
LONG_SWEEP_SECONDS = 600
ROWS_A_STEP, MINUTES_A_STEP, ROWS_A_FETCH = 50_000, 360, 2_000


class TableReader:
    def __init__(self, source: TableSource) -> None:
        self.source, self.table = source, SpanTable(source)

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
            _Turn(self.table, project, state, now, deadline).run()
            return True


class _Turn:
    def __init__(self, table: SpanTable, project: Project, state: PullState, now: float, deadline: float) -> None:
        self.table, self.project, self.state, self.now, self.deadline = table, project, state, now, deadline
        source = table.source
        identity = content_id(source.url, source.table, source.where)
        if state.position.get("of") != identity:
            # The URL, table or filter is new, so start over, and treat existing rows as history.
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
        # A row lies in the minute of its start, but is late from its end.
        swept_from = position["swept"] - self.late - LONG_SPAN_SECONDS
        start = max(self.first, _minute(swept_from if sweeping else self.now - RECENT_SECONDS))
        counts = self.table.counts(start, _minute(self.now) + DAY)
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
        """Works back from the newest minute. If time runs out, the next turn resumes before `long_until`."""
        position = self.position
        looked = position.setdefault("long_swept", self.now)
        if self.now < looked + LONG_SWEEP_SECONDS:
            return
        end = position.get("long_until", _minute(self.now - self.late))
        left = self.table.counts_with_long_spans(self.first, end, int(looked - self.late))
        for minutes in self._copied(dict(left)):
            position["long_until"] = min(minutes)
        if not left or position["long_until"] == min(left):
            position.pop("long_until", None)
            position["long_swept"] = self.now

    def _backfill(self) -> None:
        position = self.position
        while (end := position["backfilled_to"]) > self.first and time.monotonic() < self.deadline:
            start = max(end - DAY, self.first)
            counts = self.table.counts(start, end)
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
            # Mark the minutes before writing: an interrupted write may store records without queueing their digest.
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
        sql = f"""SELECT {OUR_HASH} AS hash FROM {trace_store.of_project("records")}
            AND minute IN {{minutes:Array(UInt32)}} AND event_id = '' AND hash {share}"""
        stored = {
            row[0] for row in trace_store.clickhouse().rows(sql, {"project": self.project.id, "minutes": trusted})
        }
        missing = [found for found in self.table.span_hashes(minutes, share) if found not in stored]
        sender = intake.Sender(self.project, Source.TABLE, self.state.name, history=minutes[0] < self.started)
        for start in range(0, len(missing), ROWS_A_FETCH):
            intake.accept(sender, self.table.fetch(minutes, missing[start : start + ROWS_A_FETCH]))

    def _save(self) -> None:
        self.state.save(update_fields=["started_at", "position", "waiting", "backfill_share"])


def _minute(seconds: float) -> int:
    return int(seconds // 60) * 60
