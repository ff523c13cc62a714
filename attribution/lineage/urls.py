from django.urls import path

from attribution.lineage import api as operations
from attribution.lineage.views import compare
from attribution.lineage.views import pages as views

app_name = "lineage"

pages = [
    path("lineage", views.workers, name="list"),
    path("lineage/worker", views.worker, name="worker"),
    path("lineage/compare", compare.two_versions, name="compare"),
    path("lineage/edits", views.edits, name="edits"),
    path("runs/<str:trace_id>/change", views.run_change, name="run_change"),
]

api = [
    path("lineage", operations.VersionsView.as_view(), name="versions"),
    path("lineage/mismatches", operations.MismatchesView.as_view(), name="mismatches"),
    path("lineage/compare", operations.CompareView.as_view(), name="compare"),
    path("lineage/explain", operations.ExplainView.as_view(), name="explain"),
    path("runs/<str:trace_id>/change", operations.RunChangeView.as_view(), name="run_change"),
]
