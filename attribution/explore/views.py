from dataclasses import dataclass, replace
from typing import Any

from django.contrib import messages
from django.core.exceptions import BadRequest
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST
from django.views.decorators.vary import vary_on_headers

from attribution.explore import charts, queries, saved_views
from attribution.explore.drill_down import Filters, Grouping, runs_url
from attribution.explore.measures import MEASURES, Measure
from attribution.explore.models import Page, SavedView
from attribution.projects import audit
from attribution.projects.models import Role
from attribution.projects.pages import ProjectRequest, project_page
from attribution.runs.queries.dimensions import ATTRIBUTE, DIMENSIONS, attribute_key, dimension_of
from attribution.runs.queries.row_filter import MAX_VALUE_LENGTH
from attribution.runs.queries.run_filter import RunFilter
from attribution.web import exports, links
from attribution.web.charts import series_color
from attribution.web.timerange import TimeRange
from ingest.store.errors import QueryTooLarge

PAGE_SIZE, CHARTED, MAX_EXPORTED, CHART_HEIGHT = 25, 6, 10_000, 240
LEAST_RUNS = ("5", "20", "100")
STARTERS = (
    ("Cost by user", "cost", "user"),
    ("Cost by model", "cost", "model"),
    ("Faults by version", "fault_rate", "version"),
    ("Slowest workflows", "p95_ms", "workflow"),
)


@dataclass(frozen=True, slots=True)
class Question:
    grouping: Grouping
    measure_name: str
    least_runs: int
    problems: list[str]  # What in the address could not be used.

    @property
    def measure(self) -> Measure:
        return MEASURES[self.measure_name]

    @property
    def title(self) -> str:
        by, title = self.grouping.by, self.grouping.dimension.title
        return f"{self.measure.title} by {title if attribute_key(by) else title.lower()}"


@dataclass(frozen=True, slots=True)
class Cell:
    title: str
    text: str
    note: str
    url: str


@dataclass(frozen=True, slots=True)
class Row:
    name: str
    absent: bool
    tone: str  # Its colour in the chart, if it is there.
    url: str
    within_url: str
    share: float | None  # Of the page's highest value.
    cells: list[Cell]  # The chosen measure comes first.


@project_page()
@vary_on_headers("HX-Target")
def explore(request: ProjectRequest) -> HttpResponse:
    if key := request.GET.get("key", "").strip():
        return redirect(links.scoped(request, request.path, **request.GET.dict() | {"key": "", "by": ATTRIBUTE + key}))
    question = _question(request)
    chosen, by = question.grouping.chosen, question.grouping.by
    if request.GET.get("format") == "csv":
        return _export(question)
    context = {
        "time_range": chosen.during,
        "question": question,
        "chosen": chosen,
        "key": attribute_key(by),
        "measures": MEASURES,
        "dimensions": DIMENSIONS,
        "least_runs": LEAST_RUNS,
        "starters": STARTERS,
        "kept": {"measure": question.measure_name, "by": by, **links.scope(request), **chosen.chosen},
    }
    if request.headers.get("HX-Target") == "answer":
        try:
            return render(request, "explore/answer.html", context | _answer(request, question))
        except QueryTooLarge:
            return render(request, "explore/unanswered.html")
    if chosen.reads_content or attribute_key(by):
        context["spans"] = queries.spans_to_read(chosen)
    else:
        context |= _answer(request, question)
    context["chips"] = [
        (
            "agent" if name == "worker" else name,
            value,
            links.scoped(request, request.path, **request.GET.dict() | {name: "", "page": ""}),
        )
        for name, value in chosen.chosen.items()
        if name not in ("env", "q")
    ]
    return render(request, "explore/page.html", context)


def _question(request: ProjectRequest) -> Question:
    chosen = RunFilter.from_query(request.project.id, TimeRange.from_request(request), request.GET)
    measure, least = request.GET.get("measure") or "runs", request.GET.get("min_runs") or "1"
    by, problems = request.GET.get("by", "")[:MAX_VALUE_LENGTH] or "workflow", []
    if measure not in MEASURES:
        problems.append(f"There is no measure “{measure[:40]}”, so runs are counted.")
        measure = "runs"
    if not dimension_of(by):
        problems.append(f"Runs cannot be grouped by “{by[:40]}”, so they are grouped by workflow.")
        by = "workflow"
    if not (least.isascii() and least.isdigit() and len(least) < 10):
        problems.append(f"“{least[:40]}” is not a number of runs, so groups of every size are shown.")
        least = "1"
    return Question(Grouping(chosen, by), measure, int(least), problems)


def _answer(request: ProjectRequest, question: Question) -> dict[str, Any]:
    grouping, measure = question.grouping, question.measure
    chosen, by = grouping.chosen, grouping.by
    whole = queries.totals(chosen, grouping.dimension.shares)
    if not whole.runs:
        return {"answered": True}
    offset = Paginator(range(queries.MAX_OFFSET), PAGE_SIZE).get_page(request.GET.get("page")).start_index() - 1
    labels, count = queries.ranked(chosen, by, measure, question.least_runs, PAGE_SIZE, offset)
    if count and not labels:
        offset = 0
        labels, count = queries.ranked(chosen, by, measure, question.least_runs, PAGE_SIZE)
    during = chosen.during
    if not measure.adds_up:
        during = charts.smoothed(during, getattr(whole, measure.per or "runs") / min(count or 1, CHARTED))
    groups = queries.groups(replace(chosen, during=during), by, labels, CHARTED)
    measures = [measure, *(other for other in MEASURES.values() if other is not measure)]
    highest = max((measure.of(group.figures) or 0 for group in groups), default=0)

    def row(name: str, group: queries.Group, filters: Filters | None, tone: str = "") -> Row:
        figures, value = group.figures, measure.of(group.figures)
        cells = [
            Cell(one.title, one.text(figures), one.note(figures), runs_url(request, filters, one, figures))
            for one in measures
        ]
        kept = {"measure": question.measure_name, "by": "agent" if by == "workflow" else "workflow"}
        within = links.scoped(request, request.path, **filters | kept) if filters else ""
        share = None if value is None else value / (highest or 1)
        return Row(
            name, not group.label, tone, runs_url(request, filters, MEASURES["runs"], figures), within, share, cells
        )

    series = [
        charts.Series(
            grouping.name(group.label),
            series_color(index) if group.label else "neutral",
            measure,
            group,
            grouping.filters(group.label),
        )
        for index, group in enumerate(groups)
    ]
    shown = [one for one in series[:CHARTED] if measure.of(one.group.figures) is not None]
    own_usage = bool(grouping.dimension.shares)
    stacked = measure.adds_up and (not grouping.dimension.several or (own_usage and bool(measure.complete)))
    return {
        "answered": True,
        "whole": whole,
        "total": row("All runs", queries.Group("", whole), chosen.chosen),
        "rows": [
            row(one.name, one.group, one.filters, one.tone if index < len(shown) else "")
            for index, one in enumerate(series)
        ],
        "others": {name: other for name, other in MEASURES.items() if other is not measure},
        "page": Paginator(range(min(count, queries.MAX_OFFSET)), PAGE_SIZE).page(offset // PAGE_SIZE + 1),
        "count": count,
        "charted": len(shown),
        "own_usage": own_usage,
        "chart": shown and charts.over_time(request, question.title, during, shown, stacked, CHART_HEIGHT),
    }


def _export(question: Question) -> HttpResponse:
    chosen, by = question.grouping.chosen, question.grouping.by
    # A file has no place for a notice, so it must not answer another question.
    if question.problems or chosen.during.problem:
        raise BadRequest(chosen.during.problem or "The address has an unknown measure, by or min_runs.")
    labels, count = queries.ranked(chosen, by, question.measure, question.least_runs, MAX_EXPORTED)
    counts = ("attributed", "judged", "bad", "with_errors", "tokens_complete", "cost_complete")
    rows = (
        [
            group.label,
            *(measure.of(group.figures) for measure in MEASURES.values()),
            *(getattr(group.figures, name) for name in counts),
        ]
        for group in queries.groups(chosen, by, labels)
    )
    part = f"-first-{MAX_EXPORTED}-of-{count}" if count > MAX_EXPORTED else ""
    return exports.csv_response(f"explore-{chosen.during.end:%Y-%m-%d}{part}.csv", [by, *MEASURES, *counts], rows)


@project_page()
def attributes(request: ProjectRequest) -> HttpResponse:
    question = _question(request)
    query = request.GET.dict() | {"page": ""}
    offered = {
        key: links.project_url(request, "explore:page", **query | {"by": ATTRIBUTE + key})
        for key in queries.attribute_keys(question.grouping.chosen)
        if key != attribute_key(question.grouping.by)
    }
    return render(request, "explore/attributes.html", {"offered": offered})


@project_page(Role.RESPONDER)
@require_POST
def save(request: ProjectRequest) -> HttpResponse:
    shown = _shown_view(request)
    wanted = {"name": request.POST.get("name", ""), "page": shown.page, "parameters": shown.parameters}
    given = saved_views.NewView(data=wanted, context={"project": request.project})
    if given.is_valid():
        view = saved_views.save(request.project, given.validated_data, request.user)
        # The name may hold a user's id, which the log could not forget.
        audit.record(request, "saved view", f"#{view.pk}")
        messages.success(request, f"Saved “{view.name}” for everyone in this project.")
    else:
        faults = " ".join(str(fault) for faults in given.errors.values() for fault in _listed(faults))
        messages.error(request, f"The view was not saved. {faults}")
    return redirect(saved_views.path_of(request.project, shown))


def _shown_view(request: ProjectRequest) -> SavedView:
    """The page that the form is on. The form posts its name, and carries its query in the address."""
    if (page := request.POST.get("page", Page.EXPLORE)) not in saved_views.PARAMETERS:
        raise BadRequest("A view is of Explore or of the runs list.")
    parameters = {name: value for name in saved_views.PARAMETERS[page] if (value := request.GET.get(name, "").strip())}
    return SavedView(page=page, parameters=parameters)


def _listed(faults: Any) -> list[Any]:
    return [fault for inner in faults.values() for fault in inner] if isinstance(faults, dict) else list(faults)


@project_page(Role.RESPONDER)
@require_POST
def remove(request: ProjectRequest, view_id: int) -> HttpResponse:
    view, shown = get_object_or_404(request.project.saved_views, pk=view_id), _shown_view(request)
    view.delete()
    audit.record(request, "removed view", f"#{view_id}")
    messages.success(request, f"Removed the view “{view.name}”.")
    return redirect(saved_views.path_of(request.project, shown))
