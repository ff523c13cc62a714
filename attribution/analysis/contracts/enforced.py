"""What `backtrail proxy` writes on the span of each attempt, and how analysis reads it."""

from dataclasses import replace

from attribution.analysis.findings import Clause, ClauseState
from attribution.analysis.model import Turn

PROXY_SCOPE = "backtrail.proxy"
BROKEN_CLAUSES = "contract.broken_clauses"
UNCHECKED_CLAUSES = "contract.unchecked_clauses"
WITHHELD = "contract.withheld"
REFUSED = "contract.refused"  # On the span of a tool call that never reached its tool.
# The span of the remedy that settled the call: the attempt that passed, the stale answer or the discard.
SETTLED_BY = "contract.remedy.span_id"


def was_withheld(turn: Turn) -> bool:
    """Whether the proxy kept the turn's answer from its caller, so that nothing can have come from it."""
    return turn.span.attributes.get(WITHHELD) is True


def only_proxy_saw(turn: Turn) -> bool:
    return turn.span.scope == PROXY_SCOPE and all(span.scope == PROXY_SCOPE for span in turn.spans)


def as_enforced(turn: Turn, clauses: list[Clause]) -> list[Clause]:
    """For a turn that only the proxy recorded, leaves unchecked what the proxy could not tell.

    The worker may have called tools that nobody traced, or may never have been called.
    """
    if not only_proxy_saw(turn):
        return clauses
    broken, unchecked = _listed(turn, BROKEN_CLAUSES), _listed(turn, UNCHECKED_CLAUSES)
    return [
        replace(clause, state=ClauseState.UNCHECKED, message="Only the proxy recorded this turn.", fields=())
        if (clause.state is ClauseState.BROKEN and clause.name not in broken)
        or (clause.name in unchecked and _rests_on_absence(clause))
        else clause
        for clause in clauses
    ]


def _listed(turn: Turn, key: str) -> list[object]:
    names = turn.span.attributes.get(key)
    return names if isinstance(names, list) else []


def _rests_on_absence(clause: Clause) -> bool:
    is_limit = clause.name.startswith(("budgets.", "allowed_tools"))
    return clause.state is (ClauseState.KEPT if is_limit else ClauseState.NOT_CALLED)
