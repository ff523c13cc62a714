"""Logging in and out, by password or through the OIDC provider."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth import views as auth_views
from django.contrib.auth.models import User
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache

from attribution.projects import audit, bootstrap, members, oidc
from attribution.projects.addresses import absolute_url
from attribution.projects.forms import LoginForm, PasswordForm

# Groups are read only at sign-on, so this bounds how long a withdrawn group keeps its access.
# As a number of seconds, Django would count it from the session's latest change.
SIGN_ON_SESSION = timedelta(hours=12)


def log_in(request: HttpRequest, user: User, through: str) -> None:
    auth.login(request, user)
    audit.record(request, "logged in", through=through)


class Login(auth_views.LoginView):
    form_class = LoginForm
    redirect_authenticated_user = True

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(sign_on=bool(settings.OIDC_ISSUER), set_up=bootstrap.has_admin(), **kwargs)

    def form_valid(self, form: Any) -> HttpResponse:
        log_in(self.request, form.get_user(), through="a password")
        return HttpResponseRedirect(self.get_success_url())

    def form_invalid(self, form: Any) -> HttpResponse:
        response = super().form_invalid(form)
        if form.retry_after:
            response.status_code, response["Retry-After"] = 429, form.retry_after
        return response


class ChangePassword(auth_views.PasswordChangeView):
    form_class = PasswordForm
    template_name = "registration/password.html"
    success_url = "/"

    def form_valid(self, form: Any) -> HttpResponse:
        audit.record(self.request, "changed their password")
        messages.success(self.request, "Your password is changed, and your other sessions are logged out.")
        return super().form_valid(form)


@never_cache
def begin_sign_on(request: HttpRequest) -> HttpResponse:
    if not settings.OIDC_ISSUER:
        raise Http404
    destination = request.GET.get("next", "")
    is_ours = destination.startswith("/") and url_has_allowed_host_and_scheme(destination, allowed_hosts=None)
    request.session["after_sign_on"] = destination if is_ours else "/"
    try:
        return oidc.begin(request, absolute_url(request, reverse("projects-public:finish_sign_on")))
    except oidc.SignOnError as error:
        return _refused(request, error)


@never_cache
def finish_sign_on(request: HttpRequest) -> HttpResponse:
    if not settings.OIDC_ISSUER:
        raise Http404
    destination = request.session.get("after_sign_on", "/")
    try:
        user = oidc.finish(request, invited=members.find_invitation(destination.removeprefix("/join/")) is not None)
    except oidc.SignOnError as error:
        return _refused(request, error)
    log_in(request, user, through="OIDC")
    request.session.set_expiry(SIGN_ON_SESSION)
    return HttpResponseRedirect(destination)


def _refused(request: HttpRequest, error: oidc.SignOnError) -> HttpResponse:
    messages.error(request, str(error))
    return auth_views.redirect_to_login(request.session.get("after_sign_on", "/"))
