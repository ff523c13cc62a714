from ingest.records import Event
from tests.support.spans import agent
from tests.support.storing import store


def test_an_event_that_is_named_after_a_span_replaces_nothing(api, project):
    root = agent("helper", task="Hello", output="Hi")
    store(project, root, Event(root.trace_id, "", root.span_id, "feedback", root.end_ns))
    trace = api.get(f"/api/v1/traces/{root.trace_id}").json()
    assert (len(trace["spans"]), len(trace["events"])) == (1, 1)
