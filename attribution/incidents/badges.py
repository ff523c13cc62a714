from collections import defaultdict
from collections.abc import Iterable, Iterator

from attribution.analysis.text.words import name_key
from attribution.health.badges import Badge
from attribution.incidents.models import Incident, WorkerProfile
from attribution.projects.pages import ProjectRequest
from attribution.web.links import project_url
from attribution.web.timerange import TimeRange


def owners_set_on_workers(project_id: int) -> Iterable[tuple[str, str]]:
    return WorkerProfile.objects.filter(project_id=project_id).exclude(owner="").values_list("worker", "owner")


def workers_with_incidents(request: ProjectRequest, during: TimeRange) -> Iterator[Badge]:
    """Leaves out drift, which has a badge of its own."""
    by_worker: dict[tuple[str, str | None], list[Incident]] = defaultdict(list)
    active = request.project.incidents.active().with_runs().filter(began_at__lt=during.end).exclude(worker="")
    for incident in active.only("project", "worker", "environment", "title", "severity", "paged_at").order_by("pk"):
        for environment in (None, incident.environment):
            by_worker[name_key(incident.worker), environment].append(incident)
    for (_, environment), found in by_worker.items():
        worker = found[-1].worker
        if len(found) == 1:
            label, url = "Incident", project_url(request, "incidents:detail", found[0].pk)
        else:
            label, url = (
                f"{len(found)} incidents",
                project_url(request, "incidents:list", worker=worker, env=environment),
            )
        tone = "bad" if any(incident.is_pressing for incident in found) else "neutral"
        title = "; ".join(incident.title for incident in found[:3])
        yield Badge(worker, label, tone, "incidents", url, title, environment, is_total=environment is None)
