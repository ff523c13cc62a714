"""Runs that went round in circles or stopped making progress."""

import re
from collections.abc import Iterator
from itertools import pairwise

from attribution.analysis.attempts import timeouts
from attribution.analysis.contracts.history import is_cut
from attribution.analysis.coordination.flags import Flag, FlagKind
from attribution.analysis.coordination.marks import dispatchers, end_of
from attribution.analysis.coordination.phrases import lapse, listed, quoted
from attribution.analysis.coordination.plans import Plan
from attribution.analysis.coordination.scene import Scene
from attribution.analysis.dialects.values import amount
from attribution.analysis.excerpts import excerpt
from attribution.analysis.model import LLM_STEP, TOOL_STEP, Run, Turn
from ingest.records import Span

STORM_FAILURES = 5
_OUT_OF_BUDGET = re.compile(
    r"max(?:imum)?[ _]?(?:number of )?(?:turns|steps|iterations)|recursion[ _]?(?:limit|error)|usage[ _]?limit"
    r"|(?:token|call|cost|step)[ _]budget|^\W*budget[ _]?(?:exceeded|exhausted)|llm[ _]?calls[ _]?limit"
    r"|预算(?:耗尽|用尽)",
    re.IGNORECASE,
)


def cycle_flags(scene: Scene) -> Iterator[Flag]:
    for cycle in scene.cycles:
        claims = [scene.latest[task] for task in cycle if task in scene.latest]
        evidence = {c.span.span_id: f"{c.name} waits for {listed(c.waits_for)}" for c in claims if c.waits_for}
        agents = [claim.agent for claim in claims]
        loop = excerpt(" → ".join([*cycle, cycle[0]]))
        if evidence:
            message = f"{listed(agents)} cannot go on, because each subtask waits for the next: {loop}."
            closing = max((claim for claim in claims if claim.waits_for), key=lambda claim: claim.span.start_ns)
            yield Flag(FlagKind.DEPENDENCY_CYCLE, message, [closing.agent, *agents], evidence, closing.turn, cycle[0])
        else:
            plan = scene.planned[cycle[0]]
            yield Flag(
                FlagKind.DEPENDENCY_CYCLE,
                f"In {plan.agent}'s plan each of these subtasks depends on the next: {loop}.",
                [plan.agent, *agents],
                {plan.span.span_id: loop},
                plan.turn,
                cycle[0],
                decision_span_id=plan.span.span_id,
            )


def replan_flags(scene: Scene) -> Iterator[Flag]:
    by_planner: dict[object, list[Plan]] = {}
    for plan in scene.plans:
        # A planner that is dispatched again starts a new job.
        by_planner.setdefault(plan.turn if plan.level else "", []).append(plan)
    for plans in by_planner.values():
        replans = [later for earlier, later in pairwise(plans) if _is_replan(scene, earlier, later)]
        last = plans[-1]
        stated = amount(last.span.attributes.get("task.replan_limit"))
        limit = scene.rules.replan_limit if stated is None else int(stated)
        if len(replans) > limit:
            yield Flag(
                FlagKind.REPLAN_LOOP,
                f"{last.agent} replanned {len(replans):,} times, past its limit of {limit}.",
                [last.agent],
                {plan.span.span_id: f"Replan {number}" for number, plan in enumerate(replans, 1)},
                last.turn,
                decision_span_id=replans[limit].span.span_id,
            )


def _is_replan(scene: Scene, earlier: Plan, later: Plan) -> bool:
    """False if the plan only drops finished subtasks, or is repeated on a span that does no planning."""
    removed = earlier.subtasks.keys() - later.subtasks.keys()
    if removed and later.subtasks.keys() <= earlier.subtasks.keys():
        return not all(task in scene.latest and scene.latest[task].delivered for task in removed)
    return later.span.attributes.get("gen_ai.operation.name") == "plan" or _outline(earlier) != _outline(later)


def _outline(plan: Plan) -> list[object]:
    return [(task.id, task.assignee, task.depends_on) for task in plan.subtasks.values()]


def storm_flags(run: Run) -> Iterator[Flag]:
    """One call, or one task, that failed again and again."""
    failures: dict[tuple[str, str, str | None], list[tuple[Turn, Span, str]]] = {}
    for turn in run.turns:
        if turn.error is not None:
            failures.setdefault((turn.agent, "", turn.input), []).append((turn, turn.span, turn.error))
        streak: list[tuple[Turn, Span, str]] = []
        for step in turn.steps:
            if step.error is not None and step.kind is TOOL_STEP:
                failures.setdefault((turn.agent, step.name, step.arguments), []).append((turn, step.span, step.error))
            elif step.error is not None and step.kind is LLM_STEP:
                streak.append((turn, step.span, step.error))
                if len(streak) == STORM_FAILURES:
                    failures[turn.agent, "its model", None] = streak
            elif streak:
                streak = []
    storms = {key[:2]: (key[2], failed) for key, failed in failures.items() if len(failed) >= STORM_FAILURES}
    in_calls = {agent for agent, name in storms if name}
    for (agent, name), (given, failed) in storms.items():
        if name or agent not in in_calls:
            if given is None or is_cut(given):
                work = f"called {name}" if name else "was given a task"
            else:
                work = f"tried the same call to {name}" if name else "tried the same task"
            message = f"{agent} {work} and failed {len(failed):,} times: {quoted(failed[-1][2])}."
            evidence = {span.span_id: excerpt(error) for _, span, error in failed}
            yield Flag(FlagKind.RETRY_STORM, message, [agent], evidence, failed[-1][0], name)


def limit_flags(run: Run) -> Iterator[Flag]:
    """Flags a framework's limit on steps, calls or tokens. Errors propagate up, so the deepest turn is named."""
    stopped = [turn for turn in run.turns if turn.error and _OUT_OF_BUDGET.search(turn.error)]
    above = {turn.dispatcher for turn in stopped}
    for turn in stopped:
        if turn not in above:
            message = f"{turn.agent} ran out of budget: {quoted(turn.error or '')}."
            evidence = {turn.span.span_id: excerpt(turn.error or "")}
            yield Flag(FlagKind.BUDGET_EXHAUSTED, message, [turn.agent], evidence, turn)


def stall_flags(run: Run, scene: Scene | None) -> Iterator[Flag]:
    """When several turns overran, flags only the one that the others were waiting on."""
    stalled = _outlasting(run)
    waiters: dict[Turn, list[Turn]] = {}
    for claim in scene.claims if scene else ():
        if scene and claim.turn and not claim.waits_for_human and claim.name not in scene.deadlocked:
            if claim.deadline_ns and claim.end_ns > claim.deadline_ns:
                overrun = lapse(claim.end_ns - claim.deadline_ns)
                stalled[claim.turn] = claim.task, f"ran {overrun} past {claim.task or 'its task'}'s deadline"
            for task in scene.needs.get(claim.name, ()):
                if (needed := scene.latest.get(task)) and needed.turn:
                    waiters.setdefault(needed.turn, []).append(claim.turn)
    victims = {victim for turn in stalled for victim in (turn.dispatcher, *waiters.get(turn, ())) if victim is not turn}
    for turn, (task, overran) in stalled.items():
        if turn not in victims:
            timed_out = [other for other in (*waiters.get(turn, ()), *dispatchers(turn)) if timeouts(other)]
            caused = f", and {listed(other.agent for other in timed_out)} timed out waiting" if timed_out else ""
            evidence = {turn.span.span_id: f"{turn.agent} {overran}"}
            evidence |= {other.span.span_id: excerpt(other.error or "A call timed out") for other in timed_out}
            agents = [turn.agent, *(other.agent for other in timed_out)]
            yield Flag(FlagKind.STALL, f"{turn.agent} {overran}{caused}.", agents, evidence, turn, task)


def _outlasting(run: Run) -> dict[Turn, tuple[str, str]]:
    """Turns still at work when their dispatcher failed with a timeout, which is the only deadline on record."""
    return {
        turn: ("", f"was still working after {lapse(above.span.end_ns - turn.span.start_ns)}")
        for turn in run.turns
        if (above := turn.dispatcher)
        and above.error
        and timeouts(above)
        and turn.span.start_ns < above.span.end_ns <= end_of(turn)
    }
