from attribution.incidents.models.entries import Change, Entry
from attribution.incidents.models.evidence import KeptRun, KeptTrace
from attribution.incidents.models.incident import (
    WITHOUT_RUNS,
    Incident,
    IncidentQuerySet,
    Resolution,
    Severity,
    Source,
    State,
)
from attribution.incidents.models.patterns_and_guards import Pattern, SavedGuard, guards_of
from attribution.incidents.models.per_project import Cursor, Suppression, WorkerProfile, of_worker

__all__ = [
    "WITHOUT_RUNS",
    "Change",
    "Cursor",
    "Entry",
    "Incident",
    "IncidentQuerySet",
    "KeptRun",
    "KeptTrace",
    "Pattern",
    "Resolution",
    "SavedGuard",
    "Severity",
    "Source",
    "State",
    "Suppression",
    "WorkerProfile",
    "guards_of",
    "of_worker",
]
