from functools import partial

from msgspec import Struct

from attribution.analysis.dialects import dialect_of, kinds
from attribution.analysis.dialects.control_flow import FINISH_REASONS
from attribution.analysis.dialects.node import Node
from attribution.analysis.dialects.retrieval import MEMORY_WRITES
from attribution.analysis.dialects.tools import FIRST_ENTRY_KEY, LIST_KEYS, declared_change, holds_hints
from attribution.analysis.dialects.usage import stated_cost
from attribution.analysis.dialects.values import first, label, mappings, parsed
from attribution.analysis.model import (
    DISPATCH_STEP,
    LLM_STEP,
    TOOL_STEP,
    Message,
    Step,
    Stop,
    ToolDefinition,
    ToolRequest,
)
from attribution.analysis.runs.unseen import unseen_by_model, unseen_by_tool
from ingest.records import Attributes

_STEERING_TOOLS = (
    "transfer_to_",
    "handoff",
    "delegate_",
    "ask_question_to_coworker",
    "final_result",
    "set_model_response",
)
_PROVIDER_KEYS = ("gen_ai.provider.name", "llm.provider", "ai.model.provider", "gen_ai.system", "llm.system")
_FINISH_KEYS = ("gen_ai.response.finish_reasons", "llm.finish_reason", "gen_ai.completion.0.finish_reason")


class _Given(Struct):
    """What a model call was given, read only on request."""

    node: Node
    agent: Node | None

    def prompt(self) -> list[Message]:
        node = self.node
        if node.prompt is None:
            messages = dialect_of(node.span).prompt(node.span, node.events)
            node.prompt = messages or (_Given(node.twin, None).prompt() if node.twin else [])
        return node.prompt

    def tool_definitions(self) -> list[ToolDefinition]:
        for node in filter(None, (self.node, self.node.twin, self.agent)):
            if node.tools is None:
                node.tools = dialect_of(node.span).tool_definitions(node.span)
            if node.tools:
                return node.tools
        return []

    def offered_tools(self) -> list[str]:
        return [tool.name for tool in self.tool_definitions() if not tool.name.startswith(_STEERING_TOOLS)]

    def unseen(self) -> tuple[str, ...]:
        return unseen_by_model(self.node, self.agent)


def model_step(node: Node, agent: Node | None) -> Step:
    attributes = node.span.attributes if node.twin is None else node.span.attributes | node.twin.span.attributes
    step = Step(LLM_STEP, node.span, node.name, None, node.output, node.requests or [], node.error)
    step.finish_reason = _finish_reason(attributes)
    step.input_tokens, step.output_tokens = node.tokens
    step.token_shares, step.cost = node.token_shares, stated_cost(attributes)
    step.provider = label(attributes, _PROVIDER_KEYS)
    if step.finish_reason in FINISH_REASONS and node.error is None:
        node.stop = node.stop or Stop(FINISH_REASONS[step.finish_reason], node.span.span_id)
    given = _Given(node, agent)
    step.stop, step.prompt, step.unseen = node.stop, given.prompt, given.unseen
    step.tool_definitions, step.offered_tools = given.tool_definitions, given.offered_tools
    return step


def _finish_reason(attributes: Attributes) -> str:
    finish = parsed(first(attributes, _FINISH_KEYS))
    if finish is None and (reply := attributes.get("gen_ai.output.messages")) and "finish_reason" in str(reply):
        finish = [message.get("finish_reason") for message in mappings(reply)]
    if finish and isinstance(finish, list):
        finish = finish[0]
    return finish.lower() if isinstance(finish, str) else ""


def hosted_steps(node: Node) -> list[Step]:
    """The provider's own tool calls whose results were recorded. They have no span but the model call's."""
    return [Step(TOOL_STEP, node.span, call.name, call.arguments, result) for call, result in node.hosted if result]


def tool_step(node: Node) -> Step:
    kind = TOOL_STEP if node.kind is kinds.TOOL else DISPATCH_STEP
    attributes = node.span.attributes
    step = Step(kind, node.span, node.name, node.input, node.output, error=node.error, stop=node.stop)
    step.changes_state = attributes.get("gen_ai.operation.name") in MEMORY_WRITES or declared_change(attributes)
    step.unseen = partial(unseen_by_tool, node)
    return step


def annotate_from_definitions(asked: dict[Step, tuple[Step, ToolRequest]]) -> None:
    """A tool's annotations may be recorded only where it was offered to the model."""
    declared: dict[Step, dict[str, bool | None]] = {}
    for step, (thought, _) in asked.items():
        if thought not in declared:
            attributes = thought.span.attributes
            hinted = holds_hints(first(attributes, LIST_KEYS)) or holds_hints(attributes.get(FIRST_ENTRY_KEY))
            declared[thought] = {tool.name: tool.changes_state for tool in thought.tool_definitions()} if hinted else {}
        if step.changes_state is None:
            step.changes_state = declared[thought].get(step.name)
