from django.urls import path

from attribution.contract_tests import views
from attribution.contract_tests.api import CasesView, IncidentCaseView, ReportsView, StandingsView

app_name = "contract_tests"

pages = [
    path("contract-tests/<uuid:report_id>", views.report, name="report"),
    path("contract-tests/cases/<int:case_id>/remove", views.remove, name="remove"),
    path("contract-tests/cases/<int:case_id>", views.edit, name="edit"),
    path("contract-tests/cases.jsonl", views.export, name="export"),
    path("incidents/<int:incident_id>/test-case", views.new, name="save"),
]

api = [
    path("contract-tests", StandingsView.as_view(), name="standings"),
    path("contract-test-reports", ReportsView.as_view(), name="reports"),
    path("contract-test-cases", CasesView.as_view(), name="cases"),
    path("incidents/<int:incident_id>/test-case", IncidentCaseView.as_view(), name="save"),
]
