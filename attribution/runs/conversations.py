"""From any trace ids to the analyses of their runs, each made after the earlier runs of its conversation."""

from collections.abc import Collection, Iterable, Iterator, Set
from dataclasses import dataclass
from itertools import accumulate

from attribution.analysis.conversations import MAX_BYTES, MAX_TRACES, TOO_LONG, conversations_of
from attribution.analysis.findings import Analysis
from attribution.analysis.model import Run
from attribution.analysis.pipeline import analyse_run
from attribution.analysis.rules import Rules
from attribution.analysis.runs.assemble import build_run
from attribution.analysis.runs.membership import is_run
from attribution.runs.gathering import PORTION_BYTES, StoredRun, gather_located, gather_runs, portions
from attribution.storage import clickhouse
from ingest.store.arrivals import BATCH_TRACES
from ingest.store.conversations import distinct_sizes, first_traces, index_conversations, queue_following
from ingest.store.rows import MAX_KEY_LENGTH, conversations
from ingest.store.traces import Location, StoredTrace, locate_traces

UNREADABLE = "An earlier run of this conversation could not be analysed; the server's log says why."


@dataclass(slots=True, eq=False)
class ReadRun:
    stored: StoredRun
    run: Run | Exception
    wanted: bool = True  # False for one that was read only for the sake of a later run.

    @property
    def key(self) -> str:
        """Its conversation, as the index names it."""
        return self.run.conversation_id[:MAX_KEY_LENGTH] if isinstance(self.run, Run) else ""

    @property
    def keys(self) -> set[str]:
        """Also those that it was filed under before all of its spans had arrived."""
        if isinstance(self.run, Run) and not self.key:
            return set()
        return conversations(self.stored.records.spans) | {self.key} - {""}


def analyse_stored(
    project_id: int, trace_ids: Collection[str], rules: Rules, digesting: bool = False
) -> Iterator[tuple[ReadRun, Analysis | Exception]]:
    """Gives a fault in place of an analysis, so that one run which trips it spares the others."""
    for conversation in read_conversations(project_id, trace_ids, digesting):
        previous: Analysis | Exception | None = None
        for read in conversation:
            previous = _analysis(read.run, rules, previous)
            if read.wanted:
                yield read, previous


def _analysis(run: Run | Exception, rules: Rules, previous: Analysis | Exception | None) -> Analysis | Exception:
    if isinstance(run, Exception):
        return run
    if isinstance(previous, Exception):
        previous, run.unread_history = None, UNREADABLE
    try:
        return analyse_run(run, rules, previous)
    except Exception as error:  # noqa: BLE001 - the caller raises or logs it
        return error


def read_conversations(project_id: int, trace_ids: Collection[str], digesting: bool = False) -> Iterator[list[ReadRun]]:
    """Each list is a conversation in order, up to the last of its runs that `gather_runs` gives for these traces."""
    held: list[ReadRun] = []
    kept: dict[str, StoredTrace] = {}
    size = 0
    for stored in gather_runs(project_id, trace_ids, kept):
        read = _read(stored)
        if not read.key:
            yield [read]
            continue
        held.append(read)
        if (size := size + sum(trace.location.size for trace in stored.traces.values())) >= PORTION_BYTES:
            yield from _with_earlier_runs(project_id, held, kept, digesting)
            held, size = [], 0
    if held:
        yield from _with_earlier_runs(project_id, held, kept, digesting)


def queue_later_runs(project_id: int, starts: Iterable[tuple[str, int]], others: Collection[str]) -> None:
    """Has the runs digested again that follow these starts in these conversations, apart from `others`."""
    queue_following(clickhouse(), project_id, _earliest(starts), MAX_TRACES, others)


def _earliest(starts: Iterable[tuple[str, int]]) -> dict[str, int]:
    return dict(sorted(starts, reverse=True))


def _read(stored: StoredRun, wanted: bool = True) -> ReadRun:
    try:
        return ReadRun(stored, build_run(stored.records), wanted)
    except Exception as error:  # noqa: BLE001 - the caller raises or logs it
        return ReadRun(stored, error, wanted)


def _with_earlier_runs(
    project_id: int, held: list[ReadRun], kept: dict[str, StoredTrace], digesting: bool
) -> Iterator[list[ReadRun]]:
    if digesting:
        _index_ids_that_no_span_gives(project_id, held)
    at_hand = {trace_id: trace.location for read in held for trace_id, trace in read.stored.traces.items()}
    starts = _earliest((read.key, read.stored.start_ns) for read in held)
    listed = first_traces(clickhouse(), project_id, starts, MAX_TRACES)
    wanted: dict[str, list[ReadRun]] = {}
    for read in held:
        wanted.setdefault(read.key, []).append(read)
    for keys in portions({key: len(listed.get(key, ())) for key in wanted}, BATCH_TRACES):
        unlocated = {trace_id for key in keys for trace_id in listed.get(key, ())} - at_hand.keys()
        locations = at_hand | (locate_traces(clickhouse(), project_id, unlocated) if unlocated else {})
        unread: dict[str, dict[str, Location]] = {}
        for key in keys:
            followed = _within_bytes(project_id, {trace_id: locations[trace_id] for trace_id in listed.get(key, ())})
            # While a conversation has room, it also takes a run that the index does not list yet.
            if key not in listed or not len(listed[key]) == len(followed) < MAX_TRACES:
                yield from (_alone(read) for read in wanted[key] if followed.keys().isdisjoint(read.stored.traces))
                wanted[key] = [read for read in wanted[key] if not followed.keys().isdisjoint(read.stored.traces)]
            if wanted[key]:
                unread[key] = {trace_id: place for trace_id, place in followed.items() if trace_id not in at_hand}
        for key, others in _others(project_id, unread, kept, at_hand.keys()):
            yield from _in_order(key, wanted[key] + others)


def _others(
    project_id: int, unread: dict[str, dict[str, Location]], kept: dict[str, StoredTrace], at_hand: Set[str]
) -> Iterator[tuple[str, list[ReadRun]]]:
    """The runs of each conversation's unread traces. Many conversations share a read."""
    sizes = {key: sum(place.size for place in places.values()) for key, places in unread.items()}
    for keys in portions(sizes, PORTION_BYTES):
        places = {trace_id: place for key in keys for trace_id, place in unread[key].items()}
        gathered = gather_located(project_id, places, dict(kept))
        reads = [_read(run, wanted=False) for run in gathered if at_hand.isdisjoint(run.traces)]
        by_trace = {trace_id: read for read in reads for trace_id in read.stored.traces}
        for key in keys:
            yield key, list(dict.fromkeys(by_trace[trace_id] for trace_id in unread[key] if trace_id in by_trace))


def _index_ids_that_no_span_gives(project_id: int, held: list[ReadRun]) -> None:
    unlisted = (read for read in held if read.key not in conversations(read.stored.records.spans))
    entries = [(read.key, trace_id, read.stored.start_ns) for read in unlisted for trace_id in read.stored.traces]
    index_conversations(clickhouse(), project_id, entries)


def _within_bytes(project_id: int, locations: dict[str, Location]) -> dict[str, Location]:
    """The first of these traces, up to the one that reaches the limit."""
    if sum(location.size for location in locations.values()) < MAX_BYTES:
        return locations
    # The index counts a record each time it was sent, and no result may depend on that.
    sizes = distinct_sizes(clickhouse(), project_id, locations)
    before = accumulate((sizes.get(trace_id, 0) for trace_id in locations), initial=0)
    return {
        trace_id: locations[trace_id] for trace_id, size in zip(locations, before, strict=False) if size < MAX_BYTES
    }


def _alone(read: ReadRun) -> list[ReadRun]:
    if isinstance(read.run, Run):
        read.run.unread_history = TOO_LONG
    return [read]


def _in_order(key: str, reads: list[ReadRun]) -> Iterator[list[ReadRun]]:
    """One key can stand for several conversations, in different environments."""
    yield from ([read] for read in reads if read.wanted and not is_run(read.stored.records))
    by_run = {
        read.run: read
        for read in reads
        if isinstance(read.run, Run) and read.key == key and is_run(read.stored.records)
    }
    unreadable = [read.stored.start_ns for read in reads if isinstance(read.run, Exception)]
    for runs in conversations_of(by_run):
        conversation = [by_run[run] for run in runs]
        for run, read in zip(runs, conversation, strict=True):
            # Its rows still show an outcome that has now been passed on to a later run.
            read.wanted |= len(run.events) < len(read.stored.records.events)
            if any(start_ns < run.start_ns for start_ns in unreadable):
                run.unread_history = UNREADABLE
        while conversation and not conversation[-1].wanted:
            conversation.pop()
        yield conversation
