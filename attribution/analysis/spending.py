"""Adds up tokens and costs, so that a part is never read as the whole."""

from collections.abc import Iterable

from msgspec import Struct

from attribution.analysis.model import LLM_STEP, Run, Step, Turn


class Spend(Struct, gc=False):
    input_tokens: int
    output_tokens: int
    cost: float | None  # None unless all of it is known.
    uncounted: bool  # A model call reported no tokens, and its agent gave no total that stands in for them.
    model: str = ""

    @property
    def tokens(self) -> int | None:
        """None for zero, which means that the instrumentation records none."""
        return self.input_tokens + self.output_tokens or None


def spend_of(*works: Run | Turn) -> Spend:
    return total([item for work in works for items in itemised(work).values() for item in items])


def itemised(work: Run | Turn) -> dict[Turn | None, list[Spend]]:
    """What was billed, by turn. Calls that belong to no agent go under None."""
    if isinstance(work, Turn):
        return {work: _of_turn(work)}
    return {turn: _of_turn(turn) for turn in work.turns} | {None: _of_calls(work.loose_steps, "")}


def total(items: Iterable[Spend]) -> Spend:
    used = made = 0
    costs, uncounted = [], False
    for item in items:
        used += item.input_tokens
        made += item.output_tokens
        uncounted |= item.uncounted
        costs.append(item.cost)
    return Spend(used, made, None if not costs or None in costs else sum(filter(None, costs), 0.0), uncounted)


def _of_turn(turn: Turn) -> list[Spend]:
    items = _of_calls(turn.steps, model := turn.versions.model_version)
    if any(turn.unitemised_tokens):
        for item in items:
            item.uncounted = False
        # Tokens that only the agent's own span reports have no price, unless its calls state their cost.
        is_priced = any(item.cost is not None for item in items)
        items.append(Spend(*turn.unitemised_tokens, 0.0 if is_priced else None, False, model))
    return items


def _of_calls(steps: list[Step], usual_model: str) -> list[Spend]:
    items = []
    for step in steps:
        is_counted = step.input_tokens or step.output_tokens
        uncounted = not is_counted and step.kind is LLM_STEP and step.error is None
        if is_counted or uncounted or step.cost is not None:
            items.append(Spend(step.input_tokens, step.output_tokens, step.cost, uncounted, step.name or usual_model))
    return items
