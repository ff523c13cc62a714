import json

import pytest
from click.testing import CliRunner

from attribution.cli import main
from attribution.commands import runs
from ingest.otlp.encode import encode_traces
from tests.support.processes import wait_for
from tests.support.recorded import recorded
from tests.support.spans import agent, records


@pytest.fixture(scope="module")
def sent(server):
    found = {name: recorded("orders-pydantic_ai_split", name).records for name in ("bad_value", "ok")}
    found["odd"] = records(agent("clerk", task="[red]quiet zebra\x1b[2J", output="Done."))
    for each in found.values():
        server.send(each)
    server.settle()
    return found


@pytest.fixture
def backtrail(server, sent):
    environment = {"BACKTRAIL_URL": server.url, "BACKTRAIL_API_KEY": server.key, "COLUMNS": "120"}
    return lambda *arguments: CliRunner().invoke(main, arguments, env=environment, catch_exceptions=False)


def test_runs_are_the_apis_across_pages(server, backtrail, monkeypatch):
    monkeypatch.setattr(runs, "_PAGE", 1)
    assert json.loads(backtrail("runs", "--json").stdout) == server.get("/api/v1/runs")["results"]
    fewer = backtrail("runs", "--json", "--limit", "2")
    assert (len(json.loads(fewer.stdout)), fewer.stderr) == (2, "These are the latest 2. --limit shows more.\n")


def test_runs_are_filtered_and_their_text_stays_text(backtrail):
    assert "fraud_agent said 7.3" in backtrail("runs", "--verdict", "attributed").stdout
    found = backtrail("runs", "quiet zebra").stdout
    assert (len(found.splitlines()), "[red]quiet" in found, "\x1b" in found) == (2, True, False)
    assert backtrail("runs", "zebra quiet").stderr == "No runs match.\n"
    assert backtrail("runs", "--until", "2002-01-01", "--json").stdout == "[]\n"
    assert "such as 15m" in backtrail("runs", "--since", "lately").stderr


def test_a_servers_chain_looks_like_a_files(backtrail, sent, tmp_path):
    spans = sent["bad_value"].spans
    (tmp_path / "run.pb").write_bytes(encode_traces(spans))
    asked, read = backtrail("explain", spans[0].trace_id.upper()), backtrail("explain", str(tmp_path))
    assert (asked.exit_code, asked.stdout) == (1, read.stdout)
    assert backtrail("explain", sent["ok"].spans[0].trace_id).exit_code == 0


def test_an_unknown_trace_is_not_taken_for_a_verdict(backtrail, sent):
    result = backtrail("explain", "ab" * 16, sent["ok"].spans[0].trace_id, "--json")
    assert (result.exit_code, len(json.loads(result.stdout))) == (2, 1)
    assert "No such trace" in result.stderr
    assert backtrail("explain", "ab" * 16, "--key", "wrong").exit_code == 2
    assert "takes no path" in backtrail("explain", "ab" * 16, "--investigate").stderr
    assert "does not exist" in backtrail("explain", "ab" * 15).stderr


def test_resolved_incidents_are_listed_only_when_asked_for(server, backtrail):
    wait_for(lambda: server.get("/api/v1/incidents", worker="fraud_agent")["results"], 120)
    (incident,) = json.loads(backtrail("incidents", "--worker", "fraud_agent", "--json").stdout)
    assert incident["url"] in backtrail("incidents").stdout
    server.post(f"/api/v1/incidents/{incident['id']}/resolve", {})
    assert incident["url"] not in backtrail("incidents").stdout
    assert incident["url"] in backtrail("incidents", "--state", "resolved").stdout
