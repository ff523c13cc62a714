import json
import time

import pytest

from attribution import trace_store
from attribution.projects.models import AuditEntry, Role
from attribution.sources import folder, masking
from attribution.sources.models import Rejection, WatchedFile
from ingest.masking.masker import MASK
from tests.support.otlp import as_json, report, sent_span, traces_document

RANDOM = "q7Zk2Lm9Xw4Rt6Yb8Nc3Vd5H"
KEY = f"sk-{RANDOM}"


@pytest.fixture
def url(project):
    return f"/p/{project.slug}/settings/masking"


@pytest.fixture
def drop_file(project, settings, tmp_path):
    settings.DATA_DIR = tmp_path

    def drop(data):
        folder.inbox_of(project).mkdir(parents=True)
        (folder.inbox_of(project) / "a.jsonl").write_bytes(data)
        folder.scan(time.time() + 60)
        return "".join(path.read_text() for path in folder.set_aside_folder(project).rglob("*.jsonl"))

    return drop


def send(api, *spans):
    return api.post("/v1/traces", as_json(traces_document(*spans)), "application/json")


def kept(project):
    rows = trace_store.clickhouse().rows(f"SELECT * FROM records FINAL WHERE project_id = {project.id}")
    return str([rows, list(Rejection.objects.values()), list(WatchedFile.objects.values())])


def test_credentials_reach_neither_records_nor_reasons_by_default(api, project):
    send(api, sent_span({"input.value": f"use {KEY}"}), sent_span(spanId=KEY))
    api.post("/api/v1/violations", [report(message=KEY), report(violation_type=KEY)], "application/json")
    api.post("/api/v1/outcomes", {"trace_id": "ab" * 16, "verdict": "bad", "value": KEY}, "application/json")
    assert RANDOM not in kept(project)
    assert kept(project).count(masking.masker(project.id).text(KEY)) == 5


def test_projects_do_not_share_masks(project, make_project):
    assert masking.masker(project.id).text(KEY) != masking.masker(make_project("other").id).text(KEY)


def test_a_line_that_is_set_aside_is_masked(project, drop_file):
    copy = drop_file(as_json(report()) + f'\n{{"{KEY}": 1}}\n'.encode() + as_json(report()) + b"\n")
    assert copy == f'{{"{masking.masker(project.id).text(KEY)}": 1}}\n'
    assert RANDOM not in kept(project)


def test_the_good_spans_of_a_line_that_is_set_aside_are_masked_too(drop_file):
    copy = drop_file(as_json(traces_document(sent_span({"db.password": "swordfish"}), sent_span(spanId=""))) + b"\n")
    assert "db.password" in copy
    assert "swordfish" not in copy


def test_without_content_nothing_is_set_aside_or_quoted(member, url, project, drop_file):
    member().post(url, {"drop_content": "on"})
    copy = drop_file(as_json(report(message="Ada")) + b"\n" + as_json(report(violation_type="Ada")) + b"\n")
    assert not copy
    assert "refund-quote" in kept(project)
    assert "is not one of" in kept(project)
    assert "Ada" not in kept(project)


def test_a_saved_pattern_applies_at_once_and_is_not_logged(api, member, url, project):
    send(api, sent_span({"note": "EMP-1"}))
    assert member().post(url, {"credentials": "on", "patterns": "\r\n EMP-\\d+ \r\n"}).status_code == 302
    send(api, sent_span({"note": "EMP-2"}))
    assert "EMP-1" in kept(project)
    assert "EMP-2" not in kept(project)
    assert "EMP" not in str(list(AuditEntry.objects.values()))


def test_trying_shows_masks_and_saves_nothing(member, url, project):
    page = member().post(url, {"patterns": r"EMP-\d+", "sample": "<b>EMP-7", "try": ""}).text
    assert "&lt;b&gt;<mark>[masked:" in page
    assert masking.rules_of(project.id).patterns == []


@pytest.mark.parametrize("pattern", ["(?<=a)b", "(a", "a*", r"\pL{500}"])
def test_a_pattern_that_cannot_be_used_is_refused_with_its_line(member, url, pattern):
    assert "Line 2: " in member().post(url, {"patterns": f"fine\n{pattern}"}).text


def test_only_admins_see_the_rules(member, url):
    assert member(Role.RESPONDER).get(url).status_code == 403


def test_ready_patterns_are_chosen_on_the_page_and_through_the_api(api, member, url, project):
    member().post(url, {"credentials": "on", "ready_patterns": ["card"], "patterns": r"EMP-\d+"})
    changed = api.patch("/api/v1/masking", {"ready_patterns": ["email", "card"]}, "application/json").json()
    rules = {"credentials": True, "ready_patterns": ["email", "card"], "patterns": [r"EMP-\d+"], "drop_content": False}
    assert changed == api.get("/api/v1/masking").json() == rules
    send(api, sent_span({"note": "EMP-2 is bob@example.org, +44 20 7946 0958"}))
    assert MASK.sub("#", kept(project)).count("# is #, +44 20 7946 0958") == 1


@pytest.mark.parametrize(
    "change", [{"ready_patterns": ["cards"]}, {"patterns": ["(a"]}, {"patterns": ["a\nb"]}, {"pattern": ["a"]}, []]
)
def test_the_api_refuses_rules_that_would_not_do_what_was_meant(api, change):
    before = api.get("/api/v1/masking").json()
    assert api.patch("/api/v1/masking", json.dumps(change), "application/json").status_code == 400
    assert api.get("/api/v1/masking").json() == before
