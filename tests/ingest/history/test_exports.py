import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from attribution.analysis.runs.assemble import build_run
from attribution.analysis.timing import measured_ms
from ingest.files import SpanScores, last_batch, read_batches
from ingest.history.fields import snake_case
from ingest.history.printed_objects import as_json
from ingest.history.scores import Score
from ingest.otlp import PROTOBUF, decode_traces, encode_logs, encode_traces
from ingest.records import Records
from ingest.store.rows import to_batch
from tests.support.chats import analysed, bike_chat, export, jsonl, read
from tests.support.otlp import report, sent_span, traces_document
from tests.support.recorded import recorded

OBSERVATIONS = json.loads(export("langfuse.json"))["data"]
TRACE_ID = OBSERVATIONS[0]["traceId"]
TRACE = {"id": TRACE_ID, "timestamp": OBSERVATIONS[-1]["startTime"], "name": "shop", "sessionId": "t-1", "tags": []}
SCORE = {"id": "s", "traceId": TRACE_ID, "name": "user-feedback", "value": 0, "dataType": "BOOLEAN", "comment": "No"}
RUNS = [json.loads(line) for line in export("langsmith.jsonl").splitlines()]


def as_csv(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    for row in rows:
        writer.writerow({key: json.dumps(cell) if isinstance(cell, dict | list) else cell for key, cell in row.items()})
    return text.getvalue().encode()


def nested(run):
    return run | {"child_runs": [nested(child) for child in RUNS if child["parent_run_id"] == run["id"]]}


BIKE_SHOP = {
    "langfuse api": export("langfuse.json"),
    "langfuse trace": jsonl(TRACE | {"observations": OBSERVATIONS}),
    "langfuse page": json.dumps({"trace": TRACE, "observations": OBSERVATIONS}, indent=2).encode(),
    "langfuse tables": jsonl(*map(snake_case, [TRACE, *OBSERVATIONS])),
    "langfuse csv": as_csv(OBSERVATIONS),
    "langsmith sdk": export("langsmith.jsonl"),
    "langsmith api": jsonl({"runs": RUNS, "cursors": {"next": None}}),
    "langsmith tree": jsonl(nested(RUNS[0])),
    "langsmith csv": as_csv(RUNS),
}
ORDERS = ["python_console.txt", "node_console.txt", "phoenix_api.json", "phoenix_otlp.json"]
ORDERS += ["phoenix_frame.jsonl", "phoenix_frame.json", "phoenix_frame.csv"]


@pytest.mark.parametrize("form", BIKE_SHOP)
def test_a_graph_keeps_its_agents_its_tokens_and_its_root(form):
    [found] = analysed(BIKE_SHOP[form])
    run, chain = found.run, found.chain
    assert (chain.verdict, chain.suspects[0].turn.agent) == ("attributed", "parts")
    assert ([turn.agent for turn in run.turns], run.input_tokens, run.conversation_id) == (
        ["desk", "parts"],
        400,
        "t-1",
    )
    assert (run.request, run.result) == (
        "What does a chain for bike B-417 cost?",
        "A chain for bike B-417 costs $385.00.",
    )


TABLES = {name: BIKE_SHOP[f"{name} csv"] for name in ("langfuse", "langsmith")} | {
    "langfuse scores": as_csv([SCORE | {"timestamp": TRACE["timestamp"]}]),
    "phoenix": export("phoenix_frame.csv"),
}


@pytest.mark.parametrize("respell", [bytes.upper, bytes.title])
@pytest.mark.parametrize("tool", TABLES)
def test_a_header_in_other_letters_gives_the_same_records(tool, respell):
    header, rows = TABLES[tool].split(b"\n", 1)
    records, problems = read(respell(header) + b"\n" + rows)
    assert records
    assert (records, problems) == (read(TABLES[tool])[0], [])


def camel_case(key):
    return key[0] + key.title().replace("_", "")[1:]


@pytest.mark.parametrize("respell", [camel_case, str.upper])
def test_keys_in_other_letters_give_the_same_records(respell):
    for rows in (RUNS, [FEEDBACK], json.loads(export("phoenix_api.json"))["data"]):
        assert read(jsonl(*({respell(key): row[key] for key in row} for row in rows))) == read(jsonl(*rows))


@pytest.mark.parametrize("null", ["NULL", "None", "nan"])
def test_a_word_for_null_is_no_error_and_no_parent(null):
    rows = [run | {key: run.get(key) or null for key in ("error", "parent_run_id")} for run in RUNS]
    assert read(as_csv(rows)) == read(as_csv(RUNS))


@pytest.mark.parametrize(("cell", "score"), [("False", False), ("TRUE", True), ("0,0", 0), ("0,125", 0.125)])
def test_a_score_in_a_table_is_read_as_in_json(cell, score):
    assert read(as_csv([FEEDBACK | {"score": cell}])) == read(jsonl(FEEDBACK | {"score": score}))


def test_commas_in_tokens_and_costs_are_read_or_named():
    call = next(run for run in RUNS if run["run_type"] == "llm")
    [span] = read(as_csv([call | {"prompt_tokens": "1,250", "total_cost": "0,0125"}]))[0].spans
    assert (span.attributes["llm.token_count.prompt"], span.attributes["llm.cost.total"]) == (1250, 0.0125)
    assert "decimals or thousands" in read(as_csv([call | {"total_cost": "1,250"}]))[1][0]


def test_traced_functions_keep_their_calls():
    [found] = analysed(export("langsmith_plain.jsonl"))
    assert [(step.name, step.output) for step in found.run.steps] == [
        ("part_price", '{"bike":"B-417","price":38.5}'),
        ("gpt-4o", "A chain for bike B-417 costs $385.00."),
    ]


@pytest.mark.parametrize("name", ORDERS)
def test_a_run_is_read_as_it_is_from_otlp(name):
    truth = recorded("orders-openai_agents", "bad_value")
    [found] = analysed(export(name))
    assert [turn.agent for turn in found.run.turns] == [turn.agent for turn in truth.run().turns]
    assert (found.run.result, found.run.input_tokens) == (truth.result, truth.input_tokens)
    assert (found.chain.verdict, found.chain.suspects[0].turn.span.span_id) == ("attributed", truth.culprit_span_id)


@pytest.mark.parametrize("setup", ["autogen", "crewai", "langgraph_openinference", "llama_index", "smolagents"])
def test_a_framework_is_told_without_its_scope(setup):
    truth = recorded(f"orders-{setup}", "bad_value")
    run = build_run(Records([replace(span, scope="") for span in truth.records.spans], truth.records.events))
    assert [(turn.agent, turn.output) for turn in run.turns] == [(one.agent, one.output) for one in truth.run().turns]


FEEDBACK = {"id": "f", "run_id": RUNS[0]["id"], "key": "user_score", "score": False, "created_at": RUNS[0]["end_time"]}
SUBJECT = {"name": "correct", "value": False, "dataType": "BOOLEAN", "subject": {"kind": "trace", "id": TRACE_ID}}
JUDGED = {
    "langfuse, inside": jsonl(TRACE | {"observations": OBSERVATIONS, "scores": [SCORE]}),
    "langfuse, apart": jsonl(*OBSERVATIONS, {"data": [SCORE]}),
    "langfuse, by subject": jsonl(*OBSERVATIONS, SUBJECT),
    "langsmith, inside": jsonl(RUNS[0] | {"feedback_stats": {"correctness": {"n": 1, "avg": 0.0}}}, *RUNS[1:]),
    "langsmith, apart": jsonl(FEEDBACK, *RUNS),
    "phoenix": export("phoenix_annotations.json") + b"\n" + export("phoenix_api.json"),
}


@pytest.mark.parametrize("form", JUDGED)
def test_a_score_becomes_the_outcome(form):
    [found] = analysed(JUDGED[form])
    assert found.outcome.bad


def test_no_checkpoint_passes_an_annotation_that_is_not_yet_stored(monkeypatch):
    monkeypatch.setattr("ingest.files.reader.BATCH_ITEMS", 1)
    data = b"".join(jsonl(json.loads(export(f"phoenix_{name}.json"))) + b"\n" for name in ("annotations", "api"))
    first = next(read_batches(io.BytesIO(data), "export"))
    resumed = read_batches(io.BytesIO(data), "export", first.position)
    assert (len(first.records.events), sum(len(batch.records.events) for batch in resumed)) == (0, 1)


def test_an_annotation_finds_its_span_in_another_file_or_is_refused():
    scores = SpanScores()
    for name in ("phoenix_annotations.csv", "phoenix_frame.csv"):
        [batch] = read_batches(io.BytesIO(export(name)), name, scores=scores)
    [event] = last_batch(scores).records.events
    assert event.trace_id == batch.records.spans[0].trace_id
    assert "import it together with the spans" in read(export("phoenix_annotations.csv"))[1][0]


@pytest.mark.parametrize(
    ("score", "verdict"),
    [
        (Score("thumbs", 1), "good"),
        (Score("user_feedback", None, "thumbs_down"), "bad"),
        (Score("hallucination", 1, is_boolean=True), "bad"),
        (Score("incorrect", None, "False"), "good"),
        (Score("thumbs_down", 1), "bad"),
        (Score("negativeFeedback", 1, is_boolean=True), "bad"),
        (Score("thumbs_down", 0), ""),
        (Score("thumbs_up_down", 1), "good"),
        (Score("no_hallucination", 1, is_boolean=True), ""),
        (Score("errorFree", None, "true"), ""),
        (Score("not_helpful", 1), ""),
        (Score("needs_correction", 1), ""),
        (Score("passage_count_ok", 0, is_boolean=True), ""),
        (Score("hallucination", 1), ""),
        (Score("feedback_stars", 1), ""),
        (Score("correctness", 0.4), ""),
        (Score("sentiment", None, "negative"), ""),
        (Score("is_english", 0, is_boolean=True), ""),
    ],
)
def test_only_a_plain_yes_or_no_is_a_verdict(score, verdict):
    assert score.verdict == verdict


def tags(**values):
    return [{"key": key.replace("__", "."), "value": value} for key, value in values.items()]


JAEGER_SPAN = {
    "traceID": "abc",
    "spanID": "2",
    "operationName": "chat",
    "references": [
        {"refType": "FOLLOWS_FROM", "traceID": "def", "spanID": "9"},
        {"refType": "CHILD_OF", "traceID": "abc", "spanID": "1"},
    ],
    "startTime": 1_790_000_000_000_001,
    "duration": 1500,
    "tags": tags(
        error=True, otel__status_description="Timed out", otel__scope__name="agents", span__kind="client", n=3
    ),
    "logs": [{"timestamp": 1_790_000_000_000_500, "fields": tags(event="exception", exception__type="Timeout")}],
    "processID": "p1",
}
JAEGER = {"data": [{"traceID": "abc", "spans": [JAEGER_SPAN], "processes": {"p1": {"serviceName": "shop"}}}]}


def test_jaeger_tags_become_fields_again():
    [span] = read(jsonl(JAEGER))[0].spans
    assert (span.trace_id, span.parent_span_id, span.links[0].trace_id) == (
        f"{'abc':0>32}",
        f"{1:016}",
        f"{'def':0>32}",
    )
    assert (span.start_ns, span.duration_ms, span.attributes) == (1_790_000_000_000_001_000, 1.5, {"n": 3})
    assert (span.failed, span.status_message, span.scope, span.kind) == (True, "Timed out", "agents", 3)
    assert (span.resource, span.events[0].name) == ({"service.name": "shop"}, "exception")


def test_otlp_is_found_inside_the_answers_of_tempo_and_jaeger():
    document = traces_document(sent_span())
    [resource] = document["resourceSpans"]
    groups = [{"instrumentationLibrary": one.get("scope"), "spans": one["spans"]} for one in resource["scopeSpans"]]
    grafana = {"batches": [{"resource": resource.get("resource"), "instrumentationLibrarySpans": groups}]}
    for form in (grafana, {"batches": [resource]}, {"trace": document, "metrics": {}}, {"result": document}):
        assert read(jsonl(form)) == read(jsonl(document))


def test_console_output_that_stops_in_a_span_keeps_the_others():
    whole = export("python_console.txt")
    records, [problem] = read(whole[:-40])
    assert len(records.spans) == len(read(whole)[0].spans) - 1
    assert "stops in the middle of a span" in problem


@pytest.mark.parametrize("name", ORDERS[:2])
def test_console_output_is_read_from_a_container_log(name):
    lines = export(name).splitlines(keepends=True)
    assert read(b"".join(b"shop-1  | 2026-03-31T14:02:00.123456789Z " + line for line in lines)) == read(export(name))


def test_a_printed_violation_is_kept_outside_any_trace():
    printed = {"body": "", "severity_text": "WARN", "trace_id": "0x" + "0" * 32}
    violation = printed | {"event_name": "contract.violation", "attributes": report()}
    records, problems = read(jsonl(printed, violation))
    assert ([event.trace_id for event in records.events], problems) == ([report()["upstream_trace_id"]], [])


def test_what_node_prints_is_json():
    printed = "{ a: 'it\\'s\\n' +\n  `x`, 'b.c': [ 1, ... 2 more items ], "
    printed += "d: undefined, e: [Object], f: 'ab'... 3 more characters }"
    assert json.loads(as_json(printed)) == {
        "a": "it's\nx",
        "b.c": [1],
        "d": None,
        "e": None,
        "f": "ab… [cut from 5 characters]",
    }


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=6,
)


@given(values.filter(lambda value: "\\x00" not in repr(value)))
def test_what_python_prints_is_json(value):
    assert json.loads(as_json(repr(value))) == value


@pytest.mark.parametrize(
    ("data", "named"),
    [
        (b"PAR1\x15\x04", "Parquet"),
        (b"PK\x03\x04\x14", "a ZIP archive"),
        (b"<!DOCTYPE html>\n<title>Sign in</title>", "a web page"),
        (b"name,age,city\nAda,36,London\n", "a table with the columns 'name', 'age', 'city'"),
        (b"User: hello\nAssistant: hi\n", "plain text with the first line 'User: hello'"),
        (jsonl([{"traceId": "a", "id": "b", "localEndpoint": {}}]), "a Zipkin span"),
        (jsonl({"traces": [{"traceID": "a", "rootServiceName": "shop"}]}), "a search in Tempo"),
        (jsonl({"messages": ["hello", "hi"]}), "a chat log, but no item"),
        (jsonl({"colour": "red"}), "Its keys: 'colour'"),
    ],
)
def test_what_is_not_understood_is_named(data, named):
    records, [problem] = read(data)
    assert not records
    assert named in problem


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


SAMPLES = [
    {"messages": bike_chat(), "session_id": "s", "response": {"choices": [{"message": {"content": "Hi"}}]}},
    TRACE | {"observations": OBSERVATIONS[:1], "scores": [SCORE], "latency": 1},
    RUNS[2] | {"feedback_stats": {"correct": {"avg": 1, "values": {}}}},
    JAEGER,
    json.loads(export("phoenix_api.json"))["data"][0],
    {"traceId": "ab" * 16, "id": "cd" * 8, "timestamp": 5, "duration": 1, "attributes": {}, "status": {"code": 1}},
]
ODD = st.sampled_from([1e308, -(10**30), 10**400, "NaN", "\ud800\0", "{", [[]], [{}], {"type": []}])


@pytest.mark.parametrize("sample", SAMPLES, ids=["chat", "langfuse", "langsmith", "jaeger", "phoenix", "node"])
@given(st.data())
def test_a_field_of_any_type_is_refused_or_can_be_stored(sample, data):
    document = json.loads(json.dumps(sample))
    for holder, key in data.draw(st.lists(st.sampled_from(list(places(document))), min_size=1, max_size=6)):
        holder[key] = json.loads(json.dumps(data.draw(ODD | values)))
    records, _ = read(jsonl(document))
    assert len(to_batch(1, records, 0, True).records) == len(records)
    assert len(decode_traces(encode_traces(records.spans), PROTOBUF).records.spans) == len(records.spans)
    encode_logs(records.events)


def test_a_time_that_a_spreadsheet_rounded_is_named():
    records, [problem] = read(as_csv([RUNS[0] | {"start_time": "1.77497E+12"}]))
    assert (records.spans, "lost its digits in a spreadsheet" in problem) == ([], True)


@pytest.mark.parametrize(("rows", "column"), [(RUNS, "id"), (RUNS, "parent_run_id"), (OBSERVATIONS, "sessionId")])
def test_an_id_that_a_spreadsheet_rounded_is_refused_since_it_would_join_strangers(rows, column):
    records, [problem] = read(as_csv([rows[0] | {column: "1.23457E+15"}]))
    assert (records.spans, "lost its digits in a spreadsheet" in problem) == ([], True)


@pytest.mark.parametrize("cell", ["1250.0", "1250,0", "1,250", "1.250", "1\u202f250", "1.250,00"])
def test_a_count_of_tokens_is_read_as_any_country_writes_it(cell):
    rows = csv.DictReader(io.StringIO(TABLES["phoenix"].decode()))
    [span] = read(as_csv([next(rows) | {"attributes.llm.token_count.prompt": cell}]))[0].spans
    assert span.attributes["llm.token_count.prompt"] == 1250


def test_a_jaeger_span_without_a_duration_has_no_end():
    sent = {"traceID": "a1", "spanID": "b2", "startTime": 1_790_000_000_000_000}
    [span] = read(jsonl({"traceID": "a1", "spans": [sent]}))[0].spans
    assert span.warnings == ["The span has no end time, so its duration is unknown."]


@pytest.mark.parametrize(("kind", "took"), [("EVENT", 0), ("SPAN", None)])
def test_of_observations_without_an_end_only_an_event_took_no_time(kind, took):
    [span] = read(jsonl(OBSERVATIONS[0] | {"type": kind, "endTime": None}))[0].spans
    assert measured_ms(span) == took
