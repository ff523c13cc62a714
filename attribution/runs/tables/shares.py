"""A run's tokens and cost, divided among its agents and among its models."""

from collections import defaultdict

from attribution.analysis.costs import is_billed, is_priced_by_its_calls, sum_of_costs
from attribution.analysis.model import Run, Step
from attribution.runs.derived import Row
from attribution.runs.tables.columns import MAX_COUNT

Usage = tuple[int, float | None, bool]  # Tokens, cost, and whether tokens were used that nobody counted.


def share_columns(run: Run) -> Row:
    """Calls that belong to no agent, or name no model, go under the empty name."""
    agents: dict[str, list[Usage]] = defaultdict(list)
    models: dict[str, list[Usage]] = defaultdict(list)
    for turn in run.turns:
        used, total = _of_calls(turn.steps, turn.versions.model_version), sum(turn.unitemised_tokens)
        if total:
            used = [(model, (0, cost, False)) for model, (_, cost, _) in used]
            used.append((turn.versions.model_version, (total, 0.0 if is_priced_by_its_calls(turn) else None, False)))
        agents[turn.agent] += [usage for _, usage in used]
        for model, usage in used:
            models[model].append(usage)
    for model, usage in _of_calls(run.loose_steps, ""):
        agents[""].append(usage)
        models[model].append(usage)
    return {"by_agent": _shares(agents), "by_model": _shares(models)}


def _of_calls(steps: list[Step], usual_model: str) -> list[tuple[str, Usage]]:
    return [
        (step.name or usual_model, (tokens := step.input_tokens + step.output_tokens, step.cost, not tokens))
        for step in steps
        if step.cost is not None or is_billed(step)
    ]


def _shares(used: dict[str, list[Usage]]) -> list[tuple[str, int, float | None, bool]]:
    shares = []
    for name, usages in (used or {"": []}).items():
        tokens, costs, uncounted = zip(*usages, strict=True) if usages else ((), (), ())
        shares.append((name, min(sum(tokens), MAX_COUNT), sum_of_costs(costs), any(uncounted)))
    return shares
