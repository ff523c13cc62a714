import random
import time
from collections import Counter

import pytest

from attribution.analysis import conversations as pure
from attribution.analysis.rules import Rules
from attribution.runs import conversations, derived
from attribution.runs.digest import digest_waiting
from attribution.runs.loading import load_analysis
from attribution.runs.models import Evaluator
from attribution.trace_store import writer
from ingest.store import arrivals
from ingest.store.rows import INDEX_COLUMNS, WRITTEN_COLUMNS, to_batch
from tests.support.spans import ZERO_NS, agent, records, span
from tests.support.storing import store, table


def chat(count, conversation="talk", zero_ns=ZERO_NS, **options):
    known = {"gen_ai.conversation.id": conversation}
    return [
        agent("desk", task=f"q{n}", output=f"a{n}", attributes=known, at=n * 2000, ms=900, zero_ns=zero_ns, **options)
        for n in range(count)
    ]


def history(analysis):
    return (
        "unread" if analysis.run.unread_history else " ".join(run.request or "-" for run in analysis.run.conversation)
    )


@pytest.fixture(autouse=True)
def rows_show_their_history(monkeypatch):
    run_rows = derived.derived_tables()["runs"]
    monkeypatch.setitem(
        derived.derived_tables(), "runs", lambda run: [row | {"result": history(run.analysis)} for row in run_rows(run)]
    )


@pytest.fixture
def analysed(monkeypatch):
    counts, analyse = Counter(), conversations.analysing
    monkeypatch.setattr(
        conversations, "analysing", lambda run, *rest: counts.update([run.request]) or analyse(run, *rest)
    )
    return counts


def stored_histories(project):
    return [row["result"] for row in table(project, "runs", "result", "run_started_at, environment")]


def post_outcome(api, **outcome):
    return api.post("/api/v1/outcomes", outcome, content_type="application/json")


def test_a_set_of_runs_is_analysed_conversation_by_conversation():
    staging = {"deployment.environment.name": "staging"}
    runs = [*chat(3), *chat(2, "other"), *chat(1, resource=staging), *chat(2, None)]
    found = pure.analyse_conversations([records(run) for run in reversed(runs)], Rules())
    by_trace = {analysis.run.run_id: history(analysis) for analysis in found}
    assert [by_trace[run.trace_id] for run in runs] == ["q0", "q0 q1", "q0 q1 q2", "q0", "q0 q1", "q0", "q0", "q1"]


def test_a_run_on_demand_follows_the_earlier_ones_of_its_project_and_environment(project, make_project):
    runs = chat(8)
    writer().write(project.id, records(*runs, *chat(2, resource={"deployment.environment.name": "staging"})))
    writer().write(make_project("other").id, records(*chat(2)))
    assert history(load_analysis(project, runs[6].trace_id)) == "q0 q1 q2 q3 q4 q5 q6"


@pytest.mark.parametrize(("hint", "reads"), [("talk", 1), ("", 2), ("other", 2)])
def test_a_run_on_demand_is_read_with_its_conversation_and_is_the_same_whatever_the_index_names(
    clickhouse, project, monkeypatch, hint, reads
):
    runs = chat(4)
    batch = to_batch(project.id, records(*runs, *chat(2, "other")), time.time_ns(), imported=False)
    clickhouse.insert("trace_index", INDEX_COLUMNS, [(*entry[:-1], hint) for entry in batch.index])
    clickhouse.insert("records", WRITTEN_COLUMNS, batch.records)
    asked, read = [], clickhouse.column_blocks
    monkeypatch.setattr(clickhouse, "column_blocks", lambda *args, **more: asked.append(1) or read(*args, **more))
    assert history(load_analysis(project, runs[2].trace_id)) == "q0 q1 q2"
    assert len(asked) == reads


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("on_resource", [False, True])
def test_no_row_depends_on_the_order_of_arrival_even_at_the_limit(project, monkeypatch, seed, on_resource):
    monkeypatch.setattr(conversations, "MAX_TRACES", 3)
    runs = chat(7, None, resource={"session.id": "talk"}) if on_resource else chat(7)
    arriving = random.Random(seed).sample(runs * 2, 14) if seed else runs[::-1]
    for start in range(0, len(arriving), 4):
        store(project, *arriving[start : start + 4])
    expected = ["q0", "q0 q1", "q0 q1 q2", *["unread"] * 4]
    assert stored_histories(project) == expected
    assert [history(load_analysis(project, run.trace_id)) for run in runs] == expected


def test_many_early_runs_at_once_push_the_digested_ones_past_the_limit(project, monkeypatch):
    monkeypatch.setattr(conversations, "MAX_TRACES", 2)
    monkeypatch.setattr(arrivals, "BATCH_TRACES", 2)
    runs = chat(8)
    store(project, *runs[6:])
    store(project, *runs[:6])
    assert stored_histories(project) == ["q0", "q0 q1", *["unread"] * 6]


def test_a_run_past_the_limit_says_so_and_reads_no_other(project, monkeypatch, analysed):
    monkeypatch.setattr(conversations, "MAX_TRACES", 3)
    *earlier, last = chat(12)
    store(project, *earlier)
    analysed.clear()
    store(project, last)
    assert list(analysed) == ["q11"]
    assert pure.TOO_LONG in load_analysis(project, last.trace_id).chain.missing


def test_the_limit_in_bytes_counts_a_retried_span_once(project, monkeypatch):
    monkeypatch.setattr(conversations, "MAX_BYTES", 25_000)
    runs = chat(4)
    for run in runs:
        run.attributes["padding"] = "x" * 10_000
    for _ in range(3):
        store(project, *runs)
    assert stored_histories(project) == ["q0", "q0 q1", "q0 q1 q2", "unread"]


def test_a_run_that_turns_out_to_be_of_another_conversation_leaves_this_one(project):
    first, second = chat(2, "other")[0], chat(2)[1]
    store(project, span("step", first, at=5, attributes={"session.id": "talk"}), second)
    assert load_analysis(project, second.trace_id).previous
    store(project, first)
    assert stored_histories(project) == ["q0", "q1"]


def test_a_run_that_cannot_be_analysed_leaves_the_later_ones_without_a_history(project, monkeypatch):
    analyse, runs = conversations.analysing, chat(4)
    monkeypatch.setattr(
        conversations, "analysing", lambda run, *rest: 1 / 0 if run.request == "q1" else analyse(run, *rest)
    )
    store(project, *runs)
    assert stored_histories(project)[2:] == ["unread"] * 2
    assert conversations.UNREADABLE in load_analysis(project, runs[3].trace_id).chain.missing


def test_an_outcome_may_name_a_conversation(project, api):
    runs = chat(3)
    assert post_outcome(api, conversation_id="talk", verdict="bad").status_code == 404
    writer().write(project.id, records(*runs))
    assert post_outcome(api, conversation_id="talk", verdict="bad").json()["trace_id"] == runs[2].trace_id
    digest_waiting()
    assert [row["outcome"] for row in table(project, "runs", "outcome", "run_started_at")] == ["", "", "bad"]


def test_an_outcome_that_outran_its_run_moves_to_it_and_no_further(project, api):
    first, second = chat(2, zero_ns=time.time_ns() - 10**11)
    store(project, first)
    post_outcome(api, conversation_id="talk", verdict="bad")
    digest_waiting()
    store(project, second)
    store(project, *chat(1, zero_ns=time.time_ns()))
    assert [row["outcome"] for row in table(project, "runs", "outcome", "run_started_at")] == ["", "bad", ""]


def test_a_score_means_what_its_evaluator_s_rule_says(project, api):
    [run] = chat(1)
    store(project, run)
    answer = post_outcome(api, trace_id=run.trace_id, score=0, evaluator="stars", note="Rude").json()
    assert answer["verdict"] is None
    assert "until its evaluator has a rule" in answer["warning"]
    assert load_analysis(project, run.trace_id).outcome is None
    Evaluator.objects.create(project=project, name="stars", bad_below=3)
    outcome = load_analysis(project, run.trace_id).outcome
    assert (outcome.bad, outcome.source, outcome.note) == (True, "stars", "Rude")
    assert post_outcome(api, conversation_id="talk", score=4, evaluator="stars").json()["verdict"] == "good"
    assert not load_analysis(project, run.trace_id).outcome.bad


@pytest.mark.parametrize(
    ("outcome", "field"),
    [
        ({"conversation_id": "", "verdict": "bad"}, "trace_id"),
        ({}, "verdict"),
        ({"verdict": "bad", "score": 1}, "verdict"),
        ({"score": "NaN"}, "score"),
        ({"score": 1, "value": "7"}, "value"),
        ({"verdict": "bad", "evaluator": "stars"}, "evaluator"),
    ],
)
def test_an_outcome_that_is_unclear_is_refused(api, outcome, field):
    reply = post_outcome(api, **{"conversation_id": "talk"} | outcome)
    assert (reply.status_code, reply.json()["errors"][0]["field"]) == (400, field)
