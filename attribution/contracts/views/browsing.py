import time

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone

from attribution.analysis.contracts.changes import changes
from attribution.analysis.contracts.source import write_yaml
from attribution.contracts import backfills, queries, registry
from attribution.contracts.books import contract_book, current_or_last
from attribution.contracts.models import ContractVersion
from attribution.projects import audit
from attribution.projects.models import Role
from attribution.projects.pages import ProjectRequest, project_page
from attribution.web import links
from attribution.web.timerange import TimeRange
from ingest.times import EPOCH

MOST_UNCOVERED = 30
PAGE_SIZE = 100


@project_page()
def contract_list(request: ProjectRequest) -> HttpResponse:
    book = contract_book(request.project.id)
    uncovered = [name for name in queries.worker_names(request.project.id) if not book.covers(name)]
    context = {
        "page": Paginator([*book.current(time.time_ns()).values()], PAGE_SIZE).get_page(request.GET.get("page")),
        "retired": book.retired().values(),
        "uncovered": uncovered[:MOST_UNCOVERED],
    }
    return render(request, "contracts/list.html", context)


@project_page()
def detail(request: ProjectRequest, contract_id: str) -> HttpResponse:
    context = {"contract_id": contract_id, "time_range": TimeRange.from_request(request)}
    current = current_or_last(request.project.id, contract_id)
    if current is None:
        if (worker := queries.reported_worker(request.project.id, contract_id)) is None:
            raise Http404("No contract with this id is registered, and none was reported.")
        return render(request, "contracts/unregistered.html", context | {"worker": worker})
    rows = {str(row.version): row for row in request.project.contract_versions.filter(contract_id=contract_id)}
    row = rows.get(request.GET.get("version") or str(current.version))
    if row is None:
        raise Http404("This contract has no such version.")
    previous = next((other for other in rows.values() if other.version < row.version), None)
    against = rows.get(request.GET.get("against", ""), previous)
    contract = row.contract
    context |= {
        "contract": contract,
        "row": row,
        "rows": rows.values(),
        "current": current,
        "retired_at": rows[str(current.version)].retired_at,
        "against": against,
        "changes": changes(against.contract, contract) if against else [],
        "yaml": write_yaml(contract.document()),
        "progress": backfills.progress(row),
        "dawn": EPOCH,
        "now": timezone.now(),
    }
    return render(request, "contracts/detail.html", context)


@project_page(post_role=Role.ADMIN)
def backfill(request: ProjectRequest) -> HttpResponse:
    """A POST starts a version's backfill, and a GET gives its progress."""
    row = _version(request)
    if request.method == "POST":
        registry.register(request.project, [row.contract], backfill=True)
        audit.record(request, "backfilled contract", row)
        messages.success(request, f"{row} now judges the turns already stored too.")
        return redirect(links.project_url(request, "contracts:detail", row.contract_id, version=row.version))
    if progress := backfills.progress(row):
        return render(request, "contracts/backfill.html", {"row": row, "progress": progress})
    return HttpResponse(headers={"HX-Refresh": "true"})


def _version(request: ProjectRequest) -> ContractVersion:
    rows = request.project.contract_versions.filter(contract_id=request.GET.get("contract", ""))
    if row := next((row for row in rows if str(row.version) == request.GET.get("version")), None):
        return row
    raise Http404("There is no such version.")
