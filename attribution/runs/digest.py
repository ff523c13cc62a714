"""Turns traces that have gone quiet into runs, turns and violations. Safe to run twice, and to stop at any point."""

import logging
import time
from collections.abc import Callable, Set

from django.conf import settings

from attribution.analysis.findings import Analysis, Chain, Verdict
from attribution.analysis.model import Run
from attribution.analysis.runs.membership import is_run
from attribution.jobs.leases import lease
from attribution.runs.conversations import analyse_stored, queue_later_runs
from attribution.runs.derived import DerivedRows, DigestedRun
from attribution.runs.gathering import StoredRun
from attribution.runs.rules import project_rules
from attribution.storage import clickhouse, writer
from ingest.store import arrivals
from ingest.store.conversations import FOLLOWING_JOB
from ingest.store.errors import StorageUnavailable
from ingest.store.traces import index_runs

logger = logging.getLogger(__name__)

# In a burst of ingest the digest waits, for at most this long a batch, so that senders get the processor first.
GIVE_WAY_SECONDS = 10
# After each such time of work on a large batch, every other project gets a small one.
SLICE_SECONDS = 1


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
                # Two digests of one run could leave rows of both, and which traces share a run is not known beforehand.
                with lease(f"digest-{project_id}") as held:
                    busy |= held and self._digest_batch(project_id, small=paused is not None)
            except Exception as error:  # noqa: BLE001 - raised by digest_waiting
                self.faults[project_id] = error
        return busy

    def _digest_batch(self, project_id: int, small: bool) -> bool:
        def let_others_in() -> None:
            if not small and time.monotonic() >= self._slice_ends:
                self.digest_each(paused=project_id)
                self._slice_ends = time.monotonic() + SLICE_SECONDS

        def find_due(small: bool) -> list[arrivals.DueTrace]:
            return arrivals.due_traces(clickhouse(), project_id, time.time_ns(), settings.SETTLE_SECONDS, small)

        self._slice_ends = time.monotonic() + SLICE_SECONDS
        due = find_due(small=True)
        if not small and arrivals.fills_small_batch(due):
            deadline = time.monotonic() + GIVE_WAY_SECONDS
            while not writer().wait_for_lull(SLICE_SECONDS) and time.monotonic() < deadline:
                let_others_in()
            due = find_due(small=False)
        if due:
            changed = {trace.trace_id for trace in due if any(job != FOLLOWING_JOB for job, _, _ in trace.arrivals)}
            _digest(project_id, [trace.trace_id for trace in due], changed, let_others_in)
            arrivals.mark_digested(clickhouse(), project_id, due)
        return bool(due)


def _digest(
    project_id: int, trace_ids: list[str], changed: Set[str], between_runs: Callable[[], None], analysed: bool = True
) -> None:
    """The later runs of a conversation are digested again after those that `changed`."""
    rows = DerivedRows(project_id)
    starts = []
    earlier: dict[str, set[int]] = {}
    conversation_starts: list[tuple[str, int]] = []
    in_conversations: list[str] = []
    for read, analysis in analyse_stored(project_id, trace_ids, project_rules(project_id), digesting=True):
        between_runs()
        stored = read.stored
        if keys := read.keys:
            in_conversations += stored.traces
            if not changed.isdisjoint(stored.former_and_present_traces):
                conversation_starts += [(key, stored.start_ns) for key in keys]
        earlier |= {key: minutes for key, trace in stored.traces.items() if (minutes := trace.location.run_minutes)}
        if is_run(stored.records):
            run = _add_rows(rows, stored, analysis if analysed else _not_analysed(stored))
            starts.append((run.analysis.run.trace_ids, run.started_ns))
    # First, so that a digest which stops halfway leaves no rows that the next one cannot find.
    index_runs(clickhouse(), project_id, starts)
    queue_later_runs(project_id, conversation_starts, in_conversations)
    try:
        rows.write()
    except Exception as error:
        if isinstance(error, StorageUnavailable) or not analysed:
            raise
        _digest_around_refused(project_id, trace_ids, changed, between_runs)
        return
    if earlier:
        rows.retire_older(earlier, set().union(*earlier.values()))


def _digest_around_refused(
    project_id: int, trace_ids: list[str], changed: Set[str], between_runs: Callable[[], None]
) -> None:
    """A row that no column can take spoils its whole insert, so its run is found by halving."""
    if half := len(trace_ids) // 2:
        _digest(project_id, trace_ids[:half], changed, between_runs)
        _digest(project_id, trace_ids[half:], changed, between_runs)
    else:
        logger.exception("The findings of trace %s could not be stored", trace_ids[0])
        _digest(project_id, trace_ids, changed, between_runs, analysed=False)


def _add_rows(rows: DerivedRows, stored: StoredRun, analysis: Analysis | Exception) -> DigestedRun:
    try:
        if isinstance(analysis, Exception):
            raise analysis
        rows.add(run := DigestedRun(analysis, stored.received_ns, stored.imported))
    except Exception:
        # One run that trips the analysis must not hold up the queue, nor vanish from the list.
        logger.exception("The run of trace %s could not be analysed", min(stored.traces))
        rows.add(run := DigestedRun(_not_analysed(stored), stored.received_ns, stored.imported))
    return run


def _not_analysed(stored: StoredRun) -> Analysis:
    start_ns = min((span.start_ns for span in stored.records.spans), default=stored.received_ns)
    run = Run(sorted(stored.traces), [], [], [], start_ns, start_ns)
    return Analysis(run, [], None, Chain(Verdict.UNDETERMINED, "This run could not be analysed; the log says why."))
