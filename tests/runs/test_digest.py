import random
import time

import pytest

from attribution.runs import batches, conversations, derived, digest, gathering
from attribution.runs.queries.status import count_spans
from attribution.trace_store import writer
from ingest.store import arrivals, traces
from ingest.times import to_ns
from ingest.violations import violation_event
from tests.support.recorded import recorded
from tests.support.spans import agent, link, llm, records, span
from tests.support.storing import store, table

STABLE = "* EXCEPT (project_id, digested_ns, received_at)"


def report(trace_id, worker):
    fields = {
        "contract_id": "c",
        "worker_id": worker,
        "violation_type": "obligation_fail",
        "upstream_trace_id": trace_id,
    }
    return violation_event(fields, time.time_ns())


@pytest.mark.parametrize("setup", ["orders-pydantic_ai_split", "orders-autogen", "orders-google_adk"])
def test_rows_do_not_depend_on_order_or_duplicates(make_project, setup):
    sent = recorded(setup, "bad_value").records
    items = [*sent.spans, *sent.events]
    at_once, piecemeal = make_project("at-once"), make_project("piecemeal")
    store(at_once, *items)
    shuffled = random.Random(setup).sample(items * 2, 2 * len(items))
    for part in range(5):
        store(piecemeal, *shuffled[part::5])
    assert count_spans(piecemeal.id) == len(sent.spans)
    assert len(table(at_once, "runs")) == 1
    assert table(piecemeal, "runs", STABLE) == table(at_once, "runs", STABLE)
    turns = "* EXCEPT (project_id, digested_ns)"
    assert table(piecemeal, "turns", turns, "span_id") == table(at_once, "turns", turns, "span_id")


@pytest.mark.parametrize("portion_bytes", [1, gathering.PORTION_BYTES])
def test_each_run_is_gathered_whole_and_once_however_little_is_read_at_a_time(project, monkeypatch, portion_bytes):
    monkeypatch.setattr(gathering, "PORTION_BYTES", portion_bytes)
    split, alone = recorded("orders-pydantic_ai_split", "bad_value").records, agent("alone")
    writer().write(project.id, records(alone, *split.spans))
    joined = sorted({found.trace_id for found in split.spans})
    runs = gathering.gather_runs(project.id, [joined[0], alone.trace_id, "f" * 32, *joined[1:]])
    assert len(joined) > 1
    assert sorted((sorted(run.traces), len(run.records)) for run in runs) == sorted(
        [(joined, len(split.spans)), ([alone.trace_id], 1)]
    )


def test_a_run_says_where_its_links_were_no_longer_followed(project, monkeypatch):
    monkeypatch.setattr(gathering, "MAX_HOPS", 2)
    spans = [agent("first")]
    for number in range(1, 5):
        spans.append(agent(f"next{number}", links=[link(spans[-1])], at=number))
    writer().write(project.id, records(*spans))
    [run] = gathering.gather_runs(project.id, [spans[0].trace_id])
    assert [one.span_id for one in run.records.spans if gathering.LOOSE_END in one.warnings] == [spans[2].span_id]


def test_a_trace_that_is_read_in_part_says_so_and_gives_no_content_to_judge(project, monkeypatch):
    monkeypatch.setattr(traces, "MAX_RECORDS_A_TRACE", 2)
    root = agent("worker", output="secret 7.3")
    writer().write(project.id, records(root, *(llm(root, output="secret 7.3") for _ in range(3))))
    [run] = gathering.gather_runs(project.id, [root.trace_id])
    assert [warning for one in run.records.spans for warning in one.warnings] == [traces.TOO_MANY]
    assert "secret" not in repr(run.records)


def test_a_late_link_merges_two_runs(project):
    planner = agent("planner")
    worker = agent("worker", zero_ns=planner.start_ns, at=500, ms=100)
    store(project, planner, worker)
    assert len(table(project, "runs")) == 2
    store(project, span("receive", worker, links=[link(planner)]))
    assert table(project, "runs", "trace_ids") == [{"trace_ids": [planner.trace_id, worker.trace_id]}]
    assert {turn["run_id"] for turn in table(project, "turns")} == {planner.trace_id}


def test_a_violation_before_its_trace_is_shown_and_then_finds_its_turn(project):
    planner = agent("planner")
    worker = agent("worker", planner, output="7.3")
    store(project, report(planner.trace_id, "worker"))
    assert table(project, "violations", "span_id") == [{"span_id": ""}]
    store(project, planner, worker, report(planner.trace_id, "worker"))
    assert table(project, "violations", "span_id") == [{"span_id": worker.span_id}]
    assert table(project, "runs", "verdict, root_agent") == [{"verdict": "attributed", "root_agent": "worker"}]


def test_a_digest_that_stops_halfway_is_finished_by_the_next(clickhouse, project, monkeypatch):
    planner = agent("planner")
    writer().write(project.id, records(llm(planner, at=90_000, tokens=(10, 1))))
    with monkeypatch.context() as patch:
        patch.setattr(arrivals, "mark_digested", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            digest.digest_waiting()
    store(project, planner)
    assert table(project, "runs", "span_count, input_tokens") == [{"span_count": 2, "input_tokens": 10}]
    assert arrivals.count_waiting(clickhouse, project.id) == 0


def test_a_run_that_trips_the_analysis_is_listed_and_spares_the_others(project, monkeypatch):
    poisoned, sound = agent("poisoned"), agent("sound", output="done")
    analyse = conversations.analysing
    monkeypatch.setattr(
        conversations, "analysing", lambda run, *rest: 1 / 0 if poisoned in run.spans else analyse(run, *rest)
    )
    store(project, poisoned, sound)
    runs = {run["run_id"]: run for run in table(project, "runs")}
    assert runs[poisoned.trace_id]["verdict"] == "undetermined"
    assert runs[sound.trace_id]["agents"] == ["sound"]


def test_a_row_that_its_table_refuses_spares_the_other_runs(project, monkeypatch):
    def spoilt(digested):
        run = digested.analysis.run
        for row in run_rows(digested):
            yield row | ({"span_count": -1} if run.turns and run.turns[0].agent == "refused" else {})

    run_rows = derived.derived_tables()["runs"]
    monkeypatch.setitem(derived.derived_tables(), "runs", spoilt)
    refused = agent("refused")
    store(project, refused, *(agent("sound") for _ in range(3)))
    assert table(project, "turns", "worker") == [{"worker": "sound"}] * 3
    verdicts = {run["run_id"]: run["verdict"] for run in table(project, "runs")}
    assert (len(verdicts), verdicts[refused.trace_id]) == (4, "undetermined")


def test_a_project_does_not_wait_for_the_end_of_another_s_batch(make_project, monkeypatch):
    busy, quiet, add, order = make_project("busy"), make_project("quiet"), batches.rows_of_run, []

    def add_while_more_arrives(digested):
        if digested.analysis.run.workflow == "busy" and not order:
            writer().write(quiet.id, records(agent("quiet")))
        order.extend({digested.analysis.run.workflow} & {"busy", "quiet"})
        return add(digested)

    monkeypatch.setattr(digest, "SLICE_SECONDS", 0)
    monkeypatch.setattr(batches, "STAGE_BYTES", 0)
    monkeypatch.setattr(batches, "rows_of_run", add_while_more_arrives)
    store(busy, *(agent("busy") for _ in range(3)))
    assert order == ["busy", "quiet", "busy", "busy"]
    assert [len(table(project, "runs")) for project in (busy, quiet)] == [3, 1]


def test_a_project_that_fails_spares_the_others(make_project, monkeypatch):
    broken, sound, rules = make_project("broken"), make_project("sound"), batches.project_rules
    writer().write(broken.id, records(agent("worker")))
    with monkeypatch.context() as patch:
        patch.setattr(batches, "project_rules", lambda key: 1 / 0 if key == broken.id else rules(key))
        with pytest.raises(ZeroDivisionError):
            store(sound, agent("worker"))
    assert [len(table(project, "runs")) for project in (broken, sound)] == [0, 1]
    digest.digest_waiting()
    assert len(table(broken, "runs")) == 1


@pytest.mark.parametrize("start_ns", [1, 2**62])
def test_a_run_from_a_broken_clock_is_listed_at_its_arrival(project, start_ns):
    before = time.time_ns()
    store(project, agent("worker", zero_ns=start_ns))
    (run,) = table(project, "runs")
    assert before - 1000 <= to_ns(run["run_started_at"]) <= time.time_ns()


def test_an_imported_run_stays_imported_when_it_is_judged(project):
    old, live = agent("old"), agent("live")
    store(project, old, imported=True)
    store(project, live, report(old.trace_id, "old"))
    assert {run["workflow"]: run["imported"] for run in table(project, "runs")} == {"old": True, "live": False}
