"""Gathers the counts that the policy rules on."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from functools import cached_property

from attribution.analysis.contracts.contract import Contract
from attribution.analysis.findings import ViolationType
from attribution.contracts.books import current_contracts
from attribution.contracts.queries import worker_names
from attribution.health.tallies import Ratio, trailing_ratios
from attribution.incidents import policy
from attribution.incidents.models import Incident, Pattern, Severity, Source
from attribution.incidents.policy import BURST_WINDOWS, HOUR, WINDOWS, Budget, Counts, Window
from attribution.incidents.queries import checked_runs, counts
from attribution.incidents.queries.counts import Tally
from attribution.incidents.queries.incident_rows import IncidentRows


class Round:
    """What the reviews of one project's incidents share. Only a thorough round reads days of turns."""

    def __init__(self, project_id: int, now: datetime, resting_until: datetime | None) -> None:
        self.project_id, self.now, self.resting_until = project_id, now, resting_until
        self.thorough = resting_until is None or resting_until <= now

    @cached_property
    def contracts(self) -> dict[str, Contract]:
        return current_contracts(self.project_id)

    @cached_property
    def workers(self) -> list[str]:
        return worker_names(self.project_id)

    @cached_property
    def ratios(self) -> Mapping[tuple[str, str], Mapping[timedelta, Ratio]]:
        return trailing_ratios(self.project_id, WINDOWS, self.now)

    def objective(self, contract_id: str) -> float:
        contract = self.contracts.get(contract_id)
        return contract.objective if contract else policy.DEFAULT_OBJECTIVE

    def counts(self, incident: Incident, chosen: IncidentRows, tally: Tally) -> Counts:
        contract = self.contracts.get(incident.contract)
        windows = self._windows(chosen, tally)
        pattern = Pattern.objects.filter(incident=incident).first() if incident.source == Source.OUTCOME else None
        return Counts(
            source=Source(incident.source),
            windows=windows,
            live_runs=tally.live,
            live_bad=tally.live_bad,
            complainants=tally.complainants,
            live_escalated=tally.live_escalated,
            bad_lately=tally.bad_lately,
            imported_lately=tally.imported_lately,
            objective=self.objective(incident.contract),
            budgets=self._budgets(incident, tally, windows) if self.thorough else [],
            guarded=tally.guarded,
            has_returned=incident.fixed_at is not None,
            had_bad_results=incident.bad_count > 0,
            least_severity=_severity_of_harm(incident, pattern, tally),
            may_be_chance=pattern is not None and not (pattern.is_distinct or tally.guarded),
            set_severity=Severity(contract.severity) if contract and contract.severity else None,
        )

    def recovery(self, incident: Incident, chosen: IncidentRows, tally: Tally) -> str:
        """The evidence that it is over, or "" if there is not enough."""
        if not tally.current or self.now - tally.current_until < policy.RECOVERY_QUIET:
            return ""
        way = checked_runs.way_of(incident, chosen)
        during, since = checked_runs.runs_around(chosen, way, tally.current_since, tally.current_until)
        if policy.has_recovered(tally.current_until, self.now, Ratio(during, tally.current), since):
            return f"{since:,} runs since the last fault were {way.passed}."
        return ""

    def _windows(self, chosen: IncidentRows, tally: Tally) -> dict[timedelta, Window]:
        runs = {length: tally.sampled[length] for length in (WINDOWS if self.thorough else BURST_WINDOWS)}
        # A new cause also gets a window as long as its age, in which its rise shows most clearly.
        if self.thorough and tally.live and (age := self.now - tally.live_since) < WINDOWS[-1]:
            runs.setdefault(age, tally.sampled[WINDOWS[-1]])
        totals = [0] * len(runs)
        if max(runs.values()) >= policy.MIN_BURN_RUNS:
            totals = [*counts.totals(chosen, [self.now - length for length in runs])]
        windows = {
            length: Window(count, tally.unsampled.get(length, 0), total)
            for (length, count), total in zip(runs.items(), totals, strict=True)
        }
        return {HOUR: Window(unsampled=tally.unsampled[HOUR])} | windows

    def _budgets(self, incident: Incident, tally: Tally, windows: Mapping[timedelta, Window]) -> list[Budget]:
        if not tally.sampled[policy.TIERS[-1].short]:
            return []
        if incident.kind == ViolationType.PRECONDITION_FAIL and not tally.spent:
            # A producer with no contract has no budget to spend, so its consumer's objective stands in.
            own = {length: Ratio(max(window.total, window.runs), window.runs) for length, window in windows.items()}
            return [Budget(incident.contract, self.objective(incident.contract), own)]
        return [
            Budget(contract_id, self.objective(contract_id), ratios)
            for contract_id in sorted(tally.spent)
            if (ratios := self.ratios.get((contract_id, incident.environment)))
        ]


def _severity_of_harm(incident: Incident, pattern: Pattern | None, tally: Tally) -> Severity:
    if pattern:
        return policy.severity_of_pattern(pattern.is_distinct, changes_things=2 * tally.changes > tally.current)
    return policy.severity_of_harm(Source(incident.source), tally.changes, tally.effects)
