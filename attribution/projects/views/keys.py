from django.contrib import messages
from django.contrib.auth.models import User
from django.db.models import F, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from attribution.projects import addresses, audit, keys
from attribution.projects.addresses import absolute_url
from attribution.projects.forms import KeyForm
from attribution.projects.models import Role, Scope
from attribution.projects.pages import ProjectRequest, project_page
from attribution.projects.resent_forms import shows_secret_once


@project_page(Role.ADMIN)
@shows_secret_once
def overview(request: ProjectRequest) -> HttpResponse:
    form, issued = KeyForm(request.POST or None), None
    if form.is_valid():
        key, secret = keys.issue(request.project, by=request.user, **form.cleaned_data)
        audit.record(request, "created key", key, scope=key.scope)
        base_url = absolute_url(request)
        if key.scope == Scope.INGEST:
            lines = addresses.environment_lines(base_url, secret)
        else:
            lines = [f"export BACKTRAIL_URL={base_url}", f"export BACKTRAIL_API_KEY={secret}"]
        # Shown in this answer, not after a redirect, so that the secret never rests in a session or a cookie.
        form, issued = KeyForm(), {"key": key, "secret": secret, "lines": "\n".join(lines)}
    listed = request.project.keys.select_related("created_by").order_by(F("revoked_at").desc(nulls_first=True), "-id")
    insiders = User.objects.filter(Q(memberships__project=request.project) | Q(is_superuser=True))
    context = {"keys": listed, "form": form, "issued": issued, "insiders": set(insiders)}
    return render(request, "projects/keys.html", context)


@project_page(Role.ADMIN)
@require_POST
def revoke(request: ProjectRequest, key_id: int) -> HttpResponse:
    key = get_object_or_404(request.project.keys, pk=key_id)
    keys.revoke(key)
    audit.record(request, "revoked key", key)
    messages.success(request, f"{key.name} is revoked.")
    return redirect("projects:keys", request.project.slug)
