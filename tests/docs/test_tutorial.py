"""The tutorial's commands, against a real server."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

from attribution.projects.addresses import environment_lines
from tests.support.server import clean_environment

ROOT = Path(__file__).parents[2]
TUTORIAL = (ROOT / "docs" / "tutorial.md").read_text()


def newest_chain(server):
    server.settle()
    run_id = server.get("/api/v1/runs")["results"][0]["run_id"]
    return run_id, server.get(f"/api/v1/runs/{run_id}/chain")


def test_the_script_gives_the_verdicts_that_the_tutorial_shows(server):
    exported = dict(line.removeprefix("export ").split("=", 1) for line in environment_lines(server.url, server.key))
    miscopied, right, unprovable = re.findall(r"^python (.+)", TUTORIAL, re.MULTILINE)

    def run(arguments):
        command = [sys.executable, *shlex.split(arguments)]
        return subprocess.check_output(command, cwd=ROOT, env=clean_environment(**exported), text=True)

    assert f"```text\n{run(miscopied)}```" in TUTORIAL
    _, chain = newest_chain(server)
    assert chain["verdict"] == "attributed"
    assert f"\n> {chain['conclusion']}\n" in TUTORIAL

    run(right)
    assert newest_chain(server)[1]["verdict"] == "clean"

    run(unprovable)
    run_id, chain = newest_chain(server)
    assert chain["verdict"] == "clean"
    server.post("/api/v1/outcomes", {"trace_id": run_id, "verdict": "bad"})
    _, chain = newest_chain(server)
    assert chain["verdict"] == "undetermined"
    assert chain["suspects"]
