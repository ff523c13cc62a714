"""A run on demand, from its records: it reflects all that was acknowledged, digested or not."""

from collections.abc import Collection

from attribution.analysis.findings import Analysis
from attribution.analysis.rules import Rules
from attribution.projects.models import Project
from attribution.runs.conversations import analyse_stored
from attribution.runs.rules import project_rules
from attribution.runs.sharing import shared_analysis


def load_analysis(project: Project, trace_id: str) -> Analysis | None:
    """Other readers get the same object, so it must not be changed."""
    rules = project_rules(project.id)
    return shared_analysis(project.id, trace_id, rules, lambda: _analyses(project.id, [trace_id], rules).get(trace_id))


def load_analyses(project: Project, trace_ids: Collection[str]) -> dict[str, Analysis]:
    """By trace, for those that are stored."""
    return _analyses(project.id, trace_ids, project_rules(project.id)) if trace_ids else {}


def _analyses(project_id: int, trace_ids: Collection[str], rules: Rules) -> dict[str, Analysis]:
    found: dict[str, Analysis] = {}
    for read, analysis in analyse_stored(project_id, trace_ids, rules):
        if asked := read.stored.traces.keys() & trace_ids:
            if isinstance(analysis, Exception):
                raise analysis
            found |= dict.fromkeys(asked, analysis)
    return found
