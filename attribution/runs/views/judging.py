"""The forms with which a responder judges a run's result and reviews its root."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from attribution.analysis.chain.turns import place_of
from attribution.projects import audit
from attribution.projects.models import Role
from attribution.projects.pages import ProjectRequest, project_page
from attribution.runs.forms import OutcomeForm, ReviewForm
from attribution.runs.judgements import record_outcome, record_review, withdraw
from attribution.runs.views.run import analysis_or_404
from attribution.web import links


@project_page(Role.RESPONDER)
@require_POST
def outcome(request: ProjectRequest, trace_id: str) -> HttpResponse:
    run = analysis_or_404(request, trace_id).run
    form = OutcomeForm(request.POST)
    if form.is_valid():
        record_outcome(request.project, run.run_id, source=request.user.get_username(), **form.cleaned_data)
        audit.record(request, f"marked run {form.cleaned_data['verdict']}", run.run_id)
    else:
        messages.error(request, "The outcome was not saved: choose good or bad, and keep the note short.")
    return redirect(links.project_url(request, "runs:detail", run.run_id))


@project_page(Role.RESPONDER)
@require_POST
def review(request: ProjectRequest, trace_id: str) -> HttpResponse:
    analysis = analysis_or_404(request, trace_id)
    form = ReviewForm(request.POST)
    if form.is_valid() and (place := place_of(analysis.run, form.cleaned_data["turn"])):
        root, step = place
        record_review(request.project, analysis, root, request.user.get_username(), form.cleaned_data["note"], step)
        audit.record(request, "reviewed root", analysis.run.run_id, turn=root.span.span_id)
    else:
        messages.error(
            request, "The root was not saved: choose a turn or step of this conversation, and keep the note short."
        )
    return redirect(links.project_url(request, "runs:detail", analysis.run.run_id))


@project_page(Role.RESPONDER)
@require_POST
def undo(request: ProjectRequest, trace_id: str) -> HttpResponse:
    analysis = analysis_or_404(request, trace_id)
    if withdraw(request.project, analysis, request.POST.get("event", ""), request.user.get_username()):
        audit.record(request, "took back a judgement of run", analysis.run.run_id)
    else:
        messages.error(request, "Nothing was taken back: that judgement is no longer the latest.")
    return redirect(links.project_url(request, "runs:detail", analysis.run.run_id))
