"""`backtrail proxy` as a process, with a real server."""

import json
import re
import shlex
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest
from click.testing import CliRunner

from attribution.commands.proxy import command
from tests.support.processes import Program, free_port, wait_for
from tests.support.receivers import HttpReceiver
from tests.support.server import PROGRAM, clean_environment
from tests.support.spans import agent, records, tool

DOCS = Path(__file__).parents[2] / "docs"
EXAMPLE = DOCS / "examples" / "proxy"
CONTRACT, CONTRACT_ID = str(EXAMPLE / "contract.yaml"), "parcel-price"


def environment_for(server):
    return clean_environment(BACKTRAIL_URL=server.url, BACKTRAIL_API_KEY=server.key)


def commands_in_the_docs():
    """With free ports, and paths that hold in any folder."""
    script = re.search(r"```sh\n(python .*?)```", (DOCS / "guides" / "test-and-enforce.md").read_text(), re.DOTALL)[1]
    ports = {port: str(free_port()) for port in ("9001", "9002", "8100")}
    script = re.sub("|".join(ports), lambda port: ports[port[0]], script)
    meant = {"python": sys.executable, "backtrail": PROGRAM} | {path.name: str(path) for path in EXAMPLE.iterdir()}
    return [[meant.get(word, word) for word in shlex.split(line) if word != "&"] for line in script.splitlines()]


@contextmanager
def answering(answer):
    """A server that gives `answer` the headers and body of each POST."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.dumps(answer(self.headers, self.rfile.read(int(self.headers["Content-Length"])))).encode()
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{listener.server_port}"
        finally:
            listener.shutdown()


@pytest.fixture
def pager(server):
    with HttpReceiver() as receiver:
        channel = server.post("/api/v1/channels", {"name": "checkout pager", "url": receiver.url})
        yield receiver
        server.api.delete(f"/api/v1/channels/{channel['id']}")


def test_the_example_in_the_docs_falls_back_and_then_escalates(server, pager, tmp_path):
    *servers, planner = commands_in_the_docs()
    environment = environment_for(server)

    def plan(expected):
        said = subprocess.run(planner, env=environment, capture_output=True, text=True, check=True).stdout
        assert expected in said
        trace_id = said.split()[-1]
        violations = partial(server.get, "/api/v1/violations", trace_id=trace_id)
        wait_for(lambda: violations()["results"])
        # The proxy's spans may have been digested before the planner's arrived.
        server.settle()
        spans = server.get(f"/api/v1/traces/{trace_id}")["spans"]
        assert {span["resource"]["service.name"] for span in spans} == {"checkout", "pricing-proxy"}
        return trace_id, violations()["results"], next(span["span_id"] for span in spans if span["name"] == "chat")

    with ExitStack() as stack:
        _, backup, _ = (
            stack.enter_context(Program(words, tmp_path / f"{number}.log", ready, env=environment))
            for number, (words, ready) in enumerate(zip(servers, ("Pricing", "Pricing", "Enforcing"), strict=True))
        )
        trace_id, [violation], decision = plan("It costs 6.5. (fallback)")
        assert (violation["worker_id"], violation["field"], violation["remedy_path"]) == (
            "pricing",
            "price",
            "fallback",
        )
        assert violation["standing"] == "repaired"
        assert violation["latency_overhead_ms"] > 0
        turns = server.get(f"/api/v1/runs/{trace_id}")["turns"]
        assert [(turn["agent"], turn["decision_span_id"]) for turn in turns[1:]] == [
            ("pricing", decision),
            ("pricing-backup", decision),
        ]
        assert server.get(f"/api/v1/runs/{trace_id}/chain")["verdict"] == "clean"

        backup.kill()
        trace_id, _, decision = plan("(escalated)")
    chain = server.get(f"/api/v1/runs/{trace_id}/chain")
    root = chain["suspects"][0]
    assert (chain["verdict"], root["agent"], root["decision_span_id"]) == ("attributed", "pricing", decision)
    server.settle()
    waits = [wait for wait in server.get("/api/v1/waiting")["results"] if wait["run_id"] == trace_id]
    assert [(wait["agent"], wait["state"]) for wait in waits] == [("pricing", "HUMAN_REQUIRED")]
    health = server.get(f"/api/v1/contracts/{CONTRACT_ID}/health")
    assert (health["remedies"], health["remedies_worked"]) == (2, 1)
    alerted = wait_for(
        lambda: [i for sent in pager.documents for i in sent["incidents"] if i["contract"] == CONTRACT_ID]
    )
    assert "escalated" in server.get(f"/api/v1/incidents/{alerted[0]['id']}")["paging_reason"]


def missed_traces(server):
    """How often the server has been asked for a trace that it did not have."""
    return re.findall(r'backtrail_requests_total.*/api/v1/traces/.*"404".*', server.api.get("/metrics").text)


def test_evidence_is_verified_against_spans_that_reach_backtrail_after_the_reply(server, tmp_path):
    def send_once_missed(spans, misses):
        wait_for(lambda: missed_traces(server) != misses)
        server.send(spans)

    def work(headers, body):
        _, trace_id, parent_id, _ = headers["traceparent"].split("-")
        turn = agent("tariffs", trace_id=trace_id, zero_ns=time.time_ns(), ms=1, output={"price": 6.5})
        turn.parent_span_id = parent_id
        calls = [tool("look_up", turn, result={"price": price}, ms=1) for price in json.loads(body)]
        threading.Thread(target=send_once_missed, args=[records(turn, *calls), missed_traces(server)]).start()
        return {"price": 6.5}

    contract = {
        "id": "tariffs",
        "version": 1,
        "worker": "tariffs",
        "evidence": [{"tool": "look_up", "fields": ["price"]}],
    }
    (tmp_path / "contract.json").write_text(json.dumps(contract))
    with answering(work) as worker:
        words = [PROGRAM, "proxy", "contract.json", "--worker", f"tariffs={worker}", "--port", 0, "--evidence-wait", 30]
        with Program(words, tmp_path / "log", "Enforcing", env=environment_for(server)) as proxy:
            url = re.search(r"at (http://127\.0\.0\.1:\d+)", proxy.output)[1]
            backed, changed, invented = (httpx.post(url, json=prices, timeout=60) for prices in ([6.5], [4], []))
            proxy.process.terminate()
            assert proxy.process.wait(30) == 0
    assert (backed.status_code, backed.headers.get("Backtrail-Unchecked")) == (200, None)
    assert "price is 6.5, but look_up returned 4" in changed.json()["detail"]
    assert "look_up was never called" in invented.json()["detail"]


def test_the_proxy_imports_neither_django_nor_clickhouse():
    probe = "import sys, attribution.cli, attribution.commands.proxy; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True, check=True).stdout.split()
    assert "attribution.proxy.server" in modules
    assert not [name for name in modules if name.startswith(("django", "clickhouse", "chdb", "celery", "ingest.store"))]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--worker", "pricing=127.0.0.1:9"], "Add --worker pricing-backup=URL"),
        (["--worker", "billing=127.0.0.1:9"], "No contract for billing is in effect"),
        (["--worker", "http://127.0.0.1:9"], "NAME=URL"),
        (["--worker", "pricing=ftp://127.0.0.1:9"], "http or https"),
        (["--worker", "pricing=127.0.0.1:9", "--contract", "other"], "--contract: parcel-price"),
    ],
)
def test_a_setting_that_cannot_work_stops_start_up(arguments, said):
    result = CliRunner().invoke(command, [CONTRACT, *arguments])
    assert (result.exit_code, said in result.output) == (2, True), result.output
