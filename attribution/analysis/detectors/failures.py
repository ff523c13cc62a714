"""Errors that nothing made up for, answers that were cut off or empty, and calls that got nowhere."""

from collections.abc import Iterator

from attribution.analysis.attempts import is_timeout
from attribution.analysis.calls import answering_step, found_nothing
from attribution.analysis.excerpts import cite, excerpt, sentence
from attribution.analysis.findings import SHOWN, Finding
from attribution.analysis.model import DISPATCH_STEP, LLM_STEP, Role, Run, Step, StepKind, Turn

_TOKEN_LIMIT = "was cut off at the token limit"
_FILTERED = "was stopped by the provider's content filter"
_STOPS = {
    "length": _TOKEN_LIMIT,
    "max_tokens": _TOKEN_LIMIT,
    "max_output_tokens": _TOKEN_LIMIT,
    "content_filter": _FILTERED,
    "content-filter": _FILTERED,
    "safety": _FILTERED,
}
_REPEATS, _STUCK = 3, 6


def unrecovered_errors(run: Run) -> Iterator[Finding]:
    failures = {turn: step for turn in run.turns if (step := _last_failure(turn)) or turn.error is not None}
    if not failures:
        return
    last_success = {(step.kind, step.name): step for step in run.steps if step.error is None}
    last_attempts = {(turn.agent, turn.input): turn for turn in run.turns}
    last_turns = {turn.agent: turn for turn in run.turns}
    # An error rises through every dispatcher above the turn where it began.
    passed_on = {turn.dispatcher for turn in failures if turn.error is not None}
    for turn, step in failures.items():
        if not turn.ended or last_attempts[turn.agent, turn.input] is not turn:
            continue
        if turn.error is not None:
            if turn not in passed_on:
                yield _failed_turn(turn, step, failed_the_run=last_turns[turn.agent] is turn and run.error is not None)
        elif step and not _was_redone(step, last_success.get((step.kind, step.name))):
            yield _failed_step(turn, step)


def _last_failure(turn: Turn) -> Step | None:
    """The latest failed call with no later call of its kind. A retry or another tool counts as recovery."""
    last_calls: dict[StepKind, Step] = {}
    for step in reversed(turn.steps):
        last = last_calls.setdefault(step.kind, step)
        if step.error is not None and step.kind is not DISPATCH_STEP and not _follows(last, step):
            return step
    return None


def _follows(later: Step, failed: Step) -> bool:
    """A call for something else that ran beside the failed one makes up for nothing."""
    if later.span.start_ns >= failed.span.end_ns or later.kind is LLM_STEP:
        return later is not failed
    return later.error is None and (later.name, later.arguments) == (failed.name, failed.arguments)


def _was_redone(failed: Step, success: Step | None) -> bool:
    return success is not None and success.span.start_ns > failed.span.start_ns and _follows(success, failed)


def _failed_turn(turn: Turn, step: Step | None, *, failed_the_run: bool) -> Finding:
    error = turn.error or (step and step.error) or ""
    evidence = [cite(step.span.span_id, f"{_called(step)} failed", step.error or "")] if step else []
    evidence.append(cite(turn.span.span_id, f"{turn.agent} failed", error))
    kind, verb = _failure(error)
    reason = _with_cause(f"{turn.agent} {verb}{f' in {_called(step)}' if step else ''}, and no retry succeeded", error)
    return Finding(turn, step, kind, reason, evidence, {"failed_turn": 1, SHOWN: failed_the_run})


def _failed_step(turn: Turn, step: Step) -> Finding:
    error = step.error or step.output or ""
    evidence = [cite(step.span.span_id, f"{_called(step)} failed", error)]
    if turn.output:
        evidence.append(cite(turn.span.span_id, f"{turn.agent} said", turn.output))
    kind, verb = _failure(error)
    reason = _with_cause(f"{turn.agent} went on without {_called(step)}, which {verb}", error)
    return Finding(turn, step, kind, reason, evidence, {"found_nothing": found_nothing(step)}, field=step.name)


def _called(step: Step) -> str:
    return step.name or ("a model call" if step.kind is LLM_STEP else "a tool call")


def _failure(error: str) -> tuple[str, str]:
    return ("timeout", "timed out") if is_timeout(error) else ("unrecovered_error", "failed")


def _with_cause(statement: str, error: str) -> str:
    return sentence(f"{statement}: {excerpt(error, 120)}" if error else statement)


def broken_answers(run: Run) -> Iterator[Finding]:
    """Skips a turn that was redone on the same input."""
    dispatchers = {turn.dispatcher for turn in run.turns}
    for turn in {(turn.agent, turn.input): turn for turn in run.turns}.values():
        if not turn.ended or turn.error is not None or turn.stop or turn.role is Role.HUMAN:
            continue
        last = turn.steps[-1] if turn.steps else None
        if last and (stop := _STOPS.get(last.finish_reason.lower())):
            text, reason = last.output or "", f"{turn.agent}'s answer {stop}."
            quote = cite(last.span.span_id, f"{_called(last)} stopped with {last.finish_reason} after", text, len(text))
            yield Finding(turn, last, "cut_off_output", reason, [quote], {SHOWN: turn is run.result_turn})
        # An agent that only routes, or whose work is a tool call, has no need to say anything.
        elif turn.output == "" and turn not in dispatchers and not (last and _acts(last)):
            quote = cite(turn.span.span_id, f"{turn.agent} returned nothing for", turn.input or run.request or "")
            yield Finding(
                turn, answering_step(turn), "empty_output", f"{turn.agent} returned an empty answer.", [quote]
            )


def _acts(step: Step) -> bool:
    return step.kind is not LLM_STEP or bool(step.requests)


def repeated_calls(run: Run) -> Iterator[Finding]:
    """Finds a turn's last call repeated with the same result. Polling is not flagged, as its last result differs."""
    for turn in run.turns:
        if len(turn.steps) < _REPEATS or not turn.ended:
            continue
        calls = [step for step in turn.steps if step.arguments is not None and step.kind is not LLM_STEP]
        same = [step for step in calls if _is_repeat(step, calls[-1])] if len(calls) >= _REPEATS else []
        if len(same) >= _REPEATS:
            name = same[0].name
            reason = f"{turn.agent} called {name} {len(same)} times with the same input and got the same result."
            evidence = [
                cite(step.span.span_id, f"{turn.agent} {when} called {name} with", step.arguments or "")
                for when, step in (("first", same[0]), ("last", same[-1]))
            ]
            yield Finding(turn, same[1], "repetition", reason, evidence, {"stuck": len(same) >= _STUCK}, field=name)


def _is_repeat(step: Step, other: Step) -> bool:
    return (step.name, step.arguments, step.output) == (other.name, other.arguments, other.output)
