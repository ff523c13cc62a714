import gzip
import html
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from attribution.projects.models import Role
from attribution.runs.digest import digest_waiting
from attribution.sources import intake, masking, uploads
from attribution.sources.models import Rejection
from ingest.store.errors import Overloaded
from tests.support.chats import bike_chat, export, jsonl, said
from tests.support.otlp import as_json, sent_span, traces_document
from tests.support.storing import table


@pytest.fixture
def upload(member, project):
    client = member()

    def send(**files):
        sent = [SimpleUploadedFile(name, data) for name, data in files.items()]
        text = client.post(f"/p/{project.slug}/sources/upload", {"files": sent}).text
        digest_waiting()
        return text

    return send


def link(text, label):
    return html.unescape(re.search(f'href="([^"]+)">{label}', text)[1])


def test_the_result_leads_to_the_chain_and_to_the_runs(upload, member):
    text, viewer = upload(log=jsonl(bike_chat("385.00")), graph=gzip.compress(export("langsmith.jsonl"))), member()
    assert "Stored 3 traces in 2 conversations." in text
    assert "385.00" in viewer.get(link(text, "Read the first chain")).text
    assert viewer.get(link(text, "See the runs")).context["volume"].runs == 3


def test_a_second_upload_adds_nothing(upload, api, project):
    states = []
    for _ in range(2):
        upload(log=jsonl(bike_chat()))
        runs = table(project, "runs", "run_id, verdict, span_count")
        states.append((api.get("/api/v1/status").json()["spans"], runs, len(table(project, "turns"))))
    assert states[0] == states[1]
    assert (states[0][0], len(states[0][1])) == (8, 2)


def test_a_log_with_no_times_shows_none(upload, api, member, project):
    log = jsonl({"messages": bike_chat(), "outcome": "bad"})
    page = member().get(link(upload(log=log), "Read the first chain")).text
    assert "not timed" in page
    assert not re.search(r"\d ms\b|1970", page)
    listed = api.get("/api/v1/runs").json()["results"]
    judged = member().get(f"/p/shop/runs/{listed[0]['run_id']}").text
    assert ("Marked bad" in judged, "1970" in judged) == (True, False)
    run = api.get(f"/api/v1/runs/{listed[0]['run_id']}").json()
    assert {each["duration_ms"] for each in (*listed, run, *run["turns"])} == {None}


def test_a_model_call_shows_the_conversation_before_it(upload, api, member, project):
    upload(log=jsonl(bike_chat()))
    last, _ = api.get("/api/v1/runs").json()["results"]
    assert last["result"] == "It is CH-90211."
    [call] = [span for span in api.get(f"/api/v1/traces/{last['run_id']}").json()["spans"] if span["name"] == "chat"]
    assert "B-417" not in str(call)
    view = member().get(f"/p/{project.slug}/runs/{last['run_id']}", {"span": call["span_id"]}).context["view"]
    assert len(view.earlier + view.recent) == len(bike_chat())


def test_an_upload_is_masked_and_is_history(upload, project):
    secret = "sk-proj-" + "a1B2" * 12
    upload(log=jsonl([said("user", f"My key is {secret}"), said("assistant", "Do not share it.")]))
    [run] = table(project, "runs", "request, imported")
    assert run["request"].startswith("My key is")
    assert secret not in run["request"]
    assert run["imported"]


def test_what_cannot_be_read_is_named_as_text_and_spares_the_rest(upload):
    text = upload(notes=b"<b>Dear</b> diary", log=jsonl(bike_chat()))
    assert "Stored 2 traces" in text
    assert "first line &#x27;&lt;b&gt;Dear" in text
    assert Rejection.objects.get().place == "notes"


def test_a_file_that_unpacks_to_too_much_is_refused_before_it_is_read(upload, monkeypatch):
    monkeypatch.setattr(uploads, "MAX_INFLATED_BYTES", 2**20)
    text = upload(large=gzip.compress(jsonl(bike_chat()) + b"\n" * 2**20), small=jsonl(bike_chat()[:5]))
    assert "unpacks to more than 1 MiB" in text
    assert "Stored 1 trace " in text


def test_an_overload_asks_for_the_files_again(upload, monkeypatch):
    def refuse(*_):
        raise Overloaded("Too much is waiting")

    monkeypatch.setattr(intake, "accept", refuse)
    assert "Too much is waiting. Send the files again" in upload(log=jsonl(bike_chat()))


def test_only_an_admin_may_upload(member, project):
    responder = member(Role.RESPONDER)
    assert responder.post(f"/p/{project.slug}/sources/upload").status_code == 403
    assert "Drop files here" not in responder.get(f"/p/{project.slug}/sources").text


def test_a_deleted_trace_is_said_to_be_left_out_and_not_stored(upload, project):
    gone, kept = sent_span(), sent_span()
    masking.erased(project.id).add([gone["traceId"]])
    text = upload(log=as_json(traces_document(gone, kept)))
    assert "Stored 1 trace." in text
    assert kept["traceId"] in link(text, "Read the first chain")
    assert "deleted on request" in text
    assert Rejection.objects.get().records == 1
