from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone

from attribution.coordination import queries
from attribution.coordination.page_labels import STATE_MEANINGS, STATES
from attribution.coordination.waiting import mark_dealt_with
from attribution.projects import audit
from attribution.projects.models import Role
from attribution.projects.pages import ProjectRequest, project_page
from attribution.runs.queries.row_filter import RowFilter
from attribution.web import links
from attribution.web.timerange import ALL_TIME

PAGE_SIZE = 50


@project_page(post_role=Role.RESPONDER)
def waiting(request: ProjectRequest) -> HttpResponse:
    """It has no time range: the tasks that have waited longest are the ones to see."""
    if request.method == "POST":
        return _mark(request)
    scope = RowFilter(request.project.id, ALL_TIME, links.environment(request))
    state, dealt_with = request.GET.get("state", ""), request.GET.get("show") == "dealt"
    counts = queries.wait_counts(scope)
    still_open = {name: tasks for name, dealt, tasks, _ in counts if not dealt}
    total = sum(tasks for name, dealt, tasks, _ in counts if bool(dealt) == dealt_with and state in ("", name))
    page = Paginator(range(total), PAGE_SIZE).get_page(request.GET.get("page"))
    equal = {"state": state} if state else {}
    context = {
        "state": state,
        "dealt_with": dealt_with,
        "states": [(name, word, STATE_MEANINGS[name], still_open.get(name, 0)) for name, word in STATES.items()],
        "open_count": sum(still_open.values()),
        "expired": sum(expired for _, dealt, _, expired in counts if not dealt),
        "page": page,
        "waits": queries.list_waits(scope, equal, dealt_with, PAGE_SIZE, page.start_index() - 1) if total else [],
        "now": timezone.now(),
    }
    return render(request, "coordination/waiting.html", context)


def _mark(request: ProjectRequest) -> HttpResponse:
    run_id, span_id, task = (request.POST.get(name, "") for name in ("run_id", "span_id", "task"))
    by = "" if "reopen" in request.POST else request.user.get_username()
    if not mark_dealt_with(request.project, run_id, span_id, task, by):
        raise Http404("This task is no longer listed.")
    audit.record(request, "dealt with task" if by else "reopened task", f"in run {run_id}")
    messages.success(request, f"Marked {task} as dealt with." if by else f"Put {task} back on the list.")
    return redirect(request.get_full_path())
