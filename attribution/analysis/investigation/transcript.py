"""A conversation as passages in the order in which they happened, with each thing said once."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from itertools import groupby

from attribution.analysis.dialects.values import spellings
from attribution.analysis.excerpts import excerpt
from attribution.analysis.investigation.quote_check import Mask, Place, call_text, legible
from attribution.analysis.model import DISPATCH_STEP, LLM_STEP, TOOL_STEP, Role, Run, Step, Turn

AS_ABOVE = "[as above]"
# A shorter text is repeated in full: it may recur by chance, and a reference would save nothing.
_MIN_REPEAT_CHARS = 120
_EDGE = 40
_NOT_LETTERS = re.compile(r"\\[nrt]|[\W_]+")
_NAME_CHARS = 80


class Weight(IntEnum):
    """A passage's claim on the budget, when not all fits."""

    MATERIAL = 1  # What tools returned, and what prompts held.
    SPEECH = 4
    INSTRUCTIONS = 16


@dataclass(slots=True)
class Passage:
    heading: str
    text: str = ""
    weight: Weight = Weight.SPEECH
    step: int = 0  # The number under which it can be read in full.


class Transcript:
    def __init__(self, conversation: list[Run], mask: Mask) -> None:
        self.passages: list[Passage] = []
        self.steps: list[Place] = []  # Step n is at n - 1.
        self._mask = mask
        self._known = _Known()
        self._first_at: dict[str, int] = {}
        self._prompted: set[str] = set()
        self._offered: dict[str, list[str]] = {}
        self._answered_calls: set[str] = set()
        if conversation[0].unread_history:
            self.passages.append(Passage("\nThe earlier runs of this conversation are not shown."))
        for number, run in enumerate(conversation, 1):
            self._add_run(run, f"Run {number} of {len(conversation)}")

    def name(self, text: str, limit: int = _NAME_CHARS) -> str:
        """On one line, so that it cannot pass for a heading of ours."""
        return excerpt(self._mask(text), limit)

    def _add_run(self, run: Run, title: str) -> None:
        self.passages.append(Passage(f"\n## {title}{'' if run.ended else ' (not all of it has arrived)'}"))
        request = legible(run.request or "", self._mask)
        self._known.add(request)
        opening = min(run.steps, key=lambda step: step.span.start_ns, default=None)
        # Instructions and unrecorded history come before the request that follows them.
        if opening and len(run.turns) == 1 and opening.kind is LLM_STEP:
            self._add_prompt(self.name(run.turns[0].agent), opening)
        if request:
            self.passages.append(Passage("The user said:", request))
        for _, add in sorted(self._moments(run), key=lambda moment: moment[0]):
            add()
        if run.result and run.result_turn is None and (result := self._known.new_part(self._text(run.result))):
            self.passages.append(Passage("The run's result:", result))
        if run.error:
            self.passages.append(Passage("The run failed:", self._text(run.error)))
        if run.stop:
            self.passages.append(Passage(f"The run stopped early, without failing: {run.stop.kind}."))

    def _moments(self, run: Run) -> Iterator[tuple[int, Callable[[], None]]]:
        answers = {turn.output for turn in run.turns}
        for turn in (*run.turns, None):
            if turn and turn.role is Role.HUMAN and turn.output == run.request and not turn.steps:
                continue
            steps = turn.steps if turn else run.loose_steps
            clock = turn.span.start_ns if turn else 0
            if turn and turn.input != run.request:
                yield clock, partial(self._add_task, turn)
            for step, made in _with_calls_made(steps):
                clock = max(clock, step.span.start_ns)
                place = Place.of_step(run, turn, step)
                if step.kind is LLM_STEP:
                    yield clock, partial(self._add_thought, place, step, made)
                else:
                    yield clock, partial(self._add_call, place, step, answers)
            if turn:
                end = max(clock, turn.span.end_ns)
                yield end, partial(self._add_answer, Place.of_answer(run, turn), turn)

    def _add_task(self, turn: Turn) -> None:
        task = self._known.new_part(self._text(turn.input))
        giver = f" by {self.name(turn.dispatcher.agent)}" if turn.dispatcher else ""
        if task:
            self.passages.append(Passage(f"{self.name(turn.agent)} was given this task{giver}:", task))

    def _add_prompt(self, agent: str, step: Step) -> None:
        """Adds what is new in a prompt, since retrieved context, memory and history often have no span."""
        for message in step.prompt():
            calls = [(request.name, request.arguments) for request in message.requests]
            if message.call_id in self._answered_calls or (key := f"{message.text}{calls}") in self._prompted:
                continue
            self._prompted.add(key)
            # Once there are steps, they already show the calls in a prompt.
            unrecorded = [] if self.steps else [call_text(*call, self._mask) for call in calls]
            if not (new := self._known.new_part("\n".join([self._text(message.text), *unrecorded]))):
                continue
            if message.role == "system":
                self.passages.append(Passage(f"Instructions of {agent}:", new, Weight.INSTRUCTIONS))
            else:
                heading = f"The prompt of {agent} also held this {self.name(message.role)} message:"
                self.passages.append(Passage(heading, new, Weight.MATERIAL, len(self.steps) + 1))
        self._add_tools(agent, step)
        for unseen in step.unseen():
            if (note := f"{agent} also had this, which the record does not show: {unseen}") not in self._prompted:
                self._prompted.add(note)
                self.passages.append(Passage(self.name(note, 200)))

    def _add_tools(self, agent: str, step: Step) -> None:
        defined = step.tool_definitions()
        names = [tool.name for tool in defined] or step.offered_tools()
        if not names or names == self._offered.get(agent):
            return
        self._offered[agent] = names
        self.passages.append(Passage(f"Tools of {agent}:", self._mask(", ".join(names))))
        described = (f"{tool.name}: {tool.description} {tool.parameters}" for tool in defined if tool.description)
        if new := self._known.new_part(self._text("\n".join(described))):
            self.passages.append(Passage("What they do:", new))

    def _add_thought(self, place: Place, step: Step, made: set[int]) -> None:
        """A model call that only asked for tools is left out, since the tools' steps show it."""
        agent = self.name(place.agent)
        self._add_prompt(agent, step)
        self._answered_calls.update(filter(None, (step.requests[at].call_id for at in made)))
        unmade = [request for at, request in enumerate(step.requests) if at not in made]
        if made and not (unmade or step.output or step.error):
            return
        number = self._number(place)
        cut = " (cut off at the token limit)" if step.finish_reason in ("length", "max_tokens") else ""
        if step.output or not (unmade or step.error):
            self._add(f"[{number}] {agent} said{cut}:", step.output, number)
        for request in unmade:
            call = call_text(request.name, request.arguments, self._mask)
            self._add(f"[{number}] {agent} asked for this call (no result is recorded):", call, number)
        if step.error:
            self._add(f"[{number}] {agent}'s model call failed:", step.error, number)

    def _add_call(self, place: Place, step: Step, answers: set[str | None]) -> None:
        number, is_dispatch = self._number(place), step.kind is DISPATCH_STEP
        call = call_text(step.name, step.arguments or "", self._mask)
        self._known.add(self._text(step.arguments))
        self._add(f"[{number}] {self.name(place.agent)} {'delegated' if is_dispatch else 'called'}:", call, number)
        if step.stop:
            self.passages.append(Passage(f"It was stopped before it did its work: {step.stop.kind}.", step=number))
        if step.error and step.error not in (step.output or ""):
            self._add("It failed:", step.error, number, Weight.MATERIAL)
        # A dispatch returns the other agent's answer, which is shown under that agent.
        if not (is_dispatch and (not step.output or step.output in answers)) and (step.output or not step.error):
            self._add("It returned:", step.output, number, Weight.MATERIAL)

    def _add_answer(self, place: Place, turn: Turn) -> None:
        agent = self.name(turn.agent) + (" (a person)" if turn.role is Role.HUMAN else "")
        thoughts = [step.output or "" for step in turn.steps if step.kind is LLM_STEP]
        spelled = spellings(turn.output or "")
        is_told = turn.output in thoughts or any(spelling in said for said in thoughts[-1:] for spelling in spelled)
        answer = None if is_told else turn.output
        error = None if any(step.error == turn.error for step in turn.steps) else turn.error
        number = self._number(place) if answer or error or not turn.steps else 0
        if answer or (number and not error):
            self._add(f"[{number}] {agent} answered:", answer, number)
        if error:
            self._add(f"[{number}] {agent} failed:", error, number)

    def _number(self, place: Place) -> int:
        self.steps.append(place)
        return len(self.steps)

    def _add(self, heading: str, content: str | None, number: int, weight: Weight = Weight.SPEECH) -> None:
        text = self._text(content)
        if not text:
            heading += " (not recorded)" if content is None else " (nothing)"
        elif len(text) >= _MIN_REPEAT_CHARS and (first := self._first_at.setdefault(text, number)) != number:
            heading, text = f"{heading} (the same as in step {first})", ""
        self._known.add(text)
        self.passages.append(Passage(heading, text, weight, number))

    def _text(self, content: str | None) -> str:
        return legible(content, self._mask) if content else ""


def _with_calls_made(steps: list[Step]) -> list[tuple[Step, set[int]]]:
    """Pairs each step with the indexes of its tool requests that were carried out before the next model call."""
    paired: list[tuple[Step, set[int]]] = []
    made, dispatches = Counter[str](), 0
    for step in reversed(steps):
        carried_out = set()
        if step.kind is LLM_STEP:
            for at, request in enumerate(step.requests):
                if made[request.name] > 0:
                    made[request.name] -= 1
                    carried_out.add(at)
            # A dispatch's span is often named otherwise than the call that asked for it.
            carried_out.update([at for at in range(len(step.requests)) if at not in carried_out][:dispatches])
            made, dispatches = Counter(), 0
        elif step.kind is TOOL_STEP:
            made[step.name] += 1
        else:
            dispatches += 1
        paired.append((step, carried_out))
    return paired[::-1]


class _Known:
    """What the transcript holds already. Frameworks repeat it with other spacing, or behind a label."""

    def __init__(self) -> None:
        self._letters: set[str] = set()
        self._by_end: dict[str, str] = {}

    def add(self, text: str) -> None:
        for part in {text, *text.splitlines()}:
            letters = _NOT_LETTERS.sub("", part)
            self._letters.add(letters)
            if len(letters) >= _EDGE:
                self._by_end[letters[-_EDGE:]] = letters

    def new_part(self, text: str) -> str:
        """Empty if nothing is new. What it returns is known from then on."""
        if self._holds(text):
            return ""
        stretches = [(held, "\n".join(lines)) for held, lines in groupby(text.splitlines(), self._holds)]
        self.add(text)
        if all(held for held, _ in stretches):
            return ""
        return "\n".join(AS_ABOVE if held and len(lines) >= _MIN_REPEAT_CHARS else lines for held, lines in stretches)

    def _holds(self, text: str) -> bool:
        letters = _NOT_LETTERS.sub("", text)
        if not letters or letters in self._letters:
            return True
        known = self._by_end.get(letters[-_EDGE:], "")
        return bool(known) and letters.endswith(known) and len(letters) - len(known) <= _EDGE
