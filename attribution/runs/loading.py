"""A run on demand, from its records: it reflects all that was acknowledged, digested or not."""

from collections.abc import Collection

from attribution.analysis.findings import Analysis
from attribution.projects.models import Project
from attribution.runs.conversations import analyse_stored
from attribution.runs.rules import project_rules


def load_analysis(project: Project, trace_id: str) -> Analysis | None:
    return load_analyses(project, [trace_id]).get(trace_id)


def load_analyses(project: Project, trace_ids: Collection[str]) -> dict[str, Analysis]:
    """By trace, for those that are stored."""
    found: dict[str, Analysis] = {}
    for read, analysis in analyse_stored(project.id, trace_ids, project_rules(project.id)) if trace_ids else ():
        if asked := read.stored.traces.keys() & trace_ids:
            if isinstance(analysis, Exception):
                raise analysis
            found |= dict.fromkeys(asked, analysis)
    return found
