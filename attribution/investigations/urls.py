from django.urls import path

from attribution.investigations import contract_drafts, views
from attribution.investigations.api import CaseFileView, FindingsView, InvestigationView

app_name = "investigations"

pages = [
    path("investigations", views.overview, name="overview"),
    path("investigations/draft", contract_drafts.policy_draft, name="policy_draft"),
    path("investigations/<int:investigation_id>/progress", views.progress, name="progress"),
    path("runs/<str:trace_id>/investigation", views.start, name="start"),
    path("runs/<str:trace_id>/case-file", views.case_file, name="case_file"),
    path("settings/investigator", views.set_up, name="settings"),
]

api = [
    path("policy-drafts", contract_drafts.PolicyDraftView.as_view(), name="policy_draft"),
    path("runs/<str:trace_id>/case-file", CaseFileView.as_view(), name="case_file"),
    path("runs/<str:trace_id>/findings", FindingsView.as_view(), name="findings"),
    path("runs/<str:trace_id>/investigation", InvestigationView.as_view(), name="investigation"),
]
