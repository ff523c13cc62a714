"""Tries guards on the conversations around an incident."""

from collections import Counter
from dataclasses import dataclass

from attribution import extensions
from attribution.analysis.excerpts import excerpt
from attribution.analysis.guards.backtesting import Backtest, Group, Past, backtest
from attribution.analysis.guards.guard import Guard, GuardError, read_guard
from attribution.analysis.guards.proposing import first_suspects, propose
from attribution.analysis.ranking import is_likely
from attribution.contracts.queries import workers_named
from attribution.incidents.models import Incident
from attribution.incidents.queries.conversations import sample_history
from attribution.incidents.queries.incident_rows import IncidentRows
from attribution.projects.models import Project
from attribution.runs.conversations import analyse_stored
from attribution.runs.rules import project_rules


@dataclass(frozen=True, slots=True)
class History:
    conversations: list[Past]
    worker: str  # The one that the incident's runs point to.

    @property
    def unit(self) -> str:
        return "conversation" if any(past.last.previous for past in self.conversations) else "run"

    def backtest(self, guard: Guard) -> Backtest:
        return backtest(guard, self.conversations)


def has_model(project: Project) -> bool:
    return extensions.extension(extensions.MODEL_ENDPOINT)(project) is not None


def usable_guard(project: Project, document: object) -> Guard:
    """Raises GuardError, also for one that could never match."""
    guard = read_guard(document)
    if guard.criterion and not has_model(project):
        raise GuardError("A criterion needs a model. An admin can name one under Settings, Investigator.")
    if not workers_named(project.id, guard.worker):
        raise GuardError(f"No stored run has an agent named {guard.worker}.")
    return guard


def history_of(incident: Incident, run_id: str = "") -> History:
    """With `run_id`, the incident's group keeps only conversations with the same first suspect as that run."""
    groups = sample_history(IncidentRows.of(incident), incident.last_seen_at, run_id)
    rules = project_rules(incident.project_id)
    rules.guards = []
    found = {
        trace_id: Past(analysis, groups[trace_id])
        for _, analysis in analyse_stored(incident.project_id, groups, rules)
        if not isinstance(analysis, Exception)
        for trace_id in groups.keys() & analysis.run.trace_ids
    }
    pasts = [found[trace_id] for trace_id in groups if trace_id in found]
    if run_id in found:
        pasts = [_compared(past, found[run_id]) for past in pasts]
    agents = Counter(suspect.turn.agent for suspect in first_suspects(pasts))
    agents.update(past.last.run.result_turn.agent for past in pasts if not agents and past.last.run.result_turn)
    return History(pasts, incident.worker or max(sorted(agents), key=agents.__getitem__, default=""))


def _compared(past: Past, chosen: Past) -> Past:
    own, wanted = (
        [(one.kind, one.step and one.step.name) for one in first_suspects([each])] for each in (past, chosen)
    )
    return Past(past.last, Group.OTHER_BAD) if past.group is Group.INCIDENT and own != wanted else past


def proposals(incident: Incident, history: History) -> list[Backtest]:
    found = propose(history.worker, history.conversations) if history.worker else []
    if history.worker and has_model(incident.project) and (criterion := _criterion(history)):
        found.append(history.backtest(Guard(form="criterion", worker=history.worker, criterion=criterion)))
    return found


def _criterion(history: History) -> str:
    """From a model's or a responder's account of the fault, or else from a complaint."""
    own = [past.last for past in history.conversations if past.group is Group.INCIDENT]
    accounts = (
        *(analysis.review.note for analysis in own if analysis.review),
        *(one.reason for one in first_suspects(history.conversations) if one.proven or is_likely(one)),
        *(analysis.outcome.note for analysis in own if analysis.outcome),
    )
    account = next(filter(None, accounts), "")
    return account and f"It makes no mistake of this kind: {excerpt(account, 400)}"
