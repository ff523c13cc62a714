"""Which turns or violations a figure counts. The list behind a figure reads the same selection, so the two agree."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from attribution.analysis.contracts.contract import CONDUCT_PREFIX
from attribution.analysis.text.words import name_key
from attribution.runs.queries.filters import MAX_VALUE_LENGTH, during_parameters, in_period
from attribution.trace_store import clickhouse
from attribution.web.timerange import TimeRange

NAMES_OF_AGENTS = {"worker", "dispatcher", "charged"}
BREAKS_CONDUCT = f"arrayExists(name -> startsWith(name, '{CONDUCT_PREFIX}'), fields)"


def of_workers_with(condition: str) -> str:
    """Workers are in the sort key, so finding them first leaves FINAL only their rows to merge."""
    turns = in_period("turns", f"({condition})", time="started_at")
    return f"worker IN (SELECT DISTINCT worker FROM {turns})"


@dataclass(frozen=True, slots=True)
class Selection:
    """The text fields are named as in a URL, and are ignored when empty."""

    TABLE: ClassVar[str]
    TIME: ClassVar[str]
    CONDITIONS: ClassVar[dict[str, str]] = {
        "env": "environment = {env:String}",
        "no_env": "environment = ''",
        "worker": "worker IN {worker:Array(String)}",
        "workflow": "workflow = {workflow:String}",
        "dispatcher": "dispatcher IN {dispatcher:Array(String)}",
        "no_dispatcher": "dispatcher = ''",
        "any_spelling": "true",
    }

    project_id: int
    during: TimeRange
    env: str = ""
    worker: str = ""
    workflow: str = ""
    dispatcher: str = ""
    contract: str = ""
    no_env: str = ""  # An empty `env` means all environments; this picks the runs that name none.
    no_dispatcher: str = ""
    any_spelling: str = ""  # Of the names of agents, as a contract binds them.

    @classmethod
    def from_query(cls, project_id: int, during: TimeRange, query: Mapping[str, Any]) -> Self:
        return cls(project_id, during, **{name: query.get(name, "")[:MAX_VALUE_LENGTH] for name in cls.CONDITIONS})

    @property
    def chosen(self) -> dict[str, str]:
        return {name: value for name in self.CONDITIONS if (value := getattr(self, name))}

    def rows(self) -> tuple[str, dict[str, Any]]:
        """`table FINAL WHERE ...` and its parameters."""
        conditions = [self.CONDITIONS[name] for name in self.chosen]
        parameters = {name: getattr(self, name) for name in self.CONDITIONS}
        parameters |= {name: self._spellings(parameters[name]) for name in NAMES_OF_AGENTS & parameters.keys()}
        parameters |= during_parameters(self.project_id, self.during)
        return in_period(f"{self.TABLE} FINAL", *conditions, time=self.TIME), parameters

    def _spellings(self, name: str) -> list[str]:
        if not name or not self.any_spelling:
            return [name]
        # A proxy may spell a worker's name as no turn does.
        stored = clickhouse().rows(
            f"""SELECT DISTINCT worker FROM {in_period("turns", time="started_at")}
            UNION DISTINCT SELECT DISTINCT worker FROM {in_period("violations", time="occurred_at")}""",
            during_parameters(self.project_id, self.during),
        )
        return [name, *(other for (other,) in stored if name_key(other) == name_key(name))]


@dataclass(frozen=True, slots=True)
class Turns(Selection):
    TABLE = "turns"
    TIME = "started_at"
    CONDITIONS = Selection.CONDITIONS | {
        "contract": "JSONHas(checks, {contract:String}) AND " + of_workers_with("JSONHas(checks, {contract:String})"),
        "result": "has(splitByChar(',', {result:String}), JSONExtractString(checks, {contract:String}))",
        "has": """multiIf({has:String} = 'violation', violated, {has:String} = 'failure', failed,
            {has:String} = 'root', is_root, {has:String} = 'retry', retries > 0,
            {has:String} = 'timeout', timeouts > 0, false)""",
    }

    result: str = ""  # Results under `contract`, with commas between them.
    has: str = ""


@dataclass(frozen=True, slots=True)
class Violations(Selection):
    TABLE = "violations"
    TIME = "occurred_at"
    CONDITIONS = Selection.CONDITIONS | {
        "contract": "contract_id = {contract:String}",
        "agent": "(worker = {agent:String} OR charged_worker = {agent:String})",
        "charged": "charged_worker IN {charged:Array(String)}",
        "type": "violation_type = {type:String}",
        "field": "has(fields, {field:String})",
        "has": """multiIf({has:String} = 'remedy', remedy_worked IS NOT NULL, {has:String} = 'no_turn', span_id = '',
            {has:String} = 'overhead', latency_overhead_ms IS NOT NULL, false)""",
        "part": f"{BREAKS_CONDUCT} = ({{part:String}} = 'conduct')",
    }

    agent: str = ""  # Its worker, or the producer that it is charged to.
    charged: str = ""
    type: str = ""
    field: str = ""
    part: str = ""  # Tells the two parts whose breach is an obligation_fail apart: conduct, and the obligation.
    has: str = ""
