from collections import defaultdict
from collections.abc import Iterator

from attribution.analysis.drift.measures import TRAFFIC
from attribution.drift.models import Series, State
from attribution.health.badges import Badge
from attribution.projects.pages import ProjectRequest
from attribution.web.links import project_url
from attribution.web.timerange import TimeRange


def drifting_workers(request: ProjectRequest, during: TimeRange) -> Iterator[Badge]:
    drifting = Series.objects.filter(
        project=request.project, state=State.DRIFTING, muted=False, changed_at__lt=during.end
    )
    by_worker: dict[tuple[str, str], list[Series]] = defaultdict(list)
    for series in drifting.defer("trend", "explained").order_by("changed_at"):
        by_worker[series.worker, series.environment].append(series)
    for (worker, environment), found in by_worker.items():
        is_silent = any(series.field == TRAFFIC for series in found)
        if len(found) == 1:
            url = project_url(request, "drift:detail", found[0].pk)
        else:
            url = project_url(request, "drift:list", worker=worker, env=environment)
        title = " ".join(series.description for series in found[:3])
        yield Badge(worker, "Silent" if is_silent else "Drifting", "warn", "drift", url, title, environment)
