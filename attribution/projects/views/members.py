from django.conf import settings
from django.contrib import messages
from django.contrib.auth.models import User
from django.core.exceptions import BadRequest, ValidationError
from django.db.models import Count, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from attribution.projects import audit, links, members
from attribution.projects.addresses import absolute_url
from attribution.projects.forms import GroupRoleForm, InvitationForm, RoleForm
from attribution.projects.models import ApiKey, OneTimeLink, Role
from attribution.projects.pages import ProjectRequest, project_page
from attribution.projects.resent_forms import shows_secret_once


@project_page(post_role=Role.ADMIN)
@shows_secret_once
def overview(request: ProjectRequest) -> HttpResponse:
    project, form, link = request.project, InvitationForm(request.POST or None), None
    if form.is_valid():
        role, note = form.cleaned_data["role"], form.cleaned_data["note"]
        link = absolute_url(request, members.invite(project, role, note, request.user))
        audit.record(request, "invited", note or "someone", role=role)
        form = InvitationForm()
    live_keys = Q(user__api_keys__project=project, user__api_keys__revoked_at=None)
    context = {
        "server_admins": User.objects.filter(is_superuser=True, is_active=True).order_by("username"),
        "memberships": project.memberships.filter(user__is_superuser=False)
        .select_related("user")
        .annotate(key_count=Count("user__api_keys", filter=live_keys))
        .order_by("user__username"),
        "invitations": links.unexpired(OneTimeLink.Purpose.INVITATION).filter(project=project).order_by("-id"),
        "roles": Role.choices,
        "form": form,
        "link": link,
        "group_form": GroupRoleForm(auto_id="group_%s") if settings.OIDC_ISSUER else None,
    }
    return render(request, "projects/members.html", context)


@project_page(Role.ADMIN)
@require_POST
def change_member(request: ProjectRequest, membership_id: int) -> HttpResponse:
    membership = get_object_or_404(request.project.memberships, pk=membership_id)
    form = RoleForm(request.POST)
    role = _chosen_role(request, form)
    try:
        revoked = members.change_role(membership, role, request, "keep_keys" in request.POST)
    except ValidationError as error:
        audit.record(request, "was refused a change to member", membership.user)
        messages.error(request, error.message)
    else:
        _announce(request, "member", membership.user.username, role, revoked)
    return _back(request)


@project_page(Role.ADMIN)
@require_POST
def change_group(request: ProjectRequest) -> HttpResponse:
    form = GroupRoleForm(request.POST)
    role = _chosen_role(request, form)
    group = form.cleaned_data["group"]
    try:
        revoked = members.change_group_role(group, role, request, "keep_keys" in request.POST)
    except ValidationError as error:
        audit.record(request, "was refused a change to group", group)
        messages.error(request, error.message)
    else:
        _announce(request, "group", group, role, revoked)
    return _back(request)


@project_page(Role.ADMIN)
@require_POST
def withdraw_invitation(request: ProjectRequest, invitation_id: int) -> HttpResponse:
    invitation = get_object_or_404(request.project.invitations, pk=invitation_id)
    audit.record(request, "withdrew the invitation for", invitation.note or "someone")
    invitation.delete()
    messages.success(request, "The invitation is withdrawn.")
    return redirect("projects:members", request.project.slug)


def _back(request: ProjectRequest) -> HttpResponse:
    still_member = request.project.role_of(request.user) is not None
    return redirect("projects:members", request.project.slug) if still_member else redirect("/")


def _chosen_role(request: ProjectRequest, form: RoleForm) -> Role | None:
    if not form.is_valid():
        raise BadRequest(form.errors.as_text())
    return None if "remove" in request.POST else Role(form.cleaned_data["role"])


def _announce(request: ProjectRequest, kind: str, name: str, role: Role | None, revoked: list[ApiKey]) -> None:
    kept = {"keys": "kept"} if "keep_keys" in request.POST else {}
    if role:
        audit.record(request, f"set the role of {kind}", name, project=request.project, role=role, **kept)
        messages.success(request, f"{name} now has the {role} role.")
    else:
        audit.record(request, f"removed {kind}", name, project=request.project, **kept)
        messages.success(request, f"{name} is removed from the project.")
    if revoked:
        messages.warning(request, f"These keys are revoked: {', '.join(key.name for key in revoked)}.")
