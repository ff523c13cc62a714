"""What higher apps add to lower ones. Each function is named here, so that a lower app need not import a higher."""

from collections.abc import Callable
from functools import cache
from typing import Any

from django.utils.module_loading import import_string

# Each gives a digested run's rows for its table.
DERIVED_TABLES = {
    "runs": "runs.tables.runs.run_rows",
    "turns": "runs.tables.turns.turn_rows",
    "violations": "runs.tables.violations.violation_rows",
    "turn_values": "lineage.digesting.turn_value_rows",
    "flags": "coordination.digesting.flag_rows",
    "subtask_faults": "coordination.digesting.subtask_rows",
    "deliveries": "coordination.digesting.delivery_rows",
    "handoffs": "coordination.digesting.handoff_rows",
    "waits": "coordination.digesting.wait_rows",
    "causes": "incidents.digesting.cause_rows",
}
# Each fills its part of a project's rules for analysis.
RULES = (
    "contracts.books.add_contracts",
    "lineage.digesting.add_gaps",
    "coordination.digesting.add_settings",
    "incidents.digesting.add_guards",
)
# Each gives the badges of all workers, once a page.
WORKER_BADGES = (
    "drift.badges.drifting_workers",
    "incidents.badges.workers_with_incidents",
    "contract_tests.standings.workers_with_failing_tests",
)
WORKER_OWNERS = "incidents.badges.owners_set_on_workers"
# An incident may have explained a run's root already, and their pages must agree.
KNOWN_EXPLANATION = "incidents.suspect_changes.explanation_of_run"
MODEL_ENDPOINT = "investigations.project_model.endpoint_of"
# In words, how the page of a timeline entry was delivered.
PAGE_DELIVERY = "alerts.announcing.describe_delivery"

# Each is called after the change that it is named for.
INCIDENT_CHANGED = "alerts.announcing.announce"
PAGE_HANDED_OVER = "alerts.announcing.hand_over"
ROLE_LOWERED = "incidents.actions.unassign_former_responder"
CONTRACT_DELETED = "contract_tests.reports.drop_reports_of_contract"
RULES_CHANGED = "maintenance.rebuilds.digest_again"


@cache
def extension(name: str) -> Callable[..., Any]:
    function: Callable[..., Any] = import_string(f"attribution.{name}")
    return function
