"""The SDK's own client, against a real server."""

import asyncio
import json
import subprocess
import sys
import time

import httpx2
import pytest
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client

from tests.support.investigated import POLICY, REASON, library_chat
from tests.support.processes import wait_for
from tests.support.server import clean_environment

FINDING = {"step": 2, "quote": "renew_loan", "reason": REASON, "confidence": 0.9, "author": "an-assistant"}
CONTRACT = """
id: loans
version: 1
worker: librarian
conduct:
  - name: not-reserved
    tool: renew_loan
    require: last("get_loan").result.reserved_by == "nobody"
"""


def connected(server, use, key=None, mode="auto"):
    async def session():
        async with (
            httpx2.AsyncClient(headers={"Authorization": f"Bearer {key or server.key}"}, timeout=120) as http,
            Client(streamable_http_client(f"{server.url}/mcp", http_client=http), mode=mode) as client,
        ):
            try:
                return await use(client)
            except MCPError as error:
                return error

    return asyncio.run(session())


def call(server, tool, key=None, **arguments):
    result = connected(server, lambda client: client.call_tool(tool, arguments), key)
    assert not result.is_error, result.content[0].text
    return result.content[0].text


def document(server, tool, **arguments):
    return json.loads(call(server, tool, **arguments))


@pytest.fixture(scope="module")
def chat(server):
    found = library_chat(time.time_ns() - 60 * 10**9)
    server.send(found.records)
    server.settle()
    return found


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_clients_of_both_eras_list_and_call_the_tools(server, chat, mode):
    async def use(client):
        return await client.list_tools(), await client.call_tool("read_chain", {"trace_id": chat.first.trace_id})

    listed, chain = connected(server, use, mode=mode)
    assert [tool.name for tool in listed.tools if not tool.annotations.read_only_hint] == ["submit_finding"]
    finding = next(tool.input_schema for tool in listed.tools if tool.name == "submit_finding")
    assert set(finding["required"]) == {"trace_id", "quote", "reason", "confidence", "author"}
    assert json.loads(chain.content[0].text) == server.get(f"/api/v1/runs/{chat.first.trace_id}/chain")


def test_an_assistant_goes_from_a_complaint_to_a_finding_and_a_contract(server, chat):
    server.post("/api/v1/outcomes", {"trace_id": chat.last.trace_id, "verdict": "bad"})
    server.settle()
    (run,) = document(server, "search_runs", outcome="bad")["results"]
    trace_id = run["run_id"]
    assert POLICY in call(server, "read_case_file", trace_id=trace_id)
    step = call(server, "read_step", trace_id=trace_id, step=2)
    assert "renew_loan" in step

    stored = document(server, "submit_finding", trace_id=trace_id, **FINDING)
    assert REASON in stored["conclusion"]
    assert call(server, "read_step", trace_id=trace_id, span_id=stored["span_id"]) == step
    suspect = document(server, "read_chain", trace_id=trace_id)["suspects"][0]
    assert (suspect["basis"], suspect["author"], suspect["proven"]) == ("model", "an-assistant", False)
    assert [entry["action"] for entry in server.get("/api/v1/audit")["results"]].count("submitted finding") == 1
    assert document(server, "read_version_change", trace_id=trace_id)["suspect_change"] is None

    wait_for(lambda: any(one["run_count"] for one in server.get("/api/v1/incidents", state="open")["results"]), 120)
    first = document(server, "list_incidents", state="open")["results"][0]
    assert "next_offset" in document(server, "read_incident", incident_id=first["id"])["runs"]

    tried = document(server, "try_contract", contract=CONTRACT)
    assert (tried["turns"], tried["failed"]) == (2, 1)
    assert server.get("/api/v1/contracts")["results"] == []


def test_the_prompt_names_the_run_and_the_tools(server):
    prompt = connected(server, lambda client: client.get_prompt("investigate", {"trace_id": "ab" * 16}))
    text = prompt.messages[0].content.text
    assert "ab" * 16 in text
    assert "submit_finding" in text
    assert "JSON object" not in text


def test_an_unknown_tool_is_a_protocol_error(server):
    assert "read_chain" in connected(server, lambda client: client.call_tool("read_mind", {})).message


def test_the_sdk_is_not_loaded_until_it_is_needed(tmp_path):
    script = "import sys, django; django.setup(); import attribution.urls; print('mcp' in sys.modules)"
    environment = clean_environment(DJANGO_SETTINGS_MODULE="tests.settings", BACKTRAIL_DATA_DIR=str(tmp_path))
    assert subprocess.check_output([sys.executable, "-c", script], text=True, env=environment).strip() == "False"
