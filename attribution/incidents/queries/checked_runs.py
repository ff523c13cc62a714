"""The runs that could have shown an incident's fault. Only these are evidence that it is gone."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from attribution.analysis.compliance import Result
from attribution.analysis.findings import ClauseState, ViolationType
from attribution.incidents.models import Incident, Source, guards_of
from attribution.incidents.queries.incident_rows import CURRENT, OF_WORKER, IncidentRows
from attribution.incidents.queries.runs import count_by_bucket
from attribution.runs.queries.row_filter import ticks
from attribution.trace_store import clickhouse, of_project
from attribution.web.timerange import TimeRange

# A fix that names a version leaves the runs on older ones out.
_CURRENT_PEER = """run_started_at > {fixed_at:DateTime64(6)} AND NOT arrayExists(
    (version, agent) -> has({replaced:Array(String)}, version)
        AND ({worker:String} = '' OR has({spellings:Array(String)}, agent)),
    versions, version_agents
)"""
_RESULT = "JSONExtractString(checks, {contract:String})"
# Stored before turns named their clauses, so any of them may have been the broken or the unchecked one.
_PREDATES_CLAUSES = f"(clauses = '' AND {_RESULT} != '')"


@dataclass(frozen=True, slots=True)
class Way:
    """How a run is checked for the fault."""

    name: str
    could_tell: str  # A condition on `runs`.
    passed: str  # What is said of runs that were checked and lack the fault.
    parameters: dict[str, Any] = field(default_factory=dict)

    def including(self, chosen: IncidentRows) -> str:
        return f"({self.could_tell} OR key IN (SELECT key FROM {chosen.rows}))"


def way_of(incident: Incident, chosen: IncidentRows) -> Way:
    if guards := guards_of(incident):
        criteria = [saved.guard.criterion for saved in guards if saved.guard.criterion]
        judged = incident.project.judgements.filter(criterion__in=criteria).values_list("run_id", flat=True)
        could_tell = "(hasAny(guards, {guards:Array(UInt32)}) OR run_id IN {judged:Array(String)})"
        given = {"guards": [saved.pk for saved in guards], "judged": list(judged.order_by("-id")[:2000])}
        return Way("guard", could_tell, "cleared by its guard", given)
    if incident.needs_a_judge:
        return Way("outcome", "outcome = 'good'", "good")
    if incident.source == Source.VIOLATION:
        return _by_contract(incident, chosen)
    return Way("rules", "verdict != 'undetermined'", "clean")


def _by_contract(incident: Incident, chosen: IncidentRows) -> Way:
    """A run counts only if every clause that was found broken was checked in it. Other clauses do not matter.

    Where no clause was found broken here, as when a proxy alone holds the contract, a clean run counts.
    """
    given = {"contract": incident.contract, "type": incident.kind, "first": ticks(incident.began_at)}
    turns = of_project("turns FINAL", "environment = {environment:String}", "started_at >= {first:DateTime64(6)}")
    if incident.kind == ViolationType.PRECONDITION_FAIL:
        # It is checked on the consumer's turn, whose result says nothing about it.
        may_be_broken = may_be_unchecked = _PREDATES_CLAUSES
    else:
        turns += f" AND {OF_WORKER}"
        may_be_broken = f"{_PREDATES_CLAUSES} AND {_RESULT} = '{Result.BROKEN}'"
        may_be_unchecked = f"{_RESULT} = '{Result.UNCHECKED}' OR ({_PREDATES_CLAUSES} AND {_RESULT} != '{Result.KEPT}')"
    broken, may_be_any = clickhouse().rows(
        f"SELECT groupUniqArrayArray({_clauses(ClauseState.BROKEN)}), countIf({may_be_broken}) FROM {turns}",
        chosen.parameters | given,
    )[0]
    unchecked = _clauses(ClauseState.UNCHECKED)
    missed = f"notEmpty({unchecked})" if may_be_any else f"hasAny({unchecked}, {{broken:Array(String)}})"
    untold = f"SELECT xxh3(run_id) FROM {turns} AND ({may_be_unchecked} OR {missed})"
    return Way(
        "contract", f"(verdict != 'undetermined' AND key NOT IN ({untold}))", "clean", given | {"broken": broken}
    )


def _clauses(state: ClauseState) -> str:
    return f"JSONExtract(clauses, {{contract:String}}, {{type:String}}, '{state}', 'Array(String)')"


def runs_around(chosen: IncidentRows, way: Way, began_at: datetime, ended_at: datetime) -> tuple[int, int]:
    """The runs that could have failed while it lasted, and those that were checked since."""
    could_fail = way.including(chosen) if way.name == "guard" else "true"
    during, since = clickhouse().rows(
        f"""SELECT countIf(run_started_at <= {{ended:DateTime64(6)}} AND {could_fail}),
            countIf(run_started_at > {{ended:DateTime64(6)}} AND {way.could_tell} AND verdict != 'attributed')
        FROM {chosen.peers} AND run_started_at >= {{began:DateTime64(6)}}""",
        chosen.parameters
        | way.parameters
        | {"began": ticks(began_at), "ended": ticks(ended_at + timedelta(microseconds=1))},
    )[0]
    return during, since


@dataclass(frozen=True, slots=True)
class AroundFix:
    checked_before: int  # From the incident's first run to the last one before the fix.
    matched_before: int
    runs: int
    checked: int
    matched: int


def around_fix(chosen: IncidentRows, way: Way, first_at: datetime) -> AroundFix:
    parameters = chosen.parameters | way.parameters | {"since": ticks(first_at)}
    was_before = "run_started_at <= {fixed_at:DateTime64(6)}"
    matched_before, last_at, matched = clickhouse().rows(
        f"SELECT countIf({was_before}), maxIf(run_started_at, {was_before}), countIf({CURRENT}) FROM {chosen.rows}",
        parameters,
    )[0]
    # Complaints come more readily than praise, so their share of the judged runs would overstate the fault's rate.
    counted_before = "true" if way.name == "outcome" else "told"
    before, runs, checked = clickhouse().rows(
        f"""WITH {way.including(chosen)} AS told, ({_CURRENT_PEER}) AS is_since
        SELECT countIf({counted_before} AND run_started_at <= {{last:DateTime64(6)}}),
            countIf(is_since), countIf(is_since AND told)
        FROM {chosen.peers} AND run_started_at >= {{since:DateTime64(6)}}""",
        parameters | {"last": ticks(last_at + timedelta(microseconds=1))},
    )[0]
    # A violation may be reported for a run that was not sampled.
    return AroundFix(max(before, matched_before), matched_before, max(runs, matched), max(checked, matched), matched)


def checked_by_bucket(chosen: IncidentRows, way: Way, during: TimeRange, only: Sequence[TimeRange]) -> list[int]:
    """Counts in `only` these of its buckets, and gives 0 for the rest, which are not read."""
    within = " OR ".join(
        f"(run_started_at >= toDateTime64('{ticks(one.start)}', 6)"
        f" AND run_started_at < toDateTime64('{ticks(one.end)}', 6))"
        for one in only
    )
    rows = f"{chosen.peers} AND ({within or 'false'}) AND {way.including(chosen)}"
    return count_by_bucket(rows, "run_started_at", chosen.parameters | way.parameters, during)
