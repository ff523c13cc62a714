from collections.abc import Callable
from typing import Any, BinaryIO, cast

from django.contrib.auth.models import AnonymousUser
from django.http import HttpRequest
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework import exceptions
from rest_framework.authentication import BaseAuthentication
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from attribution.api import errors, parameters
from attribution.api.json import JSONParser, JSONRenderer
from attribution.projects import audit, keys, rate_limits
from attribution.projects.models import ApiKey, Project, Scope
from attribution.projects.pages import refuse_nul_in_address


class KeyAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[AnonymousUser, ApiKey]:
        header = request.headers.get("Authorization")
        if not header:
            raise exceptions.NotAuthenticated("Send an API key in the header 'Authorization: Bearer KEY'.")
        if not (key := keys.authenticate(header)):
            raise exceptions.AuthenticationFailed("The key is unknown or revoked, or not sent as 'Bearer KEY'.")
        return AnonymousUser(), key

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class KeyScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = KeyAuthentication
    name = "key"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer", "description": "An API key of the project."}


class FirstByDefault(BaseContentNegotiation):
    """`curl -d` labels JSON as a form, so a body of no listed type goes to the view's first parser."""

    def select_parser(self, request: Request, parsers: Any) -> Any:
        sent = request.content_type.partition(";")[0].strip().lower()
        return next((parser for parser in parsers if parser.media_type == sent), parsers[0])

    def select_renderer(self, request: Request, renderers: Any, format_suffix: str | None = None) -> Any:
        return renderers[0], renderers[0].media_type


class ProjectAPIView(APIView):
    # The key picks `self.project`, and must allow `read_scope` to read or `write_scope` to change.
    # A docstring here would become the description of every operation that has none.
    read_scope: Scope | str = Scope.READ
    write_scope: Scope | str = Scope.ADMIN

    authentication_classes = [KeyAuthentication]
    content_negotiation_class = FirstByDefault
    metadata_class = None
    permission_classes = []
    parser_classes = [JSONParser]
    renderer_classes = [JSONRenderer]

    @property
    def key(self) -> ApiKey:
        return cast(ApiKey, self.request.auth)

    @property
    def actor(self) -> str:
        return f"key {self.key.name}"

    @property
    def project(self) -> Project:
        return self.key.project

    def scope_for(self, method: str | None) -> Scope | str:
        return self.read_scope if method in SAFE_METHODS else self.write_scope

    def initialize_request(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Request:
        parameters.respell(request)
        wrapped = super().initialize_request(request, *args, **kwargs)
        if "Transfer-Encoding" in request.headers:
            # DRF takes a body with no Content-Length for an empty one.
            wrapped._stream = cast(BinaryIO, request)
        return wrapped

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        refuse_nul_in_address(request)
        parameters.refuse_unknown(request)

    def check_permissions(self, request: Request) -> None:
        needed = self.scope_for(request.method)
        if not self.key.allows(needed):
            raise exceptions.PermissionDenied(f"This needs a key with the {needed} scope, not {self.key.scope}.")

    def check_throttles(self, request: Request) -> None:
        if wait := rate_limits.retry_after(self.key):
            raise exceptions.Throttled(wait, "This key is over its rate limit.")

    def finalize_response(self, request: Request, response: Response, *args: Any, **kwargs: Any) -> Response:
        if request.method not in SAFE_METHODS and self.write_scope == Scope.ADMIN and response.status_code < 300:
            audit.record_unless_recorded(request)
        return super().finalize_response(request, response, *args, **kwargs)

    def get_exception_handler(self) -> Callable[..., Response | None]:
        return errors.respond
