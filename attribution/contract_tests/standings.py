"""How well each contract is tested."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from attribution.analysis.contracts.contract import Contract
from attribution.contract_tests.models import StoredReport
from attribution.contract_tests.suites.results import Status, Suite, clause_names, overall
from attribution.contracts.books import contract_book, current_contracts
from attribution.health.badges import Badge
from attribution.projects.models import Project
from attribution.projects.pages import ProjectRequest
from attribution.web.links import scoped
from attribution.web.timerange import TimeRange


@dataclass(frozen=True)
class Standing:
    contract: Contract  # The version in effect.
    clauses: list[str]
    reports: list[StoredReport]  # Newest first, of any version.

    @cached_property
    def current(self) -> list[StoredReport]:
        return [report for report in self.reports if report.contract_version == self.contract.version]

    @cached_property
    def by_suite(self) -> dict[Suite, StoredReport | None]:
        """The latest report that ran each suite, since they may run in separate jobs."""
        return {
            suite: next((report for report in self.current if report.statuses[suite] != Status.SKIPPED), None)
            for suite in Suite
        }

    @property
    def statuses(self) -> dict[Suite, Status]:
        return {suite: Status(one.statuses[suite]) if one else Status.SKIPPED for suite, one in self.by_suite.items()}

    @property
    def status(self) -> Status:
        return overall(self.statuses.values())

    @property
    def telling_report(self) -> StoredReport | None:
        """The report that decided the overall status."""
        deciding = (self.by_suite[suite] for suite, status in self.statuses.items() if status is self.status)
        return next(filter(None, deciding), self.reports[0] if self.reports else None)

    @cached_property
    def covered(self) -> list[str]:
        checked = {clause for report in self.by_suite.values() if report for clause in report.clauses}
        return [clause for clause in self.clauses if clause in checked]

    @property
    def uncovered(self) -> list[str]:
        return [clause for clause in self.clauses if clause not in self.covered]

    @property
    def coverage(self) -> float | None:
        return len(self.covered) / len(self.clauses) if self.clauses else None

    @property
    def snapshots_compared(self) -> int:
        return sum(report.snapshots_compared for report in self.reports)

    @property
    def snapshots_changed(self) -> int:
        return sum(report.snapshots_changed for report in self.reports)

    @property
    def snapshot_change_rate(self) -> float | None:
        return self.snapshots_changed / self.snapshots_compared if self.snapshots_compared else None


def standings(project: Project) -> list[Standing]:
    """One for each registered contract, those with failing tests first."""
    by_contract: dict[str, list[StoredReport]] = defaultdict(list)
    for report in project.test_reports.defer("document"):
        by_contract[report.contract_id].append(report)
    book = contract_book(project.id)
    found = [
        Standing(contract, clause_names(book.checker(contract)), by_contract[key])
        for key, contract in current_contracts(project.id).items()
    ]
    return sorted(found, key=lambda one: (list(Status).index(one.status), one.contract.worker, one.contract.id))


def workers_with_failing_tests(request: ProjectRequest, during: TimeRange) -> Iterator[Badge]:
    for standing in standings(request.project) if request.project.test_reports.exists() else ():
        if standing.status is Status.FAILED and (report := standing.telling_report):
            url = scoped(request, report.get_absolute_url())
            yield Badge(standing.contract.worker, "Tests fail", "bad", "error", url, str(report))
