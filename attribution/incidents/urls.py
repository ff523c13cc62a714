from django.urls import path

from attribution.incidents import api as api_routes
from attribution.incidents.guards import api as guard_routes
from attribution.incidents.views import detail, guards, listing, responding

app_name = "incidents"

ACTIONS = ("acknowledge", "resolve", "reopen", "comment", "assign", "snooze", "merge", "separate", "dismiss")

pages = [
    path("incidents", listing.inbox, name="list"),
    path("incidents/<int:incident_id>", detail.detail, name="detail"),
    path("incidents/<int:incident_id>/contrast", detail.contrast, name="contrast"),
    path("incidents/<int:incident_id>/versions", detail.versions, name="versions"),
    path("incidents/<int:incident_id>/runs.csv", detail.export_runs, name="runs"),
    path("incidents/<int:incident_id>/post-mortem.md", detail.export_post_mortem, name="post_mortem"),
    *(path(f"incidents/<int:incident_id>/{name}", getattr(responding, name), name=name) for name in ACTIONS),
    path("incidents/<int:incident_id>/guards", guards.find_more, name="find_more"),
    path("incidents/<int:incident_id>/guards/proposed", guards.proposed, name="proposed_guards"),
    path("incidents/<int:incident_id>/guards/try", guards.try_out, name="try_guard"),
    path("incidents/<int:incident_id>/guards/add", guards.add, name="add_guard"),
    path("incidents/<int:incident_id>/guards/<int:guard_id>/remove", guards.remove, name="remove_guard"),
    path("incidents/suppressions", responding.suppress, name="suppress"),
    path("incidents/suppressions/<int:suppression_id>/remove", responding.unsuppress, name="unsuppress"),
    path("incidents/worker-profile", responding.profile, name="profile"),
]

api = [*api_routes.urlpatterns, *guard_routes.urlpatterns]
