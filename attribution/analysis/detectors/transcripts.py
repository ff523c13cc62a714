"""Clues in what agents say. Where a trace holds no model or tool calls, these are all there is."""

import math
import re
from collections.abc import Iterator

from attribution.analysis.calls import answering_step
from attribution.analysis.excerpts import cite, excerpt, sentence
from attribution.analysis.findings import Finding
from attribution.analysis.model import LLM_STEP, Role, Run, Step, Turn
from attribution.analysis.text.lexicon import EVERY_LANGUAGE
from attribution.analysis.text.names import extract_names
from attribution.analysis.text.values import NAME, Value, extract_values
from attribution.analysis.text.words import terms

_CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_READ_CHARS, _MOST_TURNS = 8_000, 200
_SHORTEST_ANSWER = 4  # In words. Anything shorter is a sign-off.


def admissions(run: Run) -> Iterator[Finding]:
    for turn in run.turns[:_MOST_TURNS]:
        said: list[tuple[Step | None, str]] = [(s, s.output) for s in turn.steps if s.kind is LLM_STEP and s.output]
        for step, text in said or [(answering_step(turn), turn.output or "")] if turn.role is not Role.HUMAN else ():
            cues = [("admitted_guess", "guess", "worked from a guess or made-up data")]
            # Said to a user, "I cannot" is usually a refusal that the agent's instructions require.
            if turn.dispatcher or not turn.steps:
                cues.append(("reported_obstacle", "obstacle", "could not get what it needed"))
            for kind, wording, statement in cues:
                if match := EVERY_LANGUAGE[wording].find(text[:_READ_CHARS]):
                    reason = f"{turn.agent} {statement}: “{excerpt(text[match.start() :].partition(chr(10))[0], 80)}”"
                    quote = cite((step or turn).span.span_id, f"{turn.agent} said", text, *match.span())
                    yield Finding(turn, step, kind, sentence(reason), [quote], {"only_directs": _only_directs(turn)})


def _only_directs(turn: Turn) -> bool:
    return turn.role is Role.PLANNER and not turn.steps


def first_statements(run: Run) -> Iterator[Finding]:
    """Finds the turns that first stated something, above all the figures and names in the last full answer."""
    turns = [turn for turn in run.turns[:_MOST_TURNS] if turn.role is not Role.HUMAN and turn.output]
    # With model calls recorded, leave values to provenance, which can tell a sum or a rounding from a new claim.
    if not turns or any(map(answering_step, turns)):
        return
    turns.sort(key=lambda turn: turn.span.end_ns)
    last = next((turn for turn in reversed(turns) if len(terms(turn.output)) >= _SHORTEST_ANSWER), None)
    final = {terms(fact.text) for fact in _facts(last)} if last else set()
    news = _news(run, turns)
    in_result = {turn: [fact for fact in facts if terms(fact.text) in final] for turn, facts in news.items()}
    total, earlier_work = sum(map(len, in_result.values())), 0
    for turn, following in zip(turns, [*turns[1:], None], strict=True):
        has_code, failed = "```" in (turn.output or ""), _failed_code(run, turn, following)
        features = {
            "in_transcript": 1,
            "new_work": has_code or bool(news[turn]),
            "share_of_result": math.sqrt(len(in_result[turn]) / max(total, 1)),
            "after_others": math.log(1 + earlier_work),
            "only_directs": _only_directs(turn),
        }
        earlier_work += not _only_directs(turn)
        if facts := in_result[turn] or ([] if has_code else news[turn]):
            fact = max(facts[:8], key=lambda fact: (fact.kind is not NAME, " " in fact.text))
            quote = cite(turn.span.span_id, f"{turn.agent} said", turn.output or "", fact.start, fact.end)
            ending = ", which is in the result and in no recorded source" if in_result[turn] else ""
            kind = "unbacked_claim" if in_result[turn] else "early_work"
            yield Finding(
                turn, None, kind, f"{turn.agent} was the first to state {quote.value}{ending}.", [quote], features
            )
        elif has_code:
            quote = cite(turn.span.span_id, f"{turn.agent} said", turn.output or "", (turn.output or "").index("```"))
            yield Finding(turn, None, "early_work", f"{turn.agent} wrote code for the task.", [quote], features)
        if failed:
            reason = sentence(f"{turn.agent} wrote code that failed: {excerpt(failed.error or '', 100)}")
            quote = cite(failed.span.span_id, f"{failed.name} failed", failed.error or "")
            yield Finding(turn, None, "failed_code", reason, [quote])


def _facts(turn: Turn) -> list[Value]:
    """The figures and names in the turn's answer, outside code blocks."""
    prose = _CODE_BLOCK.sub(lambda block: " " * len(block[0]), (turn.output or "")[:_READ_CHARS])
    figures = [value for value in extract_values(prose) if sum(map(str.isdigit, value.text)) > 1]
    return sorted(
        [*figures, *(name for name in extract_names(prose) if len(name.text) > 2)], key=lambda fact: fact.start
    )


def _news(run: Run, turns: list[Turn]) -> dict[Turn, list[Value]]:
    known = set(terms(run.request, _READ_CHARS))
    for turn in run.turns:
        known |= terms(turn.agent) | terms(turn.output if turn.role is Role.HUMAN else "", _READ_CHARS)
    calls = sorted(run.steps, key=lambda step: -step.span.start_ns)
    news = {}
    for turn in turns:
        known |= terms(turn.input, _READ_CHARS)
        while calls and calls[-1].span.start_ns < turn.span.end_ns:
            known |= terms(calls.pop().output, _READ_CHARS)
        news[turn] = [fact for fact in _facts(turn) if not terms(fact.text) <= known]
        known |= terms(turn.output, _READ_CHARS)
    return news


def _failed_code(run: Run, turn: Turn, following: Turn | None) -> Step | None:
    """When the workflow runs a tool between two turns, it runs the code of the turn before."""
    until = following.span.start_ns if following else run.end_ns
    ran = (step for step in run.loose_steps if turn.span.end_ns <= step.span.start_ns <= until)
    return next((step for step in ran if step.error is not None), None) if "```" in (turn.output or "") else None
