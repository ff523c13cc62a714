"""The coverage map: each subtask, who worked on it, and what became of it."""

from collections.abc import Container
from dataclasses import replace

from attribution.analysis.coordination.claims import Claim, went_wrong
from attribution.analysis.coordination.flags import Flag, FlagKind
from attribution.analysis.coordination.marks import end_of
from attribution.analysis.coordination.model import Status, Subtask
from attribution.analysis.coordination.scene import Scene
from attribution.analysis.model import DISPATCH_STEP, Role, Run, Turn

_HOLDS_UP = (Status.FAILED, Status.WAITING, Status.BLOCKED)
_DONE_TWICE = (FlagKind.OVERLAPPING_CLAIM, FlagKind.DUPLICATE_DELIVERY)
_MOST_EARLIER = 4


def declared_subtasks(scene: Scene) -> list[Subtask]:
    """Those of the plan, then any others that a turn claimed."""
    subtasks = {task: replace(plan.subtasks[task]) for task, plan in scene.planned.items()}
    subtasks |= {claim.task: Subtask(claim.task) for claim in scene.claims if claim.task and claim.task not in subtasks}
    for task, subtask in subtasks.items():
        claims = scene.claims_on.get(task, [])
        subtask.agents = list(dict.fromkeys(claim.agent for claim in claims))
        subtask.turns = [claim.turn for claim in claims if claim.turn]
        subtask.depends_on = scene.needs.get(task, [])
        subtask.status = _claimed_status(scene, task, claims) if claims else _unclaimed_status(scene, subtask)
    _block_dependents(subtasks)
    return list(subtasks.values())


def _claimed_status(scene: Scene, task: str, claims: list[Claim]) -> Status:
    latest = scene.latest[task]
    if latest.waits_for_human:
        return Status.WAITING
    if any(claim.delivered for claim in claims):
        return Status.DONE
    return Status.BLOCKED if task in scene.deadlocked else Status.FAILED if latest.failed else Status.OPEN


def _unclaimed_status(scene: Scene, subtask: Subtask) -> Status:
    if subtask.id in scene.deadlocked or scene.paused:
        return Status.BLOCKED
    planner = scene.planned[subtask.id].turn
    if not scene.run.ended or (planner and not planner.ended):
        return Status.OPEN
    return Status.DROPPED if scene.records_claims or subtask.assignee else Status.UNKNOWN


def _block_dependents(subtasks: dict[str, Subtask]) -> None:
    """Marks a dropped subtask as blocked if one that it needs failed, waits or is blocked."""
    dependents: dict[str, list[Subtask]] = {}
    for subtask in subtasks.values():
        for needed in subtask.depends_on:
            dependents.setdefault(needed, []).append(subtask)
    holding = [subtask for subtask in subtasks.values() if subtask.status in _HOLDS_UP]
    while holding:
        for dependent in dependents.get(holding.pop().id, ()):
            if dependent.status is Status.DROPPED:
                dependent.status = Status.BLOCKED
                holding.append(dependent)


def dispatched_subtasks(run: Run, violated: Container[Turn | None]) -> list[Subtask]:
    """One subtask for each distinct task given to a worker. Each depends on those that had just finished."""
    subtasks: dict[tuple[str, str | None], Subtask] = {}
    counts: dict[str, int] = {}
    earlier: dict[str, list[tuple[int, Subtask]]] = {}
    for turn in run.turns:
        if turn.role is Role.PLANNER and turn.dispatcher is None:
            continue
        status = Status.FAILED if turn.error is not None else Status.DONE if turn.ended else Status.OPEN
        if subtask := subtasks.get((turn.agent, turn.input)):
            again = status is Status.DONE and _repeats(turn, subtask.turns[-1], violated)
            subtask.status = Status.TWICE if again else status
            subtask.turns.append(turn)
            continue
        count = counts[turn.agent] = counts.get(turn.agent, 0) + 1
        siblings = earlier.setdefault(turn.dispatcher.agent if turn.dispatcher else "", [])
        finished = [other for end_ns, other in siblings[-_MOST_EARLIER:] if end_ns <= turn.span.start_ns]
        indirect = {task for other in finished for task in other.depends_on}
        needs = [other.id for other in finished if other.id not in indirect]
        name = turn.agent if count == 1 else f"{turn.agent} #{count}"
        subtask = Subtask(name, status, [turn.agent], [turn], needs, turn.agent, description=turn.input or "")
        subtasks[turn.agent, turn.input] = subtask
        siblings.append((end_of(turn), subtask))
    return [*subtasks.values(), *_undelivered(run)]


def _repeats(turn: Turn, last: Turn, violated: Container[Turn | None]) -> bool:
    same = turn.input is not None and turn.output is not None and turn.output == last.output
    return same and turn.role is Role.WORKER and not went_wrong(last, violated)


def _undelivered(run: Run) -> list[Subtask]:
    """A planner's last dispatch, where it failed before any worker took it up."""
    failed = []
    for turn in run.turns:
        last = next((step for step in reversed(turn.steps) if step.kind is DISPATCH_STEP), None)
        if last and last.error is not None:
            failed.append(last)
    taken = {turn.dispatch_span_id for turn in run.turns} if failed else ()
    status = Status.DROPPED if run.ended else Status.OPEN
    return [
        Subtask(f"{step.name} (not taken up)", status, description=step.arguments or "")
        for step in failed
        if step.span.span_id not in taken
    ]


def mark_repeats(subtasks: list[Subtask], flags: list[Flag]) -> None:
    twice = {flag.subject for flag in flags if flag.kind in _DONE_TWICE}
    for subtask in subtasks:
        if subtask.id in twice:
            subtask.status = Status.TWICE
