"""The health board, its export and its weekly report."""

from collections import Counter, defaultdict
from datetime import date, datetime, time, timedelta
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone

from attribution.analysis.text.words import name_key
from attribution.health import documents, summary_text
from attribution.health.badges import PageBadges
from attribution.health.board import Counts
from attribution.health.contract_health import ContractHealth, one_a_contract
from attribution.health.states import State
from attribution.health.views.rows import ShownRow, table_context, with_badges
from attribution.projects.pages import ProjectRequest, project_page
from attribution.runs.queries.lists import newest_run_at
from attribution.trace_store import has_records
from attribution.web import exports, links
from attribution.web.timerange import ALL_TIME, TimeRange

GROUPINGS = ("owner", "workflow")
BOARD_CONCERNS, BOARD_ROWS = 4, 50
# A report is printed, so it says more at once.
REPORT_CONCERNS, REPORT_ROWS = 20, 100
MAX_UNCOVERED = 12
WEEK = timedelta(days=7)


@project_page()
def board(request: ProjectRequest) -> HttpResponse:
    during = TimeRange.from_request(request)
    counts = Counts.read(request.project.id, during, links.environment(request))
    if request.GET.get("format") == "csv":
        rows = _chosen(request, counts, split=request.GET.get("group") == "workflow")
        return exports.csv_response(
            f"health-{during.start:%Y-%m-%d}-to-{during.end:%Y-%m-%d}.csv",
            documents.CSV_HEADER,
            map(documents.csv_row, rows),
        )
    context = _context(request, during, counts, request.GET.get("group", ""))
    if not counts.traffic() and not counts.violations:
        newest = newest_run_at(request.project.id, ALL_TIME)
        if not newest and not counts.contracts and not has_records(request.project.id):
            return render(request, "health/connect.html")
        context["awaiting_runs"] = not newest
        if newest and not during.start <= newest < during.end:
            around = TimeRange(max(newest - WEEK, ALL_TIME.start), newest + timedelta(hours=1))
            context |= {"newest": newest, "newest_url": links.scoped(request, request.path, during=around)}
    return render(request, "health/board.html", _one_page(request, context, BOARD_CONCERNS, BOARD_ROWS))


def _one_page(request: ProjectRequest, context: dict[str, Any], concerns: int, size: int) -> dict[str, Any]:
    """The summary still speaks for every contract. The panels below the table follow its page."""
    listed = [(name, row) for name, rows in context["groups"] for row in rows]
    page = Paginator(listed, size).get_page(request.GET.get("page"))
    shown = defaultdict(list)
    for name, row in page:
        shown[name].append(row)
    told = {"told": context["told"][:concerns], "untold": len(context["told"][concerns:])}
    return context | told | {"page": page, "groups": shown.items(), "rows": [row for _, row in page]}


@project_page()
def weekly(request: ProjectRequest) -> HttpResponse:
    """The range chosen on the board, or else seven whole days in the reader's zone, up to and including `until`."""
    chosen = "until" not in request.GET and links.scope(request).keys() & set(links.RANGE_PARAMS)
    during, week = (TimeRange.from_request(request), {}) if chosen else _week(request)
    counts = Counts.read(request.project.id, during, links.environment(request))
    context = _context(request, during, counts, "owner") | week
    return render(request, "health/weekly.html", _one_page(request, context, REPORT_CONCERNS, REPORT_ROWS))


def _week(request: ProjectRequest) -> tuple[TimeRange, dict[str, date]]:
    today, problem = timezone.localdate(), ""
    try:
        last_day = min(max(date.fromisoformat(request.GET.get("until") or str(today)), date(1971, 1, 1)), today)
    except ValueError:
        last_day, problem = today, "The week's last day must be a date such as 2027-01-31."
    start, end = (timezone.make_aware(datetime.combine(last_day + timedelta(days), time())) for days in (-6, 1))
    week = {"first_day": start.date(), "last_day": last_day, "earlier": last_day - WEEK}
    later = {"later": min(last_day + WEEK, today)} if last_day < today else {}
    return TimeRange(start, end, problem=problem), week | later


def _chosen(request: ProjectRequest, counts: Counts, split: bool = False) -> list[ContractHealth]:
    owner, workflow = request.GET.get("owner"), request.GET.get("workflow")
    rows = (counts.within(workflow) if workflow else counts if split else counts.without("part")).health()
    if worker := request.GET.get("worker"):
        rows = [row for row in rows if row.is_about(worker)]
    return [row for row in rows if (not owner or row.owner == owner) and not (workflow and row.state is State.IDLE)]


def _context(request: ProjectRequest, during: TimeRange, counts: Counts, grouping: str) -> dict[str, Any]:
    rows = _chosen(request, counts)
    badges = PageBadges(request, during)
    listed = shown = with_badges(request, during, rows, badges)
    if grouping == "workflow":
        listed = with_badges(request, during, _chosen(request, counts, split=True), badges)
    spoken_for = [ShownRow(request, during, row) for row in one_a_contract(rows)]
    in_use = [contract for key, contract in counts.contracts.items() if key not in counts.retired]
    filtered = any(request.GET.get(name) for name in ("owner", "workflow", "worker"))
    return {
        "time_range": during,
        **table_context(shown),
        "headline": summary_text.headline(rows),
        "tally": Counter(row.health.state for row in spoken_for).items(),
        "told": [row for row in shown if row.health.state.needs_attention],
        "healthy": [row for row in spoken_for if row.health.state is State.HEALTHY],
        "unknown": [row for row in spoken_for if row.health.state.tone == "neutral"],
        "groups": _grouped(listed, grouping).items(),
        "grouping": grouping if grouping in GROUPINGS else "",
        "owners": sorted({*map(counts.owner_of, in_use), *(row.owner for row in rows)} - {""}),
        "workflows": counts.parts,
        "workers": sorted({contract.worker for contract in in_use}),
        "filtered": filtered,
        "uncovered": [] if filtered else _uncovered(counts),
    }


def _grouped(rows: list[ShownRow], grouping: str) -> dict[str, list[ShownRow]]:
    """Groups come in the order of their worst row. With no grouping, each environment has a board of its own."""
    if grouping not in GROUPINGS:
        return _by_environment(rows)
    groups = defaultdict(list)
    for row in rows:
        names = {"owner": row.health.owner or "No owner", "workflow": row.health.part or "No workflow"}
        groups[names[grouping]].append(row)
    return groups


def _by_environment(rows: list[ShownRow]) -> dict[str, list[ShownRow]]:
    """The busiest comes first, and takes the contracts that have no traffic anywhere."""
    turns: Counter[str] = Counter()
    for row in rows:
        if row.health.environment is not None:
            turns[row.health.environment] += row.health.tally.total()
    if len(turns) < 2:
        return {"": rows}
    names = [name for name, _ in turns.most_common()]
    return {
        name or "No environment": [
            row
            for row in rows
            if row.health.environment == name or (row.health.environment is None and name == names[0])
        ]
        for name in names
    }


def _uncovered(counts: Counts) -> list[tuple[str, int]]:
    covered = counts.covered_workers()
    turns: Counter[str] = Counter()
    for (_, worker), count in counts.respelled().traffic().items():
        if name_key(worker) not in covered:
            turns[worker] += count
    return sorted(turns.items(), key=lambda pair: (-pair[1], pair[0]))[:MAX_UNCOVERED]
