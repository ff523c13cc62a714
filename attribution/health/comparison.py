"""Two workflows, figure by figure."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from attribution.analysis.proportions import chance_of_rise, wilson_interval
from attribution.health.queries.workflows import Workflow
from attribution.health.states import MIN_TURNS
from attribution.web import formats

# Each direction is tested at this level, which makes 5% in all.
DIFFERENCE_CHANCE = 0.025


@dataclass(frozen=True, slots=True)
class Side:
    text: str
    bar: float | None
    note: str = ""


@dataclass(frozen=True, slots=True)
class Line:
    label: str
    sides: list[Side]
    difference: str  # Of the first against the baseline.
    tone: str = "neutral"


def compare(first: Workflow, baseline: Workflow) -> list[Line]:
    def shares(label: str, counts: Callable[[Workflow], tuple[int, int]], more_is_better: bool) -> Line:
        return _shares(label, counts(first), counts(baseline), more_is_better)

    def amounts(label: str, amount: Callable[[Workflow], float | None], show: Callable[[object], str]) -> Line:
        return _amounts(label, amount(first), amount(baseline), show)

    tokens = [(flow.tokens or None, flow.uncounted) for flow in (first, baseline)]
    costs = [(flow.cost, flow.unpriced) for flow in (first, baseline)]
    return [
        shares("Success", lambda flow: (flow.marked_good, flow.decided), True),
        shares("Root found", lambda flow: (flow.attributed, flow.runs), False),
        shares("Handed to a person", lambda flow: (flow.handed_to_human, flow.runs), False),
        amounts("Median time", lambda flow: flow.percentiles_ms[0], formats.duration_ms),
        amounts("p95 time", lambda flow: flow.percentiles_ms[1], formats.duration_ms),
        amounts("Agents per run", lambda flow: flow.agents, formats.number),
        amounts("Model calls per run", lambda flow: flow.llm_calls, formats.number),
        amounts("Tool calls per run", lambda flow: flow.tool_calls, formats.number),
        _floors("Tokens per run", tokens, formats.compact, "Some calls have no token count"),
        _floors("Cost per run", costs, formats.money, "Some calls have no price"),
    ]


def _floors(label: str, amounts: list[tuple[float | None, int]], show: Callable[[object], str], why: str) -> Line:
    """Each amount comes with the number of runs that it leaves out. Only whole amounts are compared."""
    (first, first_gaps), (baseline, baseline_gaps) = amounts
    if not first_gaps and not baseline_gaps:
        return _amounts(label, first, baseline, show)
    texts = [f"At least {show(one)}" if gaps and one else show(None if gaps else one) for one, gaps in amounts]
    return Line(label, [Side(text, None) for text in texts], why)


def _shares(label: str, first: tuple[int, int], baseline: tuple[int, int], more_is_better: bool) -> Line:
    sides = [_share(*first), _share(*baseline)]
    if min(first[1], baseline[1]) < MIN_TURNS:
        return Line(label, sides, "Too little data")
    if min(chance_of_rise(*baseline, *first), chance_of_rise(*first, *baseline)) >= DIFFERENCE_CHANCE:
        return Line(label, sides, "Within chance")
    points = 100 * (first[0] / first[1] - baseline[0] / baseline[1])
    difference = f"{abs(points):.1f} points {'higher' if points > 0 else 'lower'}"
    return Line(label, sides, difference, "good" if (points > 0) == more_is_better else "bad")


def _share(hits: int, total: int) -> Side:
    if total < MIN_TURNS:
        return Side(f"{hits} of {total}" if total else formats.UNKNOWN, None)
    low, high = map(formats.percent, wilson_interval(hits, total))
    return Side(formats.percent(hits / total), hits / total, f"{low} to {high}, of {formats.count(total)}")


def _amounts(label: str, first: float | None, baseline: float | None, show: Callable[[object], str]) -> Line:
    # Runs that were not timed have no percentiles.
    first, baseline = (None if value is None or math.isnan(value) else value for value in (first, baseline))
    larger = max(first or 0, baseline or 0)
    sides = [Side(show(value), value / larger if value is not None and larger else None) for value in (first, baseline)]
    return Line(label, sides, f"{formats.number(first / baseline)}× as much" if first is not None and baseline else "")
