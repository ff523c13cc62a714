"""Divides a run's spans among its turns."""

from dataclasses import dataclass, field
from operator import attrgetter

from attribution.analysis.dialects import kinds
from attribution.analysis.dialects.generic import default_name
from attribution.analysis.dialects.node import Node
from attribution.analysis.model import DISPATCH_STEP, LLM_STEP, TOOL_STEP, Role, Step, Turn
from attribution.analysis.runs.steps import model_step, tool_step

start_of = attrgetter("span.start_ns")


@dataclass(slots=True, eq=False)
class Draft:
    """A turn, plus the facts about it that are needed only while the run is assembled."""

    turn: Turn
    nodes: list[Node]  # The agent spans that stand for it, outermost first, or else its first call.
    enclosing: "Draft | None" = None
    wrapper: Step | None = None  # The enclosing turn's call that it ran inside.
    implied: bool = False  # No agent span stands for it: its calls name their agent.
    thoughts: list[Step] = field(default_factory=list)  # Its own model calls, not those made inside a tool.
    answer: str | None = None  # As an answer tool delivered it.
    handed: str | None = None  # The task, as its dispatcher's records have it.
    returned: str | None = None  # The answer, as its dispatcher's records have it.
    relays: bool = False  # It ended by passing the work on, so its last output is not a result.

    @property
    def uses_tools(self) -> bool:
        return any(step.kind is TOOL_STEP for step in self.turn.steps)


class Layout:
    """Assigns each span to a turn, in one pass with parents first."""

    def __init__(self, nodes: list[Node]) -> None:
        self.drafts: list[Draft] = []
        self.loose_steps: list[Step] = []
        self.loose_thoughts: list[Step] = []
        self.node_of: dict[Step, Node] = {}
        # A span's turn, and the call of that turn that it lies in.
        self.places: dict[Node, tuple[Draft | None, Step | None]] = {}
        self._agents = {node.name for node in nodes if node.kind is kinds.AGENT}
        self._implied: dict[tuple[object, str], Draft] = {}
        self._latest: dict[object, Draft] = {}
        for node in nodes:
            draft, call = self.places[node.parent] if node.parent else (None, None)
            draft, call = self.places[node] = self._place(node, draft, call)
            if draft:
                draft.turn.spans.append(node.span)
        for draft in self.drafts:
            draft.turn.steps.sort(key=start_of)
            draft.thoughts.sort(key=start_of)
        self.drafts.sort(key=lambda draft: draft.turn.span.start_ns)
        self.loose_steps.sort(key=start_of)
        self.loose_thoughts.sort(key=start_of)

    def _place(self, node: Node, draft: Draft | None, call: Step | None) -> tuple[Draft | None, Step | None]:
        kind = node.kind
        by_model = kind in kinds.MODEL_CALLS
        if not by_model and kind not in kinds.TOOL_CALLS:
            if kind is kinds.AGENT:
                return self._agent(node, draft, call), None
            if kind is kinds.ANSWER and draft:
                draft.answer = node.output
            return draft, call
        owner = self._owner(node, draft, call)
        if owner is not draft:
            draft, call = owner, None
        step = model_step(node, draft.nodes[0] if draft else None) if by_model else tool_step(node)
        self.node_of[step] = node
        (draft.turn.steps if draft else self.loose_steps).append(step)
        if not by_model:
            return (self._open(node, node.target, draft, step), None) if kind is kinds.DELEGATION else (draft, step)
        if call is None and kind is not kinds.ASIDE:
            (draft.thoughts if draft else self.loose_thoughts).append(step)
        return draft, call

    def _agent(self, node: Node, draft: Draft | None, call: Step | None) -> Draft:
        if call is None:
            same = draft if draft and node.name in ("", draft.turn.agent) else self._resumed(node, draft)
            if same:
                same.nodes.append(node)
                return same
        name = node.name or (call.name if call else default_name(node))
        opened = self._open(node, name, draft, call)
        if node.decides and not any(below.kind is kinds.LLM for below in node.below(stop=kinds.AGENT)):
            choice = Step(LLM_STEP, node.span, "", output=node.output)
            self.node_of[choice] = node
            opened.turn.steps.append(choice)
            opened.thoughts.append(choice)
        return opened

    def _resumed(self, node: Node, enclosing: Draft | None) -> Draft | None:
        """The turn that an agent span continues, in a loop that runs its tools between two such spans."""
        latest = self._latest.get(enclosing or node.span.trace_id)
        if latest and latest.turn.agent == node.name and latest.turn.steps and not latest.implied:
            last = latest.turn.steps[-1]
            if last.kind is TOOL_STEP and last.span.start_ns >= latest.nodes[-1].span.end_ns:
                return latest
        return None

    def _owner(self, node: Node, draft: Draft | None, call: Step | None) -> Draft | None:
        """A call belongs to the turn that it lies in, unless it names an agent that has no span."""
        name = node.owner
        if draft and (not name or name in self._agents or name == draft.turn.agent):
            return self._requester(node, draft) or draft if node.kind is kinds.TOOL and call is None else draft
        scope = call or draft or node.span.trace_id
        if not name:
            return self._requester(node, scope) if node.kind is kinds.TOOL else None
        implied = self._implied.get((scope, name))
        if implied is None or (implied is not self._latest.get(scope) and _has_answered(implied)):
            if draft and node.kind is not kinds.LLM:
                return draft
            implied = self._implied[scope, name] = self._open(node, name, draft, call)
            implied.implied = True
        self._latest[scope] = implied
        return implied

    def _requester(self, node: Node, scope: object) -> Draft | None:
        """The turn just before a tool span, if its model asked for that tool."""
        latest = self._latest.get(scope)
        for asked in latest.thoughts[-1].requests if latest and latest.thoughts else ():
            if asked.name == node.name:
                return latest
        return None

    def _open(self, node: Node, name: str, enclosing: Draft | None, wrapper: Step | None) -> Draft:
        draft = Draft(Turn(name, Role.WORKER, node.span), [node], enclosing, wrapper)
        self.drafts.append(draft)
        self._latest[wrapper or enclosing or node.span.trace_id] = draft
        return draft


def _has_answered(draft: Draft) -> bool:
    last = draft.turn.steps[-1]
    return last.kind is DISPATCH_STEP or (last.kind is LLM_STEP and not last.requests)
