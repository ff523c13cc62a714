"""Lists the rows behind a count on the overview, each linked to its run."""

from dataclasses import dataclass

from django.core.paginator import Paginator
from django.http import Http404, HttpResponse
from django.shortcuts import render

from attribution.coordination.queries import select
from attribution.projects.pages import ProjectRequest, project_page
from attribution.runs.queries.row_filter import RowFilter
from attribution.web import links
from attribution.web.timerange import TimeRange

PAGE_SIZE = 50


@dataclass(frozen=True, slots=True)
class Counted:
    title: str
    table: str
    keys: tuple[str, ...]  # If the URL gives any of these, all are filtered on, as a value may be empty.
    text: str
    times: str = "1"  # How often a row counts.


_ENDS, _BOUNDARY = ("sender", "receiver"), "concat(sender, ' → ', receiver)"
_SUBTASK = "concat(subtask, if(empty(agents), '', ': '), arrayStringConcat(agents, ', '))"
COUNTED = {
    "flags": Counted("Flags", "flags", ("kind",), "message"),
    "subtasks": Counted(
        "Subtasks dropped or done twice", "subtask_faults", ("subtask", "status", "workflow"), _SUBTASK
    ),
    "deliveries": Counted("Deliveries", "deliveries", _ENDS, _BOUNDARY, "arrivals"),
    "duplicates": Counted("Duplicate deliveries", "deliveries", _ENDS, _BOUNDARY, "duplicates"),
    "handoffs": Counted("Hand-offs", "handoffs", _ENDS, _BOUNDARY),
    "missed": Counted("Hand-offs that miss a mark", "handoffs", _ENDS, _BOUNDARY, "ifNull(NOT passed, false)"),
}


@project_page()
def occurrences(request: ProjectRequest, what: str) -> HttpResponse:
    if not (counted := COUNTED.get(what)):
        raise Http404("Coordination counts no such thing.")
    during = TimeRange.from_request(request)
    scope = RowFilter(request.project.id, during, links.environment(request), request.GET.get("workflow", ""))
    named = {key: request.GET.get(key, "") for key in counted.keys}
    exactly = named if any(named.values()) else {}
    counts = f"AND {counted.times} > 0"
    ((rows, total),) = select(scope, f"count(), sum({counted.times})", counted.table, counts, **exactly) or [(0, 0)]
    page = Paginator(range(rows), PAGE_SIZE).get_page(request.GET.get("page"))
    order = f"ORDER BY run_started_at DESC, key LIMIT {PAGE_SIZE} OFFSET {(page.number - 1) * PAGE_SIZE}"
    columns = f"run_id, run_started_at, workflow, {counted.text}, toUInt64({counted.times})"
    context = {
        "time_range": during,
        "title": counted.title,
        "total": total,
        "page": page,
        "chosen": {name: value for name, value in ({"workflow": scope.workflow} | exactly).items() if value},
        "rows": select(scope, columns, counted.table, f"{counts} {order}", **exactly),
    }
    return render(request, "coordination/occurrences.html", context)
