"""A contract's health together with what a page shows beside it: words, badges and links."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from attribution.health import summary_text
from attribution.health.badges import Badge, PageBadges
from attribution.health.contract_health import ContractHealth
from attribution.health.queries.filters import any_of
from attribution.health.states import LOW_BUDGET, State
from attribution.health.tallies import Basis, Ratio
from attribution.projects.pages import ProjectRequest
from attribution.web import links
from attribution.web.timerange import TimeRange

TREND_POINTS = 16


@dataclass
class ShownRow:
    request: ProjectRequest
    during: TimeRange
    health: ContractHealth
    badges: list[Badge] = field(default_factory=list)

    @property
    def explanation(self) -> str:
        return summary_text.explain(self.health)

    @property
    def predicate(self) -> str:
        return summary_text.PREDICATES[self.health.state]

    @property
    def budget(self) -> str:
        return summary_text.budget(self.health.budget_left)

    @property
    def budget_tone(self) -> str:
        left = self.health.budget_left or 0
        return "bad" if self.health.state is State.FAILING else "warn" if left < LOW_BUDGET else "good"

    @property
    def trend_scale(self) -> tuple[float, float]:
        """Wide enough that wobble within the budget looks flat."""
        return 1 - max(5 * (1 - (self.health.objective or 1)), 0.05), 1

    @property
    def trend(self) -> list[float | None]:
        """Neighbouring buckets are joined, so that a line of 96 pixels shows the course and not the noise."""
        buckets = self.health.buckets
        first, last = min(buckets, default=0), max(buckets, default=0)
        step = (last - first) // TREND_POINTS + 1
        return [
            sum((buckets.get(slot, Ratio()) for slot in range(end - step + 1, end + 1)), Ratio()).compliance
            for end in reversed(range(last, first - 1, -step))
        ]

    @property
    def url(self) -> str:
        contract_id, environment = self.health.contract_id, self.health.environment
        return links.project_url(self.request, "contracts:detail", contract_id, env=environment, during=self.during)

    @cached_property
    def _selection(self) -> dict[str, object]:
        health = self.health
        place = {"env": health.environment, "no_env": "1" if health.environment == "" else "", "workflow": health.part}
        place["any_spelling"] = "1" if len(health.workers) > 1 else ""
        return {"contract": health.contract_id, "during": self.during, **place}

    def turns_url(self, **changes: object) -> str:
        if self.health.basis is Basis.REPORTS:
            return self._link("health:turns", **{"contract": ""} | any_of("worker", self.health.workers) | changes)
        return self._link("health:turns", result=",".join(self.health.basis.counted), **changes)

    def violated_url(self, **changes: object) -> str:
        return self._link("health:turns", result=",".join(self.health.basis.violated), **changes)

    def previous_url(self) -> str:
        return self.violated_url(during=self.during.previous)

    def unchecked_url(self) -> str:
        return self._link("health:turns", result="unchecked")

    def not_called_url(self) -> str:
        return self._link("health:turns", result="not_called")

    def partly_checked_url(self) -> str:
        return self._link("health:turns", result="partly_checked")

    @cached_property
    def violations_url(self) -> str:
        """Always has a query, so a template may add `&type=` or `&has=` to it."""
        return self._link("health:violations")

    def caused_url(self) -> str:
        charged = any_of("charged", self.health.workers)
        return self._link("health:violations", contract="", type="precondition_fail", **charged)

    def _link(self, view: str, **changes: object) -> str:
        return links.project_url(self.request, view, **self._selection | changes)


def table_context(rows: Sequence[ShownRow]) -> dict[str, Any]:
    """What health/table.html needs. Columns that no row has a figure for are left out."""
    return {
        "rows": rows,
        "groups": [("", rows)],
        "several_environments": len({row.health.environment for row in rows} - {None}) > 1,
        "has_remedies": any(row.health.remedies for row in rows),
        "has_overhead": any(row.health.overhead_ms is not None for row in rows),
    }


def with_badges(
    request: ProjectRequest, during: TimeRange, rows: Iterable[ContractHealth], badges: PageBadges
) -> list[ShownRow]:
    def of(row: ContractHealth) -> list[Badge]:
        return list(dict.fromkeys(badge for name in row.workers for badge in badges.of(name, row.environment)))

    return [ShownRow(request, during, row, of(row)) for row in rows]
