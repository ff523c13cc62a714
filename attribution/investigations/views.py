from collections import Counter
from datetime import timedelta

from django.conf import settings
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Sum
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from attribution.analysis.investigation.dialogue import ModelError
from attribution.analysis.model import Message
from attribution.investigations import budget
from attribution.investigations.case_files import case_file_of
from attribution.investigations.forms import InvestigatorForm
from attribution.investigations.models import OPEN_STATES, State, Trigger
from attribution.investigations.project_model import ask_model, endpoint_of, investigator_of
from attribution.investigations.queueing import request_investigation, try_again_now
from attribution.projects import audit
from attribution.projects.models import Project, Role
from attribution.projects.pages import ProjectRequest, project_page
from attribution.runs.queries.figures import reviews_by_author
from attribution.runs.views.run import analysis_or_404
from attribution.web import charts, links
from attribution.web.timerange import TimeRange

SPEND_DAYS = 30
ROWS_A_PAGE = 25


@project_page()
def overview(request: ProjectRequest) -> HttpResponse:
    project, investigator = request.project, investigator_of(request.project)
    spent = budget.spent_today(project.id)
    since = timezone.now() - timedelta(days=SPEND_DAYS)
    done = project.investigations.filter(state=State.DONE, ended_at__gte=since)
    reviews = reviews_by_author(project.id, TimeRange(since, timezone.now()))
    context = {
        "endpoint": endpoint_of(project),
        "investigator": investigator,
        "spent": spent,
        "spent_share": min(spent / investigator.daily_tokens, 1) if investigator.daily_tokens else 1,
        "waiting": project.investigations.filter(state__in=OPEN_STATES).count(),
        "done": done.count(),
        "flagged": done.filter(likely_findings__gt=0).count(),
        "cost": project.model_spend.filter(day__gt=since).aggregate(cost=Sum("cost"))["cost"],
        "reviews": [(author, right, total, right / total) for author, (right, total) in reviews.items()],
        "spend_chart": _spend_chart(project),
        "page": Paginator(project.investigations.defer("replies"), ROWS_A_PAGE).get_page(request.GET.get("page")),
    }
    return render(request, "investigations/overview.html", context)


def _spend_chart(project: Project) -> charts.Figure | None:
    today = timezone.now().date()
    days = [today - timedelta(days=back) for back in reversed(range(SPEND_DAYS))]
    tokens: dict[str, Counter[object]] = {}
    for spend in project.model_spend.filter(day__gte=days[0]).order_by("purpose"):
        tokens.setdefault(spend.purpose, Counter())[spend.day] += spend.input_tokens + spend.output_tokens
    bars = [
        charts.bars(purpose.capitalize(), map(str, days), [by_day[day] for day in days], charts.series_color(index))
        for index, (purpose, by_day) in enumerate(tokens.items())
    ]
    return charts.figure("Tokens a day", bars, barmode="stack", showlegend=True) if bars else None


@project_page(Role.ADMIN)
def set_up(request: ProjectRequest) -> HttpResponse:
    form = InvestigatorForm(request.POST or None, instance=investigator_of(request.project))
    if not form.is_valid():
        context = {"form": form, "operators": settings.MODEL_ENDPOINT}
        return render(request, "investigations/settings.html", context)
    investigator = form.save()
    try_again_now(request.project)
    endpoint = endpoint_of(request.project)
    limits = {"daily_tokens": investigator.daily_tokens, "sample_percent": investigator.sample_percent}
    audit.record(
        request, "set up the investigator", f"{endpoint.model} at {endpoint.host}" if endpoint else "off", **limits
    )
    messages.success(request, "Saved.")
    if "test" in request.POST:
        try:
            ask_model(request.project, [Message("user", "Reply with the word ready.")], "test")
            messages.success(request, "The model answered.")
        except ModelError as error:
            messages.error(request, str(error))
    return redirect(request.path)


@project_page(Role.RESPONDER)
@require_POST
def start(request: ProjectRequest, trace_id: str) -> HttpResponse:
    run = analysis_or_404(request, trace_id).run
    try:
        if not request_investigation(request.project, run.run_id, Trigger.REQUEST).is_open:
            messages.info(request, "Nothing has changed since the model read this run, so it was not asked again.")
        audit.record(request, "asked for an investigation", run.run_id)
    except ModelError as error:
        messages.error(request, str(error))
    return redirect(links.project_url(request, "runs:detail", run.run_id))


@project_page()
def progress(request: ProjectRequest, investigation_id: int) -> HttpResponse:
    """Once it has ended, the whole page is loaded again, since its findings change the chain."""
    investigation = request.project.investigations.filter(pk=investigation_id, state__in=OPEN_STATES).first()
    if not investigation:
        return HttpResponse(headers={"HX-Refresh": "true"})
    return render(request, "investigations/progress.html", {"investigation": investigation})


@project_page()
def case_file(request: ProjectRequest, trace_id: str) -> HttpResponse:
    text = case_file_of(request.project, analysis_or_404(request, trace_id)).text
    return HttpResponse(text, content_type="text/plain; charset=utf-8")
