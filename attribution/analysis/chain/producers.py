"""Who produced the input that a turn was given."""

import re

from attribution.analysis.chain.turns import TurnIndex
from attribution.analysis.findings import Violation
from attribution.analysis.model import Role, Turn
from attribution.analysis.text.words import terms

# The share of terms in common at which one text counts as handed on in another.
HANDED_ON = 0.6


def shared_share(output: str | None, given: str | None) -> float:
    """How much of the shorter of two texts is in the other."""
    said, received = terms(output), terms(given)
    return len(said & received) / min(len(said), len(received)) if said and received else 0


def field_values(text: str | None, fields: list[str]) -> frozenset[str]:
    """The terms of the named fields' values, in JSON or in `name: value` prose."""
    names = "|".join(re.escape(re.split(r"[./]", name)[-1]) for name in fields)
    if not names or not text:
        return frozenset()
    values = re.findall(rf"""(?<!\w)(?:{names})\\?["']?\s*[:=]\s*("[^"]*"|[^,;}}\n]*)""", text)
    return terms(" ".join(values))


def refused_input(violation: Violation, index: TurnIndex) -> str | None:
    """A worker that was refused its input may have no turn, and then only the call to it holds the input."""
    if violation.turn:
        return violation.turn.input
    call = index.steps.get(violation.span_id)
    return call.arguments if call else None


def find_producer(violation: Violation, index: TurnIndex) -> Turn | None:
    """Whoever wrote the input that failed a precondition. None when the traces do not show it."""
    turn, given = violation.turn, refused_input(violation, index)
    caller = turn.dispatcher if turn else index.owners.get(violation.span_id)
    earlier = [
        other
        for other in index.ended_by(turn.span.start_ns if turn else violation.time_ns)
        if other is not turn and other.role is not Role.PLANNER and other.agent != violation.worker
    ]
    if not given:
        return None if earlier else caller
    if wrong := field_values(given, violation.fields):
        stated = [other for other in earlier if wrong <= terms(other.output)]
        # Latest first, so this is the earliest. The later ones only passed it on.
        author = stated[-1] if stated else None
    else:
        shares = {other: shared_share(other.output, given) for other in earlier}
        author = max((other for other in earlier if shares[other] >= HANDED_ON), key=shares.__getitem__, default=None)
    if author is None and any(other.output is None for other in earlier):
        return None
    return author or caller
