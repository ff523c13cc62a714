"""Lines a bad run up with a good one, and finds where they first part ways."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from enum import StrEnum
from itertools import islice

from attribution.analysis.model import TOOL_STEP, Role, Run, Step, Turn
from ingest.json_text import json_or_text

# Keeps the page readable, and the word diff, which is quadratic at worst, quick.
MAX_MOMENTS = 400
MAX_DIFFED_CHARACTERS = 1200

_TOKEN = re.compile(r"\d+(?:[.,]\d+)*|[A-Za-z_]+|\s+|.", re.DOTALL)
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")


class Kind(StrEnum):
    REQUEST = "request"
    TASK = "task"
    CALL = "call"
    ANSWER = "answer"
    RESULT = "result"


@dataclass(frozen=True, slots=True)
class Moment:
    kind: Kind
    agent: str = ""
    tool: str = ""
    span_id: str = ""
    text: str | None = None
    arguments: str | None = None
    error: str | None = None
    turn: Turn | None = None
    retried: bool = False  # Part of a failed attempt that a later one made good.

    @property
    def key(self) -> tuple[Kind, str, str, bool]:
        return self.kind, self.agent, self.tool, self.retried


@dataclass(frozen=True, slots=True)
class Piece:
    text: str
    changed: bool


@dataclass(slots=True)
class Pair:
    bad: Moment | None
    good: Moment | None
    divergence: str = ""  # Why this is where the runs part ways. Set on one pair at most.

    @property
    def moment(self) -> Moment:
        either = self.bad or self.good
        assert either is not None
        return either

    @property
    def same(self) -> bool:
        """Content that one side did not record is no difference."""
        bad, good = self.bad, self.good
        if bad is None or good is None or (bad.error is None) != (good.error is None):
            return False
        return not _differ(bad.text, good.text) and not _differ(bad.arguments, good.arguments)


@dataclass(frozen=True, slots=True)
class Comparison:
    pairs: list[Pair]
    same_request: bool
    cut_short: bool

    @property
    def first_divergence(self) -> Pair | None:
        return next((pair for pair in self.pairs if pair.divergence), None)

    @property
    def matching_lead(self) -> int:
        """How many pairs after the request are the same, before the first that is not."""
        return next((index for index, pair in enumerate(self.pairs[1:]) if not pair.same), 0)


def compare(bad: Run, good: Run, root: Turn | None = None) -> Comparison:
    """`root` is the turn that the bad run's chain names."""
    left, right = (list(islice(_moments(run), MAX_MOMENTS + 1)) for run in (bad, good))
    pairs = list(_align(left[:MAX_MOMENTS], right[:MAX_MOMENTS]))
    same_request = bad.request is not None and bad.request == good.request
    _mark_first_divergence(pairs, same_request, root)
    return Comparison(pairs, same_request, cut_short=max(len(left), len(right)) > MAX_MOMENTS)


def pieces(text: str, other: str) -> list[Piece]:
    """The start of `text`, cut into what it shares with `other` and what it does not."""
    tokens, other_tokens = (_TOKEN.findall(side[:MAX_DIFFED_CHARACTERS]) for side in (text, other))
    found: list[Piece] = []
    for tag, start, end, _, _ in SequenceMatcher(None, tokens, other_tokens).get_opcodes():
        part, changed = "".join(tokens[start:end]), tag != "equal"
        # A rewritten phrase is one piece, though the spaces between its words match.
        if part and changed and len(found) > 1 and found[-2].changed and found[-1].text.isspace():
            found[-2:] = [Piece(found[-2].text + found[-1].text + part, changed)]
        elif part:
            found.append(Piece(part, changed))
    return [*found, Piece("…", changed=False)] if len(text) > MAX_DIFFED_CHARACTERS else found


def _moments(run: Run) -> Iterator[Moment]:
    timed = _calls(run.loose_steps, None)
    last_start = {turn.dispatcher: turn.span.start_ns for turn in run.turns}
    last_success = {(turn.agent, turn.input): turn.span.start_ns for turn in run.turns if turn.error is None}
    for turn in run.turns:
        span, end_ns = turn.span, max(owned.end_ns for owned in (turn.span, *turn.spans))
        own = _calls(turn.steps, turn)
        if turn.dispatcher:
            own.insert(0, (span.start_ns, Moment(Kind.TASK, turn.agent, "", span.span_id, turn.input, turn=turn)))
        # What a planner says on handing over shows as the next tasks, however many it gives out at once.
        if turn.role is not Role.PLANNER or turn.error is not None or last_start.get(turn, -1) < end_ns:
            own.append((end_ns, Moment(Kind.ANSWER, turn.agent, "", span.span_id, turn.output, None, turn.error, turn)))
        retried = turn.error is not None and last_success.get((turn.agent, turn.input), -1) > span.start_ns
        timed += [(at, replace(moment, retried=True)) for at, moment in own] if retried else own
    yield Moment(Kind.REQUEST, text=run.request)
    yield from (moment for _, moment in sorted(timed, key=lambda entry: entry[0]))
    yield Moment(Kind.RESULT, text=run.result)


def _calls(steps: list[Step], turn: Turn | None) -> list[tuple[int, Moment]]:
    calls = [step for step in steps if step.kind is TOOL_STEP]
    last_success = {step.name: step.span.start_ns for step in calls if step.error is None}

    def moment(step: Step) -> Moment:
        agent, span = turn.agent if turn else "", step.span
        retried = step.error is not None and last_success.get(step.name, -1) >= span.end_ns
        return Moment(Kind.CALL, agent, step.name, span.span_id, step.output, step.arguments, step.error, turn, retried)

    return [(step.span.start_ns, moment(step)) for step in calls]


def _align(bad: list[Moment], good: list[Moment]) -> Iterator[Pair]:
    """Pairs the nth moment of an agent and kind with the nth in the other run: parallel work ends in any order."""
    unpaired: dict[tuple[Kind, str, str, bool], list[int]] = {}
    for index, moment in enumerate(good):
        unpaired.setdefault(moment.key, []).append(index)
    partners = [candidates.pop(0) if (candidates := unpaired.get(moment.key)) else None for moment in bad]
    only_good = sorted(index for indexes in unpaired.values() for index in indexes)
    shared_turns = {good[partner].turn for partner in partners if partner is not None} - {None}
    for moment, partner in zip(bad, partners, strict=True):
        if partner is not None:
            # A step that is missing from a turn is shown in that turn, whatever ran beside it.
            due = [
                index
                for index in only_good
                if index < partner and (good[index].turn is good[partner].turn or good[index].turn not in shared_turns)
            ]
            only_good = [index for index in only_good if index not in due]
            yield from (Pair(None, good[index]) for index in due)
        yield Pair(moment, None if partner is None else good[partner])
    yield from (Pair(None, good[index]) for index in only_good)


def _mark_first_divergence(pairs: list[Pair], same_request: bool, root: Turn | None) -> None:
    differing = [pair for pair in pairs if not pair.same and pair.moment.kind is not Kind.REQUEST]
    retried = [pair for pair in differing if pair.moment.retried and pair.moment.error is not None]
    differing = [pair for pair in differing if not pair.moment.retried]
    for pair in differing:
        if reason := _reason(pair, same_request, root):
            pair.divergence = reason
            return
    # Models reword themselves from run to run, so wording counts only when nothing firmer differs.
    if same_request and differing:
        differing[0].divergence = f"The wording of {_subject(differing[0].moment)} differs."
    elif alone := next((pair for pair in retried if not (pair.bad and pair.good)), None):
        side, failed = "bad" if alone.bad else "good", alone.moment.tool or alone.moment.agent
        alone.divergence = f"Only in the {side} run did {failed} fail, and a retry made up for it."


def _reason(pair: Pair, same_request: bool, root: Turn | None) -> str:
    bad, good, subject = pair.bad, pair.good, _subject(pair.moment)
    if bad is None or good is None:
        return f"Only the {'good' if bad is None else 'bad'} run has {subject}."
    if (bad.error is None) != (good.error is None):
        return f"Only in the {'good' if bad.error is None else 'bad'} run did {bad.tool or bad.agent} fail."
    if bad.text is not None and good.text is not None and _shape(bad.text) != _shape(good.text):
        return f"The fields of {subject} differ."
    if same_request and _values(bad) != _values(good):
        return f"Given the same request, the values in {subject} differ."
    if bad.kind is Kind.ANSWER and root is not None and bad.turn is root:
        return f"The runs take the same steps up to {subject}, which the chain names as the root."
    return ""


def _subject(moment: Moment) -> str:
    return {
        Kind.TASK: f"the task for {moment.agent}",
        Kind.CALL: f"the call to {moment.tool}",
        Kind.ANSWER: f"the answer of {moment.agent}",
    }.get(moment.kind, f"the {moment.kind}")


def _differ(one: str | None, other: str | None) -> bool:
    return one is not None and other is not None and one != other and json_or_text(one) != json_or_text(other)


def _shape(text: str) -> list[str]:
    value = json_or_text(text)
    return sorted(value) if isinstance(value, dict) else []


def _values(moment: Moment) -> list[object]:
    """Structured content as it is; of prose, only the numbers."""
    parsed = (json_or_text(text or "") for text in (moment.arguments, moment.text))
    return [set(_NUMBER.findall(value)) if isinstance(value, str) else value for value in parsed]
