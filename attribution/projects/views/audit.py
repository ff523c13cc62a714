from django.core.paginator import Paginator
from django.http import HttpResponseBase
from django.shortcuts import render

from attribution.projects import audit
from attribution.projects.models import Role
from attribution.projects.pages import ProjectRequest, project_page
from attribution.web import exports

PAGE_SIZE = 50


@project_page(Role.ADMIN)
def log(request: ProjectRequest) -> HttpResponseBase:
    search = request.GET.get("q", "")
    entries = audit.entries(request.project, search, server_wide=request.user.is_superuser)
    if request.GET.get("format") == "csv":
        columns = ["at", "actor", "address", "action", "target", "details", "deleted_project"]
        return exports.csv_response("audit-log.csv", columns, entries.values_list(*columns))
    page = Paginator(entries, PAGE_SIZE).get_page(request.GET.get("page"))
    return render(request, "projects/audit.html", {"page": page, "search": search})
