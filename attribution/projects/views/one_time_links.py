from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from attribution.projects import audit, bootstrap, links, members
from attribution.projects.forms import AccountForm
from attribution.projects.models import OneTimeLink
from attribution.projects.pages import LAST_PROJECT_COOKIE
from attribution.projects.views.accounts import log_in


@never_cache
def set_up(request: HttpRequest, token: str) -> HttpResponse:
    if bootstrap.has_admin():
        return redirect("/")
    if not links.find(OneTimeLink.Purpose.SETUP, token):
        return _spent(request, "Restart the server, and it prints a new one.")
    form = AccountForm(request.POST or None)
    if not form.is_valid():
        return render(request, "registration/set_up.html", {"form": form})
    user = form.save(commit=False)
    if bootstrap.create_admin(user):
        log_in(request, user, through="the set-up link")
    response = redirect("/")
    # It may be left from an earlier install at this address.
    response.delete_cookie(LAST_PROJECT_COOKIE)
    return response


@never_cache
def join(request: HttpRequest, token: str) -> HttpResponse:
    advice = "Ask an admin of the project for a new one."
    invitation = members.find_invitation(token)
    if invitation is None or invitation.project is None:
        return _spent(request, advice)
    form = AccountForm(request.POST or None)
    # Only a POST uses the link up, because chat programs fetch links to preview them.
    if request.method != "POST" or not (request.user.is_authenticated or form.is_valid()):
        context = {"invitation": invitation, "form": form, "sign_on": bool(settings.OIDC_ISSUER)}
        return render(request, "registration/join.html", context)
    user = request.user if request.user.is_authenticated else form.save(commit=False)
    if not members.accept(invitation, user):
        return _spent(request, advice)
    if not request.user.is_authenticated:
        log_in(request, user, through="an invitation")
    audit.record(request, "joined", project=invitation.project, role=invitation.role, invited_by=invitation.created_by)
    return redirect(invitation.project)


def _spent(request: HttpRequest, advice: str) -> HttpResponse:
    return render(request, "registration/spent_link.html", {"advice": advice}, status=404)
