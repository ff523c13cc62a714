"""The list of conversations, a user's page, and the search that leads to either."""

from dataclasses import replace
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render

from attribution.conversations.loading import find_holders
from attribution.conversations.queries import SHOWS, ConversationFilter, list_conversations, user_figures
from attribution.projects.pages import ProjectRequest, project_page
from attribution.runs.queries.row_filter import MAX_VALUE_LENGTH
from attribution.runs.views import listing as run_listing
from attribution.web import links
from attribution.web.timerange import ALL_TIME, TimeRange

PAGE_SIZE, LAST_RESULT = 50, 10**9
SHOW_LABELS = {"": "All", "faulty": "Root found", "bad": "Bad feedback", "errors": "With errors"}


def chosen_by(request: ProjectRequest) -> ConversationFilter:
    during = TimeRange.from_request(request)
    return ConversationFilter(request.project.id, during, links.environment(request), q=_typed(request, "q"))


def _typed(request: ProjectRequest, name: str) -> str:
    return request.GET.get(name, "").strip()[:MAX_VALUE_LENGTH]


@project_page()
def conversations(request: ProjectRequest) -> HttpResponse:
    chosen = chosen_by(request)
    if owner := _owner_of(request, chosen.q):
        return owner
    context = _page(request, chosen) | {"time_range": chosen.during, "q": chosen.q}
    return render(request, "conversations/list.html", context)


@project_page()
def user(request: ProjectRequest) -> HttpResponse:
    """It ignores the time range, since whoever looks a customer up seldom knows when they wrote."""
    user_id = request.GET.get("id", "")
    chosen = replace(chosen_by(request), during=ALL_TIME, env="", user=user_id, q="")
    if not user_id or not (figures := user_figures(chosen)).runs:
        return render(request, "conversations/unknown.html", {"kind": "user", "name": user_id}, status=404)
    context = _page(request, chosen) | {"user_id": user_id, "figures": figures}
    return render(request, "conversations/user.html", context)


def _page(request: ProjectRequest, chosen: ConversationFilter) -> dict[str, Any]:
    show = request.GET.get("show", "")
    show = show if show in SHOWS else ""
    asked = Paginator(range(LAST_RESULT), PAGE_SIZE).get_page(request.GET.get("page"))
    counts, found = list_conversations(chosen, show, PAGE_SIZE, asked.start_index() - 1)
    page = Paginator(range(counts[show]), PAGE_SIZE).get_page(asked.number)
    if page.number != asked.number and page:
        counts, found = list_conversations(chosen, show, PAGE_SIZE, page.start_index() - 1)
    choices = [(name, label, counts[name]) for name, label in SHOW_LABELS.items()]
    return {"conversations": found, "counts": counts, "choices": choices, "show": show, "page": page}


@project_page()
def find(request: ProjectRequest) -> HttpResponseBase:
    """A user's id is looked up first, because a UUID also reads as a trace id."""
    return _owner_of(request, _typed(request, "q")) or run_listing.find(request, project=request.project.slug)


def _owner_of(request: ProjectRequest, typed: str) -> HttpResponse | None:
    user_id, run_id = find_holders(request.project, typed, links.environment(request))
    if user_id:
        return redirect(links.project_url(request, "conversations:user", id=user_id))
    return redirect(links.project_url(request, "conversations:detail", run_id)) if run_id else None
