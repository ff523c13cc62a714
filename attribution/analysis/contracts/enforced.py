"""What `backtrail proxy` writes on the span of each attempt, and how analysis reads it."""

from dataclasses import replace

from attribution.analysis.findings import Clause, ClauseState
from attribution.analysis.model import Turn

PROXY_SCOPE = "backtrail.proxy"
BROKEN_CLAUSES = "contract.broken_clauses"
UNCHECKED_CLAUSES = "contract.unchecked_clauses"
WITHHELD = "contract.withheld"
REFUSED = "contract.refused"  # On the span of a tool call that never reached its tool.
# Where a remedy was carried through: the span of the attempt that held, of the stale answer or of the discard.
SETTLED_BY = "contract.remedy.span_id"


def was_withheld(turn: Turn) -> bool:
    """Nobody saw its answer, so it is the source of nothing, and its caller got something else."""
    return turn.span.attributes.get(WITHHELD) is True


def only_proxy_saw(turn: Turn) -> bool:
    return turn.span.scope == PROXY_SCOPE and all(span.scope == PROXY_SCOPE for span in turn.spans)


def as_enforced(turn: Turn, clauses: list[Clause]) -> list[Clause]:
    """Where only the proxy recorded a turn, its spans cannot show a breach that it did not see itself.

    The worker may have called tools that nobody traced, or may never have been called.
    """
    if not only_proxy_saw(turn):
        return clauses
    seen = turn.span.attributes.get(BROKEN_CLAUSES)
    broken = seen if isinstance(seen, list) else []
    return [
        replace(clause, state=ClauseState.UNCHECKED, message="Only the proxy recorded this turn.", fields=())
        if clause.state is ClauseState.BROKEN and clause.name not in broken
        else clause
        for clause in clauses
    ]
