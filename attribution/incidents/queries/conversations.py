"""The bad conversations of a catch-all incident, and the good ones that they are compared with."""

from dataclasses import dataclass
from datetime import timedelta

from attribution.analysis.patterns.splitting import Conversation
from attribution.incidents.models import Incident
from attribution.incidents.queries.counts import END_USER
from attribution.runs.queries.filters import ticks
from attribution.storage import clickhouse
from ingest.times import EPOCH

MOST_CONVERSATIONS, MOST_RUNS = 2_000, 20_000
# Both sides come from the same days, or whatever a release renamed would set the older ones apart.
DAYS_COMPARED, MARGIN = 7, timedelta(days=1)
# With fewer good outcomes, every conversation that drew no complaint counts as good.
MIN_JUDGED = 20
_CONVERSATION = "xxh3(if(conversation_id != '', conversation_id, run_id))"


@dataclass(frozen=True, slots=True)
class Sides:
    bad: list[Conversation]
    good: list[Conversation]
    judged: bool = False


def sides_of(catch_all: Incident) -> Sides:
    """Of the bad results since it was last resolved, whichever pattern holds them now."""
    parameters = {"project": catch_all.project_id, "cause": catch_all.key, "since": ticks(catch_all.fixed_at or EPOCH)}
    rows = clickhouse().rows(
        f"""SELECT argMax((traits, {END_USER}, suspect_trait), (run_started_at, key)), max(run_started_at) AS last
        FROM causes FINAL WHERE project_id = {{project:UInt32}} AND cause = {{cause:Int64}}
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
    runs = """runs FINAL WHERE project_id = {project:UInt32} AND environment = {environment:String}
        AND workflow = {workflow:String} AND run_started_at BETWEEN {since:DateTime64(6)} AND {until:DateTime64(6)}"""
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
