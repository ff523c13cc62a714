"""A run as a trajectory. One that was imported comes back as it came, with the findings added."""

from typing import Any

from attribution.analysis.coordination.documents import coordination_document
from attribution.analysis.coordination.flags import FlagKind
from attribution.analysis.coordination.marks import PLAN, RECEIVED_EVENT, SENT_EVENT, TURN_KEYS, Marks, Note
from attribution.analysis.dialects.values import mapping, parsed
from attribution.analysis.findings import Analysis
from attribution.analysis.model import DISPATCH_STEP, LLM_STEP, TOOL_STEP, Step, Turn
from attribution.analysis.timing import measured_ms
from ingest.times import timestamp
from ingest.trajectories.names import DOCUMENT_KEY, HANDOFF_EVENT

Json = dict[str, Any]


def trajectory_of(analysis: Analysis) -> Json:
    run = analysis.run
    imported = next((mapping(s.attributes[DOCUMENT_KEY]) for s in run.spans if DOCUMENT_KEY in s.attributes), {})
    document = imported if isinstance(imported.get("agents"), list) else _recorded(analysis)
    stated = mapping(document.get("coordination_annotations"))
    annotations = stated | {key: value for key, value in _findings(analysis).items() if stated.get(key) is None}
    started_at = document.get("started_at") or timestamp(run.start_ns)
    return document | {"started_at": started_at, "coordination_annotations": annotations | _judgements(analysis)}


def _findings(analysis: Analysis) -> Json:
    found = analysis.coordination
    document = coordination_document(analysis.run.run_id, found)
    verdicts = [handoff.passed for handoff in found.handoffs if handoff.passed is not None]
    return {
        "coverage_map": found.coverage_map,
        "gap_flags": [flag.subject for flag in found.flags if flag.kind is FlagKind.UNCLAIMED_TASK],
        "conflict_flags": [flag.subject for flag in found.flags if flag.kind is FlagKind.OVERLAPPING_CLAIM],
        "goal_drift_detected": any(flag.kind is FlagKind.GOAL_DRIFT for flag in found.flags),
        "flags": document["flags"],
        "handoff_scores": document["handoffs"],
        **({"handoff_quality_score": sum(verdicts) / len(verdicts)} if verdicts else {}),
    }


def _judgements(analysis: Analysis) -> Json:
    said: Json = {}
    if review := analysis.review:
        said["confirmed_root"] = {
            "agent_id": review.turn.agent,
            "position": analysis.run.turns.index(review.turn),
            "agreed": review.agreed,
            "source": review.source,
            "note": review.note,
        }
    if outcome := analysis.outcome:
        verdict = "bad" if outcome.bad else "good"
        said["outcome"] = {"verdict": verdict, "value": outcome.value, "note": outcome.note, "source": outcome.source}
    return said


def _recorded(analysis: Analysis) -> Json:
    run, marks = analysis.run, Marks(analysis.run)
    positions = {turn: position for position, turn in enumerate(run.turns)}
    workers = {turn.dispatch_span_id: turn.agent for turn in run.turns}
    receivers = {handoff.span_id: handoff.receiver for handoff in analysis.coordination.handoffs}
    agents = {turn: _agent(turn, workers, positions) for turn in run.turns}
    for span in marks.having(PLAN):
        if turn := marks.owners.get(span.span_id):
            agents[turn]["attributes"][PLAN] = span.attributes[PLAN]
    for span in sorted(marks.spans, key=lambda span: span.end_ns):
        if turn := marks.subject(span):
            agents[turn]["attributes"] |= {key: span.attributes[key] for key in TURN_KEYS if key in span.attributes}
    for note in marks.notes:
        if turn := marks.owners.get(note.span_id):
            _add_note(agents[turn], note, receivers.get(note.span_id))
    return _present(
        {
            "trajectory_id": run.run_id,
            "task_type": run.workflow,
            "global_goal": run.request,
            "result": run.result,
            "environment": run.environment or None,
            "conversation_id": run.conversation_id or None,
            "agents": list(agents.values()),
        }
    )


def _agent(turn: Turn, workers: dict[str, str], positions: dict[Turn, int]) -> Json:
    return _present(
        {
            "agent_id": turn.agent,
            "agent_role": turn.span.attributes.get("gen_ai.agent.description") or turn.role.value,
            "input": turn.input,
            "steps": _steps(turn, workers),
            "final_output": turn.output,
            "error": turn.error,
            "dispatched_by": positions.get(turn.dispatcher) if turn.dispatcher else None,
            "started_at": timestamp(turn.span.start_ns),
            "duration_ms": measured_ms(turn),
            "input_tokens": turn.input_tokens,
            "output_tokens": turn.output_tokens,
            "attributes": {"agent.role": turn.role.value},
        }
    )


def _steps(turn: Turn, workers: dict[str, str]) -> list[Json]:
    """A call is one step with the thought that led to it. Its result is the next step's observation."""
    steps: list[Json] = []
    observation, thought = turn.input, None
    for step, following in zip(turn.steps, [*turn.steps[1:], None], strict=False):
        if step.kind is LLM_STEP:
            thought = step.output or None
            if following and following.kind is not LLM_STEP:
                continue
        timing = {"started_at": timestamp(step.span.start_ns), "duration_ms": measured_ms(step.span)}
        said = {"observation": observation, "thought": thought, "action": _action(step, workers)}
        steps.append(_present({"step": len(steps) + 1} | said | timing))
        observation, thought = None if step.kind is LLM_STEP else step.output, None
    return [*steps, {"step": len(steps) + 1, "observation": observation}] if steps and observation else steps


def _action(step: Step, workers: dict[str, str]) -> Json | None:
    if step.kind is LLM_STEP:
        return None
    target = workers.get(step.span.span_id) if step.kind is DISPATCH_STEP else None
    kind = "tool_call" if step.kind is TOOL_STEP else "handoff"
    called = {"tool": step.name, "args": parsed(step.arguments), "target_agent": target, "error": step.error}
    return _present({"type": kind} | called)


def _add_note(agent: Json, note: Note, receiver: str | None) -> None:
    if note.name == HANDOFF_EVENT and "handoff_summary" not in agent:
        agent |= _present({"handoff_summary": parsed(note.attributes.get("summary")), "handoff_to": receiver or None})
    elif note.name in (HANDOFF_EVENT, SENT_EVENT, RECEIVED_EVENT):
        event = {"name": note.name, "time": timestamp(note.time_ns), "attributes": note.attributes}
        agent.setdefault("events", []).append(event)


def _present(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}
