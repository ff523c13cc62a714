"""A run's tool calls, each with the calls that its conversation had made before."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property, partial

from attribution.analysis.contracts.enforced import PROXY_SCOPE, REFUSED
from attribution.analysis.contracts.history import Call, History, Occasion, is_cut
from attribution.analysis.contracts.payloads import json_value
from attribution.analysis.model import LLM_STEP, Message, Run, Step, StopKind, Turn
from ingest.masking.masker import MASK

NOT_ENDED = "The turn has not ended, so earlier calls may be on their way."
NOT_RECORDED = "The prompt shows earlier exchanges whose runs are not recorded under this run's conversation id."


class RecordedCalls:
    """Earlier calls are gathered only when a clause reads them."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def occasions(self, turn: Turn) -> list[Occasion] | None:
        """None where nothing inside the turn was recorded."""
        if not turn.steps:
            return None
        return [
            Occasion(self._own[step], self.request, partial(self._before, step, turn), step)
            for step in turn.steps
            if step in self._own and not (step.stop and step.stop.kind is StopKind.WAITING)
        ]

    def after(self, turn: Turn) -> History:
        """The calls that had begun when the turn ended."""
        (calls, places), (recorded, earlier, gap) = self._conversation, self._before_run
        end_ns = max(span.end_ns for span in (turn.span, *(step.span for step in turn.steps[-1:])))
        until = min((place for step, place in places.items() if step.span.start_ns > end_ns), default=len(calls))
        return History(earlier + calls[recorded:until], gap)

    @cached_property
    def request(self) -> str | None:
        """None where it was not recorded whole."""
        request = self._run.request
        if request is None or not is_cut(request):
            return request
        if any(message.text.partition(request)[2] for message in self._opening if message.role == "user"):
            return None
        values = (value for turn in self._run.turns[:1] for span in turn.spans for value in span.attributes.values())
        # A mask may be longer than what it hides.
        longest = max((len(MASK.sub("", value)) for value in values if isinstance(value, str)), default=0)
        return None if is_cut(request, longest) else request

    @cached_property
    def _own(self) -> dict[Step, Call]:
        return _calls_of(self._run)

    @cached_property
    def _conversation(self) -> tuple[list[Call], dict[Step, int]]:
        """The conversation's calls that reached their tools, and how many of them precede each step of this run."""
        *earlier, _ = self._run.conversation
        calls = [call for run in earlier for step, call in _calls_of(run).items() if _was_made(step)]
        places = {}
        for step, call in self._own.items():
            places[step] = len(calls)
            if _was_made(step):
                calls.append(call)
        return calls, places

    @cached_property
    def _opening(self) -> list[Message]:
        """The first prompt of the agent that took the request."""
        steps = (step for turn in self._run.turns[:1] for step in turn.steps if step.kind is LLM_STEP)
        return next((step.prompt() for step in steps), [])

    @cached_property
    def _before_run(self) -> tuple[int, list[Call], str]:
        """The count of recorded earlier calls, those calls plus any only in the prompt, and why some may be missing.

        Earlier runs may be late, sampled away, expired or under no conversation id, and the agent still saw them.
        """
        run, (calls, places) = self._run, self._conversation
        recorded, shown = calls[: min(places.values(), default=len(calls))], list(_calls_shown(self._opening))
        gap = run.unread_history
        if not gap and not shown and _exchanges(self._opening) >= len(run.conversation):
            gap = NOT_RECORDED
        never_made = [step.name for one in run.conversation for step in one.steps if not _was_made(step)]
        return len(recorded), _merged(recorded, shown, never_made), gap

    def _before(self, step: Step, turn: Turn) -> History:
        (calls, places), (recorded, earlier, gap) = self._conversation, self._before_run
        return History(earlier + calls[recorded : places[step]], gap or ("" if turn.ended else NOT_ENDED))


def _calls_of(run: Run) -> dict[Step, Call]:
    steps = sorted((step for step in run.steps if step.kind is not LLM_STEP), key=lambda step: step.span.start_ns)
    # A worker's own span around a call through the proxy is the same call.
    proxied = {(step.name, step.span.parent_span_id) for step in steps if step.span.scope == PROXY_SCOPE}
    if proxied:
        parents = {span.span_id: span.parent_span_id for span in run.spans}
        proxied |= {(name, parents.get(span_id, "")) for name, span_id in proxied}
    return {
        step: Call(step.name, step.arguments, step.output, step.error is not None)
        for step in steps
        if (step.name, step.span.span_id) not in proxied
    }


def _was_made(step: Step) -> bool:
    return step.stop is None and REFUSED not in step.span.attributes


def _calls_shown(prompt: list[Message]) -> Iterator[Call]:
    results = {message.call_id: message.text for message in prompt if message.role == "tool" and message.call_id}
    for message in prompt:
        for request in message.requests:
            if not request.call_id or request.call_id in results:
                yield Call(request.name, request.arguments, results.get(request.call_id))


def _exchanges(prompt: list[Message]) -> int:
    """How many times the user spoke and was answered."""
    roles = "".join(message.role[0] for message in prompt if message.role in ("user", "assistant"))
    return roles.rstrip("a").count("ua")


def _merged(recorded: list[Call], shown: list[Call], never_made: list[str]) -> list[Call]:
    """Adds the calls that only the prompt shows, each after the recorded call that it follows there."""
    surplus = Counter(call.tool for call in shown) - Counter([*(call.tool for call in recorded), *never_made])
    if not surplus:
        return recorded
    places: dict[tuple[str, str], list[int]] = {}
    for place, call in reversed(list(enumerate(recorded))):
        places.setdefault(_identity(call), []).append(place)
    ordered, place = list(enumerate(recorded)), -1
    for call in shown:
        if same := places.get(_identity(call)):
            place = same.pop()
        elif surplus[call.tool] > 0:
            surplus[call.tool] -= 1
            ordered.append((place, call))
    return [call for _, call in sorted(ordered, key=lambda pair: pair[0])]


def _identity(call: Call) -> tuple[str, str]:
    return call.tool, repr(json_value(call.arguments or ""))
