"""Which turns or violations a figure counts. The list behind a figure reads the same filter, so the two agree."""

from dataclasses import dataclass
from typing import Annotated, Any

from attribution.analysis.contracts.contract import CONDUCT_PREFIX
from attribution.analysis.text.words import name_key, spellings_among
from attribution.runs.queries.row_filter import RowFilter, during_parameters, in_period
from attribution.trace_store import clickhouse

NAMES_OF_AGENTS = {"worker", "dispatcher", "charged"}
BREAKS_CONDUCT = f"arrayExists(name -> startsWith(name, '{CONDUCT_PREFIX}'), fields)"


def of_workers_with(condition: str) -> str:
    """Workers are in the sort key, so finding them first leaves FINAL only their rows to merge."""
    turns = in_period("turns", f"({condition})", time="started_at")
    return f"worker IN (SELECT DISTINCT worker FROM {turns})"


@dataclass(frozen=True, kw_only=True)
class WorkerFilter(RowFilter):
    """What turns and violations share."""

    no_env: Annotated[str, "environment = ''"] = ""  # An empty `env` means all.
    worker: Annotated[str, "worker IN {worker:Array(String)}"] = ""
    dispatcher: Annotated[str, "dispatcher IN {dispatcher:Array(String)}"] = ""
    no_dispatcher: Annotated[str, "dispatcher = ''"] = ""
    any_spelling: str = ""  # Of the names of agents, as a contract binds them. Each may then be several, one a line.

    def conditions(self) -> tuple[list[str], dict[str, Any]]:
        conditions, parameters = super().conditions()
        spelt = {name: self._spellings(parameters[name]) for name in NAMES_OF_AGENTS & parameters.keys()}
        return conditions, parameters | spelt

    def _spellings(self, name: str) -> list[str]:
        if not name or not self.any_spelling:
            return [name]
        # A proxy may spell a worker's name as no turn does.
        stored = clickhouse().rows(
            f"""SELECT DISTINCT worker FROM {in_period("turns", time="started_at")}
            UNION DISTINCT SELECT DISTINCT worker FROM {in_period("violations", time="occurred_at")}""",
            during_parameters(self.project_id, self.during),
        )
        return [name, *spellings_among((other for (other,) in stored), *name.split("\n"))]


def any_of(field: str, workers: list[str]) -> dict[str, str]:
    """The filters under which `field` is any of these agents."""
    if len(workers) == 1:
        return {field: workers[0]}
    # Their other spellings are found anyway, and would only lengthen the address.
    names = {name_key(name): " ".join(name.split()) for name in reversed(workers)}
    return {field: "\n".join(sorted(names.values())), "any_spelling": "1"}


_CHECKED = "JSONHas(checks, {contract:String})"
_RESULT = "has(splitByChar(',', {result:String}), JSONExtractString(checks, {contract:String}))"
_TURN_HAS = """multiIf({has:String} = 'violation', violated, {has:String} = 'failure', failed,
    {has:String} = 'root', is_root, {has:String} = 'retry', retries > 0,
    {has:String} = 'timeout', timeouts > 0, false)"""
_VIOLATION_HAS = """multiIf({has:String} = 'remedy', remedy_worked IS NOT NULL, {has:String} = 'no_turn', span_id = '',
    {has:String} = 'overhead', latency_overhead_ms IS NOT NULL, false)"""


@dataclass(frozen=True, kw_only=True)
class Turns(WorkerFilter):
    TABLE = "turns"

    contract: Annotated[str, f"{_CHECKED} AND {of_workers_with(_CHECKED)}"] = ""
    result: Annotated[str, _RESULT] = ""  # Results under `contract`, with commas between them.
    has: Annotated[str, _TURN_HAS] = ""


@dataclass(frozen=True, kw_only=True)
class Violations(WorkerFilter):
    TABLE = "violations"

    contract: Annotated[str, "contract_id = {contract:String}"] = ""
    involving: Annotated[str, "(worker = {involving:String} OR charged_worker = {involving:String})"] = ""
    charged: Annotated[str, "charged_worker IN {charged:Array(String)}"] = ""
    type: Annotated[str, "violation_type = {type:String}"] = ""
    field: Annotated[str, "has(fields, {field:String})"] = ""
    has: Annotated[str, _VIOLATION_HAS] = ""
    # Tells the two parts whose breach is an obligation_fail apart: conduct, and the obligation.
    part: Annotated[str, f"{BREAKS_CONDUCT} = ({{part:String}} = 'conduct')"] = ""
