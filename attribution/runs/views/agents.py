"""A run's errors, tokens and cost, rolled up to its agents."""

from collections import Counter
from dataclasses import dataclass, field

from attribution.analysis.findings import Analysis, Verdict, once_an_analysis
from attribution.analysis.model import DISPATCH_STEP, Role, Step, Turn
from attribution.analysis.remembering import lazy
from attribution.analysis.spending import Spend, spend_of
from attribution.analysis.timing import measured_ms
from attribution.web import formats, graphs

MAX_DRAWN_AGENTS = 40


@dataclass
class Agent:
    name: str
    first_turn: Turn
    turns: list[Turn] = field(default_factory=list)
    violations: int = 0
    standing: str = ""  # "root", "suspect" or "".

    @property
    def steps(self) -> list[Step]:
        return [step for turn in self.turns for step in turn.steps]

    @property
    def calls(self) -> int:
        return sum(step.kind is not DISPATCH_STEP for step in self.steps)

    @lazy
    def errors(self) -> int:
        """A turn that failed because one of its calls did counts once."""
        return sum(sum(step.error is not None for step in turn.steps) or turn.error is not None for turn in self.turns)

    @lazy
    def spend(self) -> Spend:
        return spend_of(*self.turns)

    @lazy
    def duration_ms(self) -> float | None:
        measured = [took for turn in self.turns if (took := measured_ms(turn)) is not None]
        return sum(measured) if measured else None

    @property
    def tone(self) -> str:
        if self.standing == "root":
            return "bad"
        return "warn" if self.standing or self.errors or self.violations else "neutral"


@once_an_analysis
def roll_up(analysis: Analysis) -> list[Agent]:
    agents: dict[str, Agent] = {}
    for turn in analysis.run.turns:
        agents.setdefault(turn.agent, Agent(turn.agent, turn)).turns.append(turn)
    for violation in analysis.violations:
        if violation.turn:
            agents[violation.turn.agent].violations += 1
    for rank, suspect in reversed(list(enumerate(analysis.chain.suspects))):
        if suspect.turn not in analysis.run.turns:
            continue
        agent = agents[suspect.turn.agent]
        agent.standing = "root" if rank == 0 and analysis.chain.verdict is Verdict.ATTRIBUTED else "suspect"
        agent.first_turn = suspect.turn
    return list(agents.values())


def agent_graph(agents: list[Agent]) -> graphs.Graph:
    """Edges are recorded dispatches, never guesses from timing."""
    drawn = sorted(agents, key=lambda agent: not agent.standing)[:MAX_DRAWN_AGENTS]
    tones = {agent.name: "bad" if agent.standing == "root" else "neutral" for agent in drawn}
    nodes = [
        graphs.Node(agent.name, agent.name, _detail(agent), agent.tone, f"?span={agent.first_turn.span.span_id}#spans")
        for agent in agents
        if agent.name in tones
    ]
    dispatches = Counter((turn.dispatcher.agent, turn.agent) for one in drawn for turn in one.turns if turn.dispatcher)
    edges = [
        graphs.Edge(source, target, count, f"×{count}" if count > 1 else "", tones[target])
        for (source, target), count in dispatches.items()
    ]
    return graphs.layout("Which agent dispatched which", nodes, edges)


def _detail(agent: Agent) -> str:
    trouble = f"{agent.errors} error{'s' * (agent.errors > 1)}" if agent.errors else ""
    took = "" if agent.duration_ms is None else formats.duration_ms(agent.duration_ms)
    role = "agent" if agent.first_turn.role is Role.WORKER else agent.first_turn.role
    parts = (agent.standing or role, trouble or took)
    return " · ".join(filter(None, parts))
