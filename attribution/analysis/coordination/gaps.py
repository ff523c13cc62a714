"""Work that fell between agents."""

import re
from collections.abc import Iterator

from attribution.analysis.coordination.flags import Flag, FlagKind
from attribution.analysis.coordination.model import Status, Subtask
from attribution.analysis.coordination.phrases import listed
from attribution.analysis.coordination.scene import Scene
from attribution.analysis.excerpts import excerpt
from attribution.analysis.model import Turn
from attribution.analysis.text.words import name_key

_ADMITS_FAILURE = re.compile(
    r"could ?n[o'’]t|can ?not|can['’]t|unable|fail|unavailable|incomplete|sorry|escalat|timed out|konnte|fehlgeschlagen"
    r"|no (?:se )?(?:pud|ha podido)|não foi|impossible|échou|无法|失败|未能|转人工|できません|失敗",
    re.IGNORECASE,
)


def gap_flags(scene: Scene, subtasks: list[Subtask]) -> Iterator[Flag]:
    if scene.run.ended:
        yield from _unclaimed(scene, subtasks)
        yield from _missing_results(scene, {subtask.id: subtask for subtask in subtasks})
        yield from _summaries_despite_failure(scene, subtasks)
        yield from _unowned_result(scene, subtasks)


def _unclaimed(scene: Scene, subtasks: list[Subtask]) -> Iterator[Flag]:
    for subtask in subtasks:
        if subtask.status is Status.DROPPED and (plan := scene.planned.get(subtask.id)):
            meant = f" for {subtask.assignee}" if subtask.assignee else ""
            yield Flag(
                FlagKind.UNCLAIMED_TASK,
                f"{plan.agent} planned {subtask.id}{meant}, and no agent claimed it.",
                [plan.agent, *filter(None, [subtask.assignee])],
                {plan.span.span_id: f"The plan lists {subtask.id}"},
                plan.turn,
                subtask.id,
                decision_span_id=plan.span.span_id,
            )


def _missing_results(scene: Scene, subtasks: dict[str, Subtask]) -> Iterator[Flag]:
    for name, claim in scene.latest.items():
        if claim.waits_for_human or name in scene.deadlocked or scene.paused:
            continue
        # A missing planned subtask is flagged elsewhere, as dropped or as critical.
        unplanned = [task for task in scene.needs[name] if task not in subtasks and scene.records_claims]
        for task in dict.fromkeys([*map(scene.awaited, claim.waits_for), *unplanned]):
            if _never_came(scene, task, subtasks.get(task)):
                producer = scene.latest.get(task)
                evidence = {claim.span.span_id: f"{name} waits for {task}"}
                evidence |= {producer.span.span_id: f"{task} gave no result"} if producer else {}
                yield Flag(
                    FlagKind.MISSING_RESULT,
                    f"{claim.agent} waited for {task}, whose result was never produced.",
                    [producer.agent, claim.agent] if producer else [claim.agent],
                    evidence,
                    producer.turn if producer else claim.turn and claim.turn.dispatcher,
                    task,
                )


def _never_came(scene: Scene, task: str, subtask: Subtask | None) -> bool:
    if subtask:
        return subtask.status in (Status.DROPPED, Status.FAILED, Status.OPEN)
    if claim := scene.latest.get(task):
        return not claim.delivered and not claim.waits_for_human
    return all(turn.error is not None for turn in scene.marks.turns_of.get(name_key(task), ()))


def _summaries_despite_failure(scene: Scene, subtasks: list[Subtask]) -> Iterator[Flag]:
    failed = [subtask for subtask in subtasks if subtask.critical and subtask.status is Status.FAILED]
    if not failed or any(claim.waits_for_human for claim in scene.latest.values()):
        return
    gave_up = {claim.turn for claim in scene.claims if claim.failed}
    went_on = {task: s.turns[-1] for s in subtasks if s.status is Status.DONE and s.turns for task in s.depends_on}
    for subtask in failed:
        failure = scene.latest[subtask.id]
        authors = (went_on.get(subtask.id), scene.planned[subtask.id].turn, scene.run.result_turn)
        author = next((turn for turn in authors if turn and turn.output and turn not in gave_up), None)
        if author and _reads_as_success(author):
            yield Flag(
                FlagKind.SUMMARY_DESPITE_FAILURE,
                f"{author.agent} gave a result although the critical subtask {subtask.id} had failed.",
                [author.agent, failure.agent],
                {failure.span.span_id: f"{subtask.id} failed", author.span.span_id: excerpt(author.output or "")},
                author,
                subtask.id,
            )


def _reads_as_success(turn: Turn) -> bool:
    return turn.error is None and not _ADMITS_FAILURE.search(turn.output or "")


def _unowned_result(scene: Scene, subtasks: list[Subtask]) -> Iterator[Flag]:
    """Several subtasks ended in answers that nothing brought together."""
    run = scene.run
    if not scene.plans or any(subtask.status is not Status.DONE for subtask in subtasks):
        return
    needed = {task for subtask in subtasks for task in subtask.depends_on}
    ends = [s.turns[-1] for s in subtasks if s.id not in needed and s.turns and s.turns[-1].output]
    plan = scene.plans[0]
    is_one_of_them = run.result_turn in ends and run.result == run.result_turn.output if run.result_turn else False
    silent = plan.turn is None or _says_nothing_after(plan.turn, ends)
    if silent and len({turn.agent for turn in ends}) > 1 and (run.result is None or is_one_of_them):
        agents = [turn.agent for turn in ends]
        yield Flag(
            FlagKind.UNOWNED_RESULT,
            f"{listed(agents)} each answered a part, and no agent made the run's result from them.",
            [plan.agent, *agents],
            {plan.span.span_id: "No subtask of the plan depends on all the others"},
            plan.turn,
            decision_span_id=plan.span.span_id,
        )


def _says_nothing_after(planner: Turn, workers: list[Turn]) -> bool:
    """A later call of the planner's may have made the result, though its content was not recorded."""
    begun_ns = max((turn.span.start_ns for turn in workers), default=0)
    later = any(step.span.start_ns > begun_ns for step in planner.steps)
    return planner.output is None and planner.error is None and not later
