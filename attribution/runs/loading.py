"""Analyses a run from its records on demand, so it includes those that are not digested yet."""

from collections.abc import Collection, Iterable

from attribution.analysis.findings import Analysis
from attribution.projects.models import Project
from attribution.runs.conversations import ReadRun, analyse_one, analyse_stored
from attribution.runs.rules import project_rules
from attribution.runs.sharing import shared_analysis


def load_analysis(project: Project, trace_id: str) -> Analysis | None:
    """Other readers get the same object, so it must not be changed."""
    rules = project_rules(project.id)

    def load() -> Analysis | None:
        return _by_trace(analyse_one(project.id, trace_id, rules), [trace_id]).get(trace_id)

    return shared_analysis(project.id, trace_id, rules, load)


def load_analyses(project: Project, trace_ids: Collection[str]) -> dict[str, Analysis]:
    """Keyed by trace id. Unknown traces are left out."""
    return _by_trace(analyse_stored(project.id, trace_ids, project_rules(project.id)), trace_ids) if trace_ids else {}


def _by_trace(
    analysed: Iterable[tuple[ReadRun, Analysis | Exception]], trace_ids: Collection[str]
) -> dict[str, Analysis]:
    found: dict[str, Analysis] = {}
    for read, analysis in analysed:
        if asked := read.stored.traces.keys() & trace_ids:
            if isinstance(analysis, Exception):
                raise analysis
            found |= dict.fromkeys(asked, analysis)
    return found
