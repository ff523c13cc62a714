from collections.abc import Collection

from attribution.analysis.text.words import spellings_among
from attribution.contract_tests.models import SavedCase
from attribution.projects.models import Project


def cases_for(project: Project, worker: str) -> list[SavedCase]:
    """As in a contract, the name's case and separators are ignored."""
    names = spellings_among(set(project.test_cases.values_list("worker", flat=True)), worker)
    return list(project.test_cases.filter(worker__in=names))


def forget(project_id: int, trace_ids: Collection[str] = (), user_id: str = "", conversation_id: str = "") -> int:
    """Removes the cases that a deletion request covers."""
    cases, covered = SavedCase.objects.filter(project_id=project_id), set(trace_ids)
    found = [
        case.pk
        for case in cases.defer("document")
        if not covered.isdisjoint(case.trace_ids)
        or user_id in case.ids("user_id")
        or conversation_id in case.ids("conversation_id")
    ]
    return cases.filter(pk__in=found).delete()[0]
