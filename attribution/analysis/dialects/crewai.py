"""CrewAI, under OpenInference or OpenLLMetry."""

from attribution.analysis.dialects import kinds
from attribution.analysis.dialects.generic import OpenInference
from attribution.analysis.dialects.node import Node
from attribution.analysis.dialects.openllmetry import OpenLLMetry
from attribution.analysis.dialects.values import first, label, mapping, mappings, text

_DELEGATION_TOOLS = ("delegate work to coworker", "ask question to coworker")


class CrewAI(OpenInference):
    """A delegated worker has no span but the delegation tool's."""

    scopes = ("openinference.instrumentation.crewai",)
    markers = ("crew_key",)

    def classify(self, node: Node) -> None:
        super().classify(node)
        attributes = node.span.attributes
        if node.kind is kinds.TOOL and node.name.lower().replace("_", " ") in _DELEGATION_TOOLS:
            arguments = mapping(attributes.get("input.value"))
            arguments = mapping(arguments.get("kwargs")) or arguments
            node.kind = kinds.DELEGATION
            node.target = label(arguments, ("coworker", "co_worker")).strip() or "coworker"
            node.input = _joined(first(arguments, ("task", "question")), arguments.get("context"))
        elif "crew_tasks" in attributes:
            tasks = (task.get("description") for task in mappings(attributes["crew_tasks"]))
            node.kind, node.input = kinds.WORKFLOW, _joined(*tasks, attributes.get("crew_inputs"))
            node.name = "" if node.span.name.startswith(("Crew_", "Crew.")) else node.span.name.removesuffix(".kickoff")
        elif node.kind is kinds.AGENT:
            node.name = node.name.strip()

    def task(self, node: Node) -> str | None:
        given, done = (mapping(node.span.attributes.get(key)) for key in ("input.value", "output.value"))
        if "agent" in given:
            return _joined(done.get("description"), given.get("context"))
        return text(given["messages"]) if isinstance(given.get("messages"), str) else super().task(node)

    def answer(self, node: Node) -> str | None:
        done = mapping(node.span.attributes.get("output.value"))
        return text(done["raw"]) if "raw" in done else super().answer(node)


class CrewAIOpenLLMetry(OpenLLMetry):
    """It labels the crew and each task as agents."""

    scopes = ("opentelemetry.instrumentation.crewai",)
    markers = ()

    def classify(self, node: Node) -> None:
        super().classify(node)
        attributes = node.span.attributes
        if node.span.name == "crewai.workflow":
            name, tasks = label(attributes, ("crewai.crew.name",)), mappings(attributes.get("crewai.crew.tasks"))
            node.kind, node.name = kinds.WORKFLOW, "" if name == "crew" else name
            node.input = _joined(*(task.get("description") for task in tasks))
            node.output = text(attributes.get("crewai.crew.result"))
        elif attributes.get("traceloop.span.kind") == "task":
            node.kind, node.name = kinds.AGENT, ""  # It takes the name of the agent inside it.


def _joined(*parts: object) -> str | None:
    return "\n\n".join(filter(None, map(text, parts))) or None
