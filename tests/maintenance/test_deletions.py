import json
import secrets
import string
import time
from pathlib import Path
from threading import Thread

import pytest
from django.db import connection
from django.utils import timezone
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from attribution.drift.models import Drift, Series
from attribution.jobs.leases import lease
from attribution.maintenance import erasing, store
from attribution.maintenance.deletion_scope import named_traces
from attribution.maintenance.models import Deletion
from attribution.projects import audit
from attribution.projects.models import AuditEntry, Project
from attribution.runs.digest import digest_waiting
from attribution.sources import folder, masking
from attribution.sources.deleted_traces import REASON, Erased
from attribution.sources.folder import set_aside_folder
from attribution.sources.masking import masker
from attribution.sources.models import Rejection
from attribution.trace_store import writer
from ingest.identities import CONVERSATION, USER
from ingest.otlp import PROTOBUF, encode_logs, encode_traces
from ingest.store.errors import StorageUnavailable
from tests.support import retrievals
from tests.support.coordinated import Crew
from tests.support.faults import arrive, broken, expire, outcome, report, tick, turn
from tests.support.otlp import as_json
from tests.support.otlp import report as reported
from tests.support.prompts import calls
from tests.support.spans import agent, link, llm, new_trace_id, records, tool
from tests.support.storing import store as digest
from tests.support.storing import table


@pytest.fixture
def marker():
    return "".join(secrets.choice(string.ascii_lowercase) for _ in range(14))


def marked_run(marker):
    """Two traces, of which only the first names the user and the conversation."""
    first = turn("planner", age=60, attributes={"user.id": f"user-{marker}", "session.id": f"talk-{marker}"})
    options = {"zero_ns": first.start_ns + 10**6, "links": [link(first)]}
    second = agent("scorer", task=f"Score {marker}", output={"name": marker}, **options)
    return [first, second, report(second, message=f"{marker} is no score"), outcome(first)]


def ask(api, subject, value, **more):
    return api.post("/api/v1/deletions", {"subject": subject, "value": value, **more}, "application/json")


@pytest.mark.parametrize("subject", ["trace", "conversation", "user"])
def test_nothing_of_the_run_is_left_in_any_table_or_model(project, api, maintain, holders, marker, subject):
    run, others = marked_run(marker), broken(2, "notifier", "notice-format")
    arrive(project, *run, *others)
    api.post(
        f"/api/v1/incidents/{project.incidents.get(worker='scorer').pk}/test-case", content_type="application/json"
    )
    assert holders(marker) >= {"records", "trace_index", "runs", "violations", "causes", "turn_values"}
    assert holders(marker) >= {"KeptRun", "SavedCase"}
    value = {"trace": run[1].trace_id.upper(), "conversation": f"talk-{marker}", "user": f"user-{marker}"}[subject]
    asked = ask(api, subject, value, reference="TICKET-7")
    assert asked.status_code == 202
    maintain()
    tick()
    assert holders(marker) == set()
    assert holders(run[0].trace_id) <= {"arrivals", "Deletion"}
    assert {row["run_id"] for row in table(project, "runs")} == {span.trace_id for span in others}
    assert "7.3 is above 1" in project.incidents.get(worker="notifier").cause
    followed = api.get(f"/api/v1/deletions/{asked.json()['id']}").json()
    assert (followed["stage"], followed["trace_count"]) == ("clearing", 2)
    assert AuditEntry.objects.get(action=f"asked to delete a {subject}").details == {"reference": "TICKET-7"}


def test_a_run_that_waits_for_its_digest_is_found_and_other_projects_keep_theirs(
    project, make_project, api, maintain, holders, marker
):
    other = make_project("other")
    digest(other, turn(attributes={"user.id": 42}))
    gone, similar = turn(attributes={"user.id": 42, "note": marker}), turn(attributes={"user.id": 421})
    writer().write(project.id, records(gone, similar))
    ask(api, "user", "42")
    maintain()
    digest_waiting()
    assert holders(marker) == set()
    assert [row["user_id"] for row in table(project, "runs") + table(other, "runs")] == ["421", "42"]


@pytest.mark.parametrize("expired", [False, True])
@pytest.mark.parametrize(("then", "now"), [(r"user-\w+", r"user-\w+"), (r"user-\w+", "other"), (r"-\w{9}", r"\w{14}")])
def test_a_user_whose_id_was_masked_is_found_by_the_real_one_whatever_the_rules_are_now(
    project, api, maintain, holders, marker, clickhouse, then, now, expired
):
    api.patch("/api/v1/masking", {"patterns": [then]}, "application/json")
    other = turn(attributes={"user.id": "user-somebodyelse"})
    masked = masker(project.id).records(records(*marked_run(marker), other))
    arrive(project, *masked.spans, *masked.events)
    assert not holders(f"user-{marker}")
    if expired:
        expire(clickhouse, project)
    api.patch("/api/v1/masking", {"patterns": [now]}, "application/json")
    ask(api, "user", f"user-{marker}")
    maintain()
    assert holders(marker) == set()
    assert [row["run_id"] for row in table(project, "runs")] == ([] if expired else [other.trace_id])


def test_a_deleted_trace_is_dropped_however_it_comes_again(project, api, maintain, holders, marker, settings, tmp_path):
    def post(path, document):
        return api.post(path, document, "application/json")

    settings.DATA_DIR = tmp_path
    run, kept = marked_run(marker), turn()
    trajectory = {"conversation_id": f"talk-{marker}", "agents": [{"agent_id": "clerk", "final_output": marker}]}
    post("/api/v1/trajectories", trajectory)
    digest(project, *run)
    ask(api, "conversation", f"talk-{marker}")
    maintain()

    sent = encode_traces([*run[:2], kept])
    answer = ExportTraceServiceResponse.FromString(api.post("/v1/traces", sent, PROTOBUF).content).partial_success
    assert (answer.rejected_spans, answer.error_message) == (2, f"{REASON}; 2 rejected in all")
    api.post("/v1/logs", encode_logs(run[2:]), PROTOBUF)
    violation = reported(upstream_trace_id=run[1].trace_id, trace_id=new_trace_id(), message=marker)
    assert REASON in post("/api/v1/violations", violation).json()["detail"]
    assert REASON in post("/api/v1/trajectories", trajectory).text
    assert REASON in post("/api/v1/outcomes", {"trace_id": run[0].trace_id, "verdict": "bad", "note": marker}).text
    (inbox := folder.inbox_of(project)).mkdir(parents=True)
    (inbox / "again.pb").write_bytes(sent)
    (inbox / "again.jsonl").write_bytes(as_json(violation) + b"\n" + as_json(violation)[:-1] + b"\n{}\n")
    folder.scan(time.time() + 60)
    digest_waiting()
    assert holders(marker) == set()
    assert not list(set_aside_folder(project).rglob("*.jsonl"))
    assert [row["run_id"] for row in table(project, "runs")] == [kept.trace_id]


def test_another_process_learns_of_a_deletion_and_other_projects_do_not(project, make_project):
    rules, trace_id = masking.rules_of(project.id), new_trace_id()
    elsewhere, other = Erased(rules), Erased(masking.rules_of(make_project("other").id))
    Erased(rules).add([trace_id])
    for erased in (elsewhere, other):
        erased.catch_up()
    assert (trace_id in elsewhere, trace_id in other, new_trace_id() in elsewhere) == (True, False, False)


def test_a_large_run_that_was_open_is_gone_from_its_span_addresses(project, api, member, maintain, marker):
    root = turn(age=600)
    calls = [tool("look", root, arguments={"for": marker}, ms=0.5) for _ in range(1100)]
    digest(project, root, *calls)
    viewer, address = member(), f"/p/shop/runs/{root.trace_id}"
    addresses = [address, f"{address}/spans/{calls[0].span_id}", f"{address}/spans?q={marker}"]
    assert [viewer.get(path).status_code for path in addresses] == [200] * 3
    ask(api, "trace", root.trace_id)
    maintain()
    assert [viewer.get(path).status_code for path in addresses] == [404] * 3


def test_the_audit_log_keeps_no_name_of_a_deleted_task(project, api, maintain, holders, marker):
    crew = Crew()
    crew.work("payer", f"pay-{marker}", state="HUMAN_REQUIRED")
    digest(project, *crew.spans)
    [wait] = api.get("/api/v1/waiting").json()["results"]
    assert api.post("/api/v1/waiting", wait | {"dealt_with": True}, "application/json").status_code == 204
    assert "AuditEntry" not in holders(marker)
    for task in (wait["task"], "another task"):
        audit.record("the first release", "dealt with task", task, project=project)
    ask(api, "trace", wait["run_id"])
    maintain()
    assert holders(marker) == set()
    targets = AuditEntry.objects.filter(action="dealt with task").values_list("target", flat=True)
    assert list(targets) == ["another task", "[deleted]", f"in run {wait['run_id']}"]


def test_evidence_that_outlived_its_traces_is_deleted(project, api, maintain, holders, marker, clickhouse):
    arrive(project, *marked_run(marker))
    expire(clickhouse, project)
    assert holders(marker) == {"Incident", "KeptRun"}
    ask(api, "user", f"user-{marker}")
    maintain()
    assert holders(marker) == set()


def test_sentences_and_set_aside_files_that_quote_the_run_are_cleaned(project, api, maintain, holders, marker):
    digest(project, *marked_run(marker))
    series = Series.objects.create(project=project, worker="scorer", field="name", normal=f"“{marker}”, “other”")
    Drift.objects.create(
        series=series, changed_at=timezone.now(), detected_at=timezone.now(), live=True, description=f"“{marker}”"
    )
    Rejection.objects.create(project=project, reason=f"'user-{marker}' is no number", last_at=timezone.now())
    folder = set_aside_folder(project)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "theirs.json").write_text(f'{{"user.id": "user-{marker}"')
    (folder / "other.json").write_text(f'{{"user.id": "user-{marker}-2"')
    ask(api, "user", f"user-{marker}")
    maintain()
    assert holders(marker) == set()
    assert Series.objects.get().normal == "[deleted], “other”"
    assert [file.name for file in folder.iterdir()] == ["other.json"]


def test_a_deletion_that_is_cut_short_goes_on_where_the_run_can_no_longer_be_found(
    project, api, maintain, holders, marker, monkeypatch
):
    arrive(project, *marked_run(marker))
    ask(api, "user", f"user-{marker}")

    def erase(name, *arguments):
        if name == "trace_index":
            raise StorageUnavailable("ClickHouse is down.")
        return store.erase(name, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(erasing, "erase", erase)
        maintain()
    assert api.get("/api/v1/deletions").json()["results"][0]["error"] == "ClickHouse is down."
    assert "records" not in holders(marker)
    maintain(minutes_on=2)
    assert holders(marker) == set()


@pytest.mark.django_db(transaction=True)
def test_it_waits_for_the_digest_and_is_done_only_once_the_disk_is_clear(
    project, api, maintain, holders, marker, monkeypatch
):
    run = marked_run(marker)
    arrive(project, *run)
    ask(api, "user", f"user-{marker}")
    job = Thread(target=lambda: (maintain(), connection.close()))
    with lease(f"digest-{project.id}"):
        job.start()
        job.join(0.3)
        assert Deletion.objects.get().stage == "finding"
    job.join()
    maintain(minutes_on=1)
    assert Deletion.objects.get().stage == "clearing"

    # ClickHouse takes minutes to remove the old parts. Meanwhile a retry brings one of the spans back.
    monkeypatch.setattr(store, "holds_parts_replaced_by", lambda moment: False)
    digest(project, run[1])
    maintain(minutes_on=2)
    maintain(minutes_on=3)
    assert (Deletion.objects.get().stage, holders(marker)) == ("done", set())
    if connection.vendor == "sqlite":
        file = Path(connection.settings_dict["NAME"])
        assert not any(marker.encode() in part.read_bytes() for part in file.parent.glob(f"{file.name}*"))


@pytest.mark.parametrize(
    ("subject", "value"), [("trace", "12ab"), ("user", " "), ("user", "x" * 1001), ("project", "shop")]
)
def test_a_request_that_names_nothing_is_refused(api, subject, value):
    assert ask(api, subject, value).status_code == 400
    assert not Deletion.objects.exists()


def test_the_page_says_what_it_found_before_it_deletes(project, member, marker):
    digest(project, *marked_run(marker))
    admin, given = member(), {"subject": "user", "value": f"user-{marker}"}
    assert "<strong>2 traces</strong>" in admin.post("/p/shop/settings/data/delete", given).text
    assert not Deletion.objects.exists()
    page = admin.post("/p/shop/settings/data/delete", given | {"confirmed": ""}, follow=True).text
    assert "Finding its runs" in page
    assert marker not in page


def test_a_project_is_deleted_only_by_its_slug_and_takes_all_with_it(
    project, make_project, member, api, maintain, holders, marker
):
    other = make_project("other")
    digest(other, turn())
    arrive(project, *marked_run(marker))
    admin = member()
    assert "That is not its slug" in admin.post("/p/shop/settings/data/delete-project", {"slug": "other"}).text
    assert admin.post("/p/shop/settings/data/delete-project", {"slug": "shop"}).status_code == 302
    maintain()
    assert (holders(marker), list(Project.objects.all()), len(table(other, "runs"))) == (set(), [other], 1)
    assert AuditEntry.objects.get(project=None, action="asked to delete a project").details == {"reference": "Shop"}


def test_every_table_is_one_that_a_deletion_reaches(clickhouse):
    tables = store.project_tables()
    assert {name for (name,) in clickhouse.rows("SHOW TABLES")} - tables.keys() == {"schema_migrations"}
    of_runs = {name for name, columns in tables.items() if {"run_id", "run_started_at"} <= set(columns)}
    assert tables.keys() - of_runs == {"records", "passages", "sweeps", "trace_index", "arrivals"}


def test_the_later_runs_of_its_conversation_are_derived_anew(project, api, maintain):
    first, second, third = (turn("desk", age=age, attributes={"session.id": "talk"}) for age in (300, 200, 100))
    digest(project, first, second, third)
    ask(api, "trace", second.trace_id)
    maintain()
    assert table(project, "runs", "run_id") == [{"run_id": first.trace_id}]
    digest_waiting()
    assert {row["run_id"] for row in table(project, "runs")} == {first.trace_id, third.trace_id}


def test_what_only_its_prompts_held_goes_and_what_others_repeat_stays(project, api, maintain, holders, marker):
    gone, [[root, call]] = calls(marker, "more"), calls("hello", conversation="another")
    digest(project, *(span for trace in gone for span in trace), root, call)
    assert "passages" in holders(marker)
    ask(api, "conversation", "talk")
    maintain()
    assert holders(marker) == set()
    spans = api.get(f"/api/v1/traces/{root.trace_id}").json()["spans"]
    assert call.attributes in [span["attributes"] for span in spans]


def test_a_pattern_keeps_its_quotation_only_while_a_run_has_it(project, api, maintain, holders, marker):
    def complaints(*users):
        return [retrievals.run("bad", document=f"File of {marker}", user=user) for user in users * 3]

    found = retrievals.send(project, complaints("ann", "ben", "cleo") + retrievals.runs(50))
    [incident] = [one for title, one in found.items() if marker in title]
    api.post(f"/api/v1/incidents/{incident.pk}/acknowledge", {}, "application/json")
    for users, is_kept in ((["ann", "ben"], True), (["cleo"], False)):
        for user in users:
            ask(api, "user", user)
        maintain()
        assert ("Pattern" in holders(marker)) == is_kept
    tick(800)
    incident.refresh_from_db()
    assert (holders(marker), incident.title) == (set(), "Bad results when helper retrieves “[deleted]”")
    assert not incident.is_active
    assert any(marker in title for title in retrievals.send(project, complaints("dan", "eva", "finn")))


def test_copies_of_a_later_run_go_with_a_user_whom_only_the_first_run_named(project, api, maintain, holders, marker):
    chat, zero_ns = {"gen_ai.conversation.id": "talk"}, time.time_ns() - 600 * 10**9
    first = agent(
        "desk", task=f"I am {marker}", output="Noted.", attributes=chat | {"user.id": "jane"}, zero_ns=zero_ns
    )
    last = agent("desk", task=f"Refund {marker}?", output="Yes.", attributes=chat, zero_ns=zero_ns + 5 * 10**9)
    [incident] = arrive(project, first, last, llm(last, output="Yes."), outcome(last))
    api.post(f"/api/v1/incidents/{incident.pk}/test-case", {}, "application/json")
    api.put("/api/v1/retention", {"days": 1}, "application/json")
    maintain(minutes_on=3 * 24 * 60)
    assert holders(marker) == {"SavedCase", "KeptRun"}
    ask(api, "user", "jane")
    maintain()
    assert holders(marker) == set()


@pytest.mark.parametrize(
    ("subject", "key", "packed"),
    [
        *(("user", "metadata", name) for name in USER.metadata_names),
        *(("conversation", "metadata", name) for name in CONVERSATION.metadata_names),
        ("user", "mlflow.trace.user", ""),
    ],
)
def test_an_id_in_metadata_or_written_as_json_is_found_before_its_digest(project, subject, key, packed):
    gone, other = (turn(attributes={key: json.dumps({packed: one} if packed else one)}) for one in ("zoë", "zoë-2"))
    writer().write(project.id, records(gone, other))
    assert named_traces(project.id, subject, "zoë") == [gone.trace_id]


def test_an_id_in_metadata_that_earlier_rules_masked_in_part_is_found(project, api):
    api.patch("/api/v1/masking", {"patterns": ["-anna"]}, "application/json")
    (gone,) = masker(project.id).records(records(turn(attributes={"metadata": '{"user_id": "user-anna"}'}))).spans
    digest(project, gone)
    api.patch("/api/v1/masking", {"patterns": []}, "application/json")
    assert named_traces(project.id, "user", "user-anna") == [gone.trace_id]


def test_a_user_called_null_is_not_every_run_without_a_user(project):
    digest(project, turn(attributes={"metadata": '{"user_id": null}'}))
    assert named_traces(project.id, "user", "null") == []


@pytest.mark.parametrize("value", ["", " "])
def test_an_empty_id_deletes_nothing(api, value):
    assert ask(api, "user", value).json()["errors"][0]["field"] == "value"
    assert not Deletion.objects.exists()


@pytest.mark.parametrize("name", ["ann", "Zoë 7", "安"])
def test_an_id_is_found_whatever_spaces_were_sent_around_it(project, name):
    named = [
        agent("a", attributes={"user.id": f" {name} "}),
        agent("b", attributes={"user.id": json.dumps(f"{name}\n")}),
        agent("c", attributes={"metadata": json.dumps({"user_id": f"\t{name}"})}),
        agent("d", attributes={"metadata": {"userId": f"{name}  "}}),
        agent("e", resource={"user.id": f"{name}\u00a0"}),
    ]
    others = agent("f", attributes={"user.id": f" {name} b "}), agent("g", task=f" {name} ")
    writer().write(project.id, records(*named, *others))
    assert sorted(named_traces(project.id, "user", name)) == sorted(span.trace_id for span in named)


def test_a_conversation_that_was_sent_with_spaces_is_erased(project, api, maintain, holders, marker):
    digest(project, agent("clerk", attributes={"session.id": f" {marker} "}))
    ask(api, "conversation", f" {marker} ")
    maintain()
    assert holders(marker) == set()
