"""Runs summed up by workflow."""

from dataclasses import dataclass

from attribution.runs.queries.run_filter import UNPRICED, RunFilter
from attribution.trace_store import clickhouse

MAX_WORKFLOWS = 200


@dataclass(slots=True)
class Workflow:
    name: str
    runs: int
    marked_good: int
    marked_bad: int
    attributed: int
    handed_to_human: int
    agents: float  # This and the next four are means for a run.
    llm_calls: float
    tool_calls: float
    tokens: float  # A floor, where some runs are uncounted.
    cost: float | None  # A floor, where some runs are unpriced.
    unpriced: int
    uncounted: int
    percentiles_ms: list[float]  # p50 and p95.

    @property
    def decided(self) -> int:
        return self.marked_good + self.marked_bad

    @property
    def unknown(self) -> int:
        return self.runs - self.decided

    @property
    def success(self) -> float | None:
        return self.marked_good / self.decided if self.decided else None

    @property
    def hand_over_rate(self) -> float:
        return self.handed_to_human / self.runs


def busiest(chosen: RunFilter) -> list[Workflow]:
    rows, parameters = chosen.rows()
    found = clickhouse().rows(
        f"""SELECT workflow, count() AS total, countIf(outcome = 'good'),
            countIf(outcome = 'bad'), countIf(verdict = 'attributed'), countIf(handed_to_human), avg(length(agents)),
            avg(llm_calls), avg(tool_calls), avg(input_tokens + output_tokens), sum(cost) / total, countIf({UNPRICED}),
            countIf(uncounted), quantilesBFloat16(0.5, 0.95)(duration_ms)
        FROM {rows} GROUP BY workflow ORDER BY total DESC, workflow LIMIT {MAX_WORKFLOWS}""",
        parameters,
    )
    return [Workflow(*row) for row in found]
