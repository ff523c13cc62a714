"""A conversation's page, and the calls on it, which load when they are opened."""

from typing import Any

from django.http import Http404, HttpResponse
from django.shortcuts import render

from attribution.analysis.dialects.media import images_in
from attribution.analysis.findings import Analysis
from attribution.analysis.spending import spend_of
from attribution.conversations.loading import Conversation, load_conversation
from attribution.conversations.transcript import exchanges
from attribution.projects.pages import ProjectRequest, project_page
from attribution.runs.views.retrieved import retrieval
from attribution.runs.views.run import analysis_or_404
from attribution.runs.views.span_detail import IMAGES_SHOWN
from attribution.web import links


@project_page()
def detail(request: ProjectRequest, name: str) -> HttpResponse:
    conversation = load_conversation(request.project, name, links.environment(request))
    if conversation is None:
        return unknown(request, name)
    return render(request, "conversations/detail.html", chat_context(conversation, conversation.gravest))


def unknown(request: ProjectRequest, name: str) -> HttpResponse:
    return render(request, "conversations/unknown.html", {"kind": "conversation", "name": name}, status=404)


def chat_context(conversation: Conversation, focus: Analysis) -> dict[str, Any]:
    shown = exchanges(conversation, focus)
    runs = [exchange.run for exchange in shown]
    suspected = {
        line.mark.rank: (line, number)
        for number, exchange in enumerate(shown, 1)
        for line in exchange.lines
        if line.mark and line.mark.analysis is focus
    }
    return {
        "conversation": conversation,
        "exchanges": shown,
        "first": runs[0],
        "focus": focus,
        "suspected": [suspected[rank] for rank in sorted(suspected)],
        "spend": spend_of(*runs),
    }


@project_page()
def call(request: ProjectRequest, trace_id: str, number: int) -> HttpResponse:
    """A call is found by its number, since several calls may share one span."""
    run = analysis_or_404(request, trace_id).run
    if number >= len(run.steps):
        raise Http404("This run has no such call.")
    step = run.steps[number]
    images = range(len(images_in(step.span)))[-IMAGES_SHOWN:]
    context = {"run": run, "step": step, "retrieval": retrieval(run, step), "images": images}
    return render(request, "conversations/call.html", context)
