from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from attribution.contract_tests.case_from_turn import UntestableError
from attribution.contract_tests.cases import cases_for
from attribution.contract_tests.drafts import Draft, draft_for, draft_of
from attribution.contract_tests.forms import CaseForm
from attribution.contract_tests.models import SavedCase
from attribution.contract_tests.suites.regression_sets import written_set
from attribution.contract_tests.suites.results import Status, Suite, tally
from attribution.projects import audit
from attribution.projects.models import Role
from attribution.projects.pages import ProjectRequest, project_page
from attribution.web.links import project_url
from ingest.ids import TRACE_ID_BYTES, typed_id

SHOWN_RESULTS = 200


@project_page()
def report(request: ProjectRequest, report_id: UUID) -> HttpResponse:
    stored = get_object_or_404(request.project.test_reports, report_id=report_id)
    found, suites = stored.report, []
    for suite in Suite:
        results = sorted(found.of_suite(suite), key=lambda result: list(Status).index(result.status))
        suites.append((suite, stored.statuses[suite], tally(results), results[:SHOWN_RESULTS]))
    context = {
        "stored": stored,
        "report": found,
        "suites": suites,
        "history": request.project.test_reports.filter(contract_id=stored.contract_id).defer("document"),
    }
    return render(request, "contract_tests/report.html", context)


@project_page(Role.RESPONDER)
def new(request: ProjectRequest, incident_id: int) -> HttpResponse:
    incident = get_object_or_404(request.project.incidents, pk=incident_id)
    run_id = typed_id(request.GET.get("run", ""), TRACE_ID_BYTES) or ""
    try:
        draft = draft_for(incident, run_id, request.GET.get("turn", ""))
    except UntestableError as refusal:
        messages.error(request, str(refusal))
        return redirect(project_url(request, "incidents:detail", incident_id))
    return _editor(request, draft)


@project_page(post_role=Role.RESPONDER)
def edit(request: ProjectRequest, case_id: int) -> HttpResponse:
    return _editor(request, draft_of(get_object_or_404(request.project.test_cases, pk=case_id)))


def _editor(request: ProjectRequest, draft: Draft) -> HttpResponse:
    form, despite = CaseForm(draft.case, request.POST or None), "despite_good_run" in request.POST
    if form.is_valid():
        draft = draft.edited(**form.changes)
        if "try" not in request.POST and not draft.objection(despite):
            saved = draft.save(despite)
            audit.record(request, "saved test case", saved)
            messages.success(request, f"The test case for {saved.worker} is saved.")
            return _back(request, saved)
    context = {"draft": draft, "row": draft.row, "case": draft.case, "form": form, "objection": draft.objection()}
    return render(request, "contract_tests/case.html", context)


@project_page()
def export(request: ProjectRequest) -> HttpResponse:
    worker = request.GET.get("worker")
    found = cases_for(request.project, worker) if worker else request.project.test_cases.all()
    headers = {"Content-Disposition": 'attachment; filename="regressions.jsonl"'}
    return HttpResponse(written_set(saved.replay for saved in found), "application/jsonl", headers=headers)


@project_page(Role.RESPONDER)
@require_POST
def remove(request: ProjectRequest, case_id: int) -> HttpResponse:
    saved = get_object_or_404(request.project.test_cases, pk=case_id)
    audit.record(request, "removed test case", saved)
    saved.delete()
    messages.success(request, "The test case was removed.")
    return _back(request, saved)


def _back(request: ProjectRequest, saved: SavedCase) -> HttpResponse:
    if saved.incident_id:
        return redirect(project_url(request, "incidents:detail", saved.incident_id))
    return redirect(project_url(request, "health:worker", worker=saved.worker))
