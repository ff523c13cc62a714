import asyncio
import socket
from contextlib import ExitStack

import pytest

from attribution.server import uploads
from attribution.server.asgi import THREADS
from ingest.otlp import JSON
from tests.support.otlp import as_json, report, sent_span, traces_document


def begin_upload(server, path, key, body=b"{", length=10_000):
    connection = socket.create_connection(("127.0.0.1", server.port), 60)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {key}\r\nContent-Type: {JSON}\r\n"
    connection.sendall(f"{head}Content-Length: {length}\r\n\r\n".encode() + body)
    return connection


def test_uploads_that_wait_hold_up_nothing(server):
    with ExitStack() as stalled:
        for path in ("/v1/traces", "/api/v1/violations", "/api/v1/contracts", "/login"):
            for key in ["wrong", server.key] * (THREADS["ingest"] // 2 + 1):
                stalled.enter_context(begin_upload(server, path, key))
        assert server.api.post("/v1/traces", json=traces_document(sent_span()), timeout=20).is_success
        assert server.api.get("/api/v1/status", timeout=20).is_success
        assert server.api.get("/healthz", timeout=20).is_success


@pytest.mark.parametrize("path", ["/v1/traces", "/api/v1/violations"])
def test_a_body_that_is_cut_off_is_not_stored_though_it_could_be_read(server, path):
    span = sent_span()
    body = as_json(traces_document(span) if path == "/v1/traces" else report(trace_id=span["traceId"]))
    with begin_upload(server, path, server.key, body, len(body) + 1) as connection:
        connection.shutdown(socket.SHUT_WR)
        assert connection.recv(12) in (b"", b"HTTP/1.1 503")
    assert server.api.get(f"/api/v1/traces/{span['traceId']}").status_code == 404


def sender(*chunks, ends=True):
    left = list(chunks)

    async def receive():
        if not left:
            await asyncio.Event().wait()
        return {"type": "http.request", "body": left.pop(0), "more_body": bool(left) or not ends}

    return receive


async def received(room, receive):
    with room.holding() as upload:
        await room.fill(upload, receive)
        try:
            return upload.stream().read()
        except OSError:
            return None


def test_a_silent_upload_is_given_up(monkeypatch):
    monkeypatch.setattr(uploads, "SILENCE_SECONDS", 0)
    assert asyncio.run(received(uploads.Uploads(), sender(b"half", ends=False))) is None


@pytest.mark.parametrize(("patience", "expected"), [(0, b"ab" * 300_000), (600, None)], ids=["old", "new"])
def test_when_room_is_short_an_old_upload_gives_way_and_a_new_one_does_not(monkeypatch, patience, expected):
    monkeypatch.setattr(uploads, "PATIENCE_SECONDS", patience)

    async def compete():
        room = uploads.Uploads(2**20)
        first = asyncio.create_task(received(room, sender(bytes(600_000), ends=False)))
        await asyncio.sleep(0)
        assert await received(room, sender(b"ab" * 150_000, b"ab" * 150_000)) == expected
        first.cancel()
        await asyncio.wait([first])
        assert await received(room, sender(bytes(900_000))) == bytes(900_000)

    asyncio.run(compete())


@pytest.mark.parametrize("goes_on", [True, False], ids=["slow", "stalled"])
def test_an_upload_that_gave_way_is_read_to_its_end_unless_it_has_stalled(monkeypatch, goes_on):
    monkeypatch.setattr(uploads, "PATIENCE_SECONDS", 0)
    monkeypatch.setattr(uploads, "REFUSED_SECONDS", 600 if goes_on else 0)

    async def compete():
        room, chunks = uploads.Uploads(2**20), asyncio.Queue()
        chunks.put_nowait({"type": "http.request", "body": bytes(600_000), "more_body": True})
        first = asyncio.create_task(received(room, chunks.get))
        await asyncio.sleep(0)
        assert await received(room, sender(bytes(600_000))) == bytes(600_000)
        for _ in range(5):
            await asyncio.sleep(0)
        assert first.done() != goes_on
        chunks.put_nowait({"type": "http.request", "body": b"the rest"})
        assert await first is None
        assert chunks.empty() == goes_on

    asyncio.run(compete())
