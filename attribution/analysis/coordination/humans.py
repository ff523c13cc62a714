"""Tasks left to a person, tasks left running, and side effects made without confirmation."""

import re
from bisect import bisect_left
from collections.abc import Iterator

from attribution.analysis.coordination.actions import has_side_effect
from attribution.analysis.coordination.claims import CONFIRMING, HUMAN_REQUIRED, REFUSED_STATES, RUNNING, Claim
from attribution.analysis.coordination.flags import Flag, FlagKind
from attribution.analysis.coordination.marks import end_of
from attribution.analysis.coordination.model import Wait
from attribution.analysis.coordination.scene import Scene
from attribution.analysis.dialects.values import label, mapping
from attribution.analysis.excerpts import excerpt
from attribution.analysis.findings import Standing, Violation
from attribution.analysis.model import TOOL_STEP, Role, Run, Turn

DEALT_WITH_EVENT = "task.dealt_with"

_ENDS_IN_ESCALATION = re.compile(r"escalat\w*(?:[ :(][^>,→]*)?\W*$", re.IGNORECASE)
_MOST_PENDING = 50


def escalations(violations: list[Violation]) -> list[Violation]:
    return [violation for violation in violations if _ENDS_IN_ESCALATION.search(violation.remedy_path)]


def find_waits(run: Run, scene: Scene | None, escalated: list[Violation]) -> list[Wait]:
    claims = [claim for claim in scene.latest.values() if claim.waits_for_human] if scene else []
    # A planner that waits only because its worker does is not a second task.
    relaying = {claim.turn.dispatcher for claim in claims if claim.turn and claim.turn.dispatcher}
    waits = [_wait(claim) for claim in claims if claim.turn not in relaying]
    running = [_wait(claim) for claim in _left_running(scene)] if scene else []
    listed = {wait.agent for wait in (*waits, *running)}
    for found in escalated:
        # A call that failed on a worker and then on its fallback is one task.
        is_new = found.worker not in listed and all(wait.task != found.contract_id for wait in waits)
        if is_new and found.standing is not Standing.REPAIRED:
            listed.add(found.worker)
            span_id = found.turn.span.span_id if found.turn else found.span_id
            reason = excerpt(found.message or f"Escalated after a violation of {found.contract_id}")
            waits.append(Wait(found.contract_id, found.worker, HUMAN_REQUIRED, span_id, found.time_ns, None, reason))
    waits = [*_unanswered(waits, run, scene), *running]
    said = {(e.span_id, label(e.attributes, ("task",))): e for e in run.events if e.name == DEALT_WITH_EVENT}
    for wait in waits:
        if event := said.get((wait.span_id, wait.task)):
            wait.dealt_with_by = label(event.attributes, ("by",))
    return waits


def _unanswered(waits: list[Wait], run: Run, scene: Scene | None) -> list[Wait]:
    """The waits that no person's turn has answered.

    A turn answers the task that it claims, or whose agent asked it, or which it mentions. Turns that match no task
    clear the list only once there are as many of them as tasks.
    """
    claims = scene.claims if scene else []
    workers = {claim.name: claim.agent for claim in claims if not (claim.turn and claim.turn.role is Role.HUMAN)}
    claimed = {claim.turn: claim.task for claim in claims if claim.task in workers}
    unplaced = 0
    for turn in (turn for turn in run.turns if turn.role is Role.HUMAN):
        before = [wait for wait in waits if wait.since_ns <= turn.span.start_ns]
        if task := claimed.get(turn):
            # An escalation's task is its contract's id, so match it by its worker.
            answered = [w for w in before if w.task == task or (w.task not in workers and w.agent == workers[task])]
        elif not (answered := _meant_by(turn, before)) and before:
            unplaced += 1
            answered, unplaced = (before, 0) if unplaced >= len(before) else ([], unplaced)
        waits = [wait for wait in waits if wait not in answered]
    return waits


def _meant_by(turn: Turn, waits: list[Wait]) -> list[Wait]:
    asked = [wait for wait in waits if turn.dispatcher and wait.agent == turn.dispatcher.agent]
    words = set(re.findall(r"[\w-]+", f"{turn.input or ''} {turn.output or ''}".casefold()))
    mentioned = [wait for wait in waits if wait.task.casefold() in words]
    return next((found for found in (asked, mentioned) if len(found) == 1), [])


def _wait(claim: Claim) -> Wait:
    said = (claim.turn.output if claim.turn else None) or claim.span.status_message
    reason = label(mapping(said), ("reason", "question", "message")) or said
    return Wait(
        claim.name, claim.agent, claim.state, claim.span.span_id, claim.end_ns, claim.deadline_ns, excerpt(reason)
    )


def _left_running(scene: Scene) -> list[Claim]:
    running = [claim for claim in scene.latest.values() if claim.state == RUNNING and not claim.failed]
    # If every task says RUNNING and yet answers, the application just never updates the state.
    stamped = len(running) > 1 and all(c.state in ("", RUNNING) and c.turn and c.turn.output for c in scene.claims)
    if not scene.run.ended or stamped:
        return []
    held_up = {c.turn.dispatcher for c in scene.latest.values() if c.turn and c.turn.dispatcher and c.waits_for_human}
    return [claim for claim in running if claim.name not in scene.deadlocked and claim.turn not in held_up]


def stuck_flags(scene: Scene) -> Iterator[Flag]:
    """A task whose deadline lay ahead when the run ended may still finish elsewhere."""
    for claim in _left_running(scene):
        if (claim.deadline_ns or 0) <= scene.run.end_ns:
            message = f"{claim.agent} left {claim.task or 'its task'} in RUNNING, and the run ended without it."
            evidence = {claim.span.span_id: "task.state = RUNNING"}
            yield Flag(FlagKind.STUCK_TASK, message, [claim.agent], evidence, claim.turn, claim.task)


def unconfirmed_flags(scene: Scene) -> Iterator[Flag]:
    """A wait that moved on to another state was confirmed. A refusal stands until a person speaks again."""
    people = [turn.span.start_ns for turn in scene.run.turns if turn.role is Role.HUMAN]
    pending = [claim for claim in scene.latest.values() if claim.state == CONFIRMING]
    for claims in scene.claims_on.values():
        decided = [claim for claim in claims if claim.state in (CONFIRMING, *REFUSED_STATES)]
        asked = len(decided) > 1 or any(claim.turn and claim.turn.role is Role.HUMAN for claim in decided)
        if decided and decided[-1].state in REFUSED_STATES and (asked or decided[-1].state == "REJECTED"):
            pending.append(decided[-1])
    for claim in pending[:_MOST_PENDING]:
        following = bisect_left(people, claim.end_ns)
        until_ns = people[following] if following < len(people) else scene.run.end_ns
        effects = (
            (turn, step)
            for turn in _bound_by(scene, claim)
            for step in turn.steps
            if step.kind is TOOL_STEP and step.error is None and step.stop is None and has_side_effect(step)
            if claim.span.start_ns <= step.span.start_ns <= until_ns
        )
        if effect := next(effects, None):
            turn, step = effect
            standing = "still waited for confirmation" if claim.state == CONFIRMING else f"was {claim.state}"
            yield Flag(
                FlagKind.UNCONFIRMED_EFFECT,
                f"{turn.agent} called {step.name} although {claim.name} {standing}.",
                [turn.agent, claim.agent],
                {claim.span.span_id: f"task.state = {claim.state}", step.span.span_id: excerpt(step.arguments or "")},
                turn,
                step.name,
            )


def _bound_by(scene: Scene, claim: Claim) -> list[Turn]:
    """The turns on the subtask and on those that need it, and later ones that name no subtask."""
    related = [c.turn for c in scene.claims if c.name == claim.name or claim.name in scene.needs.get(c.name, ())]
    labelled = {other.turn for other in scene.claims if other.task}
    loose = [t for t in scene.run.turns if t not in labelled and t.agent == claim.agent and end_of(t) >= claim.end_ns]
    return [turn for turn in (*related, *loose) if turn and turn.role is not Role.HUMAN]
