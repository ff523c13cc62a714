"""Replays a regression set through an in-process agent, and has Backtrail judge the traces."""

import json
import subprocess
from pathlib import Path

import my_agent  # Yours, instrumented as it is in production.
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

CASES = Path("regressions.jsonl")


def recorded_tools(case):
    """Answers as the real tools did, so that the test reads the same data and changes nothing."""

    def call(tool, arguments):
        same = [one for one in case["calls"] if (one["tool"], one["arguments"]) == (tool, arguments)]
        return same[-1]["result"] if same else f"Error: no result of {tool} is recorded for these arguments."

    return call


def test_no_incident_comes_back(tmp_path):
    traces, provider = tmp_path / "traces.json", TracerProvider()
    trace.set_tracer_provider(provider)  # If your application sets one, add the processor to that.
    with traces.open("w", encoding="utf-8") as out:
        provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(out=out)))
        for line in CASES.read_bytes().splitlines():
            saved = json.loads(line)
            case, mark = saved["case"], {"backtrail.case": saved["id"]}
            with trace.get_tracer("regressions").start_as_current_span("replay", attributes=mark):
                my_agent.answer(case["input"], history=case["history"], call_tool=recorded_tools(case))
        provider.shutdown()

    gate = ["backtrail", "explain", traces, "--contracts", "contracts", "--cases", CASES, "--junit", "backtrail.xml"]
    judged = subprocess.run(gate, capture_output=True, text=True, check=False)
    assert judged.returncode == 0, judged.stdout + judged.stderr
