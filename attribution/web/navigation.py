"""What the left navigation lists, and the tabs that each of its sections has."""

from dataclasses import dataclass

from django.http import HttpRequest
from django.urls import reverse

from attribution.web.links import scoped


@dataclass(frozen=True, slots=True)
class Tab:
    label: str
    view: str  # A URL name that takes the project's slug.
    admin_only: bool = False


@dataclass(frozen=True, slots=True)
class Section:
    label: str
    icon: str
    tabs: tuple[Tab, ...]  # The section opens on the first.
    apps: tuple[str, ...] = ()  # Their pages belong to this section, unless they lie under a tab's address.


@dataclass(frozen=True, slots=True)
class Link:
    label: str
    url: str
    icon: str
    current: bool


@dataclass(frozen=True, slots=True)
class Navigation:
    groups: list[list[Link]]
    section: str
    tab: Tab | None
    tabs: list[Link]  # Empty on a page below a tab, which has breadcrumbs instead.


HOME = Tab("Home", "home:page")
SETTINGS = Section(
    "Settings",
    "settings",
    (
        Tab("Project", "projects:settings"),
        Tab("Sources", "sources:list"),
        Tab("Members", "projects:members"),
        Tab("Keys", "projects:keys", admin_only=True),
        Tab("API", "api:reference"),
        Tab("Evaluators", "runs:evaluators"),
        Tab("Investigator", "investigations:settings", admin_only=True),
        Tab("Prices", "runs:prices"),
        Tab("Coordination", "coordination:settings"),
        Tab("Masking", "sources:masking", admin_only=True),
        Tab("Data", "maintenance:data", admin_only=True),
        Tab("Audit log", "projects:audit", admin_only=True),
    ),
)
GROUPS = (
    (
        Section("Home", "health", (HOME,)),
        Section(
            "Incidents",
            "incidents",
            (Tab("Incidents", "incidents:list"), Tab("Investigations", "investigations:overview")),
        ),
        Section(
            "Conversations",
            "message",
            (Tab("Conversations", "conversations:list"), Tab("Review queue", "conversations:review")),
            apps=("conversations",),
        ),
        Section("Runs", "runs", (Tab("Runs", "runs:list"), Tab("Waiting", "coordination:waiting"))),
        Section("Explore", "layers", (Tab("Explore", "explore:page"),)),
        Section(
            "Agents",
            "workers",
            (
                Tab("Agents", "health:workers"),
                Tab("Workflows", "health:workflows"),
                Tab("Lineage", "lineage:list"),
                Tab("Drift", "drift:list"),
                Tab("Coordination", "coordination:overview"),
            ),
        ),
        Section(
            "Contracts",
            "contracts",
            (Tab("Health", "health:board"), Tab("Contracts", "contracts:list"), Tab("Coverage", "health:coverage")),
            apps=("contract_tests",),
        ),
    ),
    (Section("Alerts", "alerts", (Tab("Alerts", "alerts:channels"),)), SETTINGS),
)


def around(request: HttpRequest, slug: str) -> Navigation:
    sections = [section for group in GROUPS for section in group]
    paths = {tab: reverse(tab.view, args=[slug]) for section in sections for tab in section.tabs}
    under = [
        tab
        for tab, path in paths.items()
        if request.path == path or (tab != HOME and request.path.startswith(f"{path}/"))
    ]
    tab = max(under, key=lambda tab: len(paths[tab]), default=None)
    app = request.resolver_match.app_name if request.resolver_match else ""
    here = next((section for section in sections if (tab in section.tabs if tab else app in section.apps)), None)
    groups = [
        [
            Link(section.label, scoped(request, paths[section.tabs[0]]), section.icon, section is here)
            for section in group
        ]
        for group in GROUPS
    ]
    has_tabs = here and tab and len(here.tabs) > 1 and (request.path == paths[tab] or here is SETTINGS)
    tabs = [
        Link(other.label, scoped(request, paths[other]), "", other == tab)
        for other in (here.tabs if here and has_tabs else ())
        if not other.admin_only or getattr(request, "role", None) == "admin"
    ]
    return Navigation(groups, here.label if here else "", tab, tabs)
