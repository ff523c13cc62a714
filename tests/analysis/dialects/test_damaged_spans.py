import json

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from attribution.analysis.dialects import conversation
from attribution.analysis.runs.assemble import build_run
from attribution.analysis.runs.membership import split_runs
from ingest.records import Records
from tests.support.emitters import EMITTERS, emitted
from tests.support.recorded import RECORDINGS, recording

WORDS = st.sampled_from(
    [
        *("role", "content", "parts", "type", "text", "messages", "message", "kwargs", "args", "data", "tool_calls"),
        *("assistant", "user", "tool", "tool_call", "name", "goto", "update", "inputs", "outputs", "planner", ""),
        *("input", "output", "choices", "generations", "tool_call_id", "documents", "toolCalls", "tool.name", "id"),
    ]
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=8,
)
VALUES = st.lists(JSON | JSON.map(json.dumps) | st.just("[" * 1020 + "]" * 1020), min_size=1, max_size=4)


@settings(derandomize=True, deadline=None, max_examples=250)
@given(st.sampled_from(RECORDINGS + EMITTERS), VALUES, st.randoms(use_true_random=True))
def test_wrong_types_and_tangled_parents_lose_no_span(name, values, random):
    records = (emitted(name)["tool_error"] if name in EMITTERS else recording(name)[1]).records

    def damaged(span):
        attributes = {k: random.choice(values) if random.random() < 0.2 else v for k, v in span.attributes.items()}
        parent = random.choice(records.spans).span_id if random.random() < 0.1 else span.parent_span_id
        start_ns = random.choice(records.spans).start_ns if random.random() < 0.1 else span.start_ns
        return msgspec.structs.replace(span, attributes=attributes, parent_span_id=parent, start_ns=start_ns)

    spans = [damaged(span) for span in records.spans]
    runs = [build_run(part) for part in split_runs(Records(spans, records.events))]
    assert sum(len(run.spans) for run in runs) == len(spans)
    for step in (step for run in runs for step in run.steps):
        assert all(isinstance(name, str) for name in [step.name, step.output or "", *step.offered_tools()])
    for span in spans:
        assert all(isinstance(message.text, str) for side in conversation(span, records.events) for message in side)
