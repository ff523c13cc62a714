"""Keys, limits and bad calls."""

import json

import pytest
from django.test import Client

from attribution.assistants import tools
from attribution.projects import keys
from attribution.projects.models import Scope
from ingest.store.errors import StorageUnavailable
from tests.support.investigated import REASON, library_chat
from tests.support.storing import store

FINDING = {"step": 2, "quote": "renew_loan", "reason": REASON, "confidence": 0.9, "author": "an-assistant"}
ACCEPT = {"Accept": "application/json, text/event-stream"}


def with_key(project, scope, **options):
    return Client(headers={"Authorization": f"Bearer {keys.issue(project, 'test', scope, **options)[1]}"})


def send(client, tool, **arguments):
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
    return client.post("/mcp", message, content_type="application/json", headers=ACCEPT)


def said(client, tool, refused=False, **arguments):
    result = send(client, tool, **arguments).json()["result"]
    assert result.get("isError", False) is refused, result
    return result["content"][0]["text"]


@pytest.fixture
def trace_id(project):
    chat = library_chat()
    store(project, *chat.records.spans)
    return chat.last.trace_id


def test_scopes_are_those_of_the_api(project, trace_id, client):
    assert send(client, "search_runs").status_code == 401
    assert send(with_key(project, Scope.INGEST), "search_runs").status_code == 403
    reader = with_key(project, Scope.READ)
    assert "admin scope" in said(reader, "submit_finding", refused=True, trace_id=trace_id, **FINDING)
    assert "admin scope" in said(reader, "try_contract", refused=True, contract="{}")
    assert json.loads(said(reader, "read_chain", trace_id=trace_id))["suspects"] == []


@pytest.mark.parametrize("tool", ["read_chain", "read_case_file", "read_step", "read_version_change", "submit_finding"])
def test_another_project_finds_no_such_run(project, make_project, trace_id, tool):
    given = {"read_step": {"step": 1}, "submit_finding": FINDING}.get(tool, {})
    outsider = with_key(make_project("other"), Scope.ADMIN)
    assert "No such trace" in said(outsider, tool, refused=True, trace_id=trace_id, **given)
    said(with_key(project, Scope.ADMIN), tool, trace_id=trace_id, **given)


def test_messages_count_against_the_rate_limit(project, monkeypatch):
    monkeypatch.setattr("attribution.projects.rate_limits.BURST_SECONDS", 0)
    refusal = send(with_key(project, Scope.READ), "list_incidents")
    assert (refusal.status_code, refusal.has_header("Retry-After")) == (429, True)


@pytest.mark.parametrize(
    ("tool", "given", "named"),
    [
        ("read_chain", {"trace_id": "12"}, "32 hex digits"),
        ("read_chain", {"run": "x"}, "no argument run"),
        ("read_case_file", {"part": 2}, "last part is 1"),
        ("read_step", {}, "either `step` or `span_id`"),
        ("read_step", {"step": 99}, "none of the case file's"),
        ("submit_finding", FINDING | {"quote": "purple elephant"}, "quote:"),
        ("submit_finding", FINDING | {"confidence": 90}, "from 0 to 1"),
    ],
)
def test_a_bad_call_says_what_to_change(api, trace_id, tool, given, named):
    assert named in said(api, tool, refused=True, **{"trace_id": trace_id} | given)


def test_a_bad_contract_and_an_unknown_incident_are_named(api):
    assert "worker" in said(api, "try_contract", refused=True, contract="id: a\nversion: 1")
    assert "no such incident" in said(api, "read_incident", refused=True, incident_id=2**62)


def test_null_means_left_out(api):
    assert json.loads(said(api, "search_runs", q=None, limit=None)) == {"results": [], "next_offset": None}


def test_the_parts_of_a_case_file_add_up_to_it(api, trace_id, monkeypatch):
    whole = said(api, "read_case_file", trace_id=trace_id)
    monkeypatch.setattr(tools, "PART_CHARS", 150)
    parts, more = [], True
    while more:
        text = said(api, "read_case_file", trace_id=trace_id, part=len(parts) + 1)
        part, more, _ = text.partition("\n\nThis is part")
        parts.append(part)
    assert len(parts) > 3
    assert max(map(len, parts)) <= 150
    assert "".join("".join(parts).split()) == "".join(whole.split())


def test_an_outage_is_answered_as_in_the_api(api, monkeypatch):
    def fail(*_):
        raise StorageUnavailable("at a private address")

    monkeypatch.setattr(tools, "list_runs", fail)
    answer = send(api, "search_runs")
    assert (answer.status_code, answer.json()) == (503, {"detail": "ClickHouse is unavailable. Try again shortly."})


@pytest.mark.parametrize("body", ["", "{", "[]", "null", '{"jsonrpc": "2.0"}'])
def test_what_is_no_message_gets_400(api, body):
    assert api.post("/mcp", body, content_type="application/json", headers=ACCEPT).status_code == 400


def test_the_api_page_gives_the_set_up_line(member):
    assert "claude mcp add --transport http backtrail http://testserver/mcp" in member().get("/p/shop/api").text


def test_a_message_over_4_mib_gets_413(api):
    assert send(api, "try_contract", contract="x" * 4 * 2**20).status_code == 413


def test_an_incident_number_beyond_any_integer_column_is_unknown(api):
    assert "no such incident" in said(api, "read_incident", refused=True, incident_id=10**19)
