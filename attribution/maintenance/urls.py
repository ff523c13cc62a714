from django.urls import path

from attribution.maintenance import views
from attribution.maintenance.api import DeletionsView, DeletionView, PreviewView, RetentionView

app_name = "maintenance"

pages = [
    path("settings/data", views.data, name="data"),
    path("settings/data/retention", views.set_retention, name="retention"),
    path("settings/data/delete", views.delete, name="delete"),
    path("settings/data/deletions", views.deletion_list, name="deletions"),
    path("settings/data/rebuild", views.rebuild, name="rebuild"),
    path("settings/data/delete-project", views.delete_project, name="delete_project"),
]

api = [
    path("deletions", DeletionsView.as_view(), name="deletions"),
    path("deletions/<int:deletion_id>", DeletionView.as_view(), name="deletion"),
    path("retention", RetentionView.as_view(), name="retention"),
    path("retention/preview", PreviewView.as_view(), name="preview"),
]

public = [path("backup", views.backup, name="backup")]
