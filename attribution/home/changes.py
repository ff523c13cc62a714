"""What changed in a period: versions, contracts and behaviour."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from django.db.models import F
from django.template.defaultfilters import capfirst, pluralize

from attribution.analysis.lineage.fingerprints import FINGERPRINTED
from attribution.analysis.lineage.timelines import LatestChange
from attribution.drift.models import Drift
from attribution.lineage.versions import read_timelines
from attribution.projects.pages import ProjectRequest
from attribution.runs.queries.row_filter import RowFilter
from attribution.web import links
from attribution.web.timerange import TimeRange

MAX_CHANGES = 6
MAX_DRIFTS_READ = 500


@dataclass(frozen=True, slots=True)
class Change:
    at: datetime
    tone: str
    title: str
    detail: str
    url: str


def latest_changes(request: ProjectRequest, during: TimeRange) -> list[Change]:
    found = [*_versions(request, during), *_contracts(request, during), *_drifts(request, during)]
    return sorted(found, key=lambda change: change.at, reverse=True)[:MAX_CHANGES]


def _versions(request: ProjectRequest, during: TimeRange) -> Iterator[Change]:
    """Also reads the period before, or a change at the start of this one would look like the first version."""
    scope = RowFilter(request.project.id, TimeRange(during.previous.start, during.end), links.environment(request))
    alike: dict[str, list[tuple[str, LatestChange]]] = defaultdict(list)
    for agent, timeline in read_timelines(scope).items():
        for change in timeline.changes(during.start):
            if change.lane.dimension != "contract_version":
                alike[change.lane.dimension].append((agent, change))
    # One line a dimension, so that a prompt which is edited hourly does not crowd out a new model.
    for dimension, found in alike.items():
        agent, latest = max(found, key=lambda move: move[1].at)
        lane = latest.lane
        title = f"{capfirst(lane.title)} {latest.verb}"
        title += "" if dimension in FINGERPRINTED else f" to {lane.version}"
        agents = {name for name, change in found if change.lane.version == lane.version}
        detail = f"In {agent}{f' and {len(agents) - 1} more' if len(agents) > 1 else ''}."
        if earlier := len({change.lane.version for _, change in found}) - 1:
            detail += f" {earlier} other change{pluralize(earlier)} came before."
        url = links.project_url(request, "lineage:worker", worker=agent, during=scope.during)
        yield Change(latest.at, "accent", title, detail, url)


def _contracts(request: ProjectRequest, during: TimeRange) -> Iterator[Change]:
    registered = request.project.contract_versions.filter(registered_at__range=(during.start, during.end))
    for version in registered.defer("content").order_by("-registered_at")[:MAX_CHANGES]:
        url = links.project_url(request, "contracts:detail", version.contract_id)
        by = f"By {version.registered_by}." if version.registered_by else ""
        yield Change(version.registered_at, "info", f"Contract {version} was registered", by, url)


def _drifts(request: ProjectRequest, during: TimeRange) -> Iterator[Change]:
    drifts = Drift.objects.filter(
        series__project=request.project, series__muted=False, changed_at__range=(during.start, during.end)
    )
    if environment := links.environment(request):
        drifts = drifts.filter(series__environment=environment)
    told = set()
    # One change moves many series, so each agent gets one line. A drift that still lasts goes first.
    ordered = drifts.select_related("series").order_by(F("ended_at").desc(nulls_first=True), "-changed_at")
    for drift in ordered.defer("series__trend", "series__explained")[:MAX_DRIFTS_READ]:
        if (agent := drift.series.worker) not in told:
            told.add(agent)
            tone, verb = ("neutral", "drifted") if drift.ended_at else ("warn", "is drifting")
            url = links.project_url(request, "drift:detail", drift.series_id)
            yield Change(drift.changed_at, tone, f"{agent} {verb}", drift.description, url)
