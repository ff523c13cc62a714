"""Retries and timeouts. No convention marks either, so they are read from what failed and what followed."""

import re
from collections.abc import Container

from attribution.analysis.model import DISPATCH_STEP, TOOL_STEP, Run, Turn

_TIMEOUT = re.compile(r"timed?[ _-]?out(?!put)|deadline[ _]?exceeded|超时", re.IGNORECASE)


def is_timeout(error: str | None) -> bool:
    return bool(error and _TIMEOUT.search(error))


def timeouts(turn: Turn) -> int:
    """A turn that fails because a call timed out counts once."""
    calls = [step for step in turn.steps if step.error and is_timeout(step.error)]
    return len(calls) or int(is_timeout(turn.error))


def retries(run: Run, violated: Container[Turn]) -> dict[Turn, int]:
    """A call or a turn is a retry when the last one like it went wrong, and had ended before this one began."""
    found = {}
    wrong_until: dict[str, int | None] = {}
    for turn in run.turns:
        ended_ns = wrong_until.get(turn.agent)
        found[turn] = _repeated_calls(turn) + (ended_ns is not None and ended_ns <= turn.span.start_ns)
        wrong_until[turn.agent] = turn.span.end_ns if turn.error is not None or turn in violated else None
    return found


def _repeated_calls(turn: Turn) -> int:
    repeats = 0
    failed_at: dict[str, int] = {}
    for step in turn.steps:
        # A repeated dispatch is counted on the worker's turn.
        if not (failed_at or step.error is not None) or step.kind is DISPATCH_STEP:
            continue
        # A failed model call often names no model.
        name = step.name if step.kind is TOOL_STEP else ""
        if name in failed_at and failed_at[name] <= step.span.start_ns:
            repeats += 1
            del failed_at[name]
        if step.error is not None:
            failed_at[name] = step.span.end_ns
    return repeats
