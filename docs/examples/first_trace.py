"""Two agents in a bicycle shop, traced with the OpenTelemetry SDK. Their replies are scripted, so no model is needed.

Usage: first_trace.py [WHAT THE WORKSHOP SAYS]
"""

import json
import sys
from contextlib import contextmanager

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

# The exporter takes its address and key from the OTEL_EXPORTER_OTLP_* variables.
provider = TracerProvider(resource=Resource.create({"service.name": "bicycle-shop"}))
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
tracer = provider.get_tracer("bicycle-shop")

NAME_KEYS = {"invoke_agent": "gen_ai.agent.name", "chat": "gen_ai.request.model", "execute_tool": "gen_ai.tool.name"}
WORKSHOP_SAYS = sys.argv[1] if len(sys.argv) > 1 else "A new rear wheel costs $148.50, fitted."


@contextmanager
def step(operation, name, given):
    """Records an agent's turn, a model call or a tool call. Yields a function that records what came of it."""
    attributes = {"gen_ai.operation.name": operation, NAME_KEYS[operation]: name, "input.value": given}
    with tracer.start_as_current_span(f"{operation} {name}", attributes=attributes) as span:

        def gives(output):
            span.set_attribute("output.value", output)
            return output

        yield gives


def ask_model(prompt, scripted_reply):
    with step("chat", "scripted", prompt) as gives:
        return gives(scripted_reply)


def look_up_price(part):
    with step("execute_tool", "look_up_price", json.dumps({"part": part})) as gives:
        return gives(json.dumps({"part": part, "price_fitted": 184.5, "currency": "USD"}))


def workshop(task):
    with step("invoke_agent", "workshop", task) as gives:
        found = look_up_price("rear wheel")
        return gives(ask_model(f"{task}\n{found}", WORKSHOP_SAYS))


def front_desk(question):
    with step("invoke_agent", "front_desk", question) as gives:
        decision = ask_model(question, json.dumps({"agent": "workshop", "task": "Price a new rear wheel."}))
        quote = workshop(json.loads(decision)["task"])
        return gives(ask_model(f"{question}\n{quote}", f"I asked the workshop. {quote}"))


answer = front_desk("My rear wheel is bent. What would a new one cost?")
provider.shutdown()  # Sends the spans that are still waiting.
sys.stdout.write(f"{answer}\n")
