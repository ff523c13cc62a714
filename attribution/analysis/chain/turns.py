"""Finds a run's turns by span, by name and by time."""

from bisect import bisect_left, bisect_right

from attribution.analysis.model import Run, Step, Turn
from attribution.analysis.remembering import lazy
from attribution.analysis.text.words import name_key

# How many neighbouring turns are searched for a producer or a retry. It keeps the work linear in the run's size.
NEARBY = 30


def start_of(turn: Turn) -> int:
    return turn.span.start_ns


def _end_of(turn: Turn) -> int:
    return turn.span.end_ns


class TurnIndex:
    def __init__(self, run: Run) -> None:
        self.run = run

    @lazy
    def owners(self) -> dict[str, Turn]:
        return {span.span_id: turn for turn in self.run.turns for span in (turn.span, *turn.spans)}

    @lazy
    def dispatched_through(self) -> dict[str, Turn]:
        return {turn.dispatch_span_id: turn for turn in self.run.turns if turn.dispatch_span_id}

    @lazy
    def steps(self) -> dict[str, Step]:
        return {step.span.span_id: step for step in self.run.steps}

    @lazy
    def _by_name(self) -> dict[tuple[str, str], list[Turn]]:
        turns: dict[tuple[str, str], list[Turn]] = {}
        for turn in self.run.turns:
            for trace_id in ("", turn.span.trace_id):
                turns.setdefault((name_key(turn.agent), trace_id), []).append(turn)
        return turns

    @lazy
    def _by_end(self) -> list[Turn]:
        return sorted(self.run.turns, key=_end_of)

    def named(self, agent: str, trace_id: str = "") -> list[Turn]:
        return self._by_name.get((name_key(agent), trace_id), [])

    def ended_by(self, time_ns: int) -> list[Turn]:
        """The nearest turns that had ended by then, latest first."""
        stop = bisect_right(self._by_end, time_ns, key=_end_of)
        return self._by_end[max(stop - NEARBY, 0) : stop][::-1]

    def following(self, turn: Turn) -> list[Turn]:
        """The nearest turns that started after this one ended."""
        start = bisect_left(self.run.turns, turn.span.end_ns, key=start_of)
        return [later for later in self.run.turns[start : start + NEARBY] if later is not turn]


def place_of(run: Run, span_id: str) -> tuple[Turn, Step | None] | None:
    """The turn or step that a span is, in the run or earlier in its conversation."""
    for turn in (turn for each in reversed(run.conversation) for turn in each.turns):
        step = next((step for step in turn.steps if step.span.span_id == span_id), None)
        if step or turn.span.span_id == span_id:
            return turn, step
    return None
