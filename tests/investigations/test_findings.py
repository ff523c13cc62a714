import pytest
from django.test import Client
from django.utils import timezone

from attribution.analysis.investigation.records import FINDING_EVENT
from attribution.incidents.from_runs import follow
from attribution.incidents.models import Source
from attribution.incidents.policy import WINDOWS, Counts, Window, rule
from attribution.investigations import runner
from attribution.investigations.runner import work_through
from attribution.maintenance import tasks
from attribution.projects import keys
from attribution.runs.digest import digest_waiting
from attribution.sources import masking
from tests.support.investigated import FINDING, REASON, reply
from tests.support.spans import event
from tests.support.storing import store, table


def submit(api, chat, **changes):
    said = {"span_id": chat.renewal.span_id, "quote": "renew_loan", "reason": REASON, "confidence": 0.9, "author": "m1"}
    return api.post(f"{chat.path}/findings", said | changes, "application/json")


def suspects(api, chat):
    return api.get(f"{chat.path}/chain").json()["suspects"]


def set_masking(project, **fields):
    rules = masking.rules_of(project.id)
    vars(rules).update(fields)
    masking.save("a test", rules)


def test_a_finding_about_an_earlier_run_leads_and_proves_nothing(api, member, chat):
    assert submit(api, chat, kind="Forbidden action").json()["trace_id"] == chat.first.trace_id
    [first] = suspects(api, chat)
    assert (first["step_span_id"], first["kind"]) == (chat.renewal.span_id, "forbidden_action")
    assert (first["basis"], first["author"], first["proven"]) == ("model", "m1", False)
    assert api.get(f"{chat.path}/chain").json()["verdict"] == "undetermined"
    assert "Likely root, says m1" in member().get(chat.page).text


def test_a_doubt_waits_for_a_complaint_and_an_authors_latest_word_counts(api, member, chat):
    submit(api, chat)
    submit(api, chat, confidence=0.45)
    assert suspects(api, chat) == []
    assert "45% sure" in member().get(chat.page).text
    api.post("/api/v1/outcomes", {"trace_id": chat.last.trace_id, "verdict": "bad"}, "application/json")
    assert suspects(api, chat)[0]["step_span_id"] == chat.renewal.span_id


@pytest.mark.parametrize(
    "change",
    [{"quote": "reserved_by"}, {"quote": "e"}, {"span_id": "ab" * 8}, {"confidence": 1.5}, {"confidence": "NaN"}],
    ids=str,
)
def test_what_the_step_does_not_bear_out_is_refused(api, chat, change):
    answer = submit(api, chat, **change)
    assert (answer.status_code, [error["field"] for error in answer.json()["errors"]]) == (400, list(change))
    assert suspects(api, chat) == []


@pytest.mark.parametrize("scope", ["read", "ingest"])
def test_only_an_admin_key_submits(project, chat, scope):
    client = Client(headers={"Authorization": f"Bearer {keys.issue(project, 'test', scope)[1]}"})
    assert submit(client, chat).status_code == 403


def test_a_record_sent_as_a_log_is_held_to_its_quote_too(api, project, chat):
    said = {"reason": REASON, "confidence": 0.9, "source": "m1"}
    quotes = ("purple cow", "[masked:aaaaaaaaaaaa] purple cow")
    store(project, *(event(FINDING_EVENT, chat.renewal, said | {"quote": quote}) for quote in quotes))
    assert api.get(f"/api/v1/runs/{chat.first.trace_id}/chain").json()["suspects"] == []


def test_masking_that_is_newer_than_the_run_covers_the_case_and_its_findings(api, project, chat, model):
    set_masking(project, patterns=[r"L-\d+"])
    case = api.get(f"{chat.path}/case-file").json()
    call = api.get(f"{chat.path}/case-file", {"step": 2}).json()["text"].split("\n")[1]
    assert case["steps"][1]["span_id"] == chat.renewal.span_id
    model.said = [reply(FINDING | {"quote": call, "reason": "It renewed L-77."})]
    api.post(f"{chat.path}/investigation")
    work_through(project.id)
    [first] = suspects(api, chat)
    assert "[masked:" in call
    assert "L-77" not in f"{case}{model.requests}{first['reason']}{first['evidence']}"


def test_a_project_that_drops_content_sends_none_that_it_still_has(api, project, chat, model):
    set_masking(project, drop_content=True)
    api.post(f"{chat.path}/investigation")
    work_through(project.id)
    assert (model.requests, submit(api, chat).status_code) == ([], 400)


def test_a_rebuild_keeps_a_finding_and_asks_no_model(api, member, project, chat, model):
    submit(api, chat)
    digest_waiting()
    before = table(project, "runs", "verdict, conclusion")
    member().post("/p/shop/settings/data/rebuild")
    tasks.advance(timezone.now())
    digest_waiting()
    assert table(project, "runs", "verdict, conclusion") == before
    assert [REASON in row["conclusion"] for row in before] == [True, True]


def test_a_conversation_deleted_while_the_model_reads_it_stays_deleted(api, project, chat, model, monkeypatch):
    def read_while_deleted(*arguments):
        answer = investigate(*arguments)
        subject = {"subject": "conversation", "value": chat.first.attributes["gen_ai.conversation.id"]}
        api.post("/api/v1/deletions", subject, "application/json")
        tasks.advance(timezone.now())
        return answer

    investigate = runner.investigate
    monkeypatch.setattr(runner, "investigate", read_while_deleted)
    api.post(f"{chat.path}/investigation")
    work_through(project.id)
    assert len(model.requests) == 1
    assert (table(project, "records", "name", "name"), list(project.investigations.all())) == ([], [])


def test_findings_of_one_kind_make_one_incident(api, project, stored_chat):
    for _ in range(3):
        submit(api, stored_chat(), kind="forbidden_action")
    digest_waiting()
    follow(timezone.now())
    assert list(project.incidents.values_list("worker", "kind", "run_count")) == [("librarian", "forbidden_action", 3)]


def test_one_users_complaints_do_not_page_through_a_model():
    burst = dict.fromkeys(WINDOWS, Window(runs=8, total=10))
    paged = [rule(Counts(Source.MODEL, burst, 8, complainants=users)).pages for users in (0, 1, 2)]
    assert paged == [True, False, True]


def test_reviews_are_counted_apart_for_rules_and_for_each_model(api, member, stored_chat):
    responder = member()
    for author, root in (("m1", "first"), ("m1", "last"), ("m2", "first"), ("", "last")):
        chat = stored_chat()
        if author:
            submit(api, chat, author=author)
        responder.post(f"{chat.page}/review", {"turn": getattr(chat, root).span_id})
    digest_waiting()
    assert "0 of 1 reviewed" in responder.get("/p/shop/runs").text
    scores = responder.get("/p/shop/investigations").context["reviews"]
    assert scores == [("", 0, 1, 0), ("m1", 1, 2, 0.5), ("m2", 1, 1, 1)]
