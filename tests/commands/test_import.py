import subprocess
import sys
from functools import partial

import httpx
import pytest
from click.testing import CliRunner
from google.rpc.status_pb2 import Status

from attribution.commands.import_files import command
from ingest.otlp import PROTOBUF, decode_traces
from tests.support.otlp import as_json, as_protobuf, report, sent_span, traces_document
from tests.support.processes import free_port


def run(url, key, *paths):
    return CliRunner().invoke(command, list(map(str, paths)), env={"BACKTRAIL_URL": url, "BACKTRAIL_API_KEY": key})


@pytest.fixture
def traces(tmp_path):
    path = tmp_path / "traces.pb"
    path.write_bytes(as_protobuf(traces_document(*(sent_span(name=name) for name in "abc"))))
    return path


@pytest.fixture
def run_against(monkeypatch, traces):
    """Imports three spans into a stand-in server, which is a function from a request to a status."""

    def run_with(status_for):
        def answer(request):
            status = status_for(request)
            body = b"" if status == 200 else Status(message="no").SerializeToString()
            return httpx.Response(status, content=body, headers={"Content-Type": PROTOBUF, "Retry-After": "0"})

        monkeypatch.setattr(httpx, "Client", partial(httpx.Client, transport=httpx.MockTransport(answer)))
        return run("http://stand-in.invalid", "key", traces)

    return run_with


def test_a_folder_is_imported_and_bad_lines_are_named(server, tmp_path):
    span = sent_span()
    (tmp_path / "a.pb").write_bytes(as_protobuf(traces_document(span)))
    reports = [report(upstream_trace_id=span["traceId"]), report(worker_id=None)]
    (tmp_path / "b.jsonl").write_bytes(b"\n".join(map(as_json, reports)))
    result = run(server.url, server.key, tmp_path)
    assert (result.exit_code, result.stdout) == (1, "Imported 1 span and 1 event from 2 files. 1 rejected.\n")
    assert result.stderr == f"{tmp_path / 'b.jsonl'}:2: worker_id is required\n"
    assert len(server.get(f"/api/v1/traces/{span['traceId']}")["spans"]) == 1


def test_what_reading_took_from_a_span_is_said(server, tmp_path):
    spans = [sent_span(links=[{"traceId": "abc", "spanId": "cd" * 8}]) for _ in range(2)]
    (tmp_path / "a.json").write_bytes(as_json(traces_document(*spans)))
    result = run(server.url, server.key, tmp_path)
    assert result.exit_code == 0
    assert "2 spans: A link was left out: its traceId must be 32 hex digits, not 'abc'." in result.stderr


def test_a_wrong_key_a_missing_key_and_an_absent_server_are_each_explained(server, traces):
    assert "401: Send a valid key" in run(server.url, "wrong", traces).stderr
    assert "Set BACKTRAIL_API_KEY" in run(server.url, "", traces).stderr
    assert "Is the server running" in run(f"http://127.0.0.1:{free_port()}", "key", traces).stderr


def test_an_overload_is_waited_out_and_the_data_is_marked_as_history(run_against):
    statuses, marks = iter([429, 503, 200]), []
    result = run_against(lambda request: marks.append(request.headers["X-Backtrail-Import"]) or next(statuses))
    assert (result.exit_code, marks) == (0, ["true"] * 3)


def test_a_request_that_is_too_large_is_split(run_against):
    taken = []

    def take_one(request):
        names = [span.name for span in decode_traces(request.content, PROTOBUF).records.spans]
        return 413 if len(names) > 1 else taken.extend(names) or 200

    assert (run_against(take_one).exit_code, taken) == (0, ["a", "b", "c"])


def test_the_command_does_not_load_django():
    program = "import sys, attribution.commands.import_files; sys.exit('django' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
