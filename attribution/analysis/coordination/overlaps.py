"""Two agents on one subtask."""

from collections.abc import Iterator
from itertools import pairwise

from attribution.analysis.coordination.claims import Claim, went_wrong
from attribution.analysis.coordination.flags import Flag, FlagKind
from attribution.analysis.coordination.marks import dispatchers
from attribution.analysis.coordination.phrases import listed
from attribution.analysis.coordination.scene import Scene
from attribution.analysis.findings import decision_of
from attribution.analysis.model import Role
from ingest.trajectories.names import HANDOFF_EVENT


def overlap_flags(scene: Scene) -> Iterator[Flag]:
    shared = {task: claims for task, claims in scene.claims_on.items() if len({c.agent for c in claims}) > 1}
    if not shared:
        return
    handed_on = {scene.marks.owners.get(note.span_id) for note in scene.marks.named(HANDOFF_EVENT)} - {None}
    assigned = {(task.id, task.assignee) for plan in scene.plans for task in plan.subtasks.values()}
    for task, claims in shared.items():
        # An unplanned task id that the run's first agent also carries names the whole run, not a subtask.
        if task not in scene.planned and any(claim.turn is scene.run.turns[0] for claim in claims if claim.turn):
            continue
        delegating = {above for claim in claims for above in dispatchers(claim.turn)}
        working = [claim for claim in claims if claim.turn not in delegating and _holds_subtask(scene, claim)]
        rivals: dict[Claim, None] = {}
        for earlier, later in pairwise(working):
            reassigned = (task, earlier.agent) in assigned and (task, later.agent) in assigned
            passed = earlier.turn in handed_on or reassigned or not earlier.delivered
            if earlier.agent != later.agent and not (passed and earlier.end_ns <= later.span.start_ns):
                rivals |= {earlier: None, later: None}
        if rivals:
            yield _flag(scene, task, list(rivals))


def _holds_subtask(scene: Scene, claim: Claim) -> bool:
    """Whether the claim still holds its subtask. A review does not, nor does an attempt that went wrong."""
    reviews = claim.turn is not None and claim.turn.role in (Role.EVALUATOR, Role.HUMAN)
    overdue = claim.deadline_ns is not None and claim.end_ns > claim.deadline_ns
    return not (reviews or overdue or claim.failed or claim.waits_for_human or went_wrong(claim.turn, scene.violated))


def _flag(scene: Scene, task: str, rivals: list[Claim]) -> Flag:
    assignee = scene.planned[task].subtasks[task].assignee if task in scene.planned else ""
    intruder = next((claim for claim in reversed(rivals) if claim.agent != assignee), rivals[-1])
    agents = list(dict.fromkeys(claim.agent for claim in rivals))
    owner = f", which the plan gives to {assignee}" if assignee else ""
    return Flag(
        FlagKind.OVERLAPPING_CLAIM,
        f"{listed(agents)} each worked on {task}{owner}.",
        [intruder.agent, *agents],
        {claim.span.span_id: f"{claim.agent} claims {task}" for claim in rivals},
        intruder.turn,
        task,
        decision_span_id=decision_of(intruder.turn) if intruder.turn else "",
    )
