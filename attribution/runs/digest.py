"""Turns traces that have gone quiet into runs, turns and violations. Safe to run twice, and to stop at any point."""

import logging
import time
from collections.abc import Callable, Set

from django.conf import settings
from django.db import Error as DatabaseError

from attribution.analysis.conversations import MAX_TRACES
from attribution.runs.batches import Result, analyse_batch, starts_of
from attribution.runs.claims import Share, Written, share_of
from attribution.runs.conversations import earliest
from attribution.runs.derived import DerivedRows
from attribution.trace_store import clickhouse, writer
from ingest.store import arrivals
from ingest.store.conversations import EVERY, FOLLOWING_JOB, LEANS, conversation_marks, queue_following
from ingest.store.errors import StorageUnavailable
from ingest.store.rows import minute_of
from ingest.store.traces import Entry, add_to_index

logger = logging.getLogger(__name__)

# In a burst of ingest the digest waits, for at most this long a batch, so that senders get the processor first.
GIVE_WAY_SECONDS = 10
# After each such time of work on a large batch, every other project gets a small one.
SLICE_SECONDS = 1
# The job of traces whose rows another digest may have crossed.
CROSSED_JOB = "crossed"


def digest_waiting() -> None:
    """Projects take turns until nothing is due. One that fails is raised after the others are done."""
    projects = _Projects()
    while projects.digest_each():
        pass
    for fault in projects.faults.values():
        raise fault


class _Projects:
    def __init__(self) -> None:
        self.faults: dict[int, Exception] = {}
        self._slice_ends = 0.0

    def digest_each(self, paused: int | None = None) -> bool:
        """A batch each or, while that of one project is `paused`, a small one. False if nothing was due."""
        busy = False
        for project_id in set(arrivals.waiting_projects(clickhouse())) - self.faults.keys() - {paused}:
            try:
                with share_of(project_id, may_wait=paused is None) as share:
                    busy |= share is not None and self._digest_batch(share, small=paused is not None)
            except Exception as error:  # noqa: BLE001 - raised by digest_waiting
                self.faults[project_id] = error
        return busy

    def _digest_batch(self, share: Share, small: bool) -> bool:
        project_id, taken = share.project_id, share.claimed_by_others()

        def let_others_in() -> None:
            if not small and time.monotonic() >= self._slice_ends:
                self.digest_each(paused=project_id)
                self._slice_ends = time.monotonic() + SLICE_SECONDS

        def find_due(small: bool) -> list[arrivals.DueTrace]:
            return arrivals.due_traces(clickhouse(), project_id, time.time_ns(), settings.SETTLE_SECONDS, small, taken)

        self._slice_ends = time.monotonic() + SLICE_SECONDS
        due = find_due(small=True)
        if not small and arrivals.fills_small_batch(due):
            deadline = time.monotonic() + GIVE_WAY_SECONDS
            while not writer().wait_for_lull(SLICE_SECONDS) and time.monotonic() < deadline:
                let_others_in()
            due = find_due(small=False)
            share.claim([trace.trace_id for trace in due])
        if due:
            _Digest(share, due, let_others_in).run()
        return bool(due)


class _Digest:
    """Of one batch."""

    def __init__(self, share: Share, due: list[arrivals.DueTrace], between_runs: Callable[[], None]) -> None:
        self.share, self.project_id, self.due, self.between_runs = share, share.project_id, due, between_runs
        self.changed = {trace.trace_id for trace in due if any(job != FOLLOWING_JOB for job, _, _ in trace.arrivals)}

    def run(self) -> None:
        results = self._analyse([trace.trace_id for trace in self.due])
        with self.share.writing() as written_since:
            results, stale = _without_stale(results, written_since)
            try:
                self._write(results)
                self.share.confirm()
            except DatabaseError:
                # The lock may have been lost during an insert, which then landed among the next holder's rows.
                self._queue({trace_id for result in results for trace_id in result.touched})
                raise
            self._queue(stale.difference(trace.trace_id for trace in self.due))
            arrivals.mark_digested(
                clickhouse(), self.project_id, [one for one in self.due if one.trace_id not in stale]
            )

    def _analyse(self, trace_ids: list[str], analysed: bool = True) -> list[Result]:
        return analyse_batch(self.project_id, trace_ids, self.between_runs, self._index, analysed)

    def _index(self, entries: list[Entry]) -> None:
        with self.share.writing():
            add_to_index(clickhouse(), self.project_id, entries)

    def _queue(self, trace_ids: Set[str]) -> None:
        arrivals.queue_traces(clickhouse(), self.project_id, CROSSED_JOB, list(trace_ids))

    def _write(self, results: list[Result], analysed: bool = True) -> None:
        self._pass_on_changes(results)
        # First, so that a digest which stops halfway leaves no rows that the next one cannot find.
        self._index([entry for result in results for entry in result.entries])
        rows = DerivedRows(self.project_id)
        for result in results:
            rows.add(result.trace_ids[0], result.started_ns, result.tables)
        try:
            rows.write(before_each=self.share.confirm)
        except Exception as error:
            if isinstance(error, StorageUnavailable | DatabaseError) or not analysed:
                raise
            self._write_around_refused(results)
            return
        if older := {trace_id: minutes for result in results for trace_id, minutes in result.older.items()}:
            rows.retire_older(older, set().union(*older.values()))

    def _write_around_refused(self, results: list[Result]) -> None:
        """A row that no column can take spoils its whole insert, so its run is found by halving."""
        for result in results:
            # Some of its rows may be in.
            result.older.setdefault(result.trace_ids[0], set()).add(minute_of(result.started_ns))
        if half := len(results) // 2:
            self._write(results[:half])
            self._write(results[half:])
        else:
            logger.exception("The findings of trace %s could not be stored", results[0].trace_ids[0])
            self._write(self._analyse(results[0].trace_ids, analysed=False), analysed=False)

    def _pass_on_changes(self, results: list[Result]) -> None:
        """Queues the later runs that asked about their history, and all that something newly carried could reach."""
        changed = starts_of([result for result in results if not self.changed.isdisjoint(result.touched)])
        carried = starts_of([result for result in results if result.carries])
        self.share.announce(Written([trace_id for result in results for trace_id in result.touched], changed, carried))
        marks = conversation_marks(clickhouse(), self.project_id, changed.keys() | carried.keys())
        leaned_on = {key: start for key, start in changed.items() if start <= marks.last_leaning.get(key, -1)}
        new = {key: start for key, start in carried.items() if start < marks.first_carrying.get(key, start + 1)}
        own = [trace_id for result in results if result.keys for trace_id in result.trace_ids]
        queue_following(clickhouse(), self.project_id, leaned_on, MAX_TRACES, own, LEANS)
        queue_following(clickhouse(), self.project_id, new, MAX_TRACES, own, EVERY)


def _without_stale(results: list[Result], written: list[Written]) -> tuple[list[Result], set[str]]:
    """Another worker may have read newer records of a run, or of those before it. Also gives the stale ones' traces."""
    trace_ids = {trace_id for other in written for trace_id in other.trace_ids}
    changed = earliest(start for other in written for start in other.changed.items())
    carried = earliest(start for other in written for start in other.carried.items())
    sound, stale = [], set[str]()
    for result in results:
        if not trace_ids.isdisjoint(result.touched) or result.follows(changed if result.leans else carried):
            stale.update(result.touched)
        else:
            sound.append(result)
    return sound, stale
