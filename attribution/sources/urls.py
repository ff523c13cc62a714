from django.urls import path

from attribution.sources import otlp_http, upload_views, views
from attribution.sources.api import MaskingView
from ingest.otlp.export_kinds import SIGNALS

app_name = "sources"

pages = [
    path("sources", views.source_list, name="list"),
    path("sources/upload", upload_views.upload, name="upload"),
    path("sources/analysing", upload_views.analysing, name="analysing"),
    path("settings/masking", views.masking_settings, name="masking"),
]
api = [path("masking", MaskingView.as_view(), name="masking")]
public = [path(f"v1/{signal}", otlp_http.export, {"signal": signal}, name=signal) for signal in SIGNALS]
