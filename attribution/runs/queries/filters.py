"""Which runs a list, a chart or an export is about."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from typing import Any

from attribution.runs.queries.content import traces_with_label, traces_with_text
from attribution.runs.queries.dimensions import ATTRIBUTE, in_group
from attribution.runs.queries.ids import traces_with_id
from attribution.sources.masking import masker, stored_forms
from attribution.trace_store import of_project
from attribution.web.timerange import TimeRange
from ingest.times import EPOCH

MAX_VALUE_LENGTH = 1000
# For runs and for turns. A call that failed is taken to have cost nothing.
UNPRICED = "(cost IS NULL AND (input_tokens + output_tokens > 0 OR llm_calls > error_count))"
CONDITIONS = {
    "env": "environment = {env:String}",
    "workflow": "workflow = {workflow:String}",
    "no_workflow": "workflow = ''",
    "agent": "has(agents, {agent:String})",
    "verdict": "verdict = {verdict:String}",
    "outcome": "outcome = {outcome:String}",
    "root": "root_agent = {root:String}",
    "conversation": "conversation_id IN {conversation:Array(String)}",
    "user": "user_id IN {user:Array(String)}",
    "contract": "has(contracts, {contract:String})",
    "violation": """arrayExists((broken, kind) -> {contract:String} IN ('', broken)
        AND {violation:String} IN ('any', kind), violated_contracts, violation_types)""",
    "version": """arrayExists((holder, pair) -> {agent:String} IN ('', holder)
        AND (pair = {version:String} OR endsWith(pair, concat('=', {version:String}))), version_agents, versions)""",
    "flag": "arrayExists(kind -> {flag:String} IN ('any', kind), flags)",
}
TRAITS = {
    "errors": "error_count > 0",
    "human": "handed_to_human",
    "success": "outcome = 'good'",
    "unknown": "outcome = ''",
    "unpriced": UNPRICED,
}


@dataclass(frozen=True, slots=True)
class RunFilter:
    """The text fields are named as in a URL, and are ignored when empty."""

    project_id: int
    during: TimeRange
    q: str = ""  # Words and "phrases".
    attribute: str = ""  # key=value, or a key alone.
    env: str = ""
    workflow: str = ""
    no_workflow: str = ""  # An empty `workflow` means all; this picks the runs that name none.
    agent: str = ""
    verdict: str = ""
    outcome: str = ""
    root: str = ""  # The agent that the run is attributed to.
    conversation: str = ""
    user: str = ""
    contract: str = ""
    violation: str = ""  # A type or "any"; of `contract`, when that is given.
    version: str = ""  # dimension=value, or a value alone; of `agent`, when that is given.
    flag: str = ""  # A kind or "any".
    has: str = ""  # One of TRAITS.
    group: str = ""  # dimension=value, as Explore groups runs. With no value, the runs that have none.

    @classmethod
    def from_query(cls, project_id: int, during: TimeRange, query: Mapping[str, Any]) -> "RunFilter":
        return cls(
            project_id, during, **{name: query.get(name, "").strip()[:MAX_VALUE_LENGTH] for name in FILTER_NAMES}
        )

    @property
    def chosen(self) -> dict[str, str]:
        return {name: value for name in FILTER_NAMES if (value := getattr(self, name))}

    @property
    def reads_content(self) -> bool:
        return bool(self.q or self.attribute) or self.group.startswith(ATTRIBUTE)

    def rows(self) -> tuple[str, dict[str, Any]]:
        """`runs FINAL WHERE ...` and its parameters."""
        parameters = during_parameters(self.project_id, self.during)
        parameters |= {name: getattr(self, name) for name in CONDITIONS}
        for name in ("user", "conversation"):
            parameters[name] = stored_forms(self.project_id, parameters[name])
        conditions = [condition for name, condition in CONDITIONS.items() if getattr(self, name)]
        conditions += [TRAITS.get(self.has, "false")] if self.has else []
        minutes = f"minute IN (SELECT arrayJoin(minutes) FROM {in_period('runs', *conditions)})"
        if self.q:
            searches = parameters["searches"] = stored_forms(self.project_id, self.q)
            found = traces_with_text(searches, parameters, minutes), traces_with_id(self.q, parameters, minutes)
            # A user may be named only on the resource, which the text index does not cover.
            conditions.append(f"({_has_trace_of(found)} OR user_id IN {{searches:Array(String)}})")
        if self.attribute:
            key, sign, value = self.attribute.partition("=")
            pairs = sorted({self.attribute, key + sign + masker(self.project_id).text(value.strip())})
            conditions.append(_has_trace_of(traces_with_label(pair, parameters, minutes) for pair in pairs))
        if self.group:
            conditions.append(in_group(self.group, parameters, minutes))
        return in_period("runs FINAL", *conditions), parameters


def _has_trace_of(selections: Iterable[str | None]) -> str:
    found = " UNION ALL ".join(f"SELECT xxh3(trace_id) FROM ({traces})" for traces in selections if traces)
    return f"arrayExists(trace -> trace IN ({found}), trace_keys)"


FILTER_NAMES = tuple(field.name for field in fields(RunFilter) if field.default == "")


def in_period(source: str, *conditions: str, time: str = "run_started_at") -> str:
    """As `of_project`, for the rows of a period. `during_parameters` fills both."""
    return of_project(source, f"{time} >= {{since:DateTime64(9)}} AND {time} < {{until:DateTime64(9)}}", *conditions)


def equal_to(columns: Iterable[str]) -> list[str]:
    """The conditions that each column equals the parameter of its name."""
    return [f"{column} = {{{column}:String}}" for column in columns]


def during_parameters(project_id: int, during: TimeRange) -> dict[str, Any]:
    return {"project": project_id, "since": ticks(during.start), "until": ticks(during.end)}


def ticks(moment: datetime) -> str:
    """A DateTime64 parameter. A bare integer would be read as seconds, and a datetime would lose its fraction."""
    seconds, micros = divmod(max(moment - EPOCH, timedelta()) // timedelta(microseconds=1), 10**6)
    return f"{seconds:010}.{micros:06}"
