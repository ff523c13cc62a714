"""The editor: write or draft a contract, try it on past turns, and save it."""

from typing import Any

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from attribution.analysis.contracts.contract import Contract
from attribution.analysis.contracts.problems import ContractError, Problem
from attribution.analysis.contracts.reading import read_contracts
from attribution.analysis.contracts.source import write_yaml
from attribution.contracts import drafts, queries, registry, removal
from attribution.contracts.backtests import backtest
from attribution.contracts.books import contract_book
from attribution.contracts.samples import sample_turns
from attribution.projects import audit
from attribution.projects.models import Role
from attribution.projects.pages import ProjectRequest, project_page
from attribution.web import links

BLANK = """\
id: my-contract
version: 1
worker: my_agent  # As it is named in the traces
owner: my-team
objective: 0.99  # The share of turns that must comply
intent_stack:
  - {layer: business, value: Why this work matters}
  - {layer: task, value: What one turn must do}
  - {layer: method, value: How it should do it}
  - {layer: constraint, value: Answer in time, type: latency_budget, value_ms: 30000}
obligation:
  schema:  # JSON Schema of the answer
    type: object
    required: [answer]
evidence:
  - tool: my_tool  # Must succeed in the same turn
remedy:
  - action: escalate
"""


@project_page(post_role=Role.ADMIN)
def edit(request: ProjectRequest) -> HttpResponse:
    """Starts from nothing, or from the latest version of `contract`."""
    if request.method == "POST":
        return _save(request)
    versions = contract_book(request.project.id).versions(request.GET.get("contract", ""))
    text = write_yaml(versions[0].successor().document()) if versions else BLANK
    return render(request, "contracts/edit.html", {"text": text, "based_on": next(iter(versions), None)})


@project_page(post_role=Role.ADMIN)
@require_POST
def remove(request: ProjectRequest) -> HttpResponse:
    contract_id = request.GET.get("contract", "")
    if not contract_book(request.project.id).versions(contract_id):
        raise Http404("No contract with this id is registered.")
    take_out, done = (removal.delete, "deleted") if "delete" in request.POST else (removal.retire, "retired")
    take_out(request.project, contract_id)
    audit.record(request, f"{done} contract", contract_id)
    messages.success(request, f"{contract_id} is {done}.")
    return redirect(links.project_url(request, "contracts:list"))


@project_page()
def draft(request: ProjectRequest) -> HttpResponse:
    """Reading the turns takes a moment, so the page comes first and fetches its content."""
    worker = request.GET.get("worker", "")
    if not worker or "HX-Request" not in request.headers:
        workers = [] if worker else queries.worker_names(request.project.id)
        return render(request, "contracts/draft.html", {"worker": worker, "workers": workers})
    try:
        drafted = drafts.draft(request.project.id, worker, links.environment(request))
    except drafts.NoTurnsError as error:
        return render(request, "contracts/no_turns.html", {"reason": error})
    return drafted_page(request, drafted)


def drafted_page(request: ProjectRequest, drafted: drafts.Draft) -> HttpResponse:
    context = {"text": drafted.yaml, "backtest": drafted.backtest} | _review(request, drafted.contract)
    return render(request, "contracts/drafted.html", context)


@project_page()
@require_POST
def try_out(request: ProjectRequest) -> HttpResponse:
    """Problems as the user types, and a back-test when asked."""
    try:
        contract = _typed_contract(request)
    except ContractError as error:
        return render(request, "contracts/trial.html", {"problems": error.problems})
    context = _review(request, contract)
    if "backtest" in request.POST:
        sample = sample_turns(request.project.id, contract.worker, links.environment(request))
        context["backtest"] = backtest(contract, sample)
    return render(request, "contracts/trial.html", context)


def _save(request: ProjectRequest) -> HttpResponse:
    backfill = "backfill" in request.POST
    try:
        [saved] = registry.register(request.project, [_typed_contract(request)], request.user.get_username(), backfill)
    except (ContractError, registry.VersionConflictError) as error:
        problems = error.problems if isinstance(error, ContractError) else [Problem(str(error), "version")]
        return render(request, "contracts/edit.html", {"text": request.POST.get("text", ""), "problems": problems})
    audit.record(request, f"{saved.result} contract", saved.row, backfill=backfill)
    messages.success(request, f"Saved {saved.row}.")
    return redirect(links.project_url(request, "contracts:detail", saved.row.contract_id, version=saved.row.version))


def _typed_contract(request: ProjectRequest) -> Contract:
    contract, *others = read_contracts(request.POST.get("text", ""))
    if others:
        raise ContractError([Problem("The editor takes one contract. For several, use backtrail contracts apply.")])
    return contract


def _review(request: ProjectRequest, contract: Contract) -> dict[str, Any]:
    conflict = registry.conflict_with_registered(request.project.id, contract)
    return {
        "contract": contract,
        "problems": [Problem(conflict, "version")] if conflict else [],
        "changes": registry.changes_from_previous(request.project.id, contract),
    }
