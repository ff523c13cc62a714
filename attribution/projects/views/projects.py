from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from attribution.projects import audit
from attribution.projects.forms import ProjectForm
from attribution.projects.models import Project, Role
from attribution.projects.pages import LAST_PROJECT_COOKIE, ProjectRequest, project_page
from attribution.trace_store import has_records


@login_required
def home(request: HttpRequest) -> HttpResponse:
    visible = Project.objects.visible_to(request.user)
    last_used = request.COOKIES.get(LAST_PROJECT_COOKIE)
    project = (
        next((project for project in visible if project.slug == last_used), None)
        or next((project for project in visible if project.simulated or has_records(project.id)), None)
        or visible.first()
    )
    return redirect(project) if project else render(request, "projects/no_project.html")


@login_required
def new_project(request: HttpRequest) -> HttpResponse:
    if not request.user.is_superuser:
        raise PermissionDenied("Only a server admin can create a project.")
    form = ProjectForm(request.POST or None)
    if not form.is_valid():
        return render(request, "projects/new_project.html", {"form": form})
    project = Project.objects.create(slug=form.free_slug(), name=form.cleaned_data["name"])
    audit.record(request, "created project", project, project=project)
    messages.success(request, "The project is ready. Create an ingest key to send it traces.")
    return redirect("projects:keys", project.slug)


@project_page(post_role=Role.ADMIN)
def general(request: ProjectRequest) -> HttpResponse:
    project = request.project
    form = ProjectForm(request.POST or None, initial={"name": project.name})
    if not form.is_valid():
        return render(request, "projects/general.html", {"form": form})
    audit.record(request, "renamed project", project, to=form.cleaned_data["name"])
    project.name = form.cleaned_data["name"]
    project.save(update_fields=["name"])
    messages.success(request, "The project is renamed.")
    return redirect("projects:settings", project.slug)
