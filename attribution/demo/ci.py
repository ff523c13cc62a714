"""The results that the simulated teams' CI would have sent."""

import uuid
from collections.abc import Iterator
from datetime import timedelta

from attribution.analysis.contracts.contract import Contract
from attribution.contract_tests.reports import store_report
from attribution.contract_tests.suites.interface import SIDE_EFFECTS, named_examples
from attribution.contract_tests.suites.results import Report, Result, Status, Suite
from attribution.contracts.books import current_contracts
from attribution.projects.models import Project

DAYS = 8
# The contract whose replies changed in the latest night's run.
CHANGED = "freight-rate"
DIFF = """--- snapshot
+++ reply
@@ -1,4 +1,4 @@
 {
-  "confidence": 0.88,
+  "confidence": 0.68,
   "currency": "EUR",
   "price": "<ignored>\""""


def send_results(project: Project) -> None:
    for contract in current_contracts(project.id).values():
        for age in reversed(range(DAYS)) if contract.examples else ():
            results = list(_results(contract, contract.id == CHANGED and age == 0))
            report_id = uuid.uuid5(uuid.NAMESPACE_OID, f"{contract}/{age}")
            report = Report(report_id, contract.id, contract.version, contract.worker, results, 0, "a simulated build")
            store_report(project, report, project.created_at - timedelta(days=age, minutes=20))


def _results(contract: Contract, changed: bool) -> Iterator[Result]:
    properties = {"obligation.schema": "the answer matches the schema"}
    properties |= {f"obligation.invariants[{index}]": text for index, text in enumerate(contract.invariants)}
    clauses = [*properties, *(["budgets.latency_ms"] if "latency_ms" in contract.limits else [])]
    for name, _ in named_examples(contract):
        yield Result(Suite.INTERFACE, name, Status.PASSED, clauses=clauses)
        if changed:
            yield Result(
                Suite.SNAPSHOTS, name, Status.FAILED, "the reply differs from its snapshot", DIFF, changed=True
            )
        else:
            yield Result(Suite.SNAPSHOTS, name, Status.PASSED, changed=False)
    if not contract.idempotent:
        yield Result(Suite.PROPERTIES, "generated inputs", Status.SKIPPED, SIDE_EFFECTS)
        return
    for clause, title in properties.items():
        yield Result(Suite.PROPERTIES, title, Status.PASSED, "held for 50 inputs", clauses=[clause])
