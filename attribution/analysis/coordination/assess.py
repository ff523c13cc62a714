"""Runs the detectors. Those that need the optional attributes are skipped for a run that has none."""

from collections import Counter
from itertools import islice

from attribution.analysis.coordination import delivery, goals, humans, liveness
from attribution.analysis.coordination.constraints import Constraint, constraints_in
from attribution.analysis.coordination.coverage import declared_subtasks, dispatched_subtasks, mark_repeats
from attribution.analysis.coordination.facts import fact_flags
from attribution.analysis.coordination.flags import Flag, FlagKind
from attribution.analysis.coordination.gaps import gap_flags
from attribution.analysis.coordination.handoffs import score_handoffs
from attribution.analysis.coordination.marks import Marks
from attribution.analysis.coordination.model import Coordination, CoordinationRules
from attribution.analysis.coordination.overlaps import overlap_flags
from attribution.analysis.coordination.overreach import clause_flags, foreign_field_flags
from attribution.analysis.coordination.reported import reported_coverage, reported_flags
from attribution.analysis.coordination.scene import Scene
from attribution.analysis.coordination.summaries import read_summaries
from attribution.analysis.findings import Check, Violation
from attribution.analysis.model import Role, Run

MOST_FLAGS_OF_A_KIND = 50
MOST_EVIDENCE = 12


def assess_coordination(
    run: Run, checks: list[Check], violations: list[Violation], rules: CoordinationRules
) -> Coordination:
    marks, requested = Marks(run), constraints_in(run.request)
    scene = Scene(marks, checks, violations, rules) if marks else None
    found = _described(scene, requested) if scene else Coordination()
    if not scene and requested:
        found.flags += goals.ignored_constraints(run, requested, [], by_words=False)[0].values()
    if not found.subtasks:
        found.subtasks = dispatched_subtasks(run, {violation.turn for violation in violations})
    if checks:
        found.flags += [*clause_flags(checks), *foreign_field_flags(run, checks, scene.messages if scene else [])]
    if scene or any(turn.error is not None for turn in run.turns):
        found.flags += [*liveness.stall_flags(run, scene), *liveness.limit_flags(run)]
    found.flags += liveness.storm_flags(run)
    escalated = humans.escalations(violations)
    if scene or escalated:
        found.waits = humans.find_waits(run, scene, escalated)
    found.handed_to_human |= bool(escalated) or any(turn.role is Role.HUMAN for turn in run.turns[1:])
    if found.flags:
        found.flags = _deduplicated(found.flags)
        mark_repeats(found.subtasks, found.flags)
    return found


def _described(scene: Scene, requested: list[Constraint]) -> Coordination:
    reported = list(reported_flags(scene.marks))
    subtasks, coverage_flags = ([], []) if scene.planned else reported_coverage(scene.marks, reported)
    subtasks = subtasks or declared_subtasks(scene)
    arrivals, summaries = delivery.read_arrivals(scene), read_summaries(scene)
    ignored, unknown = goals.ignored_constraints(scene.run, requested, summaries, by_words=True)
    handoffs, handoff_flags = score_handoffs(summaries, requested, ignored, unknown)
    detected = [
        *coverage_flags,
        *gap_flags(scene, subtasks),
        *overlap_flags(scene),
        *fact_flags(scene),
        *goals.contrary_subtask_flags(scene, requested),
        *liveness.cycle_flags(scene),
        *liveness.replan_flags(scene),
        *delivery.delivery_flags(scene, arrivals),
        *handoff_flags,
        *ignored.values(),
        *goals.drift_flags(scene.run, requested, summaries),
        *goals.foreign_context_flags(scene),
        *humans.stuck_flags(scene),
        *humans.unconfirmed_flags(scene),
    ]
    return Coordination(
        subtasks,
        planned=bool(subtasks),
        flags=[*reported, *detected],
        deliveries=delivery.deliveries(arrivals),
        handoffs=handoffs,
        handed_to_human=any(claim.waits_for_human for claim in scene.claims),
    )


def _deduplicated(flags: list[Flag]) -> list[Flag]:
    """Drops duplicate flags, preferring the run's own report of a fault, and caps their number."""
    reported = {(flag.kind, flag.subject): flag for flag in flags if flag.reported}
    kept: dict[tuple[FlagKind, str], Flag] = {}
    counts: Counter[FlagKind] = Counter()
    for flag in flags:
        if not flag.reported and (same := reported.get((flag.kind, flag.subject))):
            same.disagreement = same.disagreement or flag.disagreement
        elif (flag.kind, flag.message) not in kept and counts[flag.kind] < MOST_FLAGS_OF_A_KIND:
            counts[flag.kind] += 1
            flag.agents = list(islice(dict.fromkeys(flag.agents), MOST_EVIDENCE))
            flag.evidence = dict(islice(flag.evidence.items(), MOST_EVIDENCE))
            kept[flag.kind, flag.message] = flag
    return list(kept.values())
