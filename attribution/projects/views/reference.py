import shlex

from django.http import HttpResponse, JsonResponse
from django.shortcuts import render

from attribution.projects.addresses import absolute_url
from attribution.projects.openapi import openapi_document
from attribution.projects.pages import ProjectRequest, project_page


@project_page()
def page(request: ProjectRequest) -> HttpResponse:
    url = absolute_url(request, "/mcp")
    header = '"Authorization: Bearer $BACKTRAIL_API_KEY"'
    line = f"claude mcp add --transport http backtrail {shlex.quote(url)} --header {header}"
    return render(request, "projects/reference.html", {"mcp_url": url, "mcp_line": line})


@project_page()
def schema(request: ProjectRequest) -> HttpResponse:
    return JsonResponse(openapi_document())
