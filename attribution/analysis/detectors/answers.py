"""Leads from a conversation's answers, and from the work that they skipped."""

import re
from collections.abc import Iterator
from itertools import pairwise

from attribution.analysis.calls import RECENT_RUNS, answering_step, calls_of, came_to_nothing, is_action, name_words
from attribution.analysis.excerpts import cite, excerpt, objection_in, sentence
from attribution.analysis.findings import Evidence, Finding
from attribution.analysis.model import LLM_STEP, Role, Run, Step, Turn
from attribution.analysis.text.lexicon import EVERY_LANGUAGE
from attribution.analysis.text.statements import is_asserted
from attribution.analysis.text.stems import stems
from attribution.analysis.text.words import sentences

_PLANNED_STEP = re.compile(r"^\W{0,4}(?:step )?\d\d?[.):] .+", re.MULTILINE | re.IGNORECASE)
_IDENTIFIER = re.compile(r"\b[a-z]+(?:_[a-z]+)+\b")
_READ_CHARS, _SOURCE_CHARS, _MOST_TURNS = 8_000, 100_000, 40
_LEAST_NEW_WORDS = 4


def answers_given(run: Run) -> Iterator[Finding]:
    runs = run.conversation[-RECENT_RUNS:]
    for earlier, following in pairwise(runs):
        turn, objection = earlier.result_turn, objection_in(following)
        if turn and objection and not any(map(is_action, earlier.steps)):
            reason = sentence(f"The user objected to an answer of {turn.agent}: “{excerpt(objection.quote, 100)}”")
            yield Finding(turn, answering_step(turn), "objected_answer", reason, [_said(turn), objection])
    has_acted = any(is_action(step) for each in runs for step in each.steps)
    for turn in run.turns[-_MOST_TURNS:]:
        if turn.output and turn.role is not Role.HUMAN and (step := answering_step(turn)):
            yield _answer(run, turn, step, has_acted)
    if (
        not run.result
        and len(runs) > 1
        and (turn := runs[-2].result_turn)
        and turn.output
        and (step := answering_step(turn))
    ):
        yield _answer(runs[-2], turn, step, has_acted)


def _said(turn: Turn, start: int = 0, end: int = 0) -> Evidence:
    return cite((answering_step(turn) or turn).span.span_id, f"{turn.agent} said", turn.output or "", start, end)


def _answer(run: Run, turn: Turn, step: Step, has_acted: bool) -> Finding:
    workers = [other for other in run.turns if other.dispatcher is turn and other.output]
    calls = [call for call in calls_of(turn) if call.output and call.error is None and call.output != turn.output]
    features: dict[str, float] = {
        "an_answer": 1,
        "after_actions": has_acted,
        "relays": bool(workers),
        "not_the_result": turn is not run.result_turn and turn.dispatcher is not run.result_turn,
    }
    given = [call.output or "" for call in calls] + [worker.output or "" for worker in workers]
    if any(map(_is_prose, given)) and (place := _least_supported(turn, step, run, given)):
        claim = excerpt((turn.output or "")[place[0] : place[1]].replace("**", ""), 100).rstrip(".")
        reason = f"{turn.agent} said “{claim}”, and most of those words are in none of its sources."
        return Finding(turn, step, "unsupported_statement", reason, [_said(turn, *place)], features)
    sources = list(dict.fromkeys([*(call.name for call in calls), *(worker.agent for worker in workers)]))
    basis = f" from what {' and '.join(sources[-2:])} returned" if sources else ""
    what = "the answer" if turn is run.result_turn else "its answer"
    evidence = [cite(call.span.span_id, f"{call.name} returned", call.output or "") for call in calls[-1:]]
    return Finding(turn, step, "answer", f"{turn.agent} wrote {what}{basis}.", [*evidence, _said(turn)], features)


def _is_prose(text: str) -> bool:
    return text.count(" ") > 6 and EVERY_LANGUAGE["common"](text[:_READ_CHARS])


def _least_supported(turn: Turn, step: Step, run: Run, given: list[str]) -> tuple[int, int] | None:
    if step.unseen():
        return None
    seen = [*given, turn.input or "", run.request or "", *(message.text for message in step.prompt())]
    known = {stem for text in seen for stem in stems(text[:_SOURCE_CHARS])}
    places = {}
    for match in sentences((turn.output or "")[:_READ_CHARS]):
        said = set(stems(match[0]))
        new = said - known
        if len(new) >= max(_LEAST_NEW_WORDS, 0.6 * len(said)) and is_asserted(match[0], len(match[0]), EVERY_LANGUAGE):
            places[match.span()] = len(new)
    return max(places, key=places.__getitem__, default=None)


def skipped_work(run: Run) -> Iterator[Finding]:
    """A tool that a plan named and nobody called, and an answer for which no source was consulted."""
    called = {step.name for step in run.steps} | {turn.agent for turn in run.turns}
    has_read = any(calls_of(earlier) for earlier in run.conversation[-RECENT_RUNS:-1])
    for turn in run.turns[-_MOST_TURNS:]:
        step = answering_step(turn)
        if not step or not turn.ended or turn.error is not None or turn.stop or step.unseen():
            continue
        if found := _skipped_step(turn, step, called):
            yield found
        consulted = [call for call in turn.steps if call.kind is not LLM_STEP and "answer" not in name_words(call.name)]
        has_workers = any(other.dispatcher is turn for other in run.turns)
        if (
            has_read
            or has_workers
            or not turn.output
            or turn.output.endswith("?")
            or not all(map(came_to_nothing, consulted))
        ):
            continue
        if consulted:
            reason = f"{turn.agent} answered though none of its calls had given it anything."
            yield Finding(turn, step, "no_source", reason, [_said(turn)])
        elif tools := step.offered_tools():
            reason = f"{turn.agent} answered without consulting any source, though it had {' and '.join(tools[:2])}."
            yield Finding(turn, step, "no_source", reason, [_said(turn)], field=tools[0])


def _skipped_step(turn: Turn, answer: Step, called: set[str]) -> Finding | None:
    for step in turn.steps:
        if step is answer or step.kind is not LLM_STEP or not step.output:
            continue
        lines = list(_PLANNED_STEP.finditer(step.output, 0, 4 * _READ_CHARS))
        for line in lines if len(lines) > 1 else ():
            for tool in _IDENTIFIER.findall(line[0]):
                is_meant = tool not in called and is_asserted(line[0], line[0].index(tool), EVERY_LANGUAGE)
                if is_meant and _is_a_tool(tool, answer):
                    plan = cite(step.span.span_id, f"{turn.agent} planned", step.output, *line.span())
                    reason = f"{turn.agent} planned to use {tool}, and answered without it."
                    return Finding(turn, answer, "skipped_step", reason, [plan, _said(turn)], field=tool)
    return None


def _is_a_tool(name: str, step: Step) -> bool:
    """An agent that calls tools from code is told of them in its instructions."""
    if "answer" in name_words(name):
        return False
    instructions = (message.text for message in step.prompt() if message.role == "system")
    return name in step.offered_tools() or any(f"- {name}:" in text or f"def {name}(" in text for text in instructions)
