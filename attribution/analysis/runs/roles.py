"""What marks an agent as a planner, apart from the turns that it dispatched."""

from itertools import pairwise

from attribution.analysis.dialects import kinds
from attribution.analysis.dialects.values import label
from attribution.analysis.model import Role, Run
from attribution.analysis.runs.turns import Draft, Layout
from attribution.analysis.text.words import name_key, terms

_ROLES = {role.value: role for role in Role}


def declared_role(draft: Draft) -> Role | None:
    for node in draft.nodes:
        if "agent.role" in node.span.attributes:
            return _ROLES.get(label(node.span.attributes, ("agent.role",)).strip().lower())
    return None


def planning_turns(layout: Layout) -> set[Draft]:
    """The turns that declare a planner's role, hold a plan, or belong to the hub agent."""
    hub = _hub(layout.drafts)
    return {draft for draft in layout.drafts if draft.turn.agent == hub or _plans(draft, layout)}


def _plans(draft: Draft, layout: Layout) -> bool:
    for span in draft.turn.spans:
        if "task.plan" in span.attributes:
            return True
    for step in draft.thoughts:
        if layout.node_of[step].kind is kinds.PLAN:
            return True
    return declared_role(draft) is Role.PLANNER


def _hub(drafts: list[Draft]) -> str | None:
    """The agent that speaks first and again between all the others, calling only its model."""
    top = [draft for draft in drafts if draft.enclosing is None]
    if len({draft.turn.agent for draft in top}) < 3:
        return None
    hub = top[0].turn.agent
    for earlier, later in pairwise(top):
        if earlier.turn.agent == hub:
            if not earlier.thoughts or earlier.uses_tools:
                return None
        elif later.turn.agent != hub and later.turn.span.start_ns >= earlier.turn.span.end_ns:
            return None
    return hub if sum(draft.turn.agent == hub for draft in top) > 1 else None


def mark_directors(run: Run) -> None:
    """Finds planners in a bare transcript, where only what the agents say shows who hands out the work."""
    turns = [turn for turn in run.turns if turn.role is not Role.HUMAN]
    if len(turns) < 3 or any(turn.steps or turn.dispatcher for turn in turns):
        return
    first, asked = turns[0], terms(run.request)
    # A planner speaks before each of the others, and calls them by name.
    if all(first.agent in (earlier.agent, later.agent) for earlier, later in pairwise(turns)):
        own = [turn for turn in turns if turn.agent == first.agent]
        said, others = (
            name_key(" ".join(turn.output or "" for turn in own)),
            {turn.agent for turn in turns} - {first.agent},
        )
        for turn in own if others and all(name_key(other) in said for other in others) else ():
            turn.role = Role.PLANNER
    # A planner may also open by briefing the others on the request.
    if asked and first.input is None and 2 * len(terms(first.output) & asked) >= len(asked):
        first.role = Role.PLANNER
