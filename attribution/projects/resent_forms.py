"""A page that shows a new secret answers its form without a redirect, so a reload sends that form again."""

import functools
from typing import Any

from django.contrib import messages
from django.http import HttpResponseBase
from django.shortcuts import redirect
from django.utils.crypto import salted_hmac
from django.views.decorators.cache import never_cache

from attribution.projects import audit
from attribution.projects.pages import ProjectRequest, View

REMEMBERED = 20
SENT_BEFORE = "That form had already been sent, so nothing more was made. Its secret is shown only once."


def shows_secret_once(view: View) -> View:
    """Apply below `project_page`. A resent form is recognised by its CSRF token, which differs for each rendering."""

    @functools.wraps(view)
    def guarded(request: ProjectRequest, **kwargs: Any) -> HttpResponseBase:
        if "csrfmiddlewaretoken" not in request.POST:
            return view(request, **kwargs)
        mark = salted_hmac("sent form", request.path + request.POST.urlencode(), algorithm="sha256").hexdigest()
        taken = request.session.get("forms_taken", [])
        if mark in taken:
            audit.record(request, "sent a form again, to no effect", request.path)
            messages.info(request, SENT_BEFORE)
            return redirect(request.path)
        response = view(request, **kwargs)
        if audit.is_recorded(request):
            request.session["forms_taken"] = [*taken, mark][-REMEMBERED:]
        return response

    return never_cache(guarded)
