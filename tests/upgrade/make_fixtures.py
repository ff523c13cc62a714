"""Has a released Backtrail store a little of everything, and keeps its data folder, backup, spool and answers.

python -m tests.upgrade.make_fixtures PATH/TO/backtrail tests/fixtures/released/COMMIT
"""

import io
import json
import re
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import httpx
import zstandard

from ingest.records import VIOLATION_EVENT
from tests.support.bursts import send_burst
from tests.support.processes import Program, free_port, wait_for
from tests.support.receivers import HttpReceiver
from tests.support.refunds import refund
from tests.support.server import PASSWORD, Server
from tests.support.spans import event
from tests.upgrade.released import CONTRACT, KEY, MEMBER, SIGNING_SECRET, SSN, SSN_PATTERN, submit

AWKWARD_TEXT = "tab\t line\n back\\slash \\N 退款"
# What was sent or typed. What the analysis concludes from it may change from one release to the next.
SPAN = ("span_id", "parent_span_id", "name", "duration_ms", "attributes", "resource", "events")
LISTS = {
    "runs": ("run_id",),
    "runs?q=gooseberry": ("run_id",),
    "runs?q=退款": ("run_id",),
    "runs?attribute=user.id=u-1841": ("run_id",),
    "runs?outcome=bad": ("run_id",),
    "contracts": ("id", "version", "worker"),
    "violations?contract_id=scorer-range": ("trace_id", "worker_id", "violation_type", "field", "message"),
    "violations?contract_id=currency": ("event_id", "worker_id", "violation_type", "remedy_path"),
    "channels": ("id", "name", "kind", "hint"),
    "alert-rules": ("id", "name", "worker", "channels"),
    "keys": ("id", "name", "scope", "prefix", "created_at", "revoked_at"),
}


def main(program, target):
    target.mkdir(parents=True, exist_ok=True)
    settings = {"BACKTRAIL_BOOTSTRAP_KEY": KEY, "BACKTRAIL_OUTBOUND_ALLOW": "127.0.0.1"}
    with tempfile.TemporaryDirectory() as scratch, HttpReceiver() as receiver:
        folder = Path(scratch)
        with Server(folder, program=program, **settings) as server:
            expected = set_up(server, receiver) | send_runs(server)
            expected["answers"] = answers(server, expected["traces"])
            backup = [program, "backup", folder / "backup.tar", "--data-dir", server.data_dir, "--url", server.url]
            subprocess.run(backup, env=server.environment, check=True)
            server.process.terminate()
            server.process.wait()
        expected["spooled_trace"] = spool_a_violation(program, folder, receiver)
        (target / "stored.tar.zst").write_bytes(packed(folder, "data", "backup.tar", "spool"))
    (target / "expected.json.zst").write_bytes(zstandard.compress(json.dumps(expected).encode(), 19))


def set_up(server, receiver):
    admin = server.set_up_admin()
    submit(admin, "/p/default/settings/masking", credentials="on", patterns=SSN_PATTERN)
    invitation = re.search(r"/join/[\w-]+", submit(admin, "/p/default/settings/members", role="responder").text)[0]
    with httpx.Client(base_url=server.url) as guest:
        assert submit(guest, invitation, username=MEMBER, password1=PASSWORD, password2=PASSWORD).is_redirect
    for version in (1, 2):
        server.post("/api/v1/contracts", CONTRACT | {"version": version, "owner": f"team-{version}"})
    channel = server.post("/api/v1/channels", {"name": "pager", "url": receiver.url, "secret": SIGNING_SECRET})
    # The rule keeps a later server from calling the address of a receiver that is long gone.
    server.post("/api/v1/alert-rules", {"name": "couriers", "worker": "courier", "channels": [channel["id"]]})
    reader, revoked = (server.post("/api/v1/keys", {"name": name, "scope": "read"}) for name in ("reader", "old"))
    server.api.delete(f"/api/v1/keys/{revoked['id']}").raise_for_status()
    return {"read_key": reader["secret"], "revoked_key": revoked["secret"]}


def send_runs(server):
    plain, wrong = refund(note=f"Gooseberry jam. {AWKWARD_TEXT}"), refund(842.5, order="R-9")
    plain.spans[0].attributes |= {"user.id": "u-1841", "ssn": SSN, "typed": [1, 2.5, True], "big": 2**62}
    plain.events.append(event("order.note", plain.spans[0], {"by": "clerk"}, "Left at the door"))
    turn = wrong.spans[2]
    for run in (plain, wrong):
        server.send(run)
    send_burst(server, "scorer", 6)
    report = {"contract_id": "currency", "worker_id": "pricing", "violation_type": "obligation_fail"}
    server.post(
        "/api/v1/violations",
        report | {"event_id": "v-1", "remedy_path": "fallback", "trace_id": turn.trace_id, "span_id": turn.span_id},
    )
    server.post("/api/v1/outcomes", {"trace_id": turn.trace_id, "verdict": "bad", "value": "842.5", "note": "Tenfold"})
    with httpx.Client(base_url=server.url) as member:
        submit(member, "/login", username=MEMBER, password=PASSWORD)
        submit(member, f"/p/default/runs/{turn.trace_id}/review", turn=turn.span_id, note="It moved the point")
    server.settle()
    return {"traces": [plain.spans[0].trace_id, turn.trace_id]}


def answers(server, traces):
    """For each address, the part of its answer that a later release must give too."""
    [incident] = wait_for(
        lambda: [row for row in server.get("/api/v1/incidents", worker="scorer")["results"] if row["run_count"] == 6]
    )
    address = f"incidents/{incident['id']}"
    server.post(f"/api/v1/{address}/acknowledge", {})
    server.post(f"/api/v1/{address}/comments", {"text": "Rolling the scorer back"})

    def fields(document, names):
        return {name: document[name] for name in names}

    def get(path):
        return server.api.get(f"/api/v1/{path}").raise_for_status().json()

    kept = {path: {"results": [fields(row, names) for row in get(path)["results"]]} for path, names in LISTS.items()}
    assert all(answer["results"] for answer in kept.values()), kept
    for trace_id in traces:
        trace = get(f"traces/{trace_id}")
        kept[f"traces/{trace_id}"] = {"spans": [fields(span, SPAN) for span in trace["spans"]]}
        kept[f"traces/{trace_id}"]["events"] = trace["events"]
    chain = get(f"runs/{traces[1]}/chain")
    assert chain["outcome"]
    assert chain["review"]
    assert VIOLATION_EVENT in json.dumps(kept)
    versions = get("contracts/quote")["versions"]
    return kept | {
        "contracts/quote": {
            "versions": [fields(row, ["version", "effective_at", "registered_by"]) for row in versions]
        },
        "status": fields(get("status"), ["spans"]),
        f"runs/{traces[1]}/chain": fields(chain, ["outcome", "review"]),
        address: fields(get(address), ["id", "worker", "contract_id", "run_count", "opened_at"]),
    }


def spool_a_violation(program, folder, receiver):
    """The worker's answer breaks the contract, while Backtrail refuses what the proxy sends."""
    (folder / "contract.json").write_text(json.dumps(CONTRACT))
    trace_id, port = refund().spans[0].trace_id, free_port()
    with HttpReceiver() as refusing:
        refusing.statuses = [503] * 1000
        options = ["--worker", f"pricing={receiver.url}", "--port", port, "--spool", "spool", "--url", refusing.url]
        with Program([program, "proxy", "contract.json", *options, "--key", KEY], folder / "proxy-log", "Enforcing"):
            httpx.post(f"http://127.0.0.1:{port}", json={}, headers={"traceparent": f"00-{trace_id}-{'1' * 16}-01"})
            wait_for(lambda: list((folder / "spool").glob("*.violations.*")))
    return trace_id


def packed(folder, *names):
    def anonymous(member):
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name in names:
            archive.add(folder / name, name, filter=anonymous)
    return zstandard.compress(buffer.getvalue(), 19)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
