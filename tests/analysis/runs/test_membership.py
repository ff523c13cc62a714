import json

import msgspec

from attribution.analysis.runs.membership import is_run, sole_speaker, split_runs
from ingest.records import VIOLATION_EVENT, Records
from tests.support.recorded import recording
from tests.support.spans import agent, event, link, records, span

CHAT = {"gen_ai.conversation.id": "chat-1"}


def grouped(*items):
    return [[span.name.split()[-1] for span in run.spans] for run in split_runs(records(*items))]


def said(name, second, task, output):
    return agent(name, task=task, output=output, attributes=CHAT, at=second * 1000, ms=500)


def test_a_link_or_an_upstream_id_joins_a_worker_to_its_planner():
    lead = agent("lead")
    upstream = {"upstream_trace_id": lead.trace_id.upper()}
    reported = agent("c", at=3)
    workers = [agent("a", at=1, links=[link(lead)]), agent("b", at=2, attributes=upstream), reported]
    assert grouped(lead, *workers, event(VIOLATION_EVENT, reported, upstream)) == [["lead", "a", "b", "c"]]


def test_a_placeholder_upstream_id_joins_nothing():
    for placeholder in ("unknown", "0" * 32):
        workers = [agent(name, at=at, attributes={"upstream_trace_id": placeholder}) for at, name in enumerate("ab")]
        assert grouped(*workers) == [["a"], ["b"]]


def test_a_batch_consumer_does_not_merge_its_producers():
    a, b = agent("a"), agent("b", at=1)
    batch = agent("batch", at=2, links=[link(a), link(b)])
    assert grouped(a, b, batch) == [["a"], ["b"], ["batch"]]
    assert grouped(a, batch) == [["a"], ["batch"]]


def test_nor_does_one_that_links_each_message_from_its_own_span():
    a, b, poll = agent("a"), agent("b", at=1), span("poll", at=2)
    messages = [span("message", poll, links=[link(producer)]) for producer in (a, b)]
    assert len(grouped(a, b, poll, *messages)) == 3


def test_a_fan_in_from_one_run_joins_it():
    lead = agent("lead")
    a, b = agent("a", at=1, links=[link(lead)]), agent("b", at=2, links=[link(lead)])
    assert grouped(lead, a, b, agent("sum", at=3, links=[link(a), link(b)])) == [["lead", "a", "b", "sum"]]


def test_a_planner_that_links_forward_joins_all_its_workers():
    a, b = agent("a", at=1), agent("b", at=2)
    assert grouped(agent("lead", links=[link(a), link(b)]), a, b) == [["lead", "a", "b"]]


def test_each_request_in_a_conversation_is_its_own_run():
    first = said("desk", 0, "Where is my parcel?", "It is in Ghent. Shall I reroute it?")
    assert grouped(first, said("desk", 9, "It is in Ghent. Shall I reroute it? Yes", "Done")) == [["desk"], ["desk"]]


def test_a_conversation_joins_where_one_output_feeds_the_next():
    notes = "The parcel left Ghent on Monday."
    traces = [
        said("finder", 0, "Where is my parcel?", notes),
        said("writer", 1, f"Write this up: {notes}", "Your parcel is on its way."),
        said("finder", 9, "Assistant: Your parcel is on its way.\nUser: And the other one?", "Unknown"),
    ]
    assert grouped(*traces) == [["finder", "writer"], ["finder"]]


def test_parallel_workers_of_one_plan_join_it():
    plan = json.dumps([{"agent": "a", "task": "x"}, {"agent": "b", "task": "y"}])
    assert grouped(said("lead", 0, "Go", plan), said("a", 1, "x", "1"), said("b", 2, "y", "2")) == [["lead", "a", "b"]]


def test_repeating_a_request_in_one_conversation_starts_a_new_run():
    truths = recording("orders-pydantic_ai_split")
    spans = [span for truth in truths for span in truth.records.spans]
    heap = Records([msgspec.structs.replace(span, attributes=span.attributes | CHAT) for span in spans])
    found = [{span.trace_id for span in run.spans} for run in split_runs(heap)]
    assert found == [set(truth.trace_ids) for truth in truths]


def test_only_a_single_agent_with_a_conversation_may_continue():
    lead = agent("lead", attributes=CHAT)
    assert sole_speaker(records(lead)) == "lead"
    assert sole_speaker(records(lead, agent("scout", lead))) is None
    assert sole_speaker(records(agent("lead"))) is None


def test_setting_an_agent_up_is_not_a_run_but_a_plain_trace_is():
    assert not is_run(records(span("create_agent a", attributes={"gen_ai.operation.name": "create_agent"})))
    assert not is_run(records(event("gen_ai.choice", span("chat"))))
    assert is_run(records(span("GET /")))
    assert is_run(records(event(VIOLATION_EVENT, span("GET /"))))
