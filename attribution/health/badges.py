"""Lets higher apps mark a worker on the board, in the list of workers and on the coverage map, and name its owner."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from attribution import extensions
from attribution.analysis.text.words import name_key
from attribution.projects.pages import ProjectRequest
from attribution.web.timerange import TimeRange


@dataclass(frozen=True, slots=True)
class Badge:
    worker: str
    label: str
    tone: str = "neutral"
    icon: str = ""
    url: str = ""
    title: str = ""
    environment: str | None = None  # None when it holds in every environment.
    is_total: bool = False  # It sums up the others with its icon, for a row that covers all environments.


def owners_of_workers(project_id: int) -> list[tuple[str, str]]:
    return list(extensions.extension(extensions.WORKER_OWNERS)(project_id))


def badge_sources() -> list[Callable[[ProjectRequest, TimeRange], Iterable[Badge]]]:
    return [extensions.extension(name) for name in extensions.WORKER_BADGES]


class PageBadges:
    def __init__(self, request: ProjectRequest, during: TimeRange) -> None:
        self._by_worker: dict[str, list[Badge]] = defaultdict(list)
        for source in badge_sources():
            for badge in source(request, during):
                self._by_worker[name_key(badge.worker)].append(badge)

    def of(self, worker: str, environment: str | None) -> list[Badge]:
        """`environment` is None for a row that covers them all, which shows each kind of badge once."""
        badges = self._by_worker.get(name_key(worker), [])
        if environment is not None:
            return [badge for badge in badges if not badge.is_total and badge.environment in (None, environment)]
        totals = {badge.icon: badge for badge in badges if badge.is_total}
        shown = [totals.get(badge.icon, badge) for badge in badges]
        return list({badge.label: badge for badge in shown}.values())
