"""Settles what each turn was asked and what it answered, and the run's request and result."""

import re
from itertools import pairwise, takewhile

from attribution.analysis.dialects import dialect_of, kinds
from attribution.analysis.dialects.messages import gemini_result, last_text
from attribution.analysis.dialects.node import Node
from attribution.analysis.dialects.values import equal, is_cut_json, mapping, parsed, python_as_json, spellings, text
from attribution.analysis.model import (
    LLM_STEP,
    TOOL_STEP,
    Message,
    Role,
    Run,
    Step,
    StopKind,
    ToolRequest,
    Turn,
)
from attribution.analysis.runs.offers import Calls
from attribution.analysis.runs.tree import is_entry
from attribution.analysis.runs.turns import Draft, Layout

_STOP_WORD = re.compile(r"\W*(?:FINISH(?:ED)?|TERMINATE|END|DONE|STOP)\W*", re.I)
_OBJECT = re.compile(r"\{|\w+[(=]")
_NOT_ANSWERING = (Role.HUMAN, Role.EVALUATOR)
_PRINTED_STATE = "{'messages': ["
_ANSWER_FIELD = re.compile(r"answer|final|respon|result|reply", re.I)


def recover_tool_results(layout: Layout, calls: Calls) -> None:
    """A result that no tool span holds is still in the prompt of the model call that came next."""
    wanted = [
        (thought, request, step)
        for step, (thought, request) in calls.asked.items()
        if step.kind is TOOL_STEP and step.output is None and step.error is None and step.stop is None
    ]
    # Where tools are instrumented, a request with no span was refused, and its "result" is the refusal.
    uninstrumented = calls.unanswered and all(step.kind is LLM_STEP for step in layout.node_of)
    if not wanted and not uninstrumented:
        return
    following = {a: b for draft in layout.drafts for a, b in pairwise(draft.thoughts)}
    results: dict[Step, dict[int, str]] = {}

    def result(thought: Step, request: ToolRequest) -> str | None:
        if thought not in results:
            results[thought] = _results(thought.requests, following[thought].prompt() if thought in following else [])
        return python_as_json(results[thought].get(id(request)))

    for thought, request, step in wanted:
        step.output = result(thought, request)
    decisions = {draft.turn.decision for draft in layout.drafts}
    for draft, thought, request in calls.unanswered if uninstrumented else ():
        if thought not in decisions and (output := result(thought, request)) is not None:
            draft.turn.steps.append(Step(TOOL_STEP, following[thought].span, request.name, request.arguments, output))
    for draft in layout.drafts if uninstrumented else ():
        draft.turn.steps.sort(key=lambda step: (step.span.start_ns, step.kind is LLM_STEP))


def _results(requests: list[ToolRequest], prompt: list[Message]) -> dict[int, str]:
    """By the `id` of each request. They are paired by call id or else, as Gemini has none, by order."""
    by_call = {message.call_id: message.text for message in prompt if message.role == "tool" and message.call_id}
    if found := {id(request): by_call[request.call_id] for request in requests if request.call_id in by_call}:
        return found
    returned = list(takewhile(lambda message: message.role == "tool", reversed(prompt)))[::-1]
    repeated = [request for message in prompt for request in message.requests][-len(requests) :]
    asked = [[(call.name, parsed(call.arguments)) for call in calls] for calls in (requests, repeated)]
    if len(returned) != len(requests) or not equal(*asked):
        return {}
    return {
        id(request): by_call.get(again.call_id) or gemini_result(message.text)
        for request, again, message in zip(requests, repeated, returned, strict=True)
    }


def fill_turn(draft: Draft) -> None:
    turn, nodes = draft.turn, [] if draft.implied else draft.nodes
    turn.input = _task(draft, nodes)
    if turn.input is None and turn.decision is None and draft.thoughts:
        turn.input = last_text(draft.thoughts[0].prompt(), "user")
    turn.output = _output(draft, nodes)
    if draft.implied:
        turn.error = turn.steps[-1].error if turn.steps[-1].kind is LLM_STEP else None
        turn.ended = draft.nodes[0].parent is not None or is_entry(turn.span)
    else:
        # An inner span that failed was retried or recovered from, unless the turn gave nothing.
        turn.error = nodes[0].error or (nodes[-1].error if turn.output is None else None)


def _task(draft: Draft, nodes: list[Node]) -> str | None:
    if nodes and nodes[0].kind is kinds.DELEGATION:
        return draft.handed
    for node in nodes:
        if node.input is not None:
            return node.input
    return draft.handed or None


def fill_request_and_result(run: Run, nodes: list[Node], layout: Layout) -> None:
    outer = [
        node
        for node in nodes
        if (node.kind is kinds.WORKFLOW or (node.parent is None and node.kind is kinds.OTHER))
        and node.span.trace_id == run.run_id
        and layout.places[node][0] is None
    ]
    thoughts = layout.loose_thoughts
    run.request = next((node.input for node in outer if node.input), None) or _first_request(run.turns, thoughts)
    run.result_turn, run.result = _final_answer(layout.drafts)
    if stated := next((_unwrapped(node, run.result) for node in outer if node.output), None):
        if stated != run.result:
            run.result_turn = next((turn for turn in reversed(run.turns) if turn.output == stated), run.result_turn)
        run.result = stated
    elif thoughts and (run.result_turn is None or _concludes(thoughts, run)):
        run.result_turn, run.result = None, thoughts[-1].output
    if run.stop and run.stop.kind is StopKind.GUARDRAIL and not stated and run.stop.span_id in run.control_flow:
        run.result_turn, run.result = None, None  # The guardrail withheld whatever a model had said.
    elif run.result and run.result.startswith("{") and run.result_turn:
        run.result = _answer_in_state(run.result, run.result_turn)


def capture_hint(run: Run, drafts: list[Draft]) -> str:
    silent = [draft for draft in drafts if draft.turn.output is None and draft.turn.error is None and draft.turn.ended]
    groups = {turn.dispatcher for turn in run.turns if turn.output is not None} if silent else ()
    for draft in silent:
        turn = draft.turn
        # Work that was stopped, that failed or that only handed on has no output to record.
        owed = [step for step in draft.thoughts if _owes_output(step, run)]
        speaks = bool(owed) if draft.thoughts else not (draft.relays or run.stop or turn in groups)
        if speaks and turn.stop is None and all(step.output is None for step in draft.thoughts):
            return dialect_of(turn.span).capture_hint
    for step in run.steps:
        if step.output is None and _owes_output(step, run) and step.kind is TOOL_STEP:
            return dialect_of(step.span).capture_hint
    return ""


def _owes_output(step: Step, run: Run) -> bool:
    return step.error is None and step.stop is None and step.span.span_id not in run.control_flow


def _answer_in_state(result: str, turn: Turn) -> str:
    """Extracts the answer from a graph's state. An object that the model itself wrote is left whole."""
    state = mapping(result)
    said = next((step.output for step in reversed(turn.steps) if step.kind is LLM_STEP), None)
    texts = {key: value.strip() for key, value in state.items() if isinstance(value, str)}
    if said and said in texts.values():
        return said
    if not dialect_of(turn.span).keeps_state or not said or mapping(said):
        return result
    return next((value for key, value in texts.items() if value and _ANSWER_FIELD.search(key)), result)


def _output(draft: Draft, nodes: list[Node]) -> str | None:
    if len(nodes) > 1 and nodes[-1].span.start_ns >= nodes[0].span.end_ns:
        nodes = nodes[::-1]  # Resumed after its tools ran: the last span has the answer.
    said = draft.thoughts[-1].output if draft.thoughts and not draft.thoughts[-1].requests else None
    for node in nodes:
        if (stated := _unwrapped(node, said)) is not None:
            return stated
    if draft.answer is not None:
        return draft.answer
    if draft.thoughts:
        last = draft.thoughts[-1]
        if last.output is not None and not last.requests:
            return last.output
        # Text beside a hand-off is the answer; text beside a tool call is not, even if the tool never ran.
        last_kind = draft.turn.steps[-1].kind
        halted = last_kind is LLM_STEP and any(node.stop or (node.parent and node.parent.error) for node in nodes)
        if last.output and last_kind is not TOOL_STEP and not halted:
            return last.output
    return draft.returned


def _unwrapped(node: Node, said: str | None) -> str | None:
    """The span's output, or `said` if the output is only a framework's result object wrapped around it."""
    output = node.output
    if not output or not said or output == said:
        return output
    if is_cut_json(output):
        return said
    if not _OBJECT.match(output):
        # A traced generator's output is the list of the pieces that it yielded.
        pieces = parsed(output) if output.startswith('["') else None
        return said if isinstance(pieces, list) and "".join(map(str, pieces)).strip() == said else output
    if not dialect_of(node.span).wraps_answers and not output.startswith(_PRINTED_STATE):
        return output
    return said if any(spelling in output for spelling in spellings(said)) else output


def _first_request(turns: list[Turn], thoughts: list[Step]) -> str | None:
    if thoughts and (not turns or thoughts[0].span.start_ns < turns[0].span.start_ns):
        return last_text(thoughts[0].prompt(), "user")
    if turns and turns[0].role is Role.HUMAN:
        return turns[0].output
    # An agent that only groups others has no input, so its first member holds the request.
    for turn in turns:
        if turn.input or turn.steps:
            return turn.input if turn.decision is None else None
    return None


def _final_answer(drafts: list[Draft]) -> tuple[Turn | None, str | None]:
    """The last turn to end that did more than steer the run, and what it said."""
    steering = {d.turn.agent: mapping(d.thoughts[-1].output).keys() for d in drafts if d.relays and d.thoughts}
    dispatchers = {draft.turn.dispatcher for draft in drafts}
    said: dict[Turn, str | None] = {}
    for draft in drafts:
        turn = draft.turn
        groups = turn in dispatchers and turn.output is None and turn.error is None and not draft.thoughts
        if draft.relays or groups or turn.role in _NOT_ANSWERING:
            continue
        if turn.agent not in steering or turn.error:
            said[turn] = turn.output
        elif closing := _closing_words(turn.output, bool(steering[turn.agent])):
            said[turn] = closing
    if not said:
        return None, None
    turn = max(reversed(said), key=lambda turn: max(turn.span.end_ns, turn.spans[-1].end_ns))
    for _ in said:
        if turn.dispatcher not in said or turn.dispatcher.span.end_ns < turn.span.start_ns:
            break
        turn = turn.dispatcher
    return turn, said[turn]


def _concludes(thoughts: list[Step], run: Run) -> bool:
    """Whether the last model call outside any agent wrote the result, and did not just end the run."""
    last = thoughts[-1]
    after = all(turn.span.end_ns <= last.span.start_ns for turn in run.turns)
    return after and last.output is not None and _closing_words(last.output, steers_in_json=True) == last.output


def _closing_words(output: str | None, steers_in_json: bool) -> str | None:
    """A planner's last output, unless it only says that the run is over."""
    fields = mapping(output)
    if steers_in_json and fields:
        return next((text(value) for key, value in fields.items() if value and _ANSWER_FIELD.search(key)), None)
    return None if output is None or _STOP_WORD.fullmatch(output) else output
