"""The digest reads as little of a conversation as it can, and must come to the same rows as reading all of it."""

import random
from collections import Counter

import pytest

from attribution.analysis.conversations import analyse_conversations
from attribution.analysis.rules import Rules
from attribution.analysis.runs.membership import split_runs
from attribution.runs import gathering
from attribution.runs.derived import DigestedRun
from attribution.runs.tables.runs import run_rows
from tests.support.exchanges import complained, exchange, tangled_conversation
from tests.support.spans import agent, records, span
from tests.support.storing import store, table

COMPARED = ("verdict", "conclusion", "root_span_id", "outcome", "traits", "trace_ids")


@pytest.fixture
def read(monkeypatch):
    counts, read_traces = Counter(), gathering.read_traces
    monkeypatch.setattr(gathering, "read_traces", lambda *given: counts.update(list(given[2])) or read_traces(*given))
    return counts


def small_talk(count):
    return [exchange(at, f"Question {at}?", answer="Certainly.") for at in range(count)]


def id_of(run):
    return run.spans[0].trace_id


@pytest.mark.parametrize("seed", range(4))
def test_any_order_of_arrival_gives_the_rows_of_the_plain_analysis(project, seed):
    items = [item for name in "abc" for run in tangled_conversation(name, seed) for item in (*run.spans, *run.events)]
    expected = {}
    for analysis in analyse_conversations(split_runs(records(*items)), Rules()):
        [row] = run_rows(DigestedRun(analysis, 2**62, False))
        expected[analysis.run.run_id] = {name: row[name] for name in COMPARED}
    assert any(row["conclusion"].startswith("Earlier in the conversation") for row in expected.values())
    chance = random.Random(seed)
    # Whole traces with odd seeds, and single records with even ones.
    parts = {item.trace_id if seed % 2 else id(item): chance.randrange(5) for item in items}
    for part in range(5):
        store(project, *(item for item in items if parts[item.trace_id if seed % 2 else id(item)] == part))
    stored = table(project, "runs", f"run_id, {', '.join(COMPARED)}")
    assert {row.pop("run_id"): row for row in stored} == expected


def test_a_run_that_asks_nothing_of_the_others_is_read_once_whenever_it_arrives(project, read):
    runs = small_talk(4)
    for at in (1, 3, 0, 2):
        store(project, *runs[at].spans)
    assert read == dict.fromkeys(map(id_of, runs), 1)


def test_a_change_has_only_the_later_runs_digested_again_that_asked(project):
    runs = small_talk(4)
    complained(runs[2])
    store(project, *(item for run in runs for item in (*run.spans, *run.events)))
    before = table(project, "runs", "digested_ns", "run_started_at")
    store(project, span("late", runs[0].spans[0]))
    after = table(project, "runs", "digested_ns", "run_started_at")
    assert [one != other for one, other in zip(before, after, strict=True)] == [True, False, True, False]


def test_a_trace_joins_a_digested_one_of_another_agent(project):
    chat, task = {"gen_ai.conversation.id": "chat"}, "Find the cheapest flight to Oslo"
    store(project, lead := agent("lead", task="Plan a trip", output=task, attributes=chat))
    store(project, scout := agent("scout", task=task, output="SK 4", attributes=chat, at=5000))
    assert table(project, "runs", "trace_ids") == [{"trace_ids": [lead.trace_id, scout.trace_id]}]
