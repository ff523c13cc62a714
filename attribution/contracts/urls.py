from django.urls import path

from attribution.contracts.api import BacktestView, ContractsView, ContractView, DraftView, RetirementView
from attribution.contracts.views import browsing, editing

app_name = "contracts"

# No contract's id starts with a dash, so "-/" cannot clash with one.
pages = [
    path("contracts", browsing.contract_list, name="list"),
    path("contracts/-/edit", editing.edit, name="edit"),
    path("contracts/-/draft", editing.draft, name="draft"),
    path("contracts/-/try", editing.try_out, name="try"),
    path("contracts/-/backfill", browsing.backfill, name="backfill"),
    path("contracts/-/remove", editing.remove, name="remove"),
    # A proxy may report any text as a contract's id, slashes included.
    path("contracts/<path:contract_id>", browsing.detail, name="detail"),
]

api = [
    path("contracts", ContractsView.as_view(), name="list"),
    path("contracts/<str:contract_id>", ContractView.as_view(), name="detail"),
    path("contracts/<str:contract_id>/retire", RetirementView.as_view(), name="retire"),
    path("contract-drafts", DraftView.as_view(), name="draft"),
    path("contract-backtests", BacktestView.as_view(), name="backtest"),
]
