"""The turns and violations behind a figure. Each leads to its run."""

from typing import Any

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render

from attribution.health.queries import turns as turn_queries
from attribution.health.queries.filters import Turns, Violations, WorkerFilter
from attribution.health.queries.violations import latest
from attribution.projects.pages import ProjectRequest, project_page
from attribution.web import links
from attribution.web.timerange import TimeRange

PAGE_SIZE = 50
# The top bar shows the environment, and the heading the result.
UNLABELLED = ("env", "no_env", "no_dispatcher", "any_spelling", "result")
HEADINGS = {
    "broken": "Violated turns",
    "unchecked": "Unchecked turns",
    "partly_checked": "Partly checked turns",
    "not_called": "Turns that called none of its tools",
}


@project_page()
def turns(request: ProjectRequest) -> HttpResponse:
    chosen = Turns.from_query(request.project.id, TimeRange.from_request(request), request.GET)
    context, slowest = _context(request, chosen), request.GET.get("sort") == "slowest"
    context |= {
        "heading": HEADINGS.get(chosen.result.split(",")[0], "Turns"),
        "slowest": slowest,
        "turns": turn_queries.listed(chosen, slowest, PAGE_SIZE, (context["page"].number - 1) * PAGE_SIZE),
    }
    return render(request, "health/turns.html", context)


@project_page()
def violations(request: ProjectRequest) -> HttpResponse:
    chosen = Violations.from_query(request.project.id, TimeRange.from_request(request), request.GET)
    context = _context(request, chosen)
    context["violations"] = latest(chosen, PAGE_SIZE, (context["page"].number - 1) * PAGE_SIZE)
    return render(request, "health/violations.html", context)


def _context(request: ProjectRequest, chosen: WorkerFilter) -> dict[str, Any]:
    def without(name: str) -> str:
        dropped = (name, "result") if name == "contract" else (name,)
        return links.scoped(request, request.path, **chosen.chosen | dict.fromkeys(dropped, ""))

    labels = {name: value.replace("\n", ", ") for name, value in chosen.chosen.items()}
    return {
        "time_range": chosen.during,
        "chosen": chosen,
        "page": Paginator(range(turn_queries.total(chosen)), PAGE_SIZE).get_page(request.GET.get("page")),
        "chips": [(name, value, without(name)) for name, value in labels.items() if name not in UNLABELLED],
    }
