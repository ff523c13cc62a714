"""Mounts each app's `pages` under a project, its `api` under the version, and its `public` routes at the root."""

from importlib import import_module
from importlib.util import find_spec

from django.conf import settings
from django.urls import URLPattern, URLResolver, include, path

from attribution.server.health import healthz
from attribution.web import plotly_script

MOUNTS = {"public": ("", "-public"), "api": ("api/v1/", "-api"), "pages": ("p/<slug:project>/", "")}

url_modules = [import_module(name) for app in settings.BACKTRAIL_APPS if find_spec(name := f"attribution.{app}.urls")]
urlpatterns: list[URLPattern | URLResolver] = [
    path("healthz", healthz, name="healthz"),
    path(plotly_script.ROUTE, plotly_script.plotly_script, name="plotly"),
    *(
        path(prefix, include((getattr(module, group), module.app_name + suffix)))
        for group, (prefix, suffix) in MOUNTS.items()
        for module in url_modules
        if hasattr(module, group)
    ),
]
handler400 = "attribution.api.errors.bad_request"
handler404 = "attribution.api.errors.not_found"
handler500 = "attribution.api.errors.server_error"
