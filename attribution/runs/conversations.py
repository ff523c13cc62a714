"""From any trace ids to the analyses of their runs, each made after the earlier runs of its conversation."""

from collections.abc import Collection, Iterable, Iterator, Set
from dataclasses import dataclass
from itertools import accumulate

from attribution.analysis.conversations import MAX_BYTES, MAX_TRACES, TOO_LONG, conversations_of
from attribution.analysis.findings import Analysis
from attribution.analysis.model import History, Run
from attribution.analysis.pipeline import analysing, follow
from attribution.analysis.remembering import lazy
from attribution.analysis.rules import Rules
from attribution.analysis.runs.assemble import building
from attribution.analysis.runs.membership import is_run
from attribution.analysis.stages import Staged, alone
from attribution.runs.gathering import PORTION_BYTES, StoredRun, gather_located, gather_runs, portions
from attribution.trace_store import clickhouse
from ingest.store.arrivals import BATCH_TRACES
from ingest.store.conversations import distinct_sizes, first_traces
from ingest.store.rows import MAX_KEY_LENGTH, conversations
from ingest.store.traces import Location, StoredTrace, locate_traces

UNREADABLE = "An earlier run of this conversation could not be analysed; the server's log says why."

Listed = dict[str, list[str]]  # Conversations whose first traces are known already.


@dataclass(eq=False)
class ReadRun:
    stored: StoredRun
    run: Run | Exception
    wanted: bool = True  # False for one that was read only for the sake of a later run.
    analysis: Analysis | None = None  # One that asked nothing about the earlier runs, and so need not be made again.

    @property
    def key(self) -> str:
        """Its conversation, as the index names it."""
        return self.run.conversation_id[:MAX_KEY_LENGTH] if isinstance(self.run, Run) else ""

    @property
    def keys(self) -> set[str]:
        """Also those that it was filed under before all of its spans had arrived."""
        if isinstance(self.run, Run) and not self.key:
            return set()
        return self.keys_of_spans | {self.key} - {""}

    @lazy
    def keys_of_spans(self) -> set[str]:
        return conversations(self.stored.records.spans)


def analyse_stored(
    project_id: int, trace_ids: Collection[str], rules: Rules
) -> Iterator[tuple[ReadRun, Analysis | Exception]]:
    """Gives a fault in place of an analysis, so that one run which trips it spares the others."""
    kept: dict[str, StoredTrace] = {}
    return _analyse_gathered(project_id, map(read_run, gather_runs(project_id, trace_ids, kept)), kept, rules, {})


def analyse_one(project_id: int, trace_id: str, rules: Rules) -> Iterator[tuple[ReadRun, Analysis | Exception]]:
    """As `analyse_stored`, in fewer queries: the conversation that the index names is read with the trace."""
    locations = locate_traces(clickhouse(), project_id, [trace_id])
    key, minutes = locations[trace_id].conversation, locations[trace_id].minutes
    listed = first_traces(clickhouse(), project_id, {key: min(minutes) * 10**9} if key else {}, MAX_TRACES)
    if trace_id in (members := listed.get(key, [])) and len(members) > 1:
        whole = locate_traces(clickhouse(), project_id, members)
        locations = whole if sum(location.size for location in whole.values()) < PORTION_BYTES else locations
    kept: dict[str, StoredTrace] = {}
    reads = (read_run(run, wanted=trace_id in run.traces) for run in gather_located(project_id, locations, kept))
    return _analyse_gathered(project_id, reads, kept, rules, listed)


def _analyse_gathered(
    project_id: int, reads: Iterable[ReadRun], kept: dict[str, StoredTrace], rules: Rules, listed: Listed
) -> Iterator[tuple[ReadRun, Analysis | Exception]]:
    held: list[ReadRun] = []
    size = 0
    for read in reads:
        if read.key:
            held.append(read)
            size += read.stored.size
        elif read.wanted:
            yield read, alone(analysing_read(read, rules))
        if size >= PORTION_BYTES:
            yield from after_earlier_runs(project_id, held, kept, rules, listed)
            held, size = [], 0
    yield from after_earlier_runs(project_id, held, kept, rules, listed)


def after_earlier_runs(
    project_id: int, held: list[ReadRun], kept: dict[str, StoredTrace], rules: Rules, listed: Listed | None = None
) -> Iterator[tuple[ReadRun, Analysis | Exception]]:
    """Analyses the wanted runs among these. What their conversations hold besides is read."""
    for conversation in _conversations(project_id, held, kept, listed or {}):
        previous: Analysis | Exception | None = None
        for read in conversation:
            previous = alone(analysing_read(read, rules, previous))
            if read.wanted:
                yield read, previous


def read_run(stored: StoredRun, wanted: bool = True) -> ReadRun:
    return alone(reading(stored, wanted))


def reading(stored: StoredRun, wanted: bool = True) -> Staged[ReadRun]:
    try:
        return ReadRun(stored, (yield from building(stored.records)), wanted)
    except Exception as error:  # noqa: BLE001 - the caller raises or logs it
        return ReadRun(stored, error, wanted)


def analysing_read(
    read: ReadRun, rules: Rules, previous: Analysis | Exception | None = None
) -> Staged[Analysis | Exception]:
    if isinstance(run := read.run, Exception):
        return run
    if isinstance(previous, Exception):
        previous, run.history = None, History(unread=UNREADABLE)
    if read.analysis:
        follow(run, previous)
        read.analysis.previous = previous
        return read.analysis
    try:
        return (yield from analysing(run, rules, previous))
    except Exception as error:  # noqa: BLE001 - the caller raises or logs it
        return error


def earliest(starts: Iterable[tuple[str, int]]) -> dict[str, int]:
    return dict(sorted(starts, reverse=True))


def _conversations(
    project_id: int, held: list[ReadRun], kept: dict[str, StoredTrace], listed: Listed
) -> Iterator[list[ReadRun]]:
    """Each in order, up to its last wanted run."""
    starts = earliest((read.key, read.stored.start_ns) for read in held if read.wanted)
    unlisted = {key: start for key, start in starts.items() if key not in listed}
    listed = listed | first_traces(clickhouse(), project_id, unlisted, MAX_TRACES)
    at_hand = {trace_id: trace.location for read in held for trace_id, trace in read.stored.traces.items()}
    members: dict[str, list[ReadRun]] = {}
    for read in held:
        if read.key in starts:
            members.setdefault(read.key, []).append(read)
    for keys in portions(list(members), lambda key: len(listed.get(key, ())), BATCH_TRACES):
        unlocated = {trace_id for key in keys for trace_id in listed.get(key, ())} - at_hand.keys()
        locations = at_hand | (locate_traces(clickhouse(), project_id, unlocated) if unlocated else {})
        unread: dict[str, dict[str, Location]] = {}
        for key in keys:
            followed = _within_bytes(project_id, {trace_id: locations[trace_id] for trace_id in listed.get(key, ())})
            # While a conversation has room, it also takes a run that the index does not list yet.
            if key not in listed or not len(listed[key]) == len(followed) < MAX_TRACES:
                beyond = [read for read in members[key] if followed.keys().isdisjoint(read.stored.traces)]
                yield from (_alone(read) for read in beyond if read.wanted)
                members[key] = [read for read in members[key] if not followed.keys().isdisjoint(read.stored.traces)]
            if any(read.wanted for read in members[key]):
                unread[key] = {trace_id: place for trace_id, place in followed.items() if trace_id not in at_hand}
        for key, others in _others(project_id, unread, kept, at_hand.keys()):
            yield from _in_order(key, members[key] + others)


def _others(
    project_id: int, unread: dict[str, dict[str, Location]], kept: dict[str, StoredTrace], at_hand: Set[str]
) -> Iterator[tuple[str, list[ReadRun]]]:
    """The runs of each conversation's unread traces. Many conversations share a read."""
    for keys in portions(unread, lambda key: sum(place.size for place in unread[key].values()), PORTION_BYTES):
        places = {trace_id: place for key in keys for trace_id, place in unread[key].items()}
        gathered = gather_located(project_id, places, dict(kept))
        reads = [read_run(run, wanted=False) for run in gathered if at_hand.isdisjoint(run.traces)]
        by_trace = {trace_id: read for read in reads for trace_id in read.stored.traces}
        for key in keys:
            yield key, list(dict.fromkeys(by_trace[trace_id] for trace_id in unread[key] if trace_id in by_trace))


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
        read.run.history = History(unread=TOO_LONG)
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
        passed_on = 0
        for run, read in zip(runs, conversation, strict=True):
            # Its rows may still show an outcome that has now been passed on to a later run.
            if passed_on := passed_on + len(read.stored.records.events) - len(run.events):
                read.wanted = True
            if any(start_ns < run.start_ns for start_ns in unreadable):
                run.history = History(unread=UNREADABLE)
        while conversation and not conversation[-1].wanted:
            conversation.pop()
        yield conversation
