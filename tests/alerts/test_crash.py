from tests.support.bursts import send_burst
from tests.support.processes import wait_for
from tests.support.server import Server, migrated


def test_an_alert_in_flight_survives_a_kill_under_the_same_id(tmp_path, receiver, monkeypatch):
    monkeypatch.undo()
    receiver.gate.clear()
    with Server(migrated(tmp_path), BACKTRAIL_OUTBOUND_ALLOW="127.0.0.1") as server:
        server.post("/api/v1/channels", {"name": "hook", "url": f"{receiver.url}/private-token"})
        send_burst(server, "scorer")
        wait_for(lambda: receiver.requests)
        server.kill()
        receiver.gate.set()
        server.start()
        (delivery,) = wait_for(lambda: server.get("/api/v1/deliveries", status="delivered")["results"])
    assert [attempt["error"] for attempt in delivery["attempts"]] == ["", "No answer was recorded."]
    first, second = receiver.requests
    assert first.headers["webhook-id"] == second.headers["webhook-id"]
    assert "private-token" not in server.output
