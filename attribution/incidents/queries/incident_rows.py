"""The rows of `causes` that belong to an incident."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Q

from attribution.analysis.text.words import name_key, spellings_among
from attribution.contracts.queries import worker_names
from attribution.incidents.models import Incident, Pattern, Source, Suppression
from attribution.runs.queries.row_filter import ticks
from attribution.trace_store import clickhouse, of_project
from ingest.times import EPOCH

# Not a straggler: it began after the last fix, and not on a version that the fix replaced.
CURRENT = "(run_started_at > {fixed_at:DateTime64(6)} AND NOT hasAny(versions, {replaced:Array(String)}))"
OF_WORKER = "worker IN {spellings:Array(String)}"
# A summary that names no environment covers those that have none of their own.
_SUMMARISED = (
    "({environment:String} = '' OR environment = {environment:String}) AND environment NOT IN {others:Array(String)}"
)


@dataclass(frozen=True, slots=True)
class IncidentRows:
    causes: str  # `causes FINAL WHERE ...`
    parameters: dict[str, Any]
    is_merged: bool = False
    is_overflow: bool = False
    is_mixed: bool = False  # Its causes are those of several workers or workflows.

    @classmethod
    def of(cls, incident: Incident, stored_workers: Sequence[str] | None = None) -> "IncidentRows":
        """A cause joins all spellings of its worker's name, so the runs that it is compared with must too."""
        known = worker_names(incident.project_id) if stored_workers is None else stored_workers
        parameters: dict[str, Any] = {
            "fixed_at": ticks(incident.fixed_at or EPOCH),
            "replaced": incident.replaced_versions,
            "worker": incident.worker,
            "spellings": [incident.worker, *spellings_among(known, incident.worker)],
            "workflow": incident.subject,
            "environment": incident.environment,
        }
        if incident.is_overflow:
            summaries = Incident.objects.filter(project_id=incident.project_id, source=Source.OVERFLOW)
            parameters["others"] = [*summaries.exclude(key=incident.key).values_list("environment", flat=True)]
            unlisted = cls.unlisted(incident.project_id)
            causes = f"{unlisted.causes} AND {_SUMMARISED}"
            return cls(causes, unlisted.parameters | parameters, is_merged=True, is_overflow=True)
        members = [incident, *incident.merged.all()] if incident.pk else [incident]
        keys = [member.key for member in members]
        split = _split([member.pk for member in members if member.pk and member.source == Source.OUTCOME])
        causes, counted = _counted(incident.project_id, "IN", [*keys, *split])
        for index, (key, (order, own)) in enumerate(split.items()):
            first = f"arrayFirst(trait -> has(traits, trait), {{order{index}:Array(String)}})"
            causes += f" AND (cause != {key:d} OR {first} IN {{own{index}:Array(String)}})"
            parameters |= {f"order{index}": order, f"own{index}": [*own, ""] if key in keys else own}
        scopes = {(member.worker, "" if member.worker else member.subject) for member in members if member.has_runs}
        is_mixed = len({(name_key(worker), workflow) for worker, workflow in scopes}) > 1
        if is_mixed:
            parameters["workers"] = spellings_among(known, *(worker for worker, _ in scopes if worker))
            parameters["workflows"] = sorted(workflow for worker, workflow in scopes if not worker)
        return cls(causes, counted | parameters, len(members) > 1, is_mixed=is_mixed)

    @classmethod
    def unlisted(cls, project_id: int) -> "IncidentRows":
        """The causes that have no incident."""
        keys = Incident.objects.with_runs().filter(project_id=project_id).values_list("key", flat=True)
        return cls(*_counted(project_id, "NOT IN", list(keys)))

    @property
    def rows(self) -> str:
        """Each run once, even if it has two of the causes that were merged."""
        once = " ORDER BY bad DESC, cause LIMIT 1 BY key" if self.is_merged else ""
        return f"(SELECT * FROM {self.causes}{once})"

    @property
    def population(self) -> tuple[str, str]:
        """`table FINAL WHERE ...` for all that could have failed in this way, and its time column."""
        return (self.turns, "started_at") if self.counts_turns else (self.peers, "run_started_at")

    @property
    def counts_turns(self) -> bool:
        return bool(self.parameters["worker"]) and not self.is_mixed

    @property
    def turns(self) -> str:
        """`turns FINAL WHERE ...` for those of the incident's own worker."""
        return of_project("turns FINAL", "environment = {environment:String}", OF_WORKER)

    @property
    def peers(self) -> str:
        """`runs FINAL WHERE ...` for the runs that the worker took part in, or else those of the workflow."""
        if self.is_overflow:
            return of_project("runs FINAL", _SUMMARISED)
        alike = (
            "hasAny(agents, {spellings:Array(String)})" if self.parameters["worker"] else "workflow = {workflow:String}"
        )
        if self.is_mixed:
            alike = "(hasAny(agents, {workers:Array(String)}) OR workflow IN {workflows:Array(String)})"
        return of_project("runs FINAL", "environment = {environment:String}", alike)


def _split(incident_ids: list[int]) -> dict[int, tuple[list[str], list[str]]]:
    """For each catch-all that these incidents share in: the traits of all its patterns in order, and of theirs."""
    found: dict[int, tuple[list[str], list[str]]] = {}
    of_patterns = Pattern.objects.filter(incident__in=incident_ids).values("catch_all")
    patterns = Pattern.objects.filter(Q(catch_all__in=incident_ids) | Q(catch_all__in=of_patterns), place__isnull=False)
    for key, incident_id, trait in patterns.order_by("place").values_list("catch_all__key", "incident", "trait"):
        order, own = found.setdefault(key, ([], []))
        order.append(trait)
        if incident_id in incident_ids:
            own.append(trait)
    return found


def _counted(project_id: int, operator: str, keys: list[int]) -> tuple[str, dict[str, Any]]:
    """Leaves out suppressed findings, in every spelling of their worker."""
    suppressed = list(Suppression.objects.filter(project_id=project_id).values_list("worker", "field", "kind"))
    chosen = f"cause {operator} {{causes:Array(Int64)}}"
    causes = of_project("causes FINAL", chosen)
    parameters: dict[str, Any] = {"project": project_id, "causes": keys}
    if suppressed:
        # Spellings come from `causes`, since a proxy may report one that no turn has.
        rows = of_project("causes", chosen)
        stored = [name for (name,) in clickhouse().poll("causes", f"SELECT DISTINCT worker FROM {rows}", parameters)]
        parameters["suppressed"] = [
            (name, field, kind)
            for worker, field, kind in suppressed
            for name in {worker, *spellings_among(stored, worker)}
        ]
        causes += " AND (worker, field, kind) NOT IN {suppressed:Array(Tuple(String, String, String))}"
    return causes, parameters
