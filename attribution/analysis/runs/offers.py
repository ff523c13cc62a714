"""Lists offers: the moments at which a turn named the agent to work next."""

from bisect import bisect_right
from operator import attrgetter

from msgspec import Struct

from attribution.analysis.dialects import kinds
from attribution.analysis.model import DISPATCH_STEP, LLM_STEP, TOOL_STEP, Step, ToolRequest
from attribution.analysis.runs.naming import agent_key, assignments, called_agent, task_in
from attribution.analysis.runs.turns import Draft, Layout, start_of

_requests_of = attrgetter("requests")
ANYONE = ""  # The target of a hand-off whose arguments were not recorded.


class Offer(Struct, eq=False):
    source: Draft
    target: str
    time_ns: int
    decision: Step | None
    task: str | None = None
    call: Step | None = None
    span_id: str = ""


class Calls:
    """Ties each tool step to the model call that asked for it."""

    def __init__(self, layout: Layout) -> None:
        self.asked: dict[Step, tuple[Step, ToolRequest]] = {}
        self.unanswered: list[tuple[Draft, Step, ToolRequest]] = []
        for draft in layout.drafts:
            if any(map(_requests_of, draft.thoughts)):
                self._match(draft, layout)

    def decision(self, draft: Draft, call: Step) -> Step | None:
        return self.asked[call][0] if call in self.asked else thought_before(draft, call.span.start_ns)

    def _match(self, draft: Draft, layout: Layout) -> None:
        by_id = {r.call_id: (thought, r) for thought in draft.thoughts for r in thought.requests if r.call_id}
        by_name: dict[tuple[Step | None, str], list[tuple[Step, ToolRequest]]] = {}
        for thought in reversed(draft.thoughts):
            for request in reversed(thought.requests):
                by_name.setdefault((thought, agent_key(request.name)), []).append((thought, request))
        answered = set()  # With the model call, since equal replies share their requests.
        for step in draft.turn.steps:
            if step.kind is LLM_STEP:
                continue
            found = by_id.get(layout.node_of[step].call_id)
            # Some providers number their calls from zero in every reply.
            if found is None or found[0].span.start_ns > step.span.start_ns:
                waiting = by_name.get((thought_before(draft, step.span.start_ns), agent_key(step.name)))
                found = waiting.pop() if waiting else None
            if found:
                self.asked[step] = found
                answered.add((found[0], id(found[1])))
                if step.arguments is None or (step.kind is TOOL_STEP and not step.arguments.startswith("{")):
                    step.arguments = found[1].arguments or step.arguments
        self.unanswered += [(draft, t, r) for t in draft.thoughts for r in t.requests if (t, id(r)) not in answered]


def thought_before(draft: Draft, time_ns: int) -> Step | None:
    index = bisect_right(draft.thoughts, time_ns, key=start_of)
    return draft.thoughts[index - 1] if index else None


def list_offers(layout: Layout, calls: Calls, agents: set[str]) -> list[Offer]:
    """Offers in time order. Calls that wrap a turn are left out, since the span tree already shows their target."""
    if len(agents) < 2 and not any(node.target or node.kind is kinds.HANDOFF for node in layout.node_of.values()):
        return []
    wrappers = {draft.wrapper for draft in layout.drafts}
    offers: list[Offer] = []
    for draft in layout.drafts:
        others, dispatches, earlier = _Others(agents, agent_key(draft.turn.agent)), False, len(offers)
        for step in draft.turn.steps:
            if step.kind is LLM_STEP:
                continue
            dispatches |= step.kind is DISPATCH_STEP
            if step not in wrappers:
                node = layout.node_of[step]
                target = agent_key(node.target) if node.target else called_agent(step.name, step.arguments, others)
                if target or node.kind is kinds.HANDOFF:
                    task, decision = task_in(step.arguments, target), calls.decision(draft, step)
                    offers.append(Offer(draft, target, step.span.start_ns, decision, task, step, step.span.span_id))
        if not dispatches and (spoken := _spoken(draft, others)):
            # A graph's route may only repeat the hand-off that a tool made.
            called = {(offer.decision, offer.target) for offer in offers[earlier:]}
            offers += [offer for offer in spoken if (offer.decision, offer.target) not in called]
    carried = {(offer.decision, offer.target) for offer in offers}
    for draft, thought, request in calls.unanswered:
        target = called_agent(request.name, request.arguments, _Others(agents, agent_key(draft.turn.agent)))
        if target and (thought, target) not in carried:
            offers.append(Offer(draft, target, thought.span.start_ns, thought, task_in(request.arguments, target)))
    return sorted(offers, key=lambda offer: offer.time_ns)


class _Others(Struct):
    agents: set[str]
    own: str

    def __contains__(self, key: object) -> bool:
        return key != self.own and key in self.agents


def _spoken(draft: Draft, others: _Others) -> list[Offer]:
    """Choices that a turn made in its output, or that its code made for it."""
    offers = []
    for thought in draft.thoughts:
        for target, task in assignments(thought.output, others) if thought.output else ():
            offers.append(Offer(draft, target, thought.span.start_ns, thought, task))
    last = draft.thoughts[-1] if draft.thoughts else None
    time_ns = (last or draft.turn).span.start_ns
    if not offers and (output := draft.nodes[-1].output) and (last is None or last.output != output):
        for target, task in assignments(output, others):
            offers.append(Offer(draft, target, time_ns, last, task))
    routes = {agent_key(name): span_id for node in draft.nodes if node.routes for name, span_id in node.routes.items()}
    if routes:
        named = {offer.target for offer in offers}
        offers += [Offer(draft, target, time_ns, last) for target in routes if target in others and target not in named]
        for offer in offers:
            offer.span_id = routes.get(offer.target, "")
    return offers
