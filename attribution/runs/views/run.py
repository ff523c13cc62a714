"""A run's page, and the parts of it that load on demand."""

from base64 import b64decode

from django.http import Http404, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.html import format_html

from attribution.analysis.calls import calls_of
from attribution.analysis.chain.checked import what_was_checked
from attribution.analysis.dialects.media import images_in
from attribution.analysis.findings import Analysis
from attribution.analysis.provenance.trail import Origin, trail
from attribution.analysis.spending import spend_of
from attribution.projects.pages import ProjectRequest, project_page
from attribution.runs.loading import load_analysis
from attribution.runs.views.agents import agent_graph, roll_up
from attribution.runs.views.chain import chain_steps, run_holding
from attribution.runs.views.content import Text
from attribution.runs.views.span_detail import span_detail
from attribution.runs.views.waterfall import matching_span_ids, span_rows_script
from attribution.sources.masking import stored_forms
from attribution.web import links
from ingest.ids import TRACE_ID_BYTES, typed_id
from ingest.records import Span

MAX_QUERY_CHARACTERS = 200
MAX_CHOICES = 200
ORIGIN_TONES = {Origin.GIVEN: "good", Origin.CALCULATED: "info", Origin.ALTERED: "bad", Origin.UNSOURCED: "warn"}


def find_analysis(request: ProjectRequest, typed: str) -> Analysis | None:
    trace_id = typed_id(typed, TRACE_ID_BYTES)
    return load_analysis(request.project, trace_id) if trace_id else None


def analysis_or_404(request: ProjectRequest, typed: str) -> Analysis:
    if analysis := find_analysis(request, typed):
        return analysis
    raise Http404("This project has no such trace.")


@project_page()
def detail(request: ProjectRequest, trace_id: str) -> HttpResponse:
    analysis = find_analysis(request, trace_id)
    if analysis is None:
        return render(request, "runs/unknown.html", {"trace_id": trace_id}, status=404)
    # Evidence may lie in an earlier run of the conversation.
    holder = run_holding(analysis.run, span_id) if (span_id := request.GET.get("span")) else None
    if holder and holder is not analysis.run:
        return redirect(links.project_url(request, "runs:detail", holder.run_id, span=span_id) + "#spans")
    run, steps, agents = analysis.run, chain_steps(analysis), roll_up(analysis)
    context = {
        "analysis": analysis,
        "run": run,
        "root": steps.root,
        "steps": steps,
        "checked": None if steps.proven else what_was_checked(analysis),
        "duration_ns": max(run.end_ns - run.start_ns, 0),
        "spend": spend_of(run),
        "other_suspects": analysis.chain.suspects[1:],
        "other_violations": [violation for violation in analysis.violations if violation is not steps.violation],
        "tool_calls": [call for each in run.conversation for call in calls_of(each)][-MAX_CHOICES:],
        "agents": agents,
        "agent_graph": agent_graph(agents),
        "span_rows": span_rows_script(analysis),
        "view": (span_id and span_detail(analysis, span_id)) or span_detail(analysis, _opening_span_id(analysis)),
    }
    return render(request, "runs/detail.html", context)


def _opening_span_id(analysis: Analysis) -> str:
    run = analysis.run
    suspected = (suspect.span for suspect in analysis.chain.suspects if suspect.span.trace_id in run.trace_ids)
    return next((span.span_id for span in (*suspected, *(turn.span for turn in run.turns), *run.spans)), "")


@project_page()
def span(request: ProjectRequest, trace_id: str, span_id: str) -> HttpResponse:
    analysis = analysis_or_404(request, trace_id)
    view = span_detail(analysis, span_id)
    if view is None:
        raise Http404("This run has no such span.")
    if "image" in request.GET:
        return _image(view.span, request.GET["image"])
    if "text" not in request.GET:
        return render(request, "runs/span.html", {"run": analysis.run, "view": view})
    if (text := view.texts.whole.get(request.GET["text"])) is None:
        raise Http404("This span has no such text.")
    if "formatted" in request.GET:
        return render(request, "runs/formatted_text.html", {"text": Text("", text, 0)})
    return HttpResponse(format_html("<span>{}</span>", text))


def _image(holder: Span, number: str) -> HttpResponse:
    image = next((image for index, image in enumerate(images_in(holder)) if str(index) == number), None)
    if image is None:
        raise Http404("This span has no such image.")
    # An exporter may have truncated it, and base64 cannot end in a lone character.
    encoded = image.base64[:-1] if len(image.base64) % 4 == 1 else image.base64
    return HttpResponse(b64decode(f"{encoded}=="), content_type=image.media_type)


@project_page()
def search_spans(request: ProjectRequest, trace_id: str) -> HttpResponse:
    run = analysis_or_404(request, trace_id).run
    searches = stored_forms(request.project.id, request.GET.get("q", "")[:MAX_QUERY_CHARACTERS])
    return JsonResponse({"span_ids": matching_span_ids(run, searches)})


@project_page()
def value_trail(request: ProjectRequest, trace_id: str) -> HttpResponse:
    run = analysis_or_404(request, trace_id).run
    found = trail(run, request.GET.get("value", "")[:MAX_QUERY_CHARACTERS])
    context = {
        "run": run,
        "trail": found,
        # On the run's own page, a link that stays there does not reload it.
        "run_url": "?"
        if "away" not in request.GET
        else reverse("runs:detail", args=[request.project.slug, run.run_id]) + "?",
        "first": [found.first] if found.first else [],
        "tone": ORIGIN_TONES.get(found.origin, "neutral"),
    }
    return render(request, "runs/trail.html", context)
