"""Writes a trajectory as the spans that instrumented agents would have sent."""

from typing import Any

from ingest.decoded import UndecodableError
from ingest.history.fields import time_ns
from ingest.history.names import UNTIMED_KEY
from ingest.json_text import text_or_json
from ingest.records import STATUS_ERROR, Attributes, Span, SpanEvent
from ingest.trajectories.names import HANDOFF_EVENT
from ingest.trajectories.shape import Action, Agent, Step, Trajectory
from ingest.values import MAX_NAME_CHARS, clean_text

SCOPE = "backtrail.trajectory"
# The format has no times. Steps without them follow each other at this pace.
TICK_NS = 10**6
# The goal and a hand-off are repeated to each agent, so their length is capped.
_LONGEST_BRIEFING = 20_000
_LATEST_NS = 2**63 - 10**15


class Script:
    def __init__(self, trajectory: Trajectory, trace_id: str, now_ns: int) -> None:
        self.trajectory, self.trace_id = trajectory, trace_id
        self.resource = _present(
            {
                "service.name": "trajectories",
                "deployment.environment.name": trajectory.environment,
                UNTIMED_KEY: any(agent.duration_ms is None for agent in trajectory.agents) or None,
            }
        )
        self._untimed = self.resource | {UNTIMED_KEY: True}
        self.spans: list[Span] = []
        self.turns: list[Span] = []
        ticks = sum(2 * len(agent.steps or ()) + 2 for agent in trajectory.agents) + 2
        self._now_ns = _time(trajectory.started_at) or min(_starts(trajectory), default=now_ns - ticks * TICK_NS)
        self._handed: dict[str, Any] = {}

    def write(self) -> Span:
        trajectory = self.trajectory
        name = _cut(trajectory.task_type or "trajectory")
        result = trajectory.agents[-1].final_output if trajectory.result is None else trajectory.result
        described = {
            "gen_ai.workflow.name": name,
            "gen_ai.conversation.id": trajectory.conversation_id,
            "input.value": text_or_json(trajectory.global_goal),
            "output.value": text_or_json(result),
            "trajectory.id": trajectory.trajectory_id,
            "trajectory.synthetic": True if trajectory.synthetic else None,
        }
        root = self._span("invoke_workflow", name, None, described)
        for position, agent in enumerate(trajectory.agents):
            above = agent.dispatched_by
            parent = self.turns[above] if above is not None and 0 <= above < position else root
            self._turn(agent, parent, trajectory.agents[position + 1 : position + 2])
        root.end_ns = max(span.end_ns for span in self.spans)
        return root

    def _turn(self, agent: Agent, parent: Span, following: list[Agent]) -> None:
        name, steps = str(agent.agent_id), agent.steps or []
        handed = self._handed.pop(name, None)
        task = next((given for given in (agent.input, handed, *(s.observation for s in steps[:1])) if given), None)
        described = {
            "gen_ai.agent.name": name,
            "gen_ai.agent.description": text_or_json(agent.agent_role),
            "input.value": text_or_json(task),
            "output.value": text_or_json(agent.handoff_summary if agent.final_output is None else agent.final_output),
            "gen_ai.usage.input_tokens": agent.input_tokens or None,
            "gen_ai.usage.output_tokens": agent.output_tokens or None,
        }
        self._now_ns = _time(agent.started_at) or self._now_ns
        turn = self._span("invoke_agent", name, parent, agent.attributes | described, agent.error)
        self.turns.append(turn)
        briefing = [self.trajectory.global_goal, agent.agent_role, agent.peer_context, handed]
        for number, step in enumerate(steps):
            result = steps[number + 1].observation if number + 1 < len(steps) else None
            self._step(step, turn, [] if number else briefing, result)
        self._end(turn, agent.duration_ms)
        turn.events = [SpanEvent(e.name, _time(e.time) or turn.end_ns, e.attributes) for e in agent.events]
        if agent.handoff_summary is not None:
            targets = [s.action.target_agent for s in steps if isinstance(s.action, Action) and s.action.target_agent]
            receiver = agent.handoff_to or next(reversed([*(str(other.agent_id) for other in following), *targets]), "")
            self._handed[receiver] = agent.handoff_summary
            handoff = {"summary": text_or_json(agent.handoff_summary), "receiver": receiver}
            turn.events.append(SpanEvent(HANDOFF_EVENT, turn.end_ns, handoff))

    def _step(self, step: Step, turn: Span, briefing: list[Any], observed: Any) -> None:
        action = step.action if isinstance(step.action, Action) else Action(args=step.action)
        called = action.tool or (f"transfer_to_{action.target_agent}" if action.target_agent else "")
        prompt = [_message("system", _cut(text_or_json(part) or "", _LONGEST_BRIEFING)) for part in briefing if part]
        prompt += [_message("user", text_or_json(step.observation) or "")] if step.observation is not None else []
        thoughts = (step.goal_alignment_check, step.thought, None if called else action.args)
        reply = _message("assistant", "\n".join(text for part in thoughts if (text := text_or_json(part))))
        reply["parts"] += [{"type": "tool_call", "name": called, "arguments": action.args or {}}] if called else []
        # A step's times are those of its call, or else of its thought.
        if started_ns := _time(step.started_at):
            self._now_ns = started_ns - TICK_NS if called else started_ns
        self._now_ns = max(self._now_ns, turn.start_ns)
        thought = self._span(
            "chat",
            "",
            turn,
            {
                "gen_ai.input.messages": text_or_json(prompt),
                "gen_ai.output.messages": text_or_json([reply]) if reply["parts"] else None,
            },
        )
        self._end_step(thought, None if called else step.duration_ms)
        if called:
            result = observed if action.result is None and not action.target_agent else action.result
            described = {
                "gen_ai.tool.name": _cut(called),
                "gen_ai.tool.call.arguments": text_or_json(action.args or {}),
                "gen_ai.tool.call.result": text_or_json(result),
                "gen_ai.handoff.to_agent": action.target_agent,
            }
            operation = "agent_handoff" if action.target_agent or action.type == "handoff" else "execute_tool"
            self._end_step(self._span(operation, called, turn, described, action.error), step.duration_ms)

    def _span(
        self, operation: str, name: str, parent: Span | None, known: Attributes, error: str | None = None
    ) -> Span:
        span = Span(
            self.trace_id,
            f"{len(self.spans) + 1:08x}{self.trace_id[:8]}",
            parent.span_id if parent else "",
            _cut(f"{operation} {name}".strip()),
            self._now_ns,
            self._now_ns + TICK_NS,
            _present(known | {"gen_ai.operation.name": operation}),
            resource=self.resource,
            scope=SCOPE,
        )
        if error:
            span.status, span.status_message = STATUS_ERROR, error
        self._now_ns += TICK_NS
        self.spans.append(span)
        return span

    def _end_step(self, span: Span, duration_ms: float | None) -> None:
        self._end(span, duration_ms)
        if duration_ms is None:
            span.resource = self._untimed

    def _end(self, span: Span, duration_ms: float | None) -> None:
        self._now_ns = span.end_ns = self._now_ns if duration_ms is None else span.start_ns + round(duration_ms * 1e6)
        if self._now_ns > _LATEST_NS:
            raise UndecodableError("Its durations reach past the year 2262")


def _starts(trajectory: Trajectory) -> list[int]:
    written = [[agent.started_at, *(step.started_at for step in agent.steps or ())] for agent in trajectory.agents]
    return [start for starts in written for start in map(_time, starts) if start]


def _cut(text: str, limit: int = MAX_NAME_CHARS) -> str:
    return clean_text(text, [], limit)


def _message(role: str, text: str) -> dict[str, Any]:
    return {"role": role, "parts": [{"type": "text", "content": text}] if text else []}


def _present(attributes: Attributes) -> Attributes:
    return {key: value for key, value in attributes.items() if value is not None}


def _time(written: str | float | None) -> int:
    """0 if none is given."""
    return time_ns({"time": written}, "time")
