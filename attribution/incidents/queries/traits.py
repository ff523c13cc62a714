"""The versions and attributes of a sample of bad runs, and of good runs around them."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from attribution.incidents.contrast import Trait
from attribution.incidents.queries.incident_rows import IncidentRows
from attribution.runs.queries.row_filter import ticks
from attribution.trace_store import clickhouse, of_project
from ingest.json_text import from_json
from ingest.store.prompts import PLACEHOLDER

SAMPLE_RUNS = 100
LOOK_BACK = timedelta(days=14)
LOOK_AHEAD = timedelta(hours=1)
MAX_VALUE_BYTES = 80
MOSTLY = 0.8
# These attributes are effects of a fault, so they would differ without explaining it.
SYMPTOMS = r"(?i)^(input|output)\.|usage|token_count|messages|tool\.call\.|^exception\.|^error\."
COLUMNS = "trace_ids, workflow, agents, version_agents, versions"


def sample_traits(
    chosen: IncidentRows, began_at: datetime, last_seen_at: datetime, from_feedback: bool
) -> tuple[list[set[Trait]], list[set[Trait]]]:
    """Half of the good runs are from before it began: after a full roll-out, the others have the new version too."""
    members = f"SELECT run_started_at, key FROM {chosen.rows}"
    clean = f"""SELECT run_started_at, key FROM {chosen.peers} AND verdict = 'clean' AND outcome != 'bad'
        AND (run_started_at, key) NOT IN ({members})"""
    between = "AND run_started_at >= {%s:DateTime64(6)} AND run_started_at < {%s:DateTime64(6)} ORDER BY %s"
    # Good runs from during the incident are drawn evenly, since the latest ones would all follow a roll-out.
    halves = (("since", "began", "run_started_at DESC"), ("began", "until", "cityHash64(key)"))
    times = {"since": began_at - LOOK_BACK, "began": began_at, "until": last_seen_at + LOOK_AHEAD}
    parameters = chosen.parameters | {name: ticks(time) for name, time in times.items()}
    # Scattered faults from long before would differ from the good runs in everything that has changed since.
    current = f"{members} WHERE started_at >= {{began:DateTime64(6)}}"
    bad = _runs(f"{current} ORDER BY run_started_at DESC LIMIT {SAMPLE_RUNS}", parameters)
    # If feedback mostly comes on a conversation's last run, compare with last runs, which differ from the rest.
    if from_feedback and _share_at_an_end(chosen, parameters) >= MOSTLY:
        clean += f" AND (run_started_at, key) IN ({_last_runs()})"
    good = [run for half in halves for run in _runs(f"{clean} {between % half} LIMIT {SAMPLE_RUNS // 2}", parameters)]
    attributes = _attributes(chosen, [trace_id for run in (*bad, *good) for trace_id in run[0]])
    return [_traits(run, attributes) for run in bad], [_traits(run, attributes) for run in good]


def _last_runs(*conditions: str) -> str:
    runs = of_project("runs FINAL", "conversation_id != ''", "run_started_at >= {since:DateTime64(6)}", *conditions)
    return f"SELECT max(run_started_at), argMax(key, run_started_at) FROM {runs} GROUP BY environment, conversation_id"


def _share_at_an_end(chosen: IncidentRows, parameters: dict[str, Any]) -> float:
    last = _last_runs(f"conversation_id IN (SELECT conversation_id FROM {chosen.rows})")
    share: float = clickhouse().value(
        f"""SELECT countIf((run_started_at, key) IN ({last})) / greatest(count(), 1) FROM {chosen.rows}
        WHERE started_at >= {{began:DateTime64(6)}}""",
        parameters,
    )
    return share


def _runs(keys: str, parameters: dict[str, Any]) -> Sequence[Sequence[Any]]:
    runs = of_project("runs FINAL", f"(run_started_at, key) IN ({keys})")
    return clickhouse().rows(f"SELECT {COLUMNS} FROM {runs}", parameters)


def _attributes(chosen: IncidentRows, trace_ids: list[str]) -> dict[str, list[tuple[str, str]]]:
    rows = clickhouse().rows(
        f"""SELECT trace_id, groupUniqArrayArray(500)(arrayFilter(
            pair -> length(pair.2) <= {MAX_VALUE_BYTES} AND pair.2 != '{PLACEHOLDER}'
                AND NOT match(pair.1, {{symptoms:String}}),
            arrayConcat(JSONExtractKeysAndValuesRaw(attributes), JSONExtractKeysAndValuesRaw(CAST(resource, 'String')))
        )) FROM {of_project("records")} AND event_id = '' AND (minute, trace_id) IN (
            SELECT minute, trace_id FROM {of_project("trace_index")}
            AND key IN {{ids:Array(String)}} AND relation = 'self'
        ) GROUP BY trace_id""",
        chosen.parameters | {"ids": trace_ids, "symptoms": SYMPTOMS},
    )
    return {row[0]: row[1] for row in rows}


def _traits(run: Sequence[Any], attributes: dict[str, list[tuple[str, str]]]) -> set[Trait]:
    trace_ids, workflow, agents, holders, versions = run
    pairs = [(holder, *version.split("=", 1)) for holder, version in zip(holders, versions, strict=True)]
    return {
        *(Trait(False, f"{holder}'s {name.replace('_', ' ')}", value) for holder, name, value in pairs),
        *(Trait(True, "agent", agent) for agent in agents),
        Trait(False, "workflow", workflow),
        *(
            Trait(True, key, from_json(raw) if raw.startswith('"') else raw)
            for trace_id in trace_ids
            for key, raw in attributes.get(trace_id, ())
        ),
    }
