from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render

from attribution.health.badges import PageBadges
from attribution.health.board import Counts
from attribution.health.coverage import PARTS, Boundary, Coverage
from attribution.health.states import State
from attribution.projects.pages import ProjectRequest, project_page
from attribution.web import formats, graphs, links
from attribution.web.timerange import TimeRange

MAX_DRAWN = 60
PAGE_SIZE = 100


@project_page()
def coverage(request: ProjectRequest) -> HttpResponse:
    during, environment = TimeRange.from_request(request), links.environment(request)
    found = Coverage.of(Counts.read(request.project.id, during, environment, "dispatcher"))
    page = Paginator(found.boundaries, PAGE_SIZE).get_page(request.GET.get("page"))
    badges = PageBadges(request, during)
    context = {
        "time_range": during,
        "coverage": found,
        "drawing": _drawing(request, found.boundaries[:MAX_DRAWN]),
        "drawn": MAX_DRAWN,
        "parts": list(PARTS),
        "page": page,
        "rows": [(boundary, badges.of(boundary.worker, environment or None)) for boundary in page],
    }
    return render(request, "health/coverage.html", context)


def _drawing(request: ProjectRequest, boundaries: list[Boundary]) -> graphs.Graph:
    # A node shows the worst of the boundaries that lead to it. The layout enters a cycle at the node listed first.
    ordered = sorted(boundaries, key=lambda one: (bool(one.dispatcher), -one.turns))
    into: dict[str, list[Boundary]] = {name: [] for one in ordered for name in (one.dispatcher, one.worker) if name}
    for boundary in ordered:
        into[boundary.worker].append(boundary)
    nodes = []
    for name, incoming in into.items():
        state = min((one.state for one in incoming if one.state), key=lambda state: state.rank, default=None)
        detail = state.label if state else "No contract" if incoming else ""
        url = links.project_url(request, "health:worker", worker=name)
        nodes.append(
            graphs.Node(name, name, detail, _tone(state), url, dashed=not any(one.covered for one in incoming))
        )
    edges = [
        graphs.Edge(
            one.dispatcher,
            one.worker,
            one.turns,
            formats.compact(one.turns),
            _tone(one.state),
            links.project_url(request, "health:turns", worker=one.worker, dispatcher=one.dispatcher, any_spelling=1),
            dashed=not one.covered,
        )
        for one in boundaries
    ]
    return graphs.layout("Who dispatches whom", nodes, edges)


def _tone(state: State | None) -> str:
    return state.tone if state else "neutral"
