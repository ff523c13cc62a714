"""A conversation as a chat: each request, what the agents did about it, and the answer, with suspects in place."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from attribution.analysis.calls import asking_steps, is_action
from attribution.analysis.dialects.media import MARKER, images_in
from attribution.analysis.findings import Analysis, Suspect
from attribution.analysis.model import LLM_STEP, TOOL_STEP, Role, Run, Step, Turn
from attribution.analysis.ranking import is_likely
from attribution.analysis.spending import spend_of
from attribution.conversations.loading import Conversation
from attribution.runs.views.chain import ChainSteps, chain_steps
from attribution.runs.views.content import plain_fields
from attribution.runs.views.span_detail import IMAGES_SHOWN
from ingest.records import Span

LINES_SHOWN = 60
_PREVIEW_CHARACTERS = 200


@dataclass(frozen=True, slots=True)
class Mark:
    suspect: Suspect
    rank: int  # Among the suspects of `analysis`, from 1.
    analysis: Analysis

    @property
    def standing(self) -> str:
        return "Root" if self.suspect.proven else "Likely root" if is_likely(self.suspect) else "Lead"

    @property
    def tone(self) -> str:
        return "bad" if self.suspect.proven else "warn"

    @property
    def steps(self) -> ChainSteps:
        return chain_steps(self.analysis)


@dataclass(slots=True, eq=False)
class Line:
    kind: str  # "call", "remark" (said on the way), "report" (an agent's answer to another) or "answer".
    agent: str
    span: Span
    text: str
    step: Step | None = None
    number: int = 0  # The step's place among those of its run.
    error: str | None = None
    mark: Mark | None = None

    @property
    def preview(self) -> str:
        return plain_fields(self.text, ", ")[:_PREVIEW_CHARACTERS]

    @property
    def changes_something(self) -> bool:
        return self.step is not None and self.error is None and not self.step.stop and is_action(self.step)

    @property
    def doubted(self) -> list[str]:
        """The values to mark in what was said."""
        suspect = self.mark.suspect if self.mark else None
        return [suspect.value] if suspect and suspect.value else []


@dataclass(slots=True, eq=False)
class Exchange:
    analysis: Analysis
    lines: list[Line]
    hidden_lines: int = 0
    images: list[tuple[Span, int]] = field(default_factory=list)
    mark: Mark | None = None  # Its first suspect, where that lies in an earlier run.

    @property
    def run(self) -> Run:
        return self.analysis.run

    @property
    def request(self) -> str:
        request = self.run.request or ""
        return request.replace("[image not shown]", "[image]") if self.images else request

    @property
    def cost(self) -> float | None:
        return spend_of(self.run).cost

    @property
    def has_several_agents(self) -> bool:
        return len({line.agent for line in self.lines}) > 1


def exchanges(conversation: Conversation, focus: Analysis) -> list[Exchange]:
    """Marks all roots of `focus`, or its leads if it has none, and the first suspect of every other run."""
    places: dict[Step | Turn, Line] = {}
    seen_images: set[str] = set()
    found = [Exchange(one, _lines(one.run, places)) for one in conversation.analyses]
    for exchange in sorted(found, key=lambda exchange: exchange.analysis is not focus):
        analysis = exchange.analysis
        suspects = [one for one in analysis.chain.suspects if one.proven] or analysis.chain.suspects
        for rank, suspect in enumerate(suspects[: None if analysis is focus else 1], 1):
            line = (suspect.step and places.get(suspect.step)) or places[suspect.turn]
            mark = Mark(suspect, rank, analysis)
            line.mark = line.mark or mark
            exchange.mark = mark if rank == 1 and line not in exchange.lines else exchange.mark
    for exchange in found:
        lines = [line for line in exchange.lines if line.step or line.text or line.error is not None or line.mark]
        exchange.lines = [
            line for index, line in enumerate(lines) if index < LINES_SHOWN or line.mark or line.kind == "answer"
        ]
        exchange.hidden_lines = len(lines) - len(exchange.lines)
        exchange.images = list(_new_images(exchange.run, seen_images))[:IMAGES_SHOWN]
    return found


def _lines(run: Run, places: dict[Step | Turn, Line]) -> list[Line]:
    """In time order. Also records in `places` the line that shows each turn and step."""
    numbers = {step: number for number, step in enumerate(run.steps)}
    timed = [(step.span.start_ns, _call(step, "", numbers)) for step in run.loose_steps if step.kind is TOOL_STEP]
    answer = Line("answer", "", run.spans[0], run.result or "") if run.spans else None
    for turn in run.turns:
        if answer and turn is run.result_turn:
            answer.agent, answer.span, answer.error = turn.agent, turn.span, turn.error
            places[turn] = answer
        else:
            is_request = turn.role is Role.HUMAN and turn.output == run.request
            places[turn] = Line(
                "report", turn.agent, turn.span, "" if is_request else turn.output or "", error=turn.error
            )
            timed.append((turn.span.start_ns + int(turn.duration_ms * 1e6), places[turn]))
        # Steps that share a span keep the order in which they ran.
        time_ns, asking = 0, asking_steps(turn)
        for step in turn.steps:
            time_ns = max(time_ns, step.span.start_ns)
            if line := _step_line(step, turn, numbers):
                places[step] = line
                timed.append((time_ns, line))
            if step in asking and asking[step].requests:
                # A model call that said nothing is shown by the first call that it asked for.
                places.setdefault(asking[step], places[step])
    lines = [line for _, line in sorted(timed, key=lambda pair: (pair[0], pair[1].kind == "report"))]
    return [*lines, answer] if answer else lines


def _step_line(step: Step, turn: Turn, numbers: dict[Step, int]) -> Line | None:
    if step.kind is not LLM_STEP:
        return _call(step, turn.agent, numbers)
    said = "" if step.output == turn.output else step.output or ""
    return Line("remark", turn.agent, step.span, said, error=step.error) if said or step.error is not None else None


def _call(step: Step, agent: str, numbers: dict[Step, int]) -> Line:
    return Line("call", agent, step.span, step.arguments or "", step, numbers[step], step.error)


def _new_images(run: Run, seen: set[str]) -> Iterator[tuple[Span, int]]:
    """Skips images already seen, since every later prompt repeats them."""
    if not MARKER.search(f"{run.request} {run.result}"):
        return
    for span in run.spans:
        for number, image in enumerate(images_in(span)):
            if image.base64 not in seen:
                seen.add(image.base64)
                yield span, number
