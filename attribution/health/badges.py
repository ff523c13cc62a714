"""Lets higher apps mark a worker on the board, in the list of workers and on the coverage map, and name its owner."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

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


BadgeSource = Callable[[ProjectRequest, TimeRange], Iterable[Badge]]
OwnerSource = Callable[[int], Iterable[tuple[str, str]]]
_SOURCES: list[BadgeSource] = []
_OWNER_SOURCES: list[OwnerSource] = []


def worker_badges(source: BadgeSource) -> BadgeSource:
    """Decorates a function, in an app's `badges` module, that gives all workers' badges. It is called once a page."""
    _SOURCES.append(source)
    return source


def worker_owners(source: OwnerSource) -> OwnerSource:
    """Decorates a function, in an app's `badges` module, that gives a project's workers with their owners."""
    _OWNER_SOURCES.append(source)
    return source


def owners_of_workers(project_id: int) -> list[tuple[str, str]]:
    return [pair for source in _OWNER_SOURCES for pair in source(project_id)]


class PageBadges:
    def __init__(self, request: ProjectRequest, during: TimeRange) -> None:
        self._by_worker: dict[str, list[Badge]] = defaultdict(list)
        for source in _SOURCES:
            for badge in source(request, during):
                self._by_worker[badge.worker].append(badge)

    def of(self, worker: str, environment: str | None) -> list[Badge]:
        """`environment` is None for a row that covers them all, which shows each kind of badge once."""
        badges = self._by_worker.get(worker, [])
        if environment is not None:
            return [badge for badge in badges if not badge.is_total and badge.environment in (None, environment)]
        totals = {badge.icon: badge for badge in badges if badge.is_total}
        shown = [totals.get(badge.icon, badge) for badge in badges]
        return list({badge.label: badge for badge in shown}.values())
