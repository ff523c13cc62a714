from importlib import import_module

from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request

from attribution.api.base import ProjectAPIView
from attribution.projects.models import Scope


@extend_schema(exclude=True)
class McpView(ProjectAPIView):
    # Every MCP message is a POST, reads included. A tool that needs a wider scope checks that itself.
    write_scope = Scope.READ

    def post(self, request: Request) -> HttpResponse:
        # The SDK takes most of a second and 40 MiB to load, and most servers never need it.
        response: HttpResponse = import_module("attribution.assistants.protocol").answer(request)
        return response
