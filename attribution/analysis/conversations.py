"""Analyses each run after the earlier runs of its conversation."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

from attribution.analysis.findings import Analysis
from attribution.analysis.model import History, Run
from attribution.analysis.outcomes import judges_conversation
from attribution.analysis.pipeline import analyse_run
from attribution.analysis.rules import Rules
from attribution.analysis.runs.assemble import build_run
from ingest.records import Records

# A conversation is followed this far. An id that more traces share is likelier a constant than a conversation.
MAX_TRACES = 250
MAX_BYTES = 256 * 2**20
TOO_LONG = (
    f"The earlier runs of this conversation were not read, because it is followed only through its first {MAX_TRACES} "
    f"traces and {MAX_BYTES >> 20} MiB. Check that each conversation has an id of its own."
)


def analyse_conversations(runs: Iterable[Records], rules: Rules) -> Iterator[Analysis]:
    """Takes runs in any order, as `split_runs` gives them. Gives one conversation after another, each in order."""
    for conversation in conversations_of(map(build_run, runs)):
        previous, traces = None, 0
        for run in conversation:
            if traces >= MAX_TRACES:
                previous, run.history = None, History(unread=TOO_LONG)
            traces += len(run.trace_ids)
            previous = analyse_run(run, rules, previous)
            yield previous


def conversations_of(runs: Iterable[Run]) -> list[list[Run]]:
    """Earliest first. A run with no conversation id is a conversation by itself."""
    found: dict[object, list[Run]] = {}
    for run in sorted(runs, key=lambda run: (run.start_ns, run.run_id)):
        found.setdefault((run.environment, run.conversation_id) if run.conversation_id else run, []).append(run)
    for conversation in found.values():
        _pass_on_outcomes(conversation)
    return list(found.values())


def _pass_on_outcomes(conversation: list[Run]) -> None:
    """A thumbs-down can outrun the spans of the reply that it is about, and is then stored with the run before."""
    for run, later in pairwise(conversation):
        if passed := [event for event in run.events if judges_conversation(event) and event.time_ns > later.start_ns]:
            run.events = [event for event in run.events if event not in passed]
            later.events = sorted([*passed, *later.events], key=lambda event: event.time_ns)
