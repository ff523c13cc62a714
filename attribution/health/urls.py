from django.urls import path

from attribution.health.api import BoardView, ContractHealthView
from attribution.health.views import board, contract, coverage, lists, workers, workflows

app_name = "health"

pages = [
    path("health", board.board, name="board"),
    path("health/weekly", board.weekly, name="weekly"),
    path("health/contract", contract.figures, name="contract"),
    path("health/turns", lists.turns, name="turns"),
    path("health/violations", lists.violations, name="violations"),
    path("workers", workers.workers, name="workers"),
    path("workers/one", workers.worker, name="worker"),
    path("workflows", workflows.workflows, name="workflows"),
    path("coverage", coverage.coverage, name="coverage"),
]

api = [
    path("health", BoardView.as_view(), name="board"),
    # A proxy may report any text as a contract's id, slashes included.
    path("contracts/<path:contract_id>/health", ContractHealthView.as_view(), name="contract"),
]
