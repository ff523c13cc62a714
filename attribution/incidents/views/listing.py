from typing import Any

from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone

from attribution.analysis.text.words import name_key
from attribution.incidents.inbox import by_impact, response_times
from attribution.incidents.models import Severity, State
from attribution.projects.pages import ProjectRequest, project_page
from attribution.web import links
from attribution.web.timerange import TimeRange

PAGE_SIZE = 50
FILTERS = ("severity", "owner")


@project_page()
def inbox(request: ProjectRequest) -> HttpResponse:
    """The time range narrows only what is resolved: an unresolved incident must never be out of sight."""
    during, now = TimeRange.from_request(request, "30d"), timezone.now()
    everything = request.project.incidents.concerning(links.environment(request))
    chosen = {name: value for name in FILTERS if (value := request.GET.get(name))}
    found = everything.filter(**chosen)
    if worker := request.GET.get("worker", ""):
        found = found.of_workers(worker)
    if words := request.GET.get("q", "").strip()[:200]:
        found = found.filter(Q(title__icontains=words) | Q(cause__icontains=words))
    tabs = {
        "unresolved": found.active(),
        "mine": found.active().filter(assignee=request.user),
        "resolved": found.filter(state=State.RESOLVED, resolved_at__range=(during.start, during.end)),
    }
    tab = request.GET.get("tab", "") if request.GET.get("tab") in tabs else "unresolved"
    to_acknowledge, to_resolve = response_times(found, during.start, during.end)
    # Each worker is offered once, in its latest spelling or the one that was asked for.
    workers = {
        name_key(name): name for name in (*everything.order_by("pk").values_list("worker", flat=True), worker) if name
    }
    context: dict[str, Any] = {
        "time_range": during,
        "tab": tab,
        "tabs": {name: incidents.count() for name, incidents in tabs.items()},
        "page": Paginator(by_impact(tabs[tab].select_related("assignee"), now), PAGE_SIZE).get_page(
            request.GET.get("page")
        ),
        "is_filtered": bool(chosen or worker or words),
        "waiting": found.unacknowledged().count(),
        "to_acknowledge": to_acknowledge,
        "to_resolve": to_resolve,
        "severities": Severity.values[::-1],
        "owners": sorted(set(everything.exclude(owner="").values_list("owner", flat=True))),
        "workers": sorted(workers.values()),
        "suppressions": request.project.suppressions.order_by("-created_at"),
    }
    return render(request, "incidents/list.html", context)
