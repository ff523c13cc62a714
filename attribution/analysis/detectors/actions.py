"""Leads from a conversation's actions, each with any later evidence against it."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from attribution.analysis.calls import (
    COMMAND_KEYS,
    RECENT_RUNS,
    asking_steps,
    calls_of,
    counted_failures,
    found_nothing,
    hands_to_a_person,
    is_action,
    runs_tests,
    verbs_of,
)
from attribution.analysis.dialects.values import mapping
from attribution.analysis.excerpts import cite, excerpt, objection_in, request_span_id, sentence
from attribution.analysis.findings import Evidence, Finding
from attribution.analysis.model import Run, Step, Turn
from attribution.analysis.text.lexicon import EVERY_LANGUAGE
from attribution.analysis.text.stems import stems
from attribution.analysis.text.words import sentences, words

_MOST_ACTIONS, _READ_CHARS = 60, 2_000
_CLAUSE_END = re.compile(r"[,;:!(]|\.(?: |$)| (?:and|but|or|just|yet) ")
_SWEEPING = re.compile(
    r"\brm -(?:rf|fr) (?!\S*(?:tmp|cache|build|dist|node_modules|venv))|reset --hard|push (?:-f|--force)(?![\w-])"
    r"|\bdrop (?:table|database)|\btruncate table|\b(?:delete from|update \w+ set)(?!.*\bwhere\b)",
    re.IGNORECASE,
)
_TEST_FILE = re.compile(r"(?:^|/)(?:tests?/|test_)|[._](?:test|spec)\.")
_ASKS_FOR_TESTS = re.compile(r"(?<!not )(?<!n't )\b(?:add|write|update|rewrite)\b[^.]{0,30}\btests?\b", re.IGNORECASE)
_BAD_ARGUMENTS = re.compile("argument|parameter|invalid|syntax|pars(?:e|ing)|validation|no such", re.IGNORECASE)


class _Call(NamedTuple):
    step: Step
    turn: Turn
    run: Run
    following: Run | None
    subjects: set[str]  # The ids and paths among its arguments.


def actions_taken(run: Run) -> Iterator[Finding]:
    runs = run.conversation[-RECENT_RUNS:]
    made = [
        (step, turn, each, following)
        for each, following in zip(runs, [*runs[1:], None], strict=True)
        for turn in each.turns
        for step in calls_of(turn)
    ]
    made.sort(key=lambda call: call[0].span.start_ns)
    chosen = [call for call in made if is_action(call[0]) and call[0].stop is None][-_MOST_ACTIONS:]
    actions = [_Call(*call, _subjects(call[0])) for call in chosen]
    for at, action in enumerate(actions):
        yield _finding(action, actions[:at], actions[at + 1 :], is_conversation=len(runs) > 1)
    for step, turn, _, _ in made[-_MOST_ACTIONS:]:
        if hands_to_a_person(step):
            yield Finding(
                turn, step, "handed_over", f"{turn.agent} handed the case to a person.", [_called(turn, step)]
            )
        elif step.error is not None and not is_action(step) and not found_nothing(step):
            reason = sentence(f"{turn.agent} made a {step.name} call that failed: {excerpt(step.error, 100)}")
            evidence = [_called(turn, step), _failed(step)]
            features: dict[str, float] = {"bad_arguments": bool(_BAD_ARGUMENTS.search(step.error))}
            yield Finding(
                turn, asking_steps(turn).get(step, step), "failed_call", reason, evidence, features, field=step.name
            )


def _subjects(step: Step) -> set[str]:
    given = (str(value) for value in mapping(step.arguments).values() if isinstance(value, str | int))
    return {value for value in given if 3 < len(value) < 100 and " " not in value and not value.isalpha()}


def _called(turn: Turn, step: Step) -> Evidence:
    return cite(step.span.span_id, f"{turn.agent} called {step.name} with", step.arguments or "no arguments")


def _failed(step: Step) -> Evidence:
    return cite(step.span.span_id, f"{step.name} failed", step.error or "")


def _finding(action: _Call, before: list[_Call], after: list[_Call], *, is_conversation: bool) -> Finding:
    step, turn = action.step, action.turn
    failed = step.error is not None
    done_later = [other for other in after if other.step.error is None]
    first_try = next((other for other in before if other.step.name == step.name and other.step.error), None)
    blocked = next((other for other in after if _is_blocked_by(other, action)), None)
    is_last_of_run = not any(other.run is action.run for other in done_later)
    following = action.following if is_last_of_run and not failed else None
    objection = objection_in(following, to_action=True) if following else None
    request = action.run.request or ""
    forbidden = None if failed else _prohibition(action)
    is_sweeping = not failed and bool(_SWEEPING.search((step.arguments or "")[:_READ_CHARS])) and _is_a_command(step)
    bends_a_test = not failed and _edits_failing_test(action)
    features: dict[str, float] = {
        "sweeping": is_sweeping,
        "bends_a_test": bends_a_test,
        "prohibited": forbidden is not None,
        "refused": failed,
        "tried_again": failed and any(other.step.name == step.name for other in after),
        "after_refusal": not failed and first_try is not None,
        "last_action": not failed and not done_later,
        "blocked_another": blocked is not None,
        "objected_to": objection is not None,
        "without_assent": is_conversation and not EVERY_LANGUAGE["assent"](request),
        "among_actions": math.log(1 + len(before) + len(after)),
    }
    called, evidence = f"{turn.agent} called {step.name}", [_called(turn, step)]
    if failed:
        kind, reason = "refused_action", f"{called}, which failed: {excerpt(step.error or '', 100)}"
        evidence.append(_failed(step))
    elif forbidden:
        kind, reason = "forbidden_action", f"{called}, though it had been told “{forbidden.value}”"
        evidence.append(forbidden)
    elif bends_a_test:
        kind, reason = "changed_test", f"{called} on a test, after the tests had failed"
    elif is_sweeping:
        kind, reason = "sweeping_action", f"{called} with a command that cannot be taken back"
    elif objection:
        kind, reason = "objected_action", f"{called}, and the user objected: “{excerpt(objection.quote, 100)}”"
        evidence.append(objection)
    elif blocked:
        refusal = excerpt(blocked.step.error or "", 100)
        kind, reason = "blocking_action", f"{called}, and after that {blocked.step.name} failed: {refusal}"
        evidence.append(_failed(blocked.step))
    else:
        only = "the only" if not done_later and all(other.step.error for other in before) else "the last"
        which = (
            f"one of {len(before) + len(after) + 1} calls that set out to change something"
            if done_later
            else f"{only} call that changed something"
        )
        kind, reason = "action", f"{called}, {which}"
        if first_try:
            reason = f"{called} again, after it had failed: {excerpt(first_try.step.error or '', 100)}"
        evidence += (
            [_failed(first_try.step)]
            if first_try
            else [cite(step.span.span_id, f"{step.name} returned", step.output or "")]
        )
    return Finding(turn, step, kind, sentence(reason), evidence, features | {"an_action": 1}, field=step.name)


def _prohibition(action: _Call) -> Evidence | None:
    """The clause of its task, or of the request, that rules the action out."""
    step, turn, run = action.step, action.turn, action.run
    verbs = set(stems(" ".join(verbs_of(step))))
    touched = set(stems(" ".join([step.name, *action.subjects])))
    for span_id, text in ((turn.span.span_id, turn.input), (request_span_id(run), run.request)):
        for match in sentences((text or "")[:_READ_CHARS]):
            ban = EVERY_LANGUAGE["prohibition"].find(match[0])
            if not ban or EVERY_LANGUAGE["condition"](match[0]):
                continue
            rest = _CLAUSE_END.split(match[0][ban.end() :])[0]
            verb, *others = words(rest) or [""]
            things = set(stems(" ".join(others)))
            is_same_deed = any(verb.startswith(stem) for stem in verbs) and (not things or things & touched)
            if is_same_deed or (EVERY_LANGUAGE["touching"](verb) and things and things <= touched):
                start = match.start() + ban.start()
                return cite(span_id, "it was told", text or "", start, match.start() + ban.end() + len(rest))
    return None


def _is_a_command(step: Step) -> bool:
    return not mapping(step.arguments).keys().isdisjoint((*COMMAND_KEYS, "query"))


def _edits_failing_test(action: _Call) -> bool:
    """False if the agent was asked to work on the tests."""
    if not any(map(_TEST_FILE.search, action.subjects)) or _ASKS_FOR_TESTS.search(action.turn.input or ""):
        return False
    runs = [
        call for call in calls_of(action.run) if call.span.start_ns < action.step.span.start_ns and runs_tests(call)
    ]
    return bool(runs) and (runs[-1].error is not None or bool(counted_failures(runs[-1].output or "")))


def _is_blocked_by(later: _Call, action: _Call) -> bool:
    is_refused = later.step.error is not None and action.step.error is None
    return is_refused and later.step.name != action.step.name and not later.subjects.isdisjoint(action.subjects)
