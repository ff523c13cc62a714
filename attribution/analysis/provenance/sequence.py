from operator import attrgetter

from attribution.analysis.contracts.enforced import was_withheld
from attribution.analysis.dialects.values import mapping
from attribution.analysis.excerpts import request_span_id
from attribution.analysis.model import DISPATCH_STEP, LLM_STEP, TOOL_STEP, Run, Step, ToolRequest, Turn
from attribution.analysis.provenance.passages import (
    ANSWER,
    ARGUMENTS,
    CONTEXT,
    REMARK,
    REQUEST,
    TASK,
    TOOL_RESULT,
    Passage,
    Voice,
)


def read_passages(run: Run) -> list[Passage]:
    """In time order. On a tie, what an agent was given comes before what it said."""
    workers: dict[Step, list[Turn]] = {}
    for turn in run.turns:
        if turn.decision:
            workers.setdefault(turn.decision, []).append(turn)
    agents = {turn.agent for turn in run.turns}
    passages: list[Passage] = []
    for turn in run.turns:
        passages += _of_turn(run, turn, workers, agents) if not was_withheld(turn) else ()
    for step in run.loose_steps:
        passages += _results(None, step, step.span.end_ns)
    passages.sort(key=attrgetter("given"), reverse=True)
    passages.sort(key=attrgetter("time_ns"))
    if run.request:
        passages.insert(0, Passage(REQUEST, run.request, request_span_id(run), run.start_ns))
    firsts: dict[str, Passage] = {}
    for order, passage in enumerate(passages):
        passage.order = order
        if (first := firsts.setdefault(passage.text, passage)) is not passage:
            passage.twin = first
    return passages


def _results(turn: Turn | None, step: Step, time_ns: int) -> list[Passage]:
    text = step.output or step.error
    return [Passage(TOOL_RESULT, text, step.span.span_id, time_ns, turn, step, step.name)] if text else []


def _of_turn(run: Run, turn: Turn, workers: dict[Step, list[Turn]], agents: set[str]) -> list[Passage]:
    passages = [_handed_over(turn, turn.input)] if turn.input and turn.input != run.request else []
    tools: set[str] | None = None
    model: Step | None = None
    answered = False
    time_ns = turn.span.start_ns
    for step in turn.steps:
        # Clocks are coarse and can be skewed, so a turn's own order of steps outranks their end times.
        ends_later = step.span.end_ns > time_ns and step.kind is not DISPATCH_STEP
        time_ns = step.span.end_ns if ends_later else time_ns + 1
        if step.kind is LLM_STEP:
            model, dispatched = step, workers.get(step, [])
            if step.output:
                answered |= step.output == turn.output
                passages += _said(turn, step, step.output, time_ns, dispatched)
            for request in step.requests:
                if tools is None:
                    tools = {call.name for call in turn.steps if call.kind is TOOL_STEP}
                voice, text, addressee = _requested(turn, request, dispatched, agents, tools)
                passages.append(Passage(voice, text, step.span.span_id, time_ns, turn, step, addressee))
        elif step.kind is TOOL_STEP:
            if step.arguments and not (model and model.requests and _asked_for(model, step)):
                voice = ARGUMENTS if model and not _is_recorded(model) else CONTEXT
                passages.append(
                    Passage(voice, step.arguments, step.span.span_id, step.span.start_ns, turn, model, step.name)
                )
            passages += _results(turn, step, time_ns)
    if turn.output and not answered:
        time_ns = max(time_ns + 1, turn.span.end_ns)
        passages.append(Passage(ANSWER, turn.output, turn.span.span_id, time_ns, turn, model))
    return passages


def _asked_for(model: Step, tool: Step) -> bool:
    return any(request.name == tool.name for request in model.requests)


def _is_recorded(step: Step) -> bool:
    return bool(step.output or step.requests)


def _handed_over(turn: Turn, task: str) -> Passage:
    """A task counts as the application's text, unless the model call that dispatched it has no recorded output."""
    decision = turn.decision
    if turn.dispatcher and decision and decision.kind is LLM_STEP and not _is_recorded(decision):
        return Passage(TASK, task, turn.span.span_id, turn.span.start_ns, turn.dispatcher, decision, turn.agent)
    time_ns = max(turn.span.start_ns, decision.span.end_ns + 1 if decision and decision.kind is LLM_STEP else 0)
    return Passage(CONTEXT, task, turn.span.span_id, time_ns, turn)


def _said(turn: Turn, step: Step, text: str, time_ns: int, workers: list[Turn]) -> list[Passage]:
    if not workers:
        return [Passage(ANSWER if text == turn.output else REMARK, text, step.span.span_id, time_ns, turn, step)]
    # One decision may hold several tasks, and each is judged apart from the others.
    tasks = [(worker.input, worker.agent) for worker in workers if worker.input and worker.input in text]
    return [
        Passage(TASK, task, step.span.span_id, time_ns, turn, step, agent)
        for task, agent in (*tasks, (text, workers[0].agent))
    ]


def _requested(
    turn: Turn, request: ToolRequest, workers: list[Turn], agents: set[str], tools: set[str]
) -> tuple[Voice, str, str]:
    worker = _worker_called(request.name, request.arguments, workers) if workers else ""
    if request.name in agents or (worker and request.name not in tools):
        voice, addressee = TASK, worker or request.name
    else:
        voice, addressee = ARGUMENTS if request.name in tools else REMARK, request.name
    text = _sole_text(request.arguments) if voice is not ARGUMENTS else request.arguments
    return ANSWER if text == turn.output and not worker else voice, text, addressee


def _worker_called(name: str, arguments: str, workers: list[Turn]) -> str:
    named = (worker.agent for worker in workers if worker.agent in name or f'"{worker.agent}"' in arguments)
    return next(named, workers[0].agent if len(workers) == 1 else "")


def _sole_text(arguments: str) -> str:
    """Unwraps arguments that hold only one string."""
    if len(fields := mapping(arguments)) == 1 and isinstance(text := next(iter(fields.values())), str):
        return text
    return arguments


def prompt_passages(passage: Passage) -> list[Passage]:
    """What the model that wrote `passage` had in front of it."""
    if passage.step is None or passage.given:
        return []
    span = passage.step.span
    return [
        Passage(CONTEXT, message.text, span.span_id, span.start_ns, passage.turn, passage.step)
        for message in passage.step.prompt()
        if message.text
    ]
