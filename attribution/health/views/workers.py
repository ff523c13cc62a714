"""All workers, and one."""

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render

from attribution.analysis.contracts.book import binds
from attribution.analysis.text.words import name_key
from attribution.contracts.books import contract_book, current_contracts
from attribution.contracts.queries import workers_named
from attribution.health.badges import PageBadges
from attribution.health.board import Counts
from attribution.health.queries import turns
from attribution.health.queries.compliance import Focus
from attribution.health.queries.filters import Turns, Violations
from attribution.health.views.figures import turn_figures, violation_figures
from attribution.health.views.rows import ShownRow, table_context
from attribution.projects.pages import ProjectRequest, project_page
from attribution.runs.queries.figures import runs_by_root
from attribution.runs.queries.run_filter import RunFilter
from attribution.web import links
from attribution.web.timerange import TimeRange

PAGE_SIZE = 100


@project_page()
def workers(request: ProjectRequest) -> HttpResponse:
    during, environment = TimeRange.from_request(request), links.environment(request)
    found = turns.by_worker(Turns(request.project.id, during, environment))
    roots = runs_by_root(RunFilter(request.project.id, during, environment))
    names = sorted(found, key=lambda name: (-found[name].violated, -roots[name], -found[name].turns, name))
    page = Paginator(names, PAGE_SIZE).get_page(request.GET.get("page"))
    badges, contracts = PageBadges(request, during), current_contracts(request.project.id).values()
    rows = [
        {
            "name": name,
            "performance": found[name],
            "roots": roots[name],
            "contracts": [contract for contract in contracts if binds(contract, name)],
            "badges": badges.of(name, environment or None),
            "turns_url": links.project_url(request, "health:turns", worker=name),
        }
        for name in page
    ]
    priced = any(performance.priced for performance in found.values())
    return render(request, "health/workers.html", {"time_range": during, "rows": rows, "page": page, "priced": priced})


@project_page()
def worker(request: ProjectRequest) -> HttpResponse:
    project_id, name = request.project.id, request.GET.get("worker", "")
    if not name:
        return redirect(links.project_url(request, "health:workers"))
    during, environment = TimeRange.from_request(request), links.environment(request)
    # Its contracts' rows also count the other spellings of its name, and the workers that they bound before.
    book = contract_book(project_id)
    bound = {contract.worker for key in book.ids_for(name) for contract in book.versions(key)}
    focus = Focus([name, *(workers_named(project_id, *bound) if bound else ())], dispatcher=name)
    counts = Counts.read(project_id, during, environment, "dispatcher", focus)
    rows = [row for row in counts.without("part").health() if name_key(name) in map(name_key, row.workers)]
    traffic = counts.traffic().most_common()
    budgets = [row.contract.limits.get("latency_ms") for row in rows if row.contract]
    budget = min(filter(None, budgets), default=None)
    context = {
        "time_range": during,
        "worker": name,
        "roots": runs_by_root(RunFilter(project_id, during, environment))[name],
        **table_context([ShownRow(request, during, row) for row in rows]),
        "registered": name_key(name) in counts.covered_workers(),
        "badges": PageBadges(request, during).of(name, environment or None),
        "neighbours": {
            "Dispatched by": [(source, count) for (source, target), count in traffic if source and target == name],
            "Dispatches": [(target, count) for (source, target), count in traffic if source == name],
        },
        **turn_figures(request, Turns(project_id, during, environment, worker=name), request.get_full_path(), budget),
        **violation_figures(request, Violations(project_id, during, environment, involving=name)),
    }
    return render(request, "health/worker.html", context)
