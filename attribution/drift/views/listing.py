from django.core.paginator import Paginator
from django.db.models import Case, Count, Q, When
from django.http import HttpResponse
from django.shortcuts import render

from attribution.drift.models import BUILT_IN_LAST, SYMPTOMS_LAST, Series, State
from attribution.projects.pages import ProjectRequest, project_page
from attribution.web import links

SERIES_A_PAGE = 60
IS_DRIFTING = Q(state=State.DRIFTING, muted=False)
SHOWN = {
    "drifting": IS_DRIFTING,
    "stable": Q(state=State.STABLE, muted=False),
    "learning": Q(state=State.LEARNING, muted=False),
    "muted": Q(muted=True),
}


@project_page()
def series_list(request: ProjectRequest) -> HttpResponse:
    found = Series.objects.filter(project=request.project)
    if environment := links.environment(request):
        found = found.filter(environment=environment)
    workers = list(found.order_by("worker").values_list("worker", flat=True).distinct())
    if worker := request.GET.get("worker", ""):
        found = found.filter(worker=worker)
    counts = found.aggregate(**{f"{name}_count": Count("pk", filter=chosen) for name, chosen in SHOWN.items()})
    state = request.GET.get("state", "")
    rank = Case(When(IS_DRIFTING, then=0), When(state=State.LEARNING, then=2), default=1)
    listed = found.filter(SHOWN.get(state, Q())).order_by(
        rank, SYMPTOMS_LAST, "worker", "environment", BUILT_IN_LAST, "field"
    )
    context = {
        "page": Paginator(listed, SERIES_A_PAGE).get_page(request.GET.get("page")),
        "counts": {name: counts[f"{name}_count"] for name in SHOWN},
        "workers": sorted({*workers, worker}) if workers and worker else workers,
        "worker": worker,
        "state": state,
        "whole_scale": (0, 1),
    }
    return render(request, "drift/list.html", context)
