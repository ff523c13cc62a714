"""The gate in front of every project page."""

import functools
import re
from collections.abc import Callable
from typing import Any, cast

from django.contrib import messages
from django.contrib.auth.models import User
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import BadRequest, PermissionDenied
from django.http import Http404, HttpRequest, HttpResponseBase
from django.utils.cache import patch_cache_control
from rest_framework.permissions import SAFE_METHODS

from attribution.projects import audit
from attribution.projects.models import Project, Role
from attribution.web.links import respell_filters

LAST_PROJECT_COOKIE = "backtrail_project"
YEAR_SECONDS = 365 * 24 * 3600

View = Callable[..., HttpResponseBase]


class ProjectRequest(HttpRequest):
    user: User
    project: Project
    role: Role


def project_page(role: Role = Role.VIEWER, post_role: Role | None = None) -> Callable[[View], View]:
    """Lets in members with at least `role`, and `post_role` for requests that change something."""

    def decorate(view: View) -> View:
        @functools.wraps(view)
        def guarded(request: HttpRequest, project: str, **kwargs: Any) -> HttpResponseBase:
            if not request.user.is_authenticated:
                return _to_login(request)
            changing = request.method not in SAFE_METHODS
            needed = post_role if changing and post_role else role
            response = view(_admit(cast(ProjectRequest, request), project, needed), **kwargs)
            # A form that redirects was accepted; one that is shown again was refused, or was a preview.
            if changing and 300 <= response.status_code < 400:
                audit.record_unless_recorded(request)
            patch_cache_control(response, private=True)
            if request.COOKIES.get(LAST_PROJECT_COOKIE) != project:
                response.set_cookie(LAST_PROJECT_COOKIE, project, YEAR_SECONDS, httponly=True, samesite="Lax")
            return response

        return guarded

    return decorate


def refuse_nul_in_address(request: HttpRequest) -> None:
    """PostgreSQL cannot compare text that holds NUL, and would answer with an error."""
    if "%00" in request.get_full_path():
        raise BadRequest("The address holds a NUL character.")


def _to_login(request: HttpRequest) -> HttpResponseBase:
    if request.method in SAFE_METHODS:
        return redirect_to_login(request.get_full_path())
    messages.warning(request, "Your session had ended, so nothing was changed. Log in, and send it again.")
    # Return to the referring page, since a form's address may have none. The login view checks that it is ours.
    return redirect_to_login(re.sub(r"^https?://[^/]*", "", request.headers.get("Referer", "")) or "/")


def _admit(request: ProjectRequest, slug: str, needed: Role) -> ProjectRequest:
    project = Project.objects.filter(slug=slug).first()
    role = project.role_of(request.user) if project else None
    if project is None or role is None:
        # One answer for both, so that outsiders cannot learn which projects exist.
        raise Http404("There is no such project, or you are not a member of it.")
    request.project, request.role = project, role
    if not role.includes(needed):
        raise PermissionDenied(f"This needs the {needed} role, and yours is {role}.")
    refuse_nul_in_address(request)
    respell_filters(request)
    return request


def context(request: HttpRequest) -> dict[str, Any]:
    """The template context processor."""
    role: Role | None = getattr(request, "role", None)
    return {
        "project": getattr(request, "project", None),
        "projects": Project.objects.visible_to(request.user) if hasattr(request, "user") else [],
        "can_respond": role is not None and role.includes(Role.RESPONDER),
        "can_admin": role is Role.ADMIN,
    }
