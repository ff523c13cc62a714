from collections.abc import Callable, Iterable
from typing import NamedTuple

from attribution.analysis.detectors import (
    actions,
    answers,
    claims,
    counts,
    failures,
    investigations,
    requests,
    reversals,
    sources,
    transcripts,
    values,
)
from attribution.analysis.findings import Finding
from attribution.analysis.model import Run


class Detector(NamedTuple):
    find: Callable[[Run], Iterable[Finding]]
    # Gives only leads and reads the whole conversation, so it runs only once something is known to be wrong.
    on_demand: bool = False


DETECTORS = (
    Detector(values.wrong_values),
    Detector(claims.false_claims),
    Detector(reversals.reversed_statements),
    Detector(counts.miscounts),
    Detector(failures.unrecovered_errors),
    Detector(failures.broken_answers),
    Detector(failures.repeated_calls),
    Detector(investigations.investigated_steps),
    Detector(values.doubtful_values, on_demand=True),
    Detector(actions.actions_taken, on_demand=True),
    Detector(answers.answers_given, on_demand=True),
    Detector(answers.skipped_work, on_demand=True),
    Detector(sources.misused_sources, on_demand=True),
    Detector(requests.dropped_requests, on_demand=True),
    Detector(transcripts.admissions, on_demand=True),
    Detector(transcripts.first_statements, on_demand=True),
)


def detect(run: Run, *, on_demand: bool = False) -> list[Finding]:
    return [finding for detector in DETECTORS if detector.on_demand is on_demand for finding in detector.find(run)]
