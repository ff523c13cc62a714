"""A marked secret, put anywhere in any input, is found in no page, answer, export, backup or stored file."""

import base64
import io
import json
import re
import time
from random import Random
from urllib.parse import quote

import pytest

from attribution.maintenance.backups import archive
from attribution.maintenance.backups.saving import backup_bytes
from attribution.runs.digest import digest_waiting
from attribution.sources import folder, ledger
from ingest.masking import READY
from ingest.records import OUTCOME_EVENT, VIOLATION_EVENT
from tests.support.chats import bike_chat
from tests.support.faults import tick
from tests.support.otlp import as_json, logs_document, pairs, report, sent_span, traces_document
from tests.support.routes import pages_without_ids, routes
from tests.support.spans import new_span_id, new_trace_id

CARD = 4929731846502714
SECRETS = ("quokka.wombat@example.org", "4929 7318 4650 2714", "sk-" + "Quokka7Zk2Lm9Xw4Rt6Yb8Nc3", "EMP-QUOKKA-12")
# The starts of the secrets, which a cut would leave, and the same in base64.
MARKS = ("quokka", "Quokka", "QUOKKA", "4929 73", "492973184", "9297318465", *(
    base64.b64encode(secret[:9].encode()).decode() for secret in SECRETS
))  # fmt: skip
RESERVED = ("verdict", "timestamp", "trace_id", "span_id", "upstream_trace_id", "violation_type", "event_id", "scope")
# A number here is a time or a duration, whatever its digits are.
TIMES = re.compile("(?i)time|started_at|duration")


def disguises(secret, random):
    yield from (secret, f"Send it to {secret}, please.", f"/find?q={quote(secret)}")
    yield json.dumps({random.choice(RESERVED): secret})
    yield f"It said {json.dumps(json.dumps({'note': f'é{chr(10)}{secret}'}))}"
    yield base64.b64encode(f"{secret} is all that it says".encode()).decode()
    # Each cut that some reader makes, less the mark that it adds, falls inside the secret.
    limit = random.choice((57, 100, 200, 1000, 2000 - 29, 10_000 - 30))
    yield f"{'x' * (limit - random.randrange(9, 16))} {secret} {'y' * 200}"


def variants(value, random, key=""):
    """Copies of a document: each has a secret in place of another of its values, or as a key."""

    def hidden():
        return random.choice(list(disguises(random.choice(SECRETS), random)))

    if isinstance(value, dict):
        yield value | {hidden(): "x"}
        for name, inner in value.items():
            yield from (value | {name: changed} for changed in variants(inner, random, name))
    elif isinstance(value, list):
        for at, inner in enumerate(value):
            yield from ([*value[:at], changed, *value[at + 1 :]] for changed in variants(inner, random, key))
    else:
        yield hidden()
        if not isinstance(value, str) and not TIMES.search(key):
            yield CARD


def inputs(now_ns):
    """Each way in, with a document whose ids are yet to be filled in."""
    ids, time_field = {"traceId": "TRACE", "spanId": "SPAN"}, {"timeUnixNano": str(now_ns)}
    violation = report(
        upstream_trace_id="TRACE", event_id="v", field="f", message="m", remedy_path="r", timestamp="2026-01-02"
    )
    said = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "pricing", "user.id": "u", "task.id": "t"}
    said |= {"input.value": "i", "output.value": "o", "task.state": "HUMAN_REQUIRED"} | dict.fromkeys(RESERVED, "x")
    typed = {"n": {"intValue": 1}, "gen_ai.usage.input_tokens": {"intValue": 1}, "d": {"doubleValue": 1.5}}
    typed["list"] = {"arrayValue": {"values": [{"kvlistValue": {"values": pairs({"verdict": "x"})}}]}}
    span = sent_span(
        said | typed,
        **ids,
        startTimeUnixNano=str(now_ns),
        endTimeUnixNano=str(now_ns + 1),
        status={"code": 2, "message": "m"},
        events=[time_field | {"name": VIOLATION_EVENT, "attributes": pairs(violation)}],
        links=[{"traceId": new_trace_id(), "spanId": new_span_id(), "attributes": pairs({"why": "x"})}],
    )
    span["links"][0]["traceId"] = "LINKED"
    log = {"eventName": OUTCOME_EVENT, "attributes": pairs({"verdict": "bad"}), "body": {"stringValue": "b"}}
    step = {"observation": "o", "action": {"tool": "t", "args": {"n": 1}, "error": "e"}, "started_at": "2026-01-02"}
    agents = [{"agent_id": "a", "steps": [step], "handoff_summary": {"completed": ["c"]}, "final_output": "f"}]
    notes = {"coverage_map": {"t": ["a"]}, "gap_flags": ["g"], "outcome": {"verdict": "bad", "value": "v"}}
    return {
        "/v1/traces": traces_document(span),
        "/v1/logs": logs_document(ids | time_field | log),
        "/api/v1/violations": violation | {"contract_version": 1, "extra": {"n": 1}},
        "/api/v1/outcomes": {"trace_id": "TRACE", "verdict": "bad", "value": "v", "note": "n"},
        "/api/v1/trajectories": {
            "task_type": "t",
            "global_goal": "g",
            "conversation_id": "TRACE",
            "agents": agents,
            "coordination_annotations": notes,
        },
    }


def with_new_ids(document):
    trace_id, text = new_trace_id(), as_json(document).decode()
    return trace_id, text.replace("TRACE", trace_id).replace("LINKED", new_trace_id()).replace("SPAN", new_span_id())


def text_of(response):
    assert response.status_code < 500
    return response.getvalue().decode()


@pytest.mark.django_db(transaction=True)
def test_a_marked_secret_is_found_nowhere(project, api, member, holders, settings, tmp_path, caplog):
    settings.DATA_DIR = tmp_path
    rules = {"ready_patterns": list(READY), "patterns": [r"\bEMP-[A-Z]+-\d+"]}
    assert api.patch("/api/v1/masking", rules, "application/json").status_code == 200
    random, seen, lines, trace_ids = Random(13), {}, [], []
    for path, document in inputs(time.time_ns() - 60 * 10**9).items():
        for variant in variants(document, random):
            trace_id, text = with_new_ids(variant)
            seen[f"the answer to {text}"] = text_of(api.post(path, text, "application/json"))
            trace_ids.append(trace_id)
        # The same by file, where a line may also be damaged.
        for variant in variants(document, random):
            lines += [with_new_ids(variant)[1] + random.choice(("", "", "}"))]
    chat = {"messages": bike_chat()[1:5], "user_id": "u", "metadata": {"plan": "p"}}
    lines += [as_json(variant).decode() for variant in variants(chat, random)]
    (inbox := folder.inbox_of(project)).mkdir(parents=True)
    (inbox / "all.jsonl").write_text("\n".join(["{}", *lines, ""]))
    folder.scan(time.time() + 60)
    digest_waiting()
    tick()
    ledger.flush()

    admin, sampled = member(), random.sample(trace_ids, 8)
    lists = [f"/{route}" for route in routes() if route.startswith("api/") and "<" not in route]
    for path in [*set(lists) - {"/api/v1/schema"}, *(f"/api/v1/traces/{trace_id}" for trace_id in sampled)]:
        paged = api.get(path, {"limit": 1000})
        seen[path] = text_of(api.get(path) if paged.status_code == 400 else paged)
    incidents = [f"/p/shop/incidents/{incident.pk}" for incident in project.incidents.all()[:3]]
    exports = [f"{page}/{name}" for page in incidents for name in ("runs.csv", "post-mortem.md")]
    for path in [*pages_without_ids(project), *(f"/p/shop/runs/{run}" for run in sampled), *incidents, *exports]:
        seen[path] = text_of(admin.get(path))
    _, pieces = archive.read(io.BytesIO(b"".join(backup_bytes())))
    seen["the backup"] = b"".join(piece.lines for piece in pieces).decode(errors="replace")
    seen["set aside"] = (folder.set_aside_folder(project) / project.slug / "all.jsonl").read_text()
    seen["the log"] = caplog.text

    for place in ("/api/v1/trajectories/export", "/p/shop/sources", "the backup", "set aside"):
        assert "[masked:" in seen[place]
    leak = re.compile(f".{{0,150}}(?:{'|'.join(map(re.escape, MARKS))}).{{0,30}}")
    marked = {place: text for place, text in seen.items() if any(mark in text for mark in MARKS)}
    assert {place[:60]: leak.findall(text)[:5] for place, text in marked.items()} == {}
    assert not holders(MARKS[0])
