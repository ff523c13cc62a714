"""Stores what `backtrail contracts test --send` sends."""

from datetime import datetime

import msgspec
from django.db import transaction
from msgspec.structs import replace

from attribution.contract_tests.models import StoredReport
from attribution.contract_tests.suites.results import Report, Status, Suite, overall
from attribution.projects.models import Project

KEPT_REPORTS = 20


@transaction.atomic
def store_report(project: Project, report: Report, now: datetime) -> tuple[StoredReport, bool]:
    """Returns the stored report, and whether it is new."""
    # A saved case's result may quote a trace, and deletion requests do not search reports, so drop its text.
    results = [one if one.case is None else replace(one, message="", detail="") for one in report.results]
    changes = [result.changed for result in results if result.changed is not None]
    summary = {
        "contract_id": report.contract_id,
        "contract_version": report.contract_version,
        "received_at": now,
        "statuses": {suite.value: overall(one.status for one in report.of_suite(suite)).value for suite in Suite},
        "clauses": sorted(report.checked),
        "snapshots_compared": len(changes),
        "snapshots_changed": sum(changes),
        "document": msgspec.json.encode(replace(report, results=results)).decode(),
    }
    stored, is_new = project.test_reports.get_or_create(defaults=summary, report_id=report.id)
    if is_new:
        saved = set(project.test_cases.values_list("pk", flat=True))
        for status in (Status.PASSED, Status.FAILED):
            ran = saved.intersection(result.case for result in results if result.status is status)
            project.test_cases.filter(pk__in=ran).update(status=status, tested_at=now)
        own = project.test_reports.filter(contract_id=report.contract_id)
        own.filter(pk__in=list(own.values_list("pk", flat=True)[KEPT_REPORTS:])).delete()
    return stored, is_new


def drop_reports_of_contract(project: Project, contract_id: str) -> None:
    """Old reports would otherwise count for a new contract that reuses the id."""
    project.test_reports.filter(contract_id=contract_id).delete()
