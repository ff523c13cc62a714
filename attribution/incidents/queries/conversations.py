"""An incident's conversations, and the others that they are compared with."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from attribution.analysis.guards.backtesting import Group
from attribution.analysis.patterns.splitting import Conversation
from attribution.incidents.models import Incident
from attribution.incidents.queries.counts import END_USER
from attribution.incidents.queries.incident_rows import IncidentRows
from attribution.runs.queries.row_filter import ticks
from attribution.trace_store import clickhouse, of_project
from ingest.times import EPOCH

MOST_CONVERSATIONS, MOST_RUNS = 2_000, 20_000
# Both sides come from the same days, or a rename in a release would look like a pattern.
DAYS_COMPARED, MARGIN = 7, timedelta(days=1)
# With fewer good outcomes, every conversation that drew no complaint counts as good.
MIN_JUDGED = 20
# A guard is tried on so many of the incident's conversations, and of each other group.
TRIED_OWN, TRIED_OTHERS = 40, 80
_CONVERSATION = "xxh3(if(conversation_id != '', conversation_id, run_id))"


@dataclass(frozen=True, slots=True)
class Sides:
    bad: list[Conversation]
    good: list[Conversation]
    judged: bool = False


def sides_of(catch_all: Incident) -> Sides:
    """The bad side has all bad results since the catch-all was last resolved, including its patterns'."""
    parameters = {"project": catch_all.project_id, "cause": catch_all.key, "since": ticks(catch_all.fixed_at or EPOCH)}
    rows = clickhouse().rows(
        f"""SELECT argMax((traits, {END_USER}, suspect_trait), (run_started_at, key)), max(run_started_at) AS last
        FROM {of_project("causes FINAL")} AND cause = {{cause:Int64}}
            AND run_started_at > {{since:DateTime64(6)}} AND notEmpty(traits)
        GROUP BY {_CONVERSATION} AS conversation ORDER BY last DESC, conversation LIMIT {MOST_CONVERSATIONS}""",
        parameters,
    )
    rows = [row for row in rows if rows[0][1] - row[1] <= timedelta(days=DAYS_COMPARED)]
    if not rows:
        return Sides([], [])
    bad = [Conversation(frozenset(traits), user, suspect) for (traits, user, suspect), _ in rows]
    parameters |= {"environment": catch_all.environment, "workflow": catch_all.subject}
    parameters |= {"since": ticks(rows[-1][1] - MARGIN), "until": ticks(rows[0][1] + MARGIN)}
    runs = f"""{of_project("runs FINAL")} AND environment = {{environment:String}} AND workflow = {{workflow:String}}
        AND run_started_at BETWEEN {{since:DateTime64(6)}} AND {{until:DateTime64(6)}}"""
    others = clickhouse().rows(
        f"""SELECT groupUniqArrayArray(traits), countIf(outcome = 'good') > 0 AS judged FROM {runs}
            AND {_CONVERSATION} % (SELECT intDiv(count(), {MOST_RUNS}) + 1 FROM {runs}) = 0
        GROUP BY {_CONVERSATION} AS conversation HAVING countIf(outcome = 'bad' OR empty(traits)) = 0
        ORDER BY judged DESC, conversation LIMIT {MOST_CONVERSATIONS}""",
        parameters,
    )
    judged = [row for row in others if row[1]]
    is_judged = len(judged) >= min(MIN_JUDGED, len(others))
    return Sides(bad, [Conversation(frozenset(row[0])) for row in (judged if is_judged else others)], is_judged)


def sample_history(chosen: IncidentRows, last_seen_at: datetime, run_id: str = "") -> dict[str, Group]:
    """Samples each group's conversations by their last run, or the incident's by their last faulty run."""
    own = clickhouse().rows(
        f"""SELECT argMax(run_id, (run_id = {{run:String}}, run_started_at)) AS last FROM {chosen.rows} WHERE sampled
        GROUP BY {_CONVERSATION} ORDER BY last = {{run:String}} DESC, max(bad) DESC, max(run_started_at) DESC, last
        LIMIT {TRIED_OWN}""",
        chosen.parameters | {"run": run_id},
    )
    # Drawn evenly, so that the sample has runs from both before and during the incident.
    others = clickhouse().rows(
        f"""SELECT argMax(run_id, run_started_at), multiIf(countIf(outcome = 'bad') > 0, '{Group.OTHER_BAD}',
            countIf(outcome = 'good') > 0, '{Group.GOOD}', '{Group.UNJUDGED}') AS judged
        FROM (
            SELECT run_id, run_started_at, outcome, {_CONVERSATION} AS conversation FROM {chosen.peers}
                AND run_started_at <= {{until:DateTime64(6)}} ORDER BY run_started_at DESC LIMIT {MOST_RUNS}
        ) WHERE conversation NOT IN (SELECT {_CONVERSATION} FROM {chosen.rows})
        GROUP BY conversation ORDER BY conversation LIMIT {TRIED_OTHERS} BY judged""",
        chosen.parameters | {"until": ticks(last_seen_at + timedelta(days=DAYS_COMPARED))},
    )
    return {row[0]: Group.INCIDENT for row in own} | {run_id: Group(group) for run_id, group in others}


def traits_still_stored(project_id: int, traits: list[str]) -> set[str]:
    """Those of these traits that some bad run has."""
    rows = clickhouse().rows(
        f"""SELECT DISTINCT trait FROM (SELECT traits FROM {of_project("causes FINAL")}) ARRAY JOIN traits AS trait
        WHERE trait IN {{traits:Array(String)}}""",
        {"project": project_id, "traits": traits},
    )
    return {trait for (trait,) in rows}
