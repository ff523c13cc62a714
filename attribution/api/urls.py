from django.urls import path

from attribution.api import projects, reference

app_name = "api"

pages = [
    path("api", reference.page, name="reference"),
    path("api/openapi.json", reference.schema, name="schema"),
]

api = [
    path("schema", reference.SchemaView.as_view(), name="schema"),
    path("project", projects.ProjectView.as_view(), name="project"),
    path("keys", projects.KeysView.as_view(), name="keys"),
    path("keys/<int:key_id>", projects.KeyView.as_view(), name="key"),
    path("audit", projects.AuditView.as_view(), name="audit"),
]
