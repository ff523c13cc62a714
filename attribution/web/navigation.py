"""What the left navigation and the settings tabs list."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.http import HttpRequest
from django.urls import reverse

from attribution.web.links import scoped


@dataclass(frozen=True, slots=True)
class Entry:
    label: str
    view: str  # A URL name that takes the project's slug.
    icon: str = ""
    admin_only: bool = False


@dataclass(frozen=True, slots=True)
class Link:
    label: str
    url: str
    icon: str
    current: bool


SETTINGS_TABS = (
    Entry("Project", "projects:settings"),
    Entry("Members", "projects:members"),
    Entry("Keys", "projects:keys", admin_only=True),
    Entry("Evaluators", "runs:evaluators"),
    Entry("Investigator", "investigations:settings", admin_only=True),
    Entry("Prices", "runs:prices"),
    Entry("Coordination", "coordination:settings"),
    Entry("Masking", "sources:masking", admin_only=True),
    Entry("Data", "care:data", admin_only=True),
    Entry("Audit log", "projects:audit", admin_only=True),
)

SECTIONS = {
    "": (
        Entry("Health", "health:board", "health"),
        Entry("Incidents", "incidents:list", "incidents"),
        Entry("Runs", "runs:list", "runs"),
    ),
    "System": (
        Entry("Contracts", "contracts:list", "contracts"),
        Entry("Workers", "health:workers", "workers"),
        Entry("Workflows", "health:workflows", "workflows"),
        Entry("Coverage", "health:coverage", "coverage"),
    ),
    "Signals": (
        Entry("Investigations", "investigations:overview", "search"),
        Entry("Drift", "drift:list", "drift"),
        Entry("Lineage", "lineage:list", "lineage"),
        Entry("Coordination", "coordination:overview", "coordination"),
        Entry("Waiting", "coordination:waiting", "waiting"),
    ),
    "Set-up": (
        Entry("Alerts", "alerts:channels", "alerts"),
        Entry("Sources", "sources:list", "sources"),
        Entry("Settings", SETTINGS_TABS[0].view, "settings"),
        Entry("API", "projects:api_reference", "api"),
    ),
}


def sections(request: HttpRequest, slug: str) -> dict[str, list[Link]]:
    paths = _paths((entry for entries in SECTIONS.values() for entry in entries), slug)
    tabs = _paths(SETTINGS_TABS, slug)
    current = SETTINGS_TABS[0].view if _current(request, tabs) else _current(request, paths)
    return {title: _links(request, entries, paths, current) for title, entries in SECTIONS.items()}


def settings_tabs(request: HttpRequest, slug: str) -> list[Link]:
    paths = _paths(SETTINGS_TABS, slug)
    return _links(request, SETTINGS_TABS, paths, _current(request, paths))


def _paths(entries: Iterable[Entry], slug: str) -> dict[str, str]:
    return {entry.view: reverse(entry.view, args=[slug]) for entry in entries}


def _current(request: HttpRequest, paths: dict[str, str]) -> str:
    """The entry that the page lies deepest under."""
    under = [view for view, path in paths.items() if f"{request.path}/".startswith(f"{path.rstrip('/')}/")]
    return max(under, key=lambda view: len(paths[view]), default="")


def _links(request: HttpRequest, entries: Iterable[Entry], paths: dict[str, str], current: str) -> list[Link]:
    return [
        Link(entry.label, scoped(request, paths[entry.view]), entry.icon, entry.view == current)
        for entry in entries
        if not entry.admin_only or getattr(request, "role", None) == "admin"
    ]
