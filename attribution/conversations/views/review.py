"""The review queue, and the page on which its conversations are judged one after another."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from attribution.analysis.chain.turns import place_of
from attribution.analysis.findings import Analysis
from attribution.conversations.forms import JudgementForm
from attribution.conversations.loading import Conversation, is_bad, load_conversation
from attribution.conversations.queries import Need, review_queue
from attribution.conversations.views.chat import chat_context, unknown
from attribution.conversations.views.listing import PAGE_SIZE, chosen_by
from attribution.projects import audit
from attribution.projects.models import Role
from attribution.projects.pages import ProjectRequest, project_page
from attribution.runs.judgements import record_outcome, record_review
from attribution.web import links

# The session keeps the queue as it was last listed, so that judging does not shuffle it under the reviewer.
LISTED = "review_queue"
# It also keeps the complaints that this reviewer could not explain, which would otherwise stay at the front.
SET_ASIDE, MOST_SET_ASIDE = "review_set_aside", 200


@project_page()
def queue(request: ProjectRequest) -> HttpResponse:
    chosen = chosen_by(request)
    only = next((need for need in Need if need.slug == request.GET.get("show")), None)
    set_aside = set(request.session.get(SET_ASIDE, ()))
    counts, found = review_queue(chosen, only, PAGE_SIZE + len(set_aside))
    found = sorted(found, key=lambda one: one.latest_run_id in set_aside)[:PAGE_SIZE]
    if request.session.get(LISTED) != (listed := [one.latest_run_id for one in found]):
        request.session[LISTED] = listed
    show = only.slug if only else ""
    context = {
        "time_range": chosen.during,
        "conversations": found,
        "show": show,
        "waiting": counts[show],
        "choices": [("", "All", counts[""]), *((need.slug, need.label, counts[need.slug]) for need in Need)],
    }
    return render(request, "conversations/queue.html", context)


@project_page(post_role=Role.RESPONDER)
def judge(request: ProjectRequest, trace_id: str) -> HttpResponse:
    conversation = load_conversation(request.project, trace_id)
    if conversation is None:
        return unknown(request, trace_id)
    listed: list[str] = request.session.get(LISTED, [])
    position = listed.index(trace_id) + 1 if trace_id in listed else 0
    show = request.GET.get("show")
    urls = [links.project_url(request, "conversations:judge", run_id, show=show) for run_id in listed]
    queue_url = links.project_url(request, "conversations:review", show=show)
    next_url = urls[position] if 0 < position < len(urls) else queue_url
    next_url = next_url if position else links.project_url(request, "conversations:detail", trace_id)
    form = JudgementForm(request.POST or None)
    if form.is_valid():
        asked = next((one for one in conversation.analyses if one.run.run_id == form.cleaned_data["run"]), None)
        if asked and _save(request, conversation, asked, form):
            # The reviewer stays on this conversation to see a new complaint's leads, or to answer its other complaints.
            stays = not is_bad(asked) if form.cleaned_data["verdict"] == "bad" else conversation.open_complaints[1:]
            return redirect(request.get_full_path() if stays else next_url)
    if form.is_bound:
        messages.error(request, "Nothing was saved: choose good, bad or a step, and keep the note short.")
    focus = conversation.to_review
    context = chat_context(conversation, focus) | {
        "reviewing": True,
        "note": request.POST.get("note", ""),
        "position": position,
        "listed": len(listed),
        "progress": (position - 1) / len(listed) if position else None,
        "queue_url": queue_url,
        "next_url": next_url,
        "previous_url": urls[position - 2] if position > 1 else "",
    }
    return render(request, "conversations/judge.html", context)


def _save(request: ProjectRequest, conversation: Conversation, asked: Analysis, form: JudgementForm) -> bool:
    project, reviewer = request.project, request.user.get_username()
    verdict, root, note = (form.cleaned_data[name] for name in ("verdict", "root", "note"))
    if verdict:
        # A complaint is answered on its own run. Any other verdict is about the conversation up to its end.
        run = (asked if is_bad(asked) else conversation.last).run
        # Agreeing with a complaint without a note records nothing, so the user's own note is kept.
        if verdict == "good" or note or not is_bad(asked):
            value = asked.outcome.value if asked.outcome and verdict == "bad" else ""
            record_outcome(project, run.run_id, verdict, reviewer, value, note)
            audit.record(request, f"marked run {verdict}", run.run_id)
        if verdict == "bad" and is_bad(asked):
            set_aside = [*request.session.get(SET_ASIDE, ()), conversation.last.run.run_id]
            request.session[SET_ASIDE] = set_aside[-MOST_SET_ASIDE:]
        return True
    for analysis in (asked, conversation.last):
        if place := place_of(analysis.run, root):
            record_review(project, analysis, place[0], reviewer, note, place[1])
            audit.record(request, "reviewed root", analysis.run.run_id, turn=place[0].span.span_id)
            return True
    return False
