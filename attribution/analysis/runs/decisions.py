"""Finds each turn's dispatcher and decision, which may lie elsewhere in the span tree or in another trace."""

from bisect import bisect_right
from collections import deque

from attribution.analysis.dialects import kinds
from attribution.analysis.dialects.node import Node
from attribution.analysis.model import DISPATCH_STEP, Role, Step
from attribution.analysis.runs.groups import Groups
from attribution.analysis.runs.naming import agent_key, called_agent, mentioned, task_in
from attribution.analysis.runs.offers import ANYONE, Calls, Offer, list_offers, thought_before
from attribution.analysis.runs.roles import declared_role, planning_turns
from attribution.analysis.runs.turns import Draft, Layout, start_of

# How many open offers to one agent, and how many of a planner's calls, are searched for the one that fits.
_LOOK_BACK = 64


class Dispatches:
    """Sweeps the turns in time order, giving each the offer that it took up. Dispatchers never form a loop."""

    def __init__(self, layout: Layout, calls: Calls, upstream: dict[str, str]) -> None:
        self._layout, self._calls, self._upstream = layout, calls, upstream
        self._open: dict[str, deque[Offer]] = {}
        self._planners: dict[str, Draft] = {}  # By agent: its latest turn that planned or dispatched.
        self._latest_planner: Draft | None = None
        # The turn that would have dispatched from each trace.
        self._by_trace = {d.turn.span.trace_id: d for d in reversed(layout.drafts) if d.enclosing is None}
        self._names: dict[Step, set[str]] = {}
        self._agents = {agent_key(draft.turn.agent) for draft in layout.drafts}
        self._linked = _linked_nodes(layout)
        self._families: Groups[object] = Groups()

    def resolve(self) -> None:
        drafts = self._layout.drafts
        planning = planning_turns(self._layout)
        offers = deque(list_offers(self._layout, self._calls, self._agents))
        for draft in drafts:
            turn = draft.turn
            while offers and offers[0].time_ns <= turn.span.start_ns:
                offer = offers.popleft()
                self._open.setdefault(offer.target, deque(maxlen=_LOOK_BACK)).append(offer)
            if found := self._offer_for(draft):
                self._accept(draft, found)
            elif self._layout.loose_thoughts:
                turn.decision = self._loose_decision(draft)
            if draft in planning:
                self._latest_planner = self._planners[turn.agent] = draft
            if draft.enclosing is None and turn.dispatcher is None:
                self._by_trace[turn.span.trace_id] = draft
        # An agent that does work of its own and then hands on, as in a swarm, is still a worker.
        leaders = {agent for agent, draft in self._planners.items() if not (draft.relays and draft.uses_tools)}
        for draft in drafts:
            draft.turn.role = declared_role(draft) or (Role.PLANNER if draft.turn.agent in leaders else Role.WORKER)

    def _offer_for(self, draft: Draft) -> Offer | None:
        turn, source = draft.turn, draft.enclosing
        key, time_ns, span_id = agent_key(turn.agent), turn.span.start_ns, ""
        if draft.wrapper:
            draft.wrapper.kind = DISPATCH_STEP
            return self._through(source, draft.wrapper, key) if source else None
        linked = self._linked.get(draft.nodes[0])
        if linked and (source is None or turn.span.links):
            owner, call = self._layout.places[linked]
            if owner and call and owner is not draft:
                return self._through(owner, call, key)
            if owner and owner is not draft and linked.kind in (kinds.LLM, kinds.PLAN):
                return Offer(owner, key, time_ns, thought_before(owner, linked.span.start_ns))
            if source is None:
                source, span_id = owner or self._by_trace.get(linked.span.trace_id), linked.span.span_id
        if source is None and turn.span.trace_id in self._upstream:
            source = self._by_trace.get(self._upstream[turn.span.trace_id])
        if offer := self._take(draft, key, source) or self._take(draft, ANYONE, source):
            return offer
        source = source or self._sibling_planner(draft, key)
        if source is None or source is draft:
            return None
        return Offer(source, key, time_ns, self._choice(source.thoughts, draft), span_id=span_id)

    def _through(self, source: Draft, call: Step, key: str) -> Offer:
        decision, task = self._calls.decision(source, call), task_in(call.arguments, key)
        return Offer(source, key, call.span.start_ns, decision, task, call, call.span.span_id)

    def _take(self, draft: Draft, key: str, source: Draft | None) -> Offer | None:
        waiting = self._open.get(key)
        if not waiting:
            return None
        fitting = [offer for offer in waiting if offer.source is not draft and _may_dispatch(offer, draft, source)]
        if not fitting:
            return None
        fitting = [offer for offer in fitting if offer.source is source] or fitting
        # One decision may send an agent several tasks. Use the latest decision's, since older ones were passed over.
        latest = fitting[-1]
        batch = [offer for offer in fitting if offer.source is latest.source and offer.decision is latest.decision]
        task = draft.nodes[0].input or ""
        offer = next((offer for offer in batch if offer.task and offer.task in task), batch[0])
        waiting.remove(offer)
        return offer

    def _sibling_planner(self, draft: Draft, key: str) -> Draft | None:
        """For a turn with no link to a planner: the latest planner, or a first turn whose plan names this agent."""
        planner, opening = self._latest_planner, self._layout.drafts[0]
        if planner:
            return None if planner.turn.agent == draft.turn.agent or declared_role(draft) is Role.HUMAN else planner
        if opening.turn.agent != draft.turn.agent and opening.thoughts and key in self._named(opening.thoughts[-1]):
            return None if opening.uses_tools else opening
        return None

    def _choice(self, thoughts: list[Step], draft: Draft) -> Step | None:
        """The latest model call before the turn, preferring one that names the turn's agent."""
        key, span = agent_key(draft.turn.agent), draft.turn.span
        index = bisect_right(thoughts, span.start_ns, key=start_of)
        if index == 0:
            # Another process's clock can run behind.
            remote = (step for step in thoughts[:_LOOK_BACK] if step.span.resource != span.resource)
            return next((step for step in remote if key in self._named(step)), None)
        earlier = thoughts[max(index - _LOOK_BACK, 0) : index]
        if len(earlier) == 1 or earlier[-1].requests:
            return earlier[-1]
        return next((step for step in reversed(earlier) if key in self._named(step)), earlier[-1])

    def _loose_decision(self, draft: Draft) -> Step | None:
        """A model call that belongs to no agent can still choose one."""
        step = self._choice(self._layout.loose_thoughts, draft)
        if step is None or draft.wrapper or self._layout.node_of[step].kind is kinds.PLAN:
            return step
        linked = self._linked.get(draft.nodes[0])
        origin = linked.span.trace_id if linked else self._upstream.get(draft.turn.span.trace_id)
        return step if origin == step.span.trace_id or agent_key(draft.turn.agent) in self._named(step) else None

    def _named(self, step: Step) -> set[str]:
        if step not in self._names:
            called = {called_agent(request.name, request.arguments, self._agents) for request in step.requests}
            self._names[step] = called | mentioned(step.output or "", self._agents)
        return self._names[step]

    def _accept(self, draft: Draft, offer: Offer) -> None:
        turn, source, call = draft.turn, offer.source, offer.call
        if call:
            call.kind = DISPATCH_STEP
        waits = call is not None and call.span.end_ns > turn.span.start_ns and bool(call.output)
        if not waits and self._hands_back(draft, source):
            source.returned = source.returned or offer.task
            earlier = self._planners[turn.agent].turn
            if earlier.dispatcher and self._families.join(earlier.dispatcher, turn):
                turn.dispatcher, turn.decision = earlier.dispatcher, earlier.decision
            return
        if not self._families.join(source.turn, turn):
            return
        turn.dispatcher, turn.decision, turn.dispatch_span_id = source.turn, offer.decision, offer.span_id
        draft.handed = offer.task or (offer.decision.output if offer.decision and offer.decision.requests else None)
        draft.returned = call.output if call and waits and call.error is None else None
        self._planners[source.turn.agent] = source
        if source.thoughts and offer.decision is source.thoughts[-1] and not waits:
            source.relays = source.nodes[0].output is None or source.turn.span.end_ns < turn.span.end_ns
        elif not source.thoughts and source.turn.span.end_ns <= turn.span.start_ns:
            source.relays = True

    def _hands_back(self, draft: Draft, source: Draft) -> bool:
        earlier = self._planners.get(draft.turn.agent)
        if earlier is None or draft.wrapper or source.turn.dispatcher is None:
            return False
        return earlier.turn.dispatcher is None or source.turn.dispatcher.agent == draft.turn.agent


def _may_dispatch(offer: Offer, draft: Draft, source: Draft | None) -> bool:
    """If the tree or a link gives a source, the offer must be from it, or from a turn within it or its trace."""
    if source is None or offer.source is source:
        return True
    if source is draft.enclosing:
        return offer.source.enclosing is source
    return offer.source.turn.span.trace_id == source.turn.span.trace_id


def _linked_nodes(layout: Layout) -> dict[Node, Node]:
    """Maps each span at or below a link to the span that is linked, or to the latest of several."""
    if not (linking := [node for node in layout.places if node.span.links]):
        return {}
    by_id = {(node.span.trace_id, node.span.span_id): node for node in layout.places}
    linked: dict[Node, Node] = {}
    for node in linking:
        for link in node.span.links:
            target = by_id.get((link.trace_id, link.span_id))
            if target is None or target is node:
                continue
            # A dispatcher may link forward, to the root of the trace that it starts.
            forward = target.parent is None and node.parent and target.span.start_ns > node.span.start_ns
            later, earlier = (target, node) if forward else (node, target)
            if later not in linked or linked[later].span.start_ns < earlier.span.start_ns:
                linked[later] = earlier
    for node in layout.places:
        if node not in linked and node.parent in linked:
            linked[node] = linked[node.parent]
    return linked
