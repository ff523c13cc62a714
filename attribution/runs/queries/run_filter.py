"""Selects the runs for a list, a chart or an export."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self

from attribution.runs.queries.content import traces_with_label, traces_with_text
from attribution.runs.queries.dimensions import ATTRIBUTE, in_group
from attribution.runs.queries.ids import traces_with_id
from attribution.runs.queries.row_filter import RowFilter, in_period
from attribution.sources.masking import masker, stored_forms
from attribution.web.timerange import TimeRange

# Works on `runs` and `turns`. Failed calls are assumed to be free.
UNPRICED = "(cost IS NULL AND (input_tokens + output_tokens > 0 OR uncounted))"
_VIOLATION = """arrayExists((broken, kind) -> {contract:String} IN ('', broken)
    AND {violation:String} IN ('any', kind), violated_contracts, violation_types)"""
_IS_VERSION = "(pair = {version:String} OR endsWith(pair, concat('=', {version:String})))"
_VERSION = f"""if({{worker:String}} = '', arrayExists(pair -> {_IS_VERSION}, versions),
    arrayExists((holder, pair) -> holder = {{worker:String}} AND {_IS_VERSION}, version_agents, versions))"""
TRAITS = {
    "errors": "error_count > 0",
    "human": "handed_to_human",
    "success": "outcome = 'good'",
    "unknown": "outcome = ''",
    "unpriced": UNPRICED,
}


@dataclass(frozen=True, kw_only=True)
class RunFilter(RowFilter):
    q: str = ""  # Words and "phrases".
    attribute: str = ""  # key=value, or a key alone.
    no_workflow: Annotated[str, "workflow = ''"] = ""  # An empty `workflow` means all.
    worker: Annotated[str, "has(agents, {worker:String})"] = ""
    verdict: Annotated[str, "verdict = {verdict:String}"] = ""
    outcome: Annotated[str, "outcome = {outcome:String}"] = ""
    root: Annotated[str, "root_agent = {root:String}"] = ""
    conversation: Annotated[str, "conversation_id IN {conversation:Array(String)}"] = ""
    user: Annotated[str, "user_id IN {user:Array(String)}"] = ""
    contract: Annotated[str, "has(contracts, {contract:String})"] = ""
    violation: Annotated[str, _VIOLATION] = ""  # A type or "any"; of `contract`, when that is given.
    version: Annotated[str, _VERSION] = ""  # dimension=value, or a value alone; of `worker`, when that is given.
    flag: Annotated[str, "arrayExists(kind -> {flag:String} IN ('any', kind), flags)"] = ""
    has: str = ""  # One of TRAITS.
    group: str = ""  # dimension=value, as Explore groups runs. With no value, the runs that have none.

    @classmethod
    def from_query(cls, project_id: int, during: TimeRange, query: Mapping[str, Any]) -> Self:
        """People type these, so spaces around a value are dropped."""
        return super().from_query(project_id, during, {name: query.get(name, "").strip() for name in cls.names()})

    @property
    def reads_content(self) -> bool:
        return bool(self.q or self.attribute) or self.group.startswith(ATTRIBUTE)

    def conditions(self) -> tuple[list[str], dict[str, Any]]:
        conditions, parameters = super().conditions()
        for name in ("user", "conversation"):
            parameters[name] = stored_forms(self.project_id, parameters[name])
        conditions += [TRAITS.get(self.has, "false")] if self.has else []
        minutes = f"SELECT arrayJoin(minutes) AS minute FROM {in_period('runs', *conditions)}"
        when = f"minute IN ({minutes})"
        if self.q:
            searches = parameters["searches"] = stored_forms(self.project_id, self.q)
            found = traces_with_text(searches, parameters, minutes), traces_with_id(self.q, parameters, when)
            # A user may be named only on the resource, which the text index does not cover.
            conditions.append(f"({_has_trace_of(found)} OR user_id IN {{searches:Array(String)}})")
        if self.attribute:
            key, sign, value = map(str.strip, self.attribute.partition("="))
            pairs = sorted({key + sign + text for text in (value, masker(self.project_id).text(value))})
            conditions.append(_has_trace_of(traces_with_label(pair, parameters, when) for pair in pairs))
        if self.group:
            conditions.append(in_group(self.group, parameters, when))
        return conditions, parameters


def _has_trace_of(selections: Iterable[str | None]) -> str:
    found = " UNION ALL ".join(f"SELECT xxh3(trace_id) FROM ({traces})" for traces in selections if traces)
    return f"arrayExists(trace -> trace IN ({found}), trace_keys)"
