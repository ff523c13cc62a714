"""Parts of what the user asked that a planner did not pass on, or that nobody answered."""

import re
from collections.abc import Iterator

from attribution.analysis.calls import RECENT_RUNS, answering_step, calls_of
from attribution.analysis.dialects.values import mapping
from attribution.analysis.excerpts import cite, excerpt, request_span_id
from attribution.analysis.findings import Finding
from attribution.analysis.model import Run, Turn
from attribution.analysis.text.lexicon import EVERY_LANGUAGE
from attribution.analysis.text.stems import stems
from attribution.analysis.text.words import sentences, words

_CLAUSE_END = re.compile(r"[,;:，；]| (?:but|aber|mais|pero) ")
_PART_END = re.compile(
    r"(?:,? and|;) (?=(?:how|what|when|where|which|who|why|can|could|is|are|do|does|tell|please|then)\b)"
)
_NAME = r"[A-Z][\w-]+"
_LISTED_NAMES = re.compile(rf"(?<=[a-z:] ){_NAME}(?:, {_NAME}){{0,8}},? (?:and|vs\.?|versus) {_NAME}")
_READ_CHARS = 2_000


def dropped_requests(run: Run) -> Iterator[Finding]:
    planner, request = run.result_turn, (run.request or "")[:_READ_CHARS]
    if not planner or not request or not run.result or not answering_step(planner):
        return
    workers = [turn for turn in run.turns if turn.dispatcher and turn.input and request not in turn.input]
    # Where any worker is shown the request itself, nothing of it was withheld.
    if workers and not any(_was_shown(request, turn) for turn in run.turns if turn.dispatcher):
        yield from _dropped_constraints(run, workers)
        yield from _made_general(run, workers)
        yield from _dropped_names(run, workers)
    else:
        workers = []
    yield from _unanswered_parts(run, planner, workers)


def _was_shown(request: str, turn: Turn) -> bool:
    step = answering_step(turn)
    return request in (turn.input or "") or bool(step and any(request in message.text for message in step.prompt()))


def _is_left_out(part: str, text: str) -> bool:
    said = set(stems(part))
    return bool(said) and 2 * len(said.intersection(stems(text))) < len(said)


def _left_out_of_task(run: Run, said_in: Run, part: str, worker: Turn, kind: str, statement: str) -> Finding:
    planner = worker.dispatcher
    assert planner is not None
    start = (said_in.request or "").find(part)
    evidence = [
        cite(request_span_id(said_in), "the user said", said_in.request or "", start, start + len(part)),
        cite(worker.span.span_id, f"{planner.agent} told {worker.agent}", worker.input or ""),
    ]
    decision = worker.decision.span.span_id if worker.decision else ""
    features: dict[str, float] = {"asked_earlier": said_in is not run}
    return Finding(
        planner, worker.decision, kind, f"{planner.agent} {statement}.", evidence, features, decision_span_id=decision
    )


def _dropped_constraints(run: Run, workers: list[Turn]) -> Iterator[Finding]:
    tasks = " ".join(worker.input or "" for worker in workers)
    answered = set(stems(run.result or ""))
    for said_in in reversed(run.conversation[-RECENT_RUNS:]):
        for match in sentences((said_in.request or "")[:_READ_CHARS]):
            for clause in map(str.strip, _CLAUSE_END.split(match[0].rstrip(".!。"))):
                marker = EVERY_LANGUAGE["constraint"].find(clause)
                if not marker or "?" in clause or EVERY_LANGUAGE["trouble"](clause):
                    continue
                # A constraint from an earlier run applies only to an answer on the same subject.
                if _is_left_out(clause, tasks) and (said_in is run or answered.intersection(stems(clause))):
                    statement = f"did not pass on “{excerpt(clause, 100)}” to {workers[0].agent}"
                    yield _left_out_of_task(run, said_in, clause, workers[0], "dropped_constraint", statement)
                    return


def _dropped_names(run: Run, workers: list[Turn]) -> Iterator[Finding]:
    """Of several things that the request lists by name, one reached no task and no call."""
    done = " ".join([*(worker.input or "" for worker in workers), *(call.arguments or "" for call in calls_of(run))])
    for listed in _LISTED_NAMES.finditer((run.request or "")[:_READ_CHARS]):
        names = re.findall(_NAME, listed[0])
        dropped = [name for name in names if name.lower() not in done.lower()]
        if 0 < len(dropped) < len(names):
            statement = f"was asked about {listed[0]}, and passed {dropped[0]} on to nobody"
            yield _left_out_of_task(run, run, listed[0], workers[0], "unanswered_request", statement)


def _made_general(run: Run, workers: list[Turn]) -> Iterator[Finding]:
    """The user asked about their own case, and was answered from a search of general text."""
    own = EVERY_LANGUAGE["own_case"].find(request := run.request or "")
    tasks, calls = " ".join(worker.input or "" for worker in workers), calls_of(run)
    if not own or EVERY_LANGUAGE["own_case"](tasks) or EVERY_LANGUAGE["someone"](tasks) or not calls:
        return
    if all((call.output or "{")[:2] not in ('{"', "[{") and mapping(call.arguments) for call in calls):
        question = next(match[0].strip() for match in sentences(request) if match.end() > own.start())
        statement = f"turned “{excerpt(question, 80)}” into a general question for {workers[0].agent}"
        statement += ", and nobody looked at the user's own records"
        yield _left_out_of_task(run, run, question, workers[0], "generalised_request", statement)


def _unanswered_parts(run: Run, planner: Turn, workers: list[Turn]) -> Iterator[Finding]:
    request = (run.request or "")[:_READ_CHARS]
    parts = [
        part
        for match in sentences(request)
        for piece in _PART_END.split(match[0].strip())
        for part in _split_at_next_part(piece)
        if len(_subject(part)) > 1 and (match[0].endswith(("?", "？")) or part != match[0].strip())
    ]
    done = " ".join([run.result or "", *(worker.input or "" for worker in workers)])
    done += " ".join(f" {call.name} {(call.arguments or '')[:_READ_CHARS]}" for call in calls_of(run))
    taken_up = set(stems(done))
    dropped = [part for part in parts if 3 * len(_subject(part) & taken_up) < len(_subject(part))]
    if not dropped or len(dropped) == len(parts):
        return
    part = dropped[0].strip(" ,.")
    if workers:
        statement = f"passed “{excerpt(part, 100)}” on to nobody, and the answer does not take it up"
        yield _left_out_of_task(run, run, part, workers[0], "unanswered_request", statement)
    else:
        start = request.find(part)
        evidence = [cite(request_span_id(run), "the user said", request, start, start + len(part))]
        reason = f"{planner.agent}'s answer has almost none of the words of “{excerpt(part, 100)}”."
        yield Finding(planner, answering_step(planner), "unanswered_request", reason, evidence)


def _subject(part: str) -> set[str]:
    return set(stems(" ".join(word for word in words(part) if word not in EVERY_LANGUAGE["small_talk"])))


def _split_at_next_part(text: str) -> list[str]:
    joint = EVERY_LANGUAGE["next_part"].find(text)
    return [text[: joint.start()].strip(), text[joint.end() :].strip()] if joint else [text]
