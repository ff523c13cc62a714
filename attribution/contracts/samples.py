"""A worker's latest turns, read again from their records."""

from collections.abc import Iterator
from dataclasses import dataclass

from attribution.analysis.findings import Analysis
from attribution.analysis.model import Turn
from attribution.analysis.rules import Rules
from attribution.contracts import queries
from attribution.runs.conversations import analyse_stored

MOST_TURNS = 500


@dataclass(frozen=True, slots=True)
class Sample:
    project_id: int
    latest: list[queries.StoredTurn]  # Newest first.
    stored_turns: int

    def analysed(self, rules: Rules) -> Iterator[tuple[queries.StoredTurn, Turn, Analysis]]:
        """Yields the turns in any order, holding only a few conversations in memory at once."""
        wanted = {(turn.trace_id, turn.span_id): turn for turn in self.latest}
        for _, analysis in analyse_stored(self.project_id, {trace_id for trace_id, _ in wanted}, rules):
            if isinstance(analysis, Exception):
                continue  # The digest has logged it.
            for turn in analysis.run.turns:
                if stored := wanted.pop((turn.span.trace_id, turn.span.span_id), None):
                    yield stored, turn, analysis


def sample_turns(project_id: int, worker: str, environment: str) -> Sample:
    workers = queries.workers_named(project_id, worker)
    latest = queries.latest_turns(project_id, workers, environment, MOST_TURNS)
    stored_turns = len(latest) if len(latest) < MOST_TURNS else queries.count_turns(project_id, workers, environment)
    return Sample(project_id, latest, stored_turns)
