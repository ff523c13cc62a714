"""Analyses a digest's traces. The earlier runs of a conversation are read only for a run that they could change."""

import logging
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from attribution.analysis.chain.complaints import may_reach_later_runs
from attribution.analysis.conversations import MAX_TRACES
from attribution.analysis.findings import Analysis, Chain, Verdict
from attribution.analysis.model import History, HistoryNeeded, Run
from attribution.analysis.outcomes import judges_conversation
from attribution.analysis.runs.membership import is_run
from attribution.analysis.stages import Staged, alone, side_by_side
from attribution.runs.conversations import (
    ReadRun,
    after_earlier_runs,
    analyse_stored,
    analysing_read,
    earliest,
    read_run,
    reading,
)
from attribution.runs.derived import DigestedRun, Tables, rows_of_run
from attribution.runs.gathering import PORTION_BYTES, StoredRun, gather_runs, portions
from attribution.runs.rules import project_rules
from attribution.trace_store import clickhouse
from ingest.store.conversations import CARRIES, EVERY, LEANS, begun_lately, conversation_marks
from ingest.store.rows import minute_of
from ingest.store.traces import Entry, StoredTrace, run_entries

logger = logging.getLogger(__name__)

# What goes through the stages together. More would leave the processor's caches between two stages.
STAGE_BYTES, STAGE_RUNS = 2 * 2**20, 24


@dataclass(slots=True)
class Result:
    """What is to be written of one run. It holds no records."""

    trace_ids: list[str]
    touched: set[str]  # Also the traces that once shared a run with these.
    older: dict[str, set[int]]  # For each trace, the minutes in which earlier digests put its rows.
    keys: set[str]  # Of its conversation, now or formerly.
    first_ns: int  # Of any record. No run that it could change began earlier.
    start_ns: int  # Its place in the conversation.
    leans: bool  # It was analysed after the runs before it.
    carries: bool = False  # It may change later runs though they ask nothing about it.
    started_ns: int = 0  # As it is listed.
    tables: Tables = field(default_factory=dict)
    entries: list[Entry] = field(default_factory=list)

    def follows(self, starts: dict[str, int]) -> bool:
        return any(key in starts and starts[key] <= self.start_ns for key in self.keys)


def analyse_batch(
    project_id: int,
    trace_ids: Collection[str],
    between_runs: Callable[[], None],
    index: Callable[[list[Entry]], None],
    analysed: bool = True,
) -> list[Result]:
    """`index` must store its entries at once. Unless `analysed`, the runs are only listed."""
    batch = _Batch(project_id, between_runs, index, analysed)
    batch.analyse(trace_ids)
    batch.analyse_what_is_reached()
    return list(batch.results.values())


class _Batch:
    def __init__(
        self, project_id: int, between_runs: Callable[[], None], index: Callable[[list[Entry]], None], analysed: bool
    ) -> None:
        self.project_id, self.between_runs, self.index, self.analysed = project_id, between_runs, index, analysed
        self.rules = project_rules(project_id)
        self.results: dict[str, Result] = {}
        self.unlisted: list[Entry] = []

    def analyse(self, trace_ids: Collection[str]) -> None:
        kept: dict[str, StoredTrace] = {}
        held: list[ReadRun] = []
        size = 0
        runs = gather_runs(self.project_id, trace_ids, kept)
        for group in portions(runs, lambda run: max(run.size, STAGE_BYTES // STAGE_RUNS), STAGE_BYTES):
            for tried in side_by_side(map(self._trying, group)):
                # Records that the gathering holds anyway may spare a read. Others cost more to hold than to read again.
                if tried.key and (tried.wanted or not kept.keys().isdisjoint(tried.stored.traces)):
                    held.append(tried)
                    size += tried.stored.size
            if size >= PORTION_BYTES:
                self._analyse_wanted(held, kept)
                held, size = [], 0
        self._analyse_wanted(held, kept)

    def analyse_what_is_reached(self) -> None:
        """Analyses again the runs that did without their history, if one before them carries something forward."""
        results = list(self.results.values())
        keys = {key for result in results if not result.leans for key in result.keys}
        stored = conversation_marks(clickhouse(), self.project_id, keys).first_carrying
        carried = earliest([*stored.items(), *starts_of([result for result in results if result.carries]).items()])
        reached = [result for result in results if not result.leans and result.follows(carried)]
        followed = begun_lately(clickhouse(), self.project_id, starts_of(reached), MAX_TRACES)
        if trace_ids := [result.trace_ids[0] for result in reached if not result.keys.isdisjoint(followed)]:
            for read, analysis in analyse_stored(self.project_id, trace_ids, self.rules):
                alone(self._keeping(read, analysis, leans=True))

    def _trying(self, stored: StoredRun) -> Staged[ReadRun]:
        """Gives a run that is still wanted if it cannot do without the others of its conversation."""
        read = yield from reading(stored)
        if not read.key:
            yield from self._keeping(read, (yield from analysing_read(read, self.rules)), leans=False)
            return read
        assert isinstance(read.run, Run)
        self.unlisted += _ids_that_no_span_gives(read)
        if _holds_a_passing_outcome(stored):
            return read
        read.run.history = None
        try:
            analysis = yield from analysing_read(read, self.rules)
            yield from self._keeping(read, analysis, leans=False)
        except HistoryNeeded:
            return read_run(stored)
        if isinstance(analysis, Exception):
            return read_run(stored, wanted=False)
        read.run.history, read.analysis, read.wanted = History(), analysis, False
        return read

    def _analyse_wanted(self, held: list[ReadRun], kept: dict[str, StoredTrace]) -> None:
        if self.unlisted:
            self.index(self.unlisted)
            self.unlisted = []
        for read, analysis in after_earlier_runs(self.project_id, held, kept, self.rules):
            alone(self._keeping(read, analysis, leans=True))

    def _keeping(self, read: ReadRun, analysis: Analysis | Exception, leans: bool) -> Staged[None]:
        yield
        stored, first_ns = read.stored, read.stored.start_ns
        older = {key: minutes for key, trace in stored.traces.items() if (minutes := trace.location.run_minutes)}
        start_ns = read.run.start_ns if isinstance(read.run, Run) else first_ns
        touched = stored.former_and_present_traces
        result = Result(sorted(stored.traces), touched, older, read.keys, first_ns, start_ns, leans)
        if is_run(stored.records):
            run, result.tables = yield from _rows(stored, analysis if self.analysed else _not_analysed(stored))
            result.trace_ids, result.started_ns = run.analysis.run.trace_ids, run.started_ns
            result.carries = may_reach_later_runs(run.analysis) or _holds_a_passing_outcome(stored)
            result.entries = run_entries(result.trace_ids, run.started_ns)
        result.entries += _marks(result, stored)
        self.results[result.trace_ids[0]] = result
        self.between_runs()


def starts_of(results: list[Result]) -> dict[str, int]:
    return earliest((key, result.first_ns) for result in results for key in result.keys)


def _holds_a_passing_outcome(stored: StoredRun) -> bool:
    return any(map(judges_conversation, stored.records.events))


def _ids_that_no_span_gives(read: ReadRun) -> list[Entry]:
    """Such as one on a resource, which only the analysis finds."""
    if read.key in read.keys_of_spans:
        return []
    start_ns = read.stored.start_ns
    return [Entry(read.key, EVERY, trace_id, minute_of(start_ns), start_ns) for trace_id in read.stored.traces]


def _marks(result: Result, stored: StoredRun) -> list[Entry]:
    entries = [
        Entry(trace_id, "speaker", trace.speaker, min(trace.location.minutes))
        for trace_id, trace in stored.traces.items()
        if trace.speaker
    ]
    for relation, holds, start_ns in (LEANS, result.leans, result.start_ns), (CARRIES, result.carries, result.first_ns):
        if holds:
            entries += [Entry(key, relation, result.trace_ids[0], minute_of(start_ns), start_ns) for key in result.keys]
    return entries


def _rows(stored: StoredRun, analysis: Analysis | Exception) -> Staged[tuple[DigestedRun, Tables]]:
    try:
        if isinstance(analysis, Exception):
            raise analysis
        tables = yield from rows_of_run(run := DigestedRun(analysis, stored.received_ns, stored.imported))
    except Exception:
        # One run that trips the analysis must not hold up the queue, nor vanish from the list.
        logger.exception("The run of trace %s could not be analysed", min(stored.traces))
        tables = yield from rows_of_run(run := DigestedRun(_not_analysed(stored), stored.received_ns, stored.imported))
    return run, tables


def _not_analysed(stored: StoredRun) -> Analysis:
    start_ns = min((span.start_ns for span in stored.records.spans), default=stored.received_ns)
    run = Run(sorted(stored.traces), [], [], [], start_ns, start_ns)
    return Analysis(run, [], None, Chain(Verdict.UNDETERMINED, "This run could not be analysed; the log says why."))
