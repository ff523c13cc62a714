import json
import os
import signal
import socket
import subprocess
import threading
from contextlib import suppress

import httpx
import pytest

from tests.support.processes import free_port, wait_for
from tests.support.receivers import HttpReceiver
from tests.support.server import PROGRAM, Server, clean_environment, migrated
from tests.support.spans import agent, llm, records


def refusal(data_dir, port, **variables):
    command = [PROGRAM, "serve", "--data-dir", str(data_dir), "--port", str(port)]
    done = subprocess.run(command, env=clean_environment(**variables), capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    (line,) = (done.stdout + done.stderr).splitlines()
    return line


def refuses(server):
    try:
        httpx.get(server.url + "/healthz", timeout=1)
    except httpx.TransportError:
        return True


def test_a_port_in_use_gets_one_line(server, tmp_path):
    assert "already in use" in refusal(tmp_path, server.port)


def test_a_data_folder_in_use_gets_one_line(server):
    assert str(server.data_dir) in refusal(server.data_dir, free_port())


def test_a_bad_setting_is_named(tmp_path):
    assert "BACKTRAIL_SETTLE_SECONDS" in refusal(tmp_path, free_port(), BACKTRAIL_SETTLE_SECONDS="soon")


def test_acknowledged_spans_survive_a_kill_and_count_once(tmp_path):
    roots = [agent("worker", output="done") for _ in range(60)]
    requests = [records(root, *(llm(root) for _ in range(9))) for root in roots]
    acknowledged = []

    def send(server, share):
        with suppress(httpx.TransportError):
            for request in share:
                server.send(request)
                acknowledged.append(request.spans[0].trace_id)

    with Server(migrated(tmp_path)) as server:
        assert "OTEL_EXPORTER_OTLP_HEADERS" in server.output
        assert (server.data_dir / "inbox").is_dir()
        senders = [threading.Thread(target=send, args=(server, requests[first::4])) for first in range(4)]
        for sender in senders:
            sender.start()
        wait_for(lambda: len(acknowledged) >= 8)
        server.kill()
        for sender in senders:
            sender.join()
        server.start()
        assert server.output.count("OTEL_EXPORTER_OTLP_HEADERS") == 1
        assert {len(server.get(f"/api/v1/traces/{trace_id}")["spans"]) for trace_id in acknowledged} == {10}
        send(server, requests)
        server.settle()
        assert server.get("/api/v1/status")["spans"] == 600
        assert len(server.get("/api/v1/runs")["results"]) == 60


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_ending_the_command_frees_the_port(tmp_path, ending):
    with Server(migrated(tmp_path)) as server:
        os.kill(server.process.pid, ending)
        assert server.process.wait(30) == (0 if ending == signal.SIGTERM else -ending)
        wait_for(lambda: refuses(server))
        assert "Traceback" not in server.output


def test_it_ends_without_a_word_while_a_job_hangs_and_answers_the_request_under_way(tmp_path):
    with HttpReceiver() as stalling:
        stalling.gate.clear()
        sources = json.dumps([{"name": "slow", "type": "clickhouse", "url": stalling.url.rpartition("/")[0]}])
        with Server(migrated(tmp_path), BACKTRAIL_CLICKHOUSE_URL="", BACKTRAIL_SOURCES=sources) as server:
            wait_for(lambda: stalling.requests)
            before = server.output
            with socket.create_connection(("127.0.0.1", server.port), timeout=60) as sender:
                sender.sendall(
                    f"POST /v1/traces HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {server.key}\r\n"
                    "Content-Type: application/json\r\nContent-Length: 2\r\nExpect: 100-continue\r\n\r\n".encode()
                )
                assert b" 100 " in sender.recv(1000)
                server.process.terminate()
                wait_for(lambda: refuses(server))
                sender.sendall(b"{}")
                assert b" 200 " in sender.recv(1000)
            assert server.process.wait(30) == 0
            assert server.output == before
        stalling.gate.set()
