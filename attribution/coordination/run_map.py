"""One run's coverage map and dependency graph, ready to draw."""

from dataclasses import dataclass

from attribution.analysis.coordination.model import Coordination, Status, Subtask
from attribution.coordination.page_labels import STATUSES
from attribution.web import graphs

MOST_SUBTASKS, MOST_AGENTS, MOST_EDGES = 40, 12, 200
_UNREMARKABLE = (Status.DONE, Status.SKIPPED, Status.UNKNOWN)


@dataclass(slots=True)
class Cell:
    agent: str
    worked: bool
    assigned: bool
    span_id: str


@dataclass(slots=True)
class RunMap:
    agents: list[str]
    rows: list[tuple[Subtask, list[Cell]]]
    hidden_subtasks: int
    hidden_agents: int
    graph: graphs.Graph | None


def run_map(found: Coordination) -> RunMap:
    """In a large run, the subtasks that went wrong are the ones shown."""
    urgent = sorted(found.subtasks, key=lambda subtask: subtask.status in _UNREMARKABLE)[:MOST_SUBTASKS]
    shown = [subtask for subtask in found.subtasks if subtask in urgent]
    involved = urgent if len(shown) < len(found.subtasks) else shown
    named = list(dict.fromkeys(agent for task in involved for agent in (*task.agents, task.assignee) if agent))
    agents = named[:MOST_AGENTS]
    rows = [(subtask, [_cell(subtask, agent) for agent in agents]) for subtask in shown]
    return RunMap(
        agents, rows, len(found.subtasks) - len(shown), len(named) - len(agents), _graph(shown, found.planned)
    )


def _cell(subtask: Subtask, agent: str) -> Cell:
    span_id = next((turn.span.span_id for turn in reversed(subtask.turns) if turn.agent == agent), "")
    return Cell(agent, agent in subtask.agents, agent == subtask.assignee, span_id)


def _graph(subtasks: list[Subtask], planned: bool) -> graphs.Graph | None:
    by_id = {subtask.id: subtask for subtask in subtasks}
    edges = [
        graphs.Edge(needed, subtask.id, tone=_edge_tone(by_id[needed]), dashed=not planned)
        for subtask in subtasks
        for needed in subtask.depends_on
        if needed in by_id and needed != subtask.id
    ]
    return graphs.layout("Dependencies between subtasks", map(_node, subtasks), edges[:MOST_EDGES]) if edges else None


def _edge_tone(needed: Subtask) -> str:
    return "bad" if needed.status in (Status.DROPPED, Status.FAILED, Status.BLOCKED) else "neutral"


def _node(subtask: Subtask) -> graphs.Node:
    word, tone, _ = STATUSES[subtask.status]
    url = f"?span={subtask.turns[-1].span.span_id}#spans" if subtask.turns else ""
    return graphs.Node(subtask.id, subtask.id, word, tone, url, dashed=not subtask.agents)
