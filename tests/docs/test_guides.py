"""The guides' examples do what the guides say."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from attribution.analysis.contracts.reading import read_contracts
from attribution.cli import main

GUIDES = Path(__file__).parents[2] / "docs" / "guides"
TO_THE_CONSOLE = """
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

trace.set_tracer_provider(TracerProvider())
trace.get_tracer_provider().add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter()))
"""


def blocks(guide, language):
    return re.findall(rf"```{language}\n(.*?)```", (GUIDES / f"{guide}.md").read_text(), re.DOTALL)


def explained(folder, text):
    (file := folder / "traces").write_text(text)
    return json.loads(CliRunner().invoke(main, ["explain", "--json", str(file)]).stdout)


def test_the_spans_made_by_hand_show_the_dropped_subtask_and_the_reported_breach(tmp_path):
    program = "\n".join([TO_THE_CONSOLE, *blocks("trace-by-hand", "python")])
    chains = explained(tmp_path, subprocess.check_output([sys.executable, "-c", program], text=True))
    assert [(chain["verdict"], chain["suspects"][0]["kind"]) for chain in chains] == [
        ("attributed", "unclaimed_task"),
        ("attributed", "obligation_fail"),
    ]


def test_the_chat_log_is_read(tmp_path):
    [chain] = explained(tmp_path, *blocks("bring-in-data", "json"))
    assert chain["verdict"] == "clean"


@pytest.mark.parametrize("guide", ["write-a-contract", "test-and-enforce"])
def test_the_contracts_and_their_parts_are_valid(guide):
    least = {"id": "example", "version": 1, "worker": "pricing"}
    parts = [least | yaml.safe_load(block) for block in blocks(guide, "yaml")]
    assert len(parts) > 1
    assert [len(read_contracts(json.dumps(part))) for part in parts] == [1] * len(parts)
