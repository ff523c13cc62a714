"""The board in plain words."""

from collections.abc import Sequence

from django.template.defaultfilters import pluralize

from attribution.analysis.findings import ViolationType
from attribution.health.contract_health import ContractHealth, one_a_contract
from attribution.health.states import MIN_TURNS, State
from attribution.web.formats import count, percent

FAULTS = {ViolationType.OBLIGATION_FAIL: "broken obligations", ViolationType.EVIDENCE_MISSING: "missing evidence"}
PREDICATES = {
    State.FAILING: "is below its objective",
    State.WORSENING: "is getting worse",
    State.AT_RISK: "is at risk of missing its objective",
    State.REPORTED: "has reported violations",
}


def share(value: float | None) -> str:
    """Near 100%, the second decimal decides whether an objective is met."""
    return percent(value, 2 if value and value > 0.99 else 1)


def budget(left: float | None) -> str:
    if left is None or left >= 0:
        return percent(left, 0)
    return f"Spent {1 - left:,.{1 if left > -9 else 0}f}×" if left < -0.05 else "Spent"


def headline(rows: Sequence[ContractHealth]) -> str:
    worst = [row.state for row in one_a_contract(rows)]
    troubled, healthy = sum(state.needs_attention for state in worst), worst.count(State.HEALTHY)
    if not troubled and not healthy:
        return "There is not enough to judge any contract by yet."
    if len(worst) == 1:
        return "The one contract needs attention." if troubled else "The one contract is healthy."
    if troubled:
        return f"{troubled} of {len(worst)} contracts {pluralize(troubled, 'needs,need')} attention."
    if healthy == len(worst):
        return f"{'Both' if healthy == 2 else f'All {healthy}'} contracts are healthy."
    return f"{healthy} of {len(worst)} contracts {pluralize(healthy, 'is,are')} healthy. The rest cannot be judged yet."


def explain(row: ContractHealth) -> str:
    return " ".join(filter(None, (_standing(row), _objectives(row), _change(row), _cause(row))))


def _standing(row: ContractHealth) -> str:
    turns, violated = row.ratio.turns, row.ratio.violated
    if row.state is State.IDLE:
        return "Its agent took no turn in this period."
    if not turns and row.found:
        total = sum(row.violations.values())
        return f"{count(total)} violation{pluralize(total)}, and no judged turn to weigh against."
    if not turns and row.unchecked:
        which = "The turns that may concern it" if row.not_called else "Its turns"
        return f"{which} record nothing that the contract can be checked against."
    if not turns and row.not_called:
        hint = row.unknown_tool and f" No trace names the tool {row.unknown_tool}. Check the spelling."
        return f"No turn called a tool of its conduct.{hint}"
    if not turns:
        return "Its agent's turns ran before it took effect. A backfill would judge them."
    broken = f"Broken in {count(violated)} of {count(turns)} turn{pluralize(turns)}"
    if row.not_called and not row.is_ceiling:
        broken += " that it judged"
    if row.state is State.TOO_LITTLE:
        return f"{broken}. It takes {MIN_TURNS} to say more."
    if row.state is State.PARTLY_CHECKED and row.is_mostly_checked:
        return f"{broken}, but no trace names the tool {row.unknown_tool} of its conduct. Check the spelling."
    if row.state is State.PARTLY_CHECKED:
        return f"{broken}, but most turns could not be checked in full."
    if row.objective is None:
        return f"{broken}, as a proxy reported. It is not registered, so it has no objective."
    allowed = int(round(turns * (1 - row.objective), 9))
    standing = f"{broken}, where its objective allows {count(allowed) if allowed else 'none'}"
    return (
        f"{standing}, which may still be chance."
        if row.state is State.AT_RISK and violated > allowed
        else f"{standing}."
    )


def _objectives(row: ContractHealth) -> str:
    if not row.contract or set(row.turns_by_objective) <= {row.contract.objective}:
        return ""
    return f"Its objective became {share(row.contract.objective)}, and earlier turns are held to the one of their time."


def _change(row: ContractHealth) -> str:
    if not (change := row.change):
        return ""
    span = f"from {share(change.before.compliance)} to {share(change.after.compliance)}"
    if change.lately:
        return f"Lately compliance has {'fallen' if change.worse else 'recovered'} {span}."
    return f"Compliance {'fell' if change.worse else 'rose'} {span} since the period before."


def _cause(row: ContractHealth) -> str:
    if not row.state.needs_attention:
        return ""
    spending = {kind: row.violations.get(kind, 0) for kind in FAULTS}
    if row.caused > sum(spending.values()):
        return "Mostly its output failed the precondition of the next agent."
    kind = max(spending, key=spending.__getitem__)
    if kind is ViolationType.OBLIGATION_FAIL and 2 * row.of_conduct > spending[kind]:
        return "The main cause is tool calls that break its conduct clauses."
    return f"The main cause is {FAULTS[kind]}." if spending[kind] else ""
