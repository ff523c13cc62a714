from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.utils import timezone

from attribution.analysis.findings import Verdict
from attribution.explore import queries
from attribution.explore.charts import Series, over_time, smoothed
from attribution.explore.drill_down import runs_url
from attribution.explore.measures import MEASURES, Figures
from attribution.health import summary_text
from attribution.health.board import Counts
from attribution.health.contract_health import one_a_contract
from attribution.health.views.rows import ShownRow
from attribution.home.changes import latest_changes
from attribution.home.comparison import Movement, movement
from attribution.incidents.inbox import by_impact
from attribution.incidents.models import State
from attribution.projects.pages import ProjectRequest, project_page
from attribution.runs.charts import VERDICT_COLORS
from attribution.runs.queries import lists
from attribution.runs.queries.run_filter import RunFilter
from attribution.trace_store import has_records
from attribution.web import formats, links
from attribution.web.timerange import ALL_TIME, TimeRange

TILES = ("runs", "fault_rate", "bad_rate", "error_rate", "p95_ms", "cost")
LISTED, CHART_HEIGHT = 5, 170
# Older links to the board use the project's own address with these parameters, so they are redirected.
BOARD_PARAMETERS = {"owner", "workflow", "group", "format"}


@dataclass(frozen=True, slots=True)
class Tile:
    title: str
    explanation: str
    value: str
    note: str
    movement: Movement
    course: list[float | None]
    url: str


@project_page()
def add_slash(request: ProjectRequest) -> HttpResponse:
    return redirect(request.get_full_path(force_append_slash=True))


@project_page()
def home(request: ProjectRequest) -> HttpResponse:
    project = request.project
    if BOARD_PARAMETERS & request.GET.keys():
        return redirect(f"{reverse('health:board', args=[project.slug])}?{request.GET.urlencode()}")
    chosen = RunFilter(project.id, TimeRange.from_request(request), env=links.environment(request))
    incidents = project.incidents.concerning(chosen.env).active()
    context: dict[str, Any] = {
        "time_range": chosen.during,
        "incidents": list(by_impact(incidents, timezone.now())[:LISTED]),
        "unresolved": incidents.count(),
        "has_contracts": project.contract_versions.filter(retired_at=None).exists(),
    }
    chosen = replace(chosen, during=smoothed(chosen.during, queries.rough_count(chosen)))
    whole = queries.totals_over_time(chosen)
    if whole.figures.runs:
        context |= _traffic(request, chosen, whole)
    elif not has_records(project.id) and not context["incidents"] and not lists.oldest_run_at(project.id):
        return render(request, "home/connect.html")
    else:
        context |= _nearest(request, chosen)
    pressing = any(incident.is_pressing for incident in context["incidents"])
    ended = project.incidents.concerning(chosen.env).with_runs().filter(state=State.RESOLVED, merged_into=None)
    context["tone"], context["headline"] = _headline(
        whole.figures,
        context.get("tiles", []),
        context["unresolved"],
        ended.filter(last_seen_at__gte=chosen.during.start, first_seen_at__lt=chosen.during.end).count(),
        pressing,
    )
    return render(request, "home/page.html", context)


def _traffic(request: ProjectRequest, chosen: RunFilter, whole: queries.Group) -> dict[str, Any]:
    during, now = chosen.during, whole.figures
    before = queries.totals(replace(chosen, during=during.previous))
    oldest = lists.oldest_run_at(chosen.project_id, chosen.env) if before.runs else None
    whole_before = oldest is not None and oldest <= during.previous.start + during.duration / 50
    course = whole.course(during)

    def tile(name: str) -> Tile:
        measure = MEASURES[name]
        # A time or a cost selects no particular runs, so its tile opens Explore.
        grouped = links.project_url(request, "explore:page", measure=name)
        return Tile(
            measure.title,
            measure.explanation,
            measure.text(now),
            measure.note(now) or _remark(name, now),
            movement(measure, now, before, whole_before),
            [measure.of(figures) for figures in course],
            grouped if measure.sort else runs_url(request, chosen.chosen, measure, now),
        )

    verdicts = [
        Series(verdict.label, tone, replace(MEASURES["runs"], amount=verdict), whole, {"verdict": verdict.value})
        for verdict, tone in VERDICT_COLORS.items()
        if getattr(now, verdict)
    ]
    times = [
        Series(MEASURES[name].title, tone, MEASURES[name], whole, {})
        for name, tone in (("p95_ms", "accent"), ("p50_ms", "series-2"))
    ]
    # Runs with bad feedback are listed in preference to proven faults, since people noticed them.
    worst = {"outcome": "bad"} if now.bad else {"verdict": Verdict.ATTRIBUTED.value} if now.attributed else {}
    return {
        "now": now,
        "has_before": bool(before.runs),
        "from_zero": (0, 0),
        "tiles": [*map(tile, TILES)],
        "volume": over_time(request, "Runs over time, by verdict", during, verdicts, True, CHART_HEIGHT),
        "times": now.p50_ms is not None and over_time(request, "Time taken", during, times, False, CHART_HEIGHT),
        "runs": lists.list_runs(RunFilter.from_query(chosen.project_id, during, chosen.chosen | worst), LISTED),
        "runs_url": links.project_url(request, "runs:list", **worst),
    }


def _remark(name: str, now: Figures) -> str:
    if name == "runs":
        return f"{formats.compact(now.tokens)}{'' if now.tokens_complete else '+'} tokens" if now.tokens else ""
    if name == "p95_ms":
        return "not timed" if now.p50_ms is None else f"median {formats.duration_ms(now.p50_ms)}"
    if name == "cost":
        priced = f"{MEASURES['cost_per_run'].text(now)} a run" if now.cost_complete else "some runs have no price"
        return "no run has a price" if now.cost is None else priced
    return "no feedback yet"


def _headline(now: Figures, tiles: list[Tile], unresolved: int, resolved: int, pressing: bool) -> tuple[str, str]:
    """The tone and the text. The best tone is neutral, since finding no fault does not prove health."""
    risen = [tile.title.lower() for tile in tiles if tile.movement.tone == "bad"]
    sentences = [f"{formats.count(unresolved)} {pluralize(unresolved, 'incident is,incidents are')} unresolved."]
    if not unresolved:
        sentences = []
    if risen:
        sentences.append(f"Up on the period before: {', '.join(risen)}.")
    if sentences:
        return "bad" if pressing or risen else "warn", " ".join(sentences)
    if not now.runs:
        return "neutral", "No run started in this time range."
    found = {"a proven fault": now.attributed, "bad feedback": now.bad, "errors": now.with_errors}
    for what, runs in (found | {"no clear verdict": now.undetermined}).items():
        if runs:
            # Never say "no incident": a run is listed some seconds before its incident opens.
            ended = f" {formats.count(resolved)} {pluralize(resolved, 'incident was,incidents were')} resolved."
            told = f"{formats.count(runs)} {pluralize(runs, 'run has,runs have')} {what}."
            return "warn", told + ended if resolved else told
    return "neutral", f"No fault was found in {formats.count(now.runs)} run{pluralize(now.runs)}."


def _nearest(request: ProjectRequest, chosen: RunFilter) -> dict[str, Any]:
    """Points an empty range to the newest run, since imported traces are often older than the range."""
    if not (oldest := lists.oldest_run_at(chosen.project_id)):
        return {"digesting": has_records(chosen.project_id)}
    ever = lists.list_runs(replace(chosen, during=TimeRange(oldest, ALL_TIME.end)), 1)
    if not ever:
        return {}
    newest = ever[0].started_at
    during = TimeRange.holding(newest)
    return {"newest": newest, "newest_url": links.scoped(request, request.path, during=during)}


@project_page()
def changes(request: ProjectRequest) -> HttpResponse:
    return render(request, "home/changes.html", {"changes": latest_changes(request, TimeRange.from_request(request))})


@project_page()
def contracts(request: ProjectRequest) -> HttpResponse:
    during = TimeRange.from_request(request)
    rows = Counts.read(request.project.id, during, links.environment(request)).without("part").health()
    worst = one_a_contract(rows)
    context = {
        "headline": summary_text.headline(rows),
        "tally": Counter(row.state for row in worst).items(),
        "told": [ShownRow(request, during, row) for row in worst if row.state.needs_attention][:3],
    }
    return render(request, "home/contracts.html", context)
