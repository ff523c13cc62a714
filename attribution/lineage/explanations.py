"""Which version change explains a shift in a worker's turns."""

from datetime import datetime

from attribution import extensions
from attribution.analysis.drift.fields import Kind
from attribution.analysis.drift.measures import ROOT_RATE, VIOLATION_RATE, measure_named
from attribution.analysis.drift.sample import DAY
from attribution.analysis.findings import Analysis
from attribution.analysis.lineage.attribution import explain
from attribution.analysis.lineage.explanation import Explanation
from attribution.analysis.lineage.symptoms import LEAST_TURNS_BEFORE, symptom_since
from attribution.lineage.queries.samples import END_OF_TIME, Stretch, Subject, history, read_sample, thinned
from attribution.runs.tables.columns import root_of

DAYS_BEFORE = 14
TURNS_EACH_SIDE = 3000


def explain_change(
    project_id: int,
    environment: str,
    worker: str,
    since: datetime,
    measure: str = VIOLATION_RATE,
    until: datetime | None = None,
    normal_since: datetime | None = None,
) -> Explanation:
    """`measure` is a name from `analysis.drift.measures`, or an output field's dotted path.

    Turns before `normal_since` are left out, or an earlier spell of the fault would be taken for its start.
    """
    subject, split = Subject(project_id, worker, environment), since.timestamp()
    after = thinned(subject, split, until.timestamp() if until else END_OF_TIME, TURNS_EACH_SIDE)
    return _explain(subject, measure, split, after, normal_since.timestamp() if normal_since else 0)


def explain_root(project_id: int, analysis: Analysis) -> Explanation | None:
    """For the root of an attributed run. A change counts only if the run itself was on the new version."""
    if (root := root_of(analysis)) is None:
        return None
    found: Explanation | None = extensions.extension(extensions.KNOWN_EXPLANATION)(project_id, analysis)
    if not found:
        subject, started = Subject(project_id, root.turn.agent, analysis.run.environment), root.turn.span.start_ns / 1e9
        measure = VIOLATION_RATE if root.violation else ROOT_RATE
        found = _explain(subject, measure, started, thinned(subject, started, started + DAY, TURNS_EACH_SIDE // 3))
    if (change := found.change) and not any(
        turn.agent == change.worker and getattr(turn.versions, change.dimension) == change.new
        for turn in analysis.run.turns
    ):
        return Explanation(
            f"No version change explains this run: {change.title}, but this run was not on {change.new}."
        )
    return found


def _explain(subject: Subject, measure: str, split: float, after: Stretch, earliest: float = 0) -> Explanation:
    before = history(subject, max(split - DAYS_BEFORE * DAY, earliest), split, TURNS_EACH_SIDE)
    sample = read_sample(subject, [*before, after], [measure])
    if symptom := symptom_since(measure, sample, split):
        return explain(subject.worker, symptom)
    column, what = sample.columns[measure], f"{subject.worker}'s {measure_named(measure).title}"
    if sample.unjudged or (column.known & (column.kinds != Kind.MISSING)).sum() <= LEAST_TURNS_BEFORE:
        lack = f"too few turns show {what}"
        if measure == ROOT_RATE:
            lack = f"{subject.worker} has too few turns to compare"
        return Explanation(f"No version change can be named: {lack}.")
    return Explanation(f"No version change can be named: {what} shows no clear shift so far.")
