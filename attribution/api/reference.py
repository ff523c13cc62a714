import shlex

from django.http import HttpResponse, JsonResponse
from django.shortcuts import render
from rest_framework.request import Request
from rest_framework.response import Response

from attribution.api.base import ProjectAPIView
from attribution.api.openapi import openapi_document, operation
from attribution.projects.addresses import absolute_url
from attribution.projects.pages import ProjectRequest, project_page


@project_page()
def page(request: ProjectRequest) -> HttpResponse:
    url = absolute_url(request, "/mcp")
    header = '"Authorization: Bearer $BACKTRAIL_API_KEY"'
    line = f"claude mcp add --transport http backtrail {shlex.quote(url)} --header {header}"
    return render(request, "api/reference.html", {"mcp_url": url, "mcp_line": line})


@project_page()
def schema(request: ProjectRequest) -> HttpResponse:
    return JsonResponse(openapi_document())


class SchemaView(ProjectAPIView):
    @operation("This OpenAPI document", answer=dict)
    def get(self, request: Request) -> Response:
        return Response(openapi_document())
