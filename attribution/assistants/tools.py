"""The tools. Each does what an address of the API does, in a form that suits a model's context."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from typing import Any, cast

from django.core.exceptions import ValidationError
from django.http import Http404
from django.utils import timezone
from rest_framework import exceptions, serializers
from rest_framework.request import Request
from rest_framework.schemas.openapi import AutoSchema

from attribution.analysis.contracts.problems import ContractError
from attribution.analysis.contracts.reading import read_contracts
from attribution.analysis.documents import chain_document
from attribution.analysis.excerpts import excerpt
from attribution.analysis.findings import Analysis
from attribution.analysis.investigation.records import RefusedFindingError
from attribution.api import errors
from attribution.api.json import JSONRenderer
from attribution.assistants import arguments
from attribution.contracts.api import BacktestView, backtest_one
from attribution.incidents.documents import detail_document, incident_document, run_document
from attribution.incidents.inbox import by_impact
from attribution.incidents.queries.incident_rows import IncidentRows
from attribution.incidents.queries.runs import affected_runs
from attribution.investigations import case_files
from attribution.investigations.api import FindingsView
from attribution.lineage.documents import explanation_document
from attribution.lineage.explanations import explain_root
from attribution.projects import audit
from attribution.projects.models import ApiKey, Project, Scope
from attribution.runs.api.inputs import RunQuery, analysis_or_404
from attribution.runs.queries.lists import list_runs

# Assistants cut or refuse a result of more than about 25,000 tokens.
PART_CHARS = 50_000
RESULT_CHARS = 4_000


class RefusedCallError(Exception):
    """Its text tells the assistant what to change."""


@dataclass(frozen=True)
class Call:
    request: Request
    project: Project
    given: dict[str, Any]

    @cached_property
    def analysis(self) -> Analysis:
        return analysis_or_404(self.project, self.given["trace_id"])


@dataclass(frozen=True)
class Tool:
    function: Callable[[Call], Any]
    takes: type[serializers.Serializer[None]]
    scope: Scope | str
    writes: bool

    @property
    def description(self) -> str:
        needs = "" if self.scope == Scope.READ else f"\nNeeds a key with the {self.scope} scope."
        return f"{inspect.getdoc(self.function)}{needs}"

    @cached_property
    def input_schema(self) -> dict[str, Any]:
        schema = dict(AutoSchema().map_serializer(self.takes()))
        for described in schema["properties"].values():
            described.pop("nullable", None)  # OpenAPI's word, which JSON Schema lacks.
        return schema | {"additionalProperties": False}

    def call(self, request: Request, sent: dict[str, Any]) -> str:
        key = cast(ApiKey, request.auth)
        if not key.allows(self.scope):
            raise RefusedCallError(f"This needs a key with the {self.scope} scope, not {key.scope}.")
        # A mistyped filter would otherwise give everything, as if it had matched.
        if unknown := sent.keys() - (known := self.input_schema["properties"]).keys():
            raise RefusedCallError(f"There is no argument {excerpt(min(unknown))}. It takes {', '.join(known)}.")
        # Some models send null for whatever they leave out.
        stated = {name: value for name, value in sent.items() if value is not None}
        try:
            found = self.function(Call(request, key.project, errors.validated(self.takes(data=stated))))
        except (exceptions.APIException, ValidationError, Http404) as error:
            response = errors.respond(error, {})
            raise RefusedCallError(response.data["detail"] if response else error) from None
        return found if isinstance(found, str) else JSONRenderer().render(found).decode()


TOOLS: dict[str, Tool] = {}


def tool(
    takes: type[serializers.Serializer[None]], scope: Scope | str = Scope.READ, writes: bool = False
) -> Callable[[Callable[[Call], Any]], Tool]:
    """The function's name and docstring are what the assistant sees."""
    return lambda function: TOOLS.setdefault(function.__name__, Tool(function, takes, scope, writes))


@tool(arguments.IncidentSearch)
def list_incidents(call: Call) -> dict[str, Any]:
    """Lists incidents, with the one that most deserves attention first and resolved ones last.
    An incident is all the runs with the same root cause."""
    filters = {name: value for name, value in call.given.items() if name not in ("limit", "offset")}
    found = by_impact(call.project.incidents.filter(merged_into=None, **filters), timezone.now()).select_related(
        "assignee"
    )
    return _page(call, lambda limit, offset: list(found[offset : offset + limit]), incident_document)


@tool(arguments.OneIncident)
def read_incident(call: Call) -> dict[str, Any]:
    """Gives an incident with its suspect version change, its latest timeline, its typical runs and a page of all."""
    if not (incident := call.project.incidents.filter(pk=call.given["incident_id"]).first()):
        raise RefusedCallError("This project has no such incident.")
    detail = detail_document(incident)
    return {
        **detail,
        "timeline": detail["timeline"][-20:],
        "evidence": [{name: chain.get(name) for name in ("run_id", "conclusion")} for chain in detail["evidence"]],
        "runs": _page(call, partial(affected_runs, IncidentRows.of(incident)), run_document),
    }


@tool(arguments.RunSearch)
def search_runs(call: Call) -> dict[str, Any]:
    """Finds runs, newest first. A run is the work from one request to its result.
    `verdict` is what Backtrail found: attributed (a proven root), undetermined (only leads) or clean (nothing found).
    `outcome` is what a user or an evaluator said. Times are RFC 3339."""
    return _page(call, partial(list_runs, RunQuery(data=call.given).chosen(call.project)), asdict)


@tool(arguments.OneRun)
def read_chain(call: Call) -> dict[str, Any]:
    """Gives a run's verdict, its suspects with quoted evidence, its violations, and what was and was not checked.
    A suspect is a root only if it is `proven`."""
    chain = chain_document(call.analysis)
    return {**chain, "result": chain["result"] and excerpt(chain["result"], RESULT_CHARS)}


@tool(arguments.LongText)
def read_case_file(call: Call) -> str:
    """Gives a run and its conversation so far as one text: instructions, tools, numbered steps and any complaint."""
    return _part(case_files.case_file_of(call.project, call.analysis).text, call.given["part"])


@tool(arguments.OneStep)
def read_step(call: Call) -> str:
    """Gives one step of a case file at greater length. Use it where the case file left text out."""
    case = case_files.case_file_of(call.project, call.analysis)
    return _part(case.in_full(arguments.step_number(case, call.given)), call.given["part"])


@tool(arguments.OneRun)
def read_version_change(call: Call) -> dict[str, Any]:
    """Names the version change that best explains a run's proven root, and the changes that were ruled out."""
    found = explanation_document(explain_root(call.project.id, call.analysis))
    return found | {"explanation": found["explanation"] or "The run has no root that a change could explain."}


@tool(arguments.NewFinding, FindingsView.write_scope, writes=True)
def submit_finding(call: Call) -> dict[str, Any]:
    """Records that a step made the run go wrong, and gives the run's new conclusion. The team sees it as a likely root
    under your name, and it can open an incident. It is refused unless `quote` is copied from that step.
    Your latest finding about a step replaces your earlier one."""
    case = case_files.case_file_of(call.project, call.analysis)
    step = case.steps[arguments.step_number(case, call.given) - 1]
    said = {name: call.given[name] for name in ("quote", "reason", "confidence", "author", "kind")}
    try:
        case_files.submit_finding(call.project, call.analysis, span_id=step.span_id, **said)
    except RefusedFindingError as error:
        raise exceptions.ValidationError({error.field: str(error)}) from None
    audit.record(call.request, "submitted finding", call.analysis.run.run_id, author=said["author"])
    chain = analysis_or_404(call.project, call.given["trace_id"]).chain
    return {"span_id": step.span_id, "verdict": chain.verdict, "conclusion": chain.conclusion}


@tool(arguments.ContractTrial, BacktestView.write_scope)
def try_contract(call: Call) -> Any:
    """Tries a contract on its worker's latest turns, and says which would fail. Nothing is registered. For example:

    id: returns
    version: 1
    worker: support  # an agent's name
    obligation: {schema: {type: object, required: [amount]}}  # JSON Schema for its answer
    evidence: [{tool: get_order}]  # a call that each turn must make
    conduct:  # judged on each call of a tool
      - name: only-pending-orders-are-cancelled
        tool: cancel_order
        given: {order: 'last("get_order", order_id=args.order_id).result'}
        require: order.status == "pending"

    Expressions may use `args`, `request` (the user's message), `calls` (earlier ones, each with `tool`, `args` and
    `result`) and `last(tool, **args)`."""
    try:
        return backtest_one(call.project, read_contracts(call.given["contract"]), call.given["environment"])
    except ContractError as error:
        raise RefusedCallError("\n".join(map(str, error.problems))) from None


def _page(call: Call, rows: Callable[[int, int], Sequence[Any]], document: Callable[[Any], Any]) -> dict[str, Any]:
    limit, offset = call.given["limit"], call.given["offset"]
    found = rows(limit + 1, offset)
    return {"results": [*map(document, found[:limit])], "next_offset": offset + limit if len(found) > limit else None}


def _part(text: str, number: int) -> str:
    """Returns one part of a long text. A line split between parts is indented, so it cannot pass for a heading."""
    parts = []
    while len(text) > PART_CHARS:
        end = text.rfind("\n", PART_CHARS // 2, PART_CHARS)
        parts.append(text[:PART_CHARS] if end < 0 else text[:end])
        text = f"  {text[PART_CHARS:]}" if end < 0 else text[end + 1 :]
    parts.append(text)
    if number > len(parts):
        raise RefusedCallError(f"The last part is {len(parts)}.")
    more = f"\n\nThis is part {number} of {len(parts)}. Call again with part={number + 1}." * (number < len(parts))
    return parts[number - 1] + more
