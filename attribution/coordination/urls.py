from django.urls import path

from attribution.coordination.api import CoordinationView, ExportView, FlagListView, ImportView, WaitingView
from attribution.coordination.views import occurrences, overview, settings, waiting

app_name = "coordination"

pages = [
    path("coordination", overview.overview, name="overview"),
    path("coordination/trajectories", overview.export, name="export"),
    path("coordination/list/<str:what>", occurrences.occurrences, name="list"),
    path("waiting", waiting.waiting, name="waiting"),
    path("settings/coordination", settings.settings, name="settings"),
]

api = [
    path("runs/<str:trace_id>/coordination", CoordinationView.as_view(), name="run"),
    path("flags", FlagListView.as_view(), name="flags"),
    path("waiting", WaitingView.as_view(), name="waiting"),
    path("trajectories", ImportView.as_view(), name="import"),
    path("trajectories/export", ExportView.as_view(), name="export"),
]
