import shlex
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from attribution.maintenance import deletion_scope, deletions, rebuilds, retention, usage
from attribution.maintenance.backups import tickets
from attribution.maintenance.backups.saving import backup_bytes
from attribution.maintenance.forms import DeletionForm, RetentionForm
from attribution.maintenance.models import Rebuild, Retention
from attribution.projects import audit
from attribution.projects.models import DEFAULT_SLUG, Role
from attribution.projects.pages import ProjectRequest, project_page

DELETIONS_A_PAGE = 10

PageView = Callable[[ProjectRequest], HttpResponse]


def _form_of_the_page(view: PageView) -> PageView:
    """After a preview the browser shows the form's address, so a GET of that address renders the page."""
    return wraps(view)(lambda request: view(request) if request.method == "POST" else _page(request))


@project_page(Role.ADMIN)
def data(request: ProjectRequest) -> HttpResponse:
    return _page(request)


@project_page(Role.ADMIN)
@_form_of_the_page
def set_retention(request: ProjectRequest) -> HttpResponse:
    form = RetentionForm(request.POST)
    if not form.is_valid():
        return _page(request, retention_form=form)
    days = form.cleaned_data["days"]
    if days and "confirmed" not in request.POST:
        return _page(request, retention_form=form, preview=retention.preview(request.project.id, days, timezone.now()))
    retention.set_days(request, request.project, days)
    messages.success(request, "The retention is saved." if days else "Everything is kept from now on.")
    return redirect("maintenance:data", request.project.slug)


@project_page(Role.ADMIN)
@_form_of_the_page
def delete(request: ProjectRequest) -> HttpResponse:
    form = DeletionForm(request.POST)
    if not form.is_valid():
        return _page(request, deletion_form=form)
    if "confirmed" not in request.POST:
        stored = deletion_scope.count_stored(
            request.project.id, form.cleaned_data["subject"], form.cleaned_data["value"]
        )
        return _page(request, deletion_form=form, stored=stored)
    deletions.request_deletion(request, request.project, **form.cleaned_data)
    messages.success(request, "The deletion has begun.")
    return redirect("maintenance:data", request.project.slug)


@project_page(Role.ADMIN)
def deletion_list(request: ProjectRequest) -> HttpResponse:
    return render(request, "maintenance/deletions.html", _deletions(request))


@project_page(Role.ADMIN)
def rebuild(request: ProjectRequest) -> HttpResponse:
    if request.method != "POST":
        return render(request, "maintenance/rebuild.html", _rebuild(request))
    rebuilds.request_rebuild(request.project)
    audit.record(request, "started a rebuild")
    return redirect("maintenance:data", request.project.slug)


@project_page(Role.ADMIN)
@_form_of_the_page
def delete_project(request: ProjectRequest) -> HttpResponse:
    project = request.project
    if project.slug == DEFAULT_SLUG or request.POST.get("slug", "").strip() != project.slug:
        kept = "The default project cannot be deleted." if project.slug == DEFAULT_SLUG else "That is not its slug."
        return _page(request, project_refusal=kept)
    # The audit entry must outlive the project, so it goes into the server's log.
    del request.project
    deletions.delete_project(request, project)
    messages.success(request, f"{project.name} is deleted. Its traces are being erased.")
    return redirect("/")


@csrf_exempt
@require_POST
def backup(request: HttpRequest) -> HttpResponseBase:
    if not tickets.redeem(request.headers.get("Authorization", "").removeprefix("Bearer ")):
        return JsonResponse({"detail": "Only `backtrail backup`, on this server's data folder, may ask."}, status=401)
    return StreamingHttpResponse(backup_bytes(), content_type="application/x-tar")


def _page(request: ProjectRequest, **shown: Any) -> HttpResponse:
    saved = Retention.objects.filter(project=request.project).first()
    measured = usage.measure(request.project.id)
    context = {
        "usage": measured,
        "kinds": [(kind, size, size / (measured.project_bytes or 1)) for kind, size in measured.by_kind.items()],
        "free_bytes": usage.free_bytes(),
        "retention": saved,
        "retention_form": RetentionForm(initial={"days": saved and saved.days}),
        "deletion_form": DeletionForm(),
        "is_default": request.project.slug == DEFAULT_SLUG,
        "backup_command": shlex.join(
            ["backtrail", "backup", "--data-dir", str(settings.DATA_DIR), "--url", settings.PUBLIC_URL]
        ),
    }
    return render(request, "maintenance/data.html", context | _deletions(request) | _rebuild(request) | shown)


def _deletions(request: ProjectRequest) -> dict[str, Any]:
    listed = deletions.listed(request.project, with_projects=request.user.is_superuser)
    page = Paginator(listed, DELETIONS_A_PAGE).get_page(request.GET.get("page"))
    return {"page": page, "is_deleting": not all(deletion.is_done for deletion in page)}


def _rebuild(request: ProjectRequest) -> dict[str, Any]:
    return {"rebuild": Rebuild.objects.filter(project=request.project).first()}
