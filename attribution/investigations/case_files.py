"""A stored run's case file, and the findings that are handed in about it."""

import time
from collections.abc import Iterable

from attribution.analysis.excerpts import sentence
from attribution.analysis.findings import Analysis
from attribution.analysis.investigation.case_file import CaseFile, build_case_file
from attribution.analysis.investigation.records import OTHER_KIND, QuotedFinding, RefusedFindingError, locate_quote
from attribution.investigations.project_model import investigator_of
from attribution.projects.models import Project
from attribution.sources.masking import masker
from attribution.trace_store import writer
from ingest.records import Records

DROPS_CONTENT = "This project drops content on arrival (Settings, Masking), so there is nothing to read or to quote."


def case_file_of(project: Project, analysis: Analysis) -> CaseFile:
    """Masked by today's rules, which may be stricter than those under which the run was stored."""
    return build_case_file(analysis, masker(project.id).text, investigator_of(project).case_chars)


def submit_finding(
    project: Project,
    analysis: Analysis,
    *,
    span_id: str,
    quote: str,
    reason: str,
    confidence: float,
    author: str,
    kind: str = OTHER_KIND,
) -> QuotedFinding:
    """Raises RefusedFindingError unless the quote is in that step of the run or of its conversation."""
    in_force = masker(project.id)
    if in_force.drop_content:
        raise RefusedFindingError("quote", DROPS_CONTENT)
    place, found = locate_quote(analysis.run, span_id, quote, in_force.text)
    said = sentence(in_force.text(" ".join(reason.split())))
    store_findings(
        project, [finding := QuotedFinding(place, found, kind, said, confidence, author, analysis.run.run_id)]
    )
    return finding


def store_findings(project: Project, findings: Iterable[QuotedFinding]) -> None:
    now_ns = time.time_ns()
    if events := [finding.record(now_ns) for finding in findings]:
        writer().write(project.id, masker(project.id).records(Records(events=events)))
