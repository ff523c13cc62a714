"""What all workflows share. A story is a subclass of a workflow that changes one of its steps."""

from abc import ABC, abstractmethod
from random import Random
from typing import ClassVar

from attribution.demo import releases
from attribution.demo.script import Agent, Script, message, text
from ingest.records import VIOLATION_EVENT, Event, Span

EVALUATOR = "invoice_match"


class Workflow(ABC):
    name: ClassVar[str]
    lead: ClassVar[str]
    lead_role: ClassVar[str] = "planner"
    # The share of the workflow's runs that follow this story.
    share: ClassVar[float] = 0.0
    # The hours in which the story happens, counted from the demo's first start.
    hours: ClassVar[tuple[float, float]] = (float("-inf"), float("inf"))
    # The agent that a responder, looking at the story's first example, names as the root.
    confirmed_root: ClassVar[str] = ""

    def __init__(self, random: Random, start_ns: int, hour: float, environment: str = "production") -> None:
        resource = {"service.name": self.name, "service.version": "4.2.0", "deployment.environment.name": environment}
        self.script = Script(random, start_ns, resource)
        self.random, self.hour = random, hour
        self.customer = f"customer-{int(random.triangular(100, 400, 100))}"
        self.conversation = f"{self.customer}-day-{start_ns // (86_400 * 10**9)}"
        self.feedback: list[Event] = []  # Filled by `play`.

    @abstractmethod
    def request(self) -> str: ...

    @abstractmethod
    def work(self, lead: Agent) -> str:
        """Returns the result."""

    def play(self) -> list[Span]:
        request = self.request()
        attributes = {
            "gen_ai.workflow.name": self.name,
            "gen_ai.conversation.id": self.conversation,
            "user.id": self.customer,
            "gen_ai.input.messages": text([message("user", request)]),
        }
        with (
            self.script.span("invoke_workflow", self.name, attributes) as root,
            self.script.agent(self.lead, releases.LARGE_MODEL, request, {"agent.role": self.lead_role}) as lead,
        ):
            lead.answer(self.work(lead))
            root.attributes["gen_ai.output.messages"] = lead.span.attributes["gen_ai.output.messages"]
            self.evaluate(lead)
        return self.script.spans

    def evaluate(self, lead: Agent) -> None:  # noqa: B027
        """Most workflows have no evaluator."""

    def score(self, lead: Agent, passed: bool, explanation: str) -> None:
        result = {
            "name": EVALUATOR,
            "score.value": float(passed),
            "score.label": "pass" if passed else "fail",
            "explanation": explanation,
        }
        lead.emit("gen_ai.evaluation.result", {f"gen_ai.evaluation.{key}": value for key, value in result.items()})

    def report(self, worker: Agent, contract: str, kind: str, field: str, problem: str, remedy: str) -> None:
        """What a proxy in front of the worker would record."""
        violation = {
            "contract_id": contract,
            "worker_id": worker.name,
            "violation_type": kind,
            "field": field,
            "message": problem,
            "remedy_path": remedy,
            "latency_overhead_ms": round(self.random.uniform(3, 14), 1),
        }
        worker.emit(VIOLATION_EVENT, violation)
