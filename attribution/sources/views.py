from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone

from attribution.projects.models import Role
from attribution.projects.pages import ProjectRequest, project_page
from attribution.sources import charts, folder, masking, overview
from attribution.sources.forms import MaskingForm
from attribution.sources.models import Rejection, WatchedFile
from attribution.web.timerange import TimeRange

FILES_SHOWN = 25
REJECTIONS_A_PAGE = 25


@project_page()
def source_list(request: ProjectRequest) -> HttpResponse:
    project, time_range = request.project, TimeRange.from_request(request)
    summaries = overview.summaries(project, time_range)
    rejections = Rejection.objects.filter(project=project, last_at__gte=time_range.start).order_by("-last_at", "-id")
    files = WatchedFile.objects.filter(project=project).order_by("caught_up", "-modified_ns")
    context = {
        "time_range": time_range,
        "summaries": summaries,
        "pulled": overview.pulled(project, timezone.now()),
        "stored": sum(summary.spans + summary.events for summary in summaries),
        "rejected": sum(summary.rejected for summary in summaries),
        "arrivals": charts.arrivals(summaries, time_range, request.get_full_path()),
        "page": Paginator(rejections, REJECTIONS_A_PAGE).get_page(request.GET.get("page")),
        "files": Paginator(files, FILES_SHOWN).page(1),
        "inbox": folder.inbox_of(project),
        "set_aside": folder.set_aside_folder(project),
    }
    return render(request, "sources/list.html", context)


@project_page(Role.ADMIN)
def masking_settings(request: ProjectRequest) -> HttpResponse:
    form, tried = MaskingForm(request.POST or None, instance=masking.rules_of(request.project.id)), None
    if form.is_valid():
        rules = form.instance
        if "try" in request.POST:
            tried = masking.try_out(rules, form.cleaned_data["sample"])
        else:
            masking.save(request, rules)
            messages.success(request, "Saved. It applies to what arrives from now on.")
            return redirect("sources:masking", request.project.slug)
    return render(request, "sources/masking.html", {"form": form, "tried": tried})
