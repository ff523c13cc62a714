from collections.abc import Iterator

from attribution.contract_tests.standings import standings
from attribution.contract_tests.suites.results import Status
from attribution.health.badges import Badge
from attribution.projects.pages import ProjectRequest
from attribution.web.links import scoped
from attribution.web.timerange import TimeRange


def workers_with_failing_tests(request: ProjectRequest, during: TimeRange) -> Iterator[Badge]:
    for standing in standings(request.project) if request.project.test_reports.exists() else ():
        if standing.status is Status.FAILED and (report := standing.telling_report):
            url = scoped(request, report.get_absolute_url())
            yield Badge(standing.contract.worker, "Tests fail", "bad", "error", url, str(report))
