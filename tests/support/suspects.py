"""The suspects of a `Run` that was built by hand."""

from attribution.analysis.calls import note_reported_failures
from attribution.analysis.chain.build import findings_in_play
from attribution.analysis.detectors.catalogue import detect
from attribution.analysis.findings import Outcome
from attribution.analysis.ranking import rank

COMPLAINT = Outcome(True, 0)


def suspects_of(run, outcome=None):
    note_reported_failures(run)
    return rank(findings_in_play(run, detect(run), outcome, None), is_bad=outcome is not None)


def proven(run, outcome=None):
    return [suspect for suspect in suspects_of(run, outcome) if suspect.proven]
