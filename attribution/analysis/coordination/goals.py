"""Work that strays from what was asked: broken constraints, a fading goal, another conversation's context."""

from collections.abc import Iterator

from attribution.analysis.coordination.actions import read_action
from attribution.analysis.coordination.constraints import Constraint
from attribution.analysis.coordination.flags import Flag, FlagKind
from attribution.analysis.coordination.marks import end_of
from attribution.analysis.coordination.phrases import listed, quoted
from attribution.analysis.coordination.sameness import Passage
from attribution.analysis.coordination.scene import Scene
from attribution.analysis.coordination.summaries import Summary, seen_by
from attribution.analysis.coordination.terms import LONGEST_STATEMENT, conveys, identifiers
from attribution.analysis.dialects.values import label
from attribution.analysis.excerpts import excerpt
from attribution.analysis.model import TOOL_STEP, Role, Run, StopKind, Turn
from attribution.analysis.text.values import extract_values
from ingest.records import CONVERSATION_KEYS

_MOST_CONSTRAINTS = 50
_MESSAGE_CONVERSATION_KEYS = ("conversation_id", "session_id")


def ignored_constraints(
    run: Run, requested: list[Constraint], summaries: list[Summary], *, by_words: bool
) -> tuple[dict[str, Flag], set[str]]:
    """By the constraint's text: the first call that broke it. Then the constraints of which that is unknown."""
    binding: dict[str, tuple[Constraint, Summary | None]] = {c.text: (c, None) for c in requested}
    for summary in summaries:
        for constraint in summary.constraints:
            binding.setdefault(constraint.text, (constraint, summary))
    if not binding:
        return {}, set()
    agents = [turn for turn in run.turns if turn.role is not Role.HUMAN]
    actions = [
        read_action(turn, step)
        for turn in agents
        for step in turn.steps
        if step.kind is TOOL_STEP and not (step.stop and step.stop.kind is StopKind.WAITING)
    ]
    flags, unknown = {}, set(list(binding)[_MOST_CONSTRAINTS:])
    for constraint, source in list(binding.values())[:_MOST_CONSTRAINTS]:
        bound = [action for action in actions if source is None or _follows(action.turn, source)]
        if action := next((action for action in bound if constraint.is_broken_by(action, by_words=by_words)), None):
            turn, step = action.turn, action.step
            origin = f"{source.turn.agent}'s hand-off" if source else "the request"
            stated_at = source.note.span_id if source else run.turns[0].span.span_id
            flags[constraint.text] = Flag(
                FlagKind.CONSTRAINT_IGNORED,
                f"{turn.agent} called {step.name} although {origin} said {quoted(constraint.text)}.",
                [turn.agent, *([source.turn.agent] if source else [])],
                {stated_at: excerpt(constraint.text), step.span.span_id: excerpt(step.arguments or "")},
                turn,
                step.name,
            )
        elif summaries and any(map(constraint.may_be_broken_by, bound)):
            unknown.add(constraint.text)
    return flags, unknown


def _follows(turn: Turn, summary: Summary) -> bool:
    """An agent that was already at work could not have read the hand-off."""
    return turn is summary.receiver or (turn.agent != summary.turn.agent and turn.span.start_ns >= end_of(summary.turn))


def contrary_subtask_flags(scene: Scene, requested: list[Constraint]) -> Iterator[Flag]:
    for task, plan in scene.planned.items() if requested else ():
        claim = scene.latest.get(task)
        asked = plan.subtasks[task].description or (claim.turn.input if claim and claim.turn else None) or task
        if constraint := next((found for found in requested if found.is_contradicted_by(asked)), None):
            yield Flag(
                FlagKind.GOAL_CONFLICT,
                f"{plan.agent}'s subtask {task} asks for {quoted(asked)}, against {quoted(constraint.text)}.",
                [plan.agent, *([claim.agent] if claim else [])],
                {plan.span.span_id: excerpt(asked)},
                plan.turn,
                task,
                decision_span_id=plan.span.span_id,
            )


def drift_flags(run: Run, requested: list[Constraint], summaries: list[Summary]) -> Iterator[Flag]:
    """Flags a chain whose first hand-off has most of the request's terms, and whose end has none of them."""
    if len(summaries) < 2 or not run.request or not (last := summaries[-1].receiver) or last.output is None:
        return
    request = run.request[:LONGEST_STATEMENT]
    named = identifiers(request)
    values = [value.text for value in extract_values(request) if not any(value.text.casefold() in n for n in named)]
    terms = list(dict.fromkeys([*named, *values, *(constraint.text for constraint in requested)]))
    ending = Passage(summaries[-1].passage.text, last.output, *(step.arguments for step in last.steps))
    carried = [term for term in terms if conveys(summaries[0].passage, term)]
    if len(carried) < 2 or 2 * len(carried) < len(terms):
        return
    if any(conveys(passage, term) for passage in (ending, seen_by(last), Passage(run.result)) for term in carried):
        return
    faded = next(summary for summary in summaries if not any(conveys(summary.passage, term) for term in carried))
    yield Flag(
        FlagKind.GOAL_DRIFT,
        f"The request's {listed(map(quoted, carried))} faded along the chain; none is left after {faded.turn.agent}.",
        [faded.turn.agent, *(summary.turn.agent for summary in summaries), last.agent],
        {summary.note.span_id: excerpt(summary.passage.text) for summary in (summaries[0], faded)},
        faded.turn,
    )


def foreign_context_flags(scene: Scene) -> Iterator[Flag]:
    run, own = scene.run, scene.run.conversation_id
    if not own:
        return
    stated = {turn: found for turn in run.turns if (found := label(turn.span.attributes, CONVERSATION_KEYS))}
    # Some frameworks give each worker its own session, so compare ids only if several turns share the run's.
    is_shared = sum(found == own for found in stated.values()) > 1
    strays: list[tuple[Turn | None, str, str]] = [
        (t, t.span.span_id, found) for t, found in stated.items() if is_shared
    ]
    strays += [(m.turn, m.span_id, label(m.fields, _MESSAGE_CONVERSATION_KEYS)) for m in scene.messages]
    flagged = {"", own}
    for turn, span_id, found in strays:
        if turn and found not in flagged:
            flagged.add(found)
            message = f"{turn.agent} worked with context from conversation {found}, in a run of conversation {own}."
            yield Flag(FlagKind.FOREIGN_CONTEXT, message, [turn.agent], {span_id: f"Conversation {found}"}, turn)
