"""Writes the spans that an instrumented agent would send, on a simulated clock."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from random import Random
from typing import Any

import msgspec

from ingest.records import STATUS_ERROR, Attributes, Span, SpanEvent

Document = dict[str, Any]
SCOPE = "larkspur.agents"
# Stands for the instructions and tool definitions that precede every conversation.
PREAMBLE_TOKENS = 420


def text(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def message(role: str, content: object) -> Document:
    return {"role": role, "parts": [{"type": "text", "content": text(content)}]}


@dataclass
class Script:
    """One trace. All chance comes from `random`, so a seed gives the same bytes every time."""

    random: Random
    now_ns: int
    resource: Attributes
    spans: list[Span] = field(default_factory=list)
    open_spans: list[Span] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.trace_id = self.random.randbytes(16).hex()

    @contextmanager
    def span(self, operation: str, name: str, attributes: Attributes) -> Iterator[Span]:
        self.wait(0.002)
        parent_id = self.open_spans[-1].span_id if self.open_spans else ""
        span = Span(self.trace_id, self.random.randbytes(8).hex(), parent_id, f"{operation} {name}", self.now_ns, 0)
        span.attributes = {"gen_ai.operation.name": operation} | attributes
        span.resource, span.scope = self.resource, SCOPE
        self.spans.append(span)
        self.open_spans.append(span)
        yield span
        self.wait(0.002)
        self.open_spans.pop().end_ns = self.now_ns

    @contextmanager
    def agent(self, name: str, model: str, task: object, attributes: Attributes) -> Iterator["Agent"]:
        asked = [message("user", task)]
        described = {"gen_ai.agent.name": name, "gen_ai.input.messages": text(asked)}
        with self.span("invoke_agent", name, described | attributes) as span:
            yield Agent(self, name, model, span, asked)

    def wait(self, seconds: float) -> None:
        self.now_ns += int(seconds * self.random.lognormvariate(0, 0.25) * 1e9)

    def time(self, **later: float) -> str:
        return (datetime.fromtimestamp(self.now_ns // 10**9, UTC) + timedelta(**later)).isoformat()


@dataclass
class Agent:
    script: Script
    name: str
    model: str
    span: Span
    history: list[Document]

    def call(self, tool: str, arguments: Document, result: Document, attributes: Attributes | None = None) -> Document:
        with self._tool(tool, arguments) as span:
            span.attributes |= attributes or {}
            self.script.wait(0.18)
            span.attributes["gen_ai.tool.call.result"] = text(result)
        return result

    def call_in_vain(self, tool: str, arguments: Document, error: str) -> None:
        with self._tool(tool, arguments) as span:
            self.script.wait(3)
            span.status, span.status_message = STATUS_ERROR, error
            span.attributes["error.type"] = "ToolError"

    @contextmanager
    def dispatch(self, worker: str, model: str, task: Document, attributes: Attributes) -> Iterator["Agent"]:
        """The planner's model calls the worker as a tool."""
        with self._tool(worker, task) as span, self.script.agent(worker, model, task, attributes) as agent:
            yield agent
            span.attributes["gen_ai.tool.call.result"] = agent.history[-1]["parts"][0]["content"]

    def answer(self, content: object) -> None:
        self._think(message("assistant", content), "stop")
        self.span.attributes["gen_ai.output.messages"] = text(self.history[-1:])

    def emit(self, name: str, attributes: Attributes) -> None:
        self.span.events.append(SpanEvent(name, self.script.now_ns, attributes))

    @contextmanager
    def _tool(self, name: str, arguments: Document) -> Iterator[Span]:
        call_id = f"call_{self.script.random.randbytes(4).hex()}"
        request = {"type": "tool_call", "id": call_id, "name": name, "arguments": arguments}
        self._think({"role": "assistant", "parts": [request]}, "tool_call")
        called = {"name": name, "call.id": call_id, "call.arguments": text(arguments)}
        with self.script.span("execute_tool", name, {f"gen_ai.tool.{k}": v for k, v in called.items()}) as span:
            yield span
        response = span.attributes.get("gen_ai.tool.call.result", span.status_message)
        part = {"type": "tool_call_response", "id": call_id, "response": response}
        self.history.append({"role": "tool", "parts": [part]})

    def _think(self, reply: Document, finish_reason: str) -> None:
        prompt, completion = text(self.history), text([reply | {"finish_reason": finish_reason}])
        attributes = {
            "gen_ai.request.model": self.model,
            "gen_ai.response.model": self.model,
            "gen_ai.input.messages": prompt,
            "gen_ai.output.messages": completion,
            "gen_ai.usage.input_tokens": PREAMBLE_TOKENS + len(prompt) // 4 + self.script.random.randrange(40),
            "gen_ai.usage.output_tokens": len(completion) // 4 + self.script.random.randrange(20),
        }
        with self.script.span("chat", self.model, attributes):
            self.script.wait(0.35 + len(completion) / 500)
        self.history.append(reply)
