"""The figures that a contract's page and a worker's share."""

from functools import partial
from typing import Any

from attribution.health import charts
from attribution.health.queries import turns, violations
from attribution.health.queries.filters import Turns, Violations
from attribution.projects.pages import ProjectRequest
from attribution.web import links

MAX_FIELDS = 8
MAX_RECENT = 8


def turn_figures(
    request: ProjectRequest, chosen: Turns, page_url: str, latency_budget_ms: float | None = None
) -> dict[str, Any]:
    whole, buckets = turns.over_time(chosen)
    if whole is None:
        return {}
    link = partial(links.project_url, request, "health:turns", **chosen.chosen)
    figures = charts.performance(chosen.during, buckets, link, page_url, latency_budget_ms)
    return {"performance": whole, "performance_charts": figures.items(), "turns_url": link()}


def violation_figures(request: ProjectRequest, chosen: Violations) -> dict[str, Any]:
    recent = violations.latest(chosen, MAX_RECENT)
    fields = violations.failing_fields(chosen, MAX_FIELDS) if recent else []
    return {
        "violations": recent,
        "failing_fields": [(field, field.violations / fields[0].violations) for field in fields],
        "has_failing_clauses": any(field.is_clause for field in fields),
        "violations_url": links.project_url(request, "health:violations", **chosen.chosen),
    }
