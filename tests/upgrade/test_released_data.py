"""What a released Backtrail stored opens whole: its data folder, its backup and its proxy's spool."""

import base64
import hmac
import json
import subprocess
import tarfile
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
import zstandard

from tests.support.processes import Program, free_port, wait_for
from tests.support.receivers import HttpReceiver
from tests.support.refunds import refund
from tests.support.server import PASSWORD, PROGRAM, USERNAME, Server
from tests.upgrade.released import CONTRACT, KEY, MEMBER, SIGNING_SECRET, SSN, submit

RELEASES = sorted(path for path in (Path(__file__).parents[1] / "fixtures" / "released").iterdir() if path.is_dir())
SETTINGS = {"BACKTRAIL_BOOTSTRAP_KEY": KEY, "BACKTRAIL_OUTBOUND_ALLOW": "127.0.0.1"}


@pytest.fixture(scope="module", params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture(scope="module", params=["folder", "backup"])
def upgraded(request, release, tmp_path_factory):
    """The folder is always embedded. In the pass on servers, the backup is restored into them."""
    old = tmp_path_factory.mktemp("released")
    with zstandard.open(release / "stored.tar.zst") as file, tarfile.open(fileobj=file, mode="r|") as archive:
        archive.extractall(old, filter="data")
    if request.param == "folder":
        server = Server(old, BACKTRAIL_CLICKHOUSE_URL="", **SETTINGS)
    else:
        server = Server(tmp_path_factory.mktemp("restored"), **SETTINGS)
        restore = [PROGRAM, "restore", old / "backup.tar", "--data-dir", server.data_dir]
        subprocess.run(restore, env=server.environment, check=True)
    expected = json.loads(zstandard.decompress((release / "expected.json.zst").read_bytes()))
    with server:
        server.settle()
        answers = {path: answer(server, path) for path in expected["answers"]}
        yield SimpleNamespace(server=server, spool=old / "spool", found=answers, **expected)


def answer(server, path):
    """Lists end at the present by default, which would tie the tests to this machine's clock."""
    address = httpx.URL(f"/api/v1/{path}")
    if address.path.endswith(("/runs", "/violations")):
        address = address.copy_add_param("until", "2099-01-01T00:00:00Z")
    return server.api.get(address).raise_for_status().json()


def narrowed(found, expected):
    """Leaves out the fields that a later release has added."""
    if isinstance(found, dict) and isinstance(expected, dict):
        return {key: narrowed(value, expected[key]) for key, value in found.items() if key in expected}
    if isinstance(found, list) and isinstance(expected, list) and len(found) == len(expected):
        return list(map(narrowed, found, expected))
    return found


def test_the_api_answers_as_the_release_did(upgraded):
    assert narrowed(upgraded.found, upgraded.answers) == upgraded.answers


def test_keys_keep_their_rights(upgraded):
    def status(key, method):
        headers = {"Authorization": f"Bearer {key}"}
        return upgraded.server.api.request(method, "/api/v1/contracts", headers=headers).status_code

    assert (status(upgraded.read_key, "GET"), status(upgraded.read_key, "POST")) == (200, 403)
    assert status(upgraded.revoked_key, "GET") == 401


@pytest.mark.parametrize(("username", "settings_status"), [(USERNAME, 200), (MEMBER, 403)])
def test_people_log_in_with_their_roles_and_see_runs_and_incidents(upgraded, username, settings_status):
    incident = next(path for path in upgraded.answers if path.startswith("incidents/"))
    with httpx.Client(base_url=upgraded.server.url, timeout=60) as browser:
        assert submit(browser, "/login", username=username, password=PASSWORD).is_redirect
        assert browser.get("/p/default/settings/masking").status_code == settings_status
        assert "It moved the point" in browser.get(f"/p/default/runs/{upgraded.traces[1]}").text
        assert "Rolling the scorer back" in browser.get(f"/p/default/{incident}").text


def test_a_value_gets_the_mask_that_it_got_before(upgraded):
    def mask_in(trace_id):
        spans = upgraded.server.get(f"/api/v1/traces/{trace_id}")["spans"]
        return next(span["attributes"]["ssn"] for span in spans if "ssn" in span["attributes"])

    run = refund()
    run.spans[0].attributes["ssn"] = SSN
    upgraded.server.send(run)
    assert mask_in(run.spans[0].trace_id) == mask_in(upgraded.traces[0]) != SSN


def test_a_channel_still_signs_with_its_secret(upgraded):
    [channel] = upgraded.answers["channels"]["results"]
    with HttpReceiver() as receiver:
        upgraded.server.api.patch(f"/api/v1/channels/{channel['id']}", json={"url": receiver.url}).raise_for_status()
        assert upgraded.server.post(f"/api/v1/channels/{channel['id']}/test", {})["delivered"]
    _, headers, body = receiver.requests[0]
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    signature = base64.b64encode(hmac.digest(SIGNING_SECRET.encode(), signed, "sha256")).decode()
    assert headers["webhook-signature"] == f"v1,{signature}"


def test_a_proxy_delivers_what_the_release_left_in_its_spool(upgraded, tmp_path):
    server = upgraded.server
    (tmp_path / "contract.json").write_text(json.dumps(CONTRACT))
    options = ["--port", free_port(), "--spool", upgraded.spool, "--url", server.url, "--key", KEY]
    with HttpReceiver() as worker:
        command = [PROGRAM, "proxy", "contract.json", "--worker", f"pricing={worker.url}", *options]
        with Program(command, tmp_path / "log", "Enforcing"):
            [violation] = wait_for(lambda: answer(server, f"violations?trace_id={upgraded.spooled_trace}")["results"])
    assert (violation["contract_id"], violation["violation_type"]) == ("quote", "obligation_fail")
