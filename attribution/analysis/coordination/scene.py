"""All that the detectors read about one run."""

from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from attribution.analysis.coordination.claims import COMPLETED, Claim, implied_claim, read_claims
from attribution.analysis.coordination.marks import Marks
from attribution.analysis.coordination.messages import read_messages
from attribution.analysis.coordination.model import CoordinationRules
from attribution.analysis.coordination.plans import Plan, current_plans, read_plans
from attribution.analysis.findings import Check, Violation
from attribution.analysis.model import Turn
from attribution.analysis.text.words import name_key

_MOST_CYCLES = 10


class Scene:
    def __init__(
        self, marks: Marks, checks: list[Check], violations: list[Violation], rules: CoordinationRules
    ) -> None:
        self.run, self.marks, self.checks, self.rules = marks.run, marks, checks, rules
        self.violated: set[Turn | None] = {violation.turn for violation in violations if violation.turn}
        self.messages = read_messages(marks)
        self.plans = read_plans(marks)
        # By subtask: the plan that counts for it.
        self.planned: dict[str, Plan] = {task: plan for plan in current_plans(self.plans) for task in plan.subtasks}
        self.claims = read_claims(marks)
        self.records_claims = any(claim.task in self.planned for claim in self.claims)
        self._claim_by_assignment()
        self.claims_on: dict[str, list[Claim]] = {}
        for claim in self.claims:
            self.claims_on.setdefault(claim.name, []).append(claim)
        self.latest = {name: max(reversed(on), key=lambda claim: claim.end_ns) for name, on in self.claims_on.items()}

    def _claim_by_assignment(self) -> None:
        """A turn that names no subtask is taken to work on the subtasks that the plan assigns to its agent."""
        claimed = {claim.task for claim in self.claims}
        labelled = {claim.turn for claim in self.claims if claim.task in self.planned}
        unnamed = {claim.turn: claim for claim in self.claims if not claim.task}
        free = {name_key(turn.agent): turn for turn in self.run.turns if turn not in labelled}
        for task, plan in self.planned.items():
            if task not in claimed and (turn := free.get(name_key(plan.subtasks[task].assignee or task))):
                if claim := unnamed.pop(turn, None):
                    claim.task = task
                else:
                    self.claims.append(implied_claim(task, turn))

    @cached_property
    def _task_of_agent(self) -> dict[str, str]:
        return {name_key(claim.agent): claim.name for claim in self.claims}

    def awaited(self, name: str) -> str:
        """A wait names a subtask, or the agent that works on one."""
        known = name in self.claims_on or name in self.planned
        return name if known else self._task_of_agent.get(name_key(name), name)

    @cached_property
    def needs(self) -> dict[str, list[str]]:
        """By subtask: those that the plan, or its latest turn, says it needs."""
        needs = {task: list(plan.subtasks[task].depends_on) for task, plan in self.planned.items()}
        for name, claim in self.latest.items():
            needs[name] = list(dict.fromkeys([*needs.get(name, ()), *map(self.awaited, claim.waits_for)]))
        return needs

    @cached_property
    def cycles(self) -> list[list[str]]:
        """Cycles of subtasks that each need the next. A completed subtask's waits do not count."""
        graph = dict(self.needs)
        for name, claim in self.latest.items():
            if claim.state == COMPLETED:
                graph[name] = self.planned[name].subtasks[name].depends_on if name in self.planned else []
        found: list[list[str]] = []
        while len(found) < _MOST_CYCLES and any(graph.values()):
            try:
                TopologicalSorter(graph).prepare()
                break
            except CycleError as error:
                cycle = error.args[1][:0:-1]
                first = cycle.index(min(cycle))
                found.append(cycle[first:] + cycle[:first])
                graph |= {task: [] for task in cycle}
        return found

    @cached_property
    def deadlocked(self) -> set[str]:
        return {task for cycle in self.cycles for task in cycle}

    @cached_property
    def paused(self) -> bool:
        """Whether the run as a whole, and not just one subtask, was left to a person."""
        planners = {plan.turn for plan in self.plans}
        return any(
            claim.waits_for_human and (claim.turn in planners or claim.name not in self.planned)
            for claim in self.latest.values()
        )
