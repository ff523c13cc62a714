import base64
import json
from contextlib import suppress

import pytest
from google.protobuf.json_format import MessageToJson
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from ingest.decoded import MAX_REASONS
from ingest.json_text import json_bytes
from ingest.otlp import (
    JSON,
    PROTOBUF,
    TooLargeError,
    UndecodableError,
    decode_logs,
    decode_traces,
    encode_logs,
    encode_traces,
    rules,
)
from ingest.records import Link
from ingest.store.rows import from_row, to_row
from ingest.values import MAX_INT, MAX_TEXT_CHARS
from ingest.violations import violation_event
from tests.support import spans
from tests.support.otlp import as_json, as_protobuf, logs_document, pairs, report, sent_span, traces_document

TRACE, SPAN, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331", "00f067aa0ba902b7"


@pytest.fixture(params=[JSON, PROTOBUF])
def decode(request):
    def decode_document(document):
        body = as_json(document) if request.param == JSON else as_protobuf(document)
        return (decode_traces if "resourceSpans" in document else decode_logs)(body, request.param)

    return decode_document


def only_span(decoded):
    assert (decoded.rejected, decoded.reasons) == (0, [])
    (span,) = decoded.records.spans
    return span


def from_json(*sent):
    return decode_traces(as_json(traces_document(*sent)), JSON)


def nested(levels):
    value = {"stringValue": "core"}
    for _ in range(levels):
        value = {"arrayValue": {"values": [value]}}
    return value


def test_what_the_sender_dropped_and_a_remote_parent_are_kept_through_storage_and_export(decode):
    sent = sent_span(parentSpanId=PARENT, flags=0x301, droppedAttributesCount=12, droppedEventsCount="3")
    span = from_row(to_row(only_span(decode(traces_document(sent))), "{}"))
    assert span.warnings[0].startswith("The sender dropped 12 of its attributes.")
    again = only_span(decode_traces(encode_traces([span]), PROTOBUF))
    assert again.attributes == {"otel.dropped_attributes_count": 12, "otel.dropped_events_count": 3}
    assert again.remote_parent
    plain = only_span(decode(traces_document(sent_span(flags=0x101, droppedEventsCount=None))))
    assert (plain.remote_parent, plain.attributes, plain.warnings) == (False, {}, [])


@pytest.mark.parametrize("spell", [str.lower, str.upper, lambda text: base64.b64encode(bytes.fromhex(text)).decode()])
def test_ids_in_hex_or_base64_become_lower_case_hex(spell):
    ids = {"traceId": spell(TRACE), "spanId": spell(SPAN)}
    span = only_span(from_json(sent_span(**ids, parentSpanId=spell(PARENT), links=[ids])))
    (log,) = decode_logs(as_json(logs_document(ids)), JSON).records.events
    assert (span.trace_id, span.span_id, span.parent_span_id, span.links) == (TRACE, SPAN, PARENT, [Link(TRACE, SPAN)])
    assert (log.trace_id, log.span_id) == (TRACE, SPAN)


@pytest.mark.parametrize(
    ("field", "value"), [("traceId", "0" * 32), ("traceId", "ab" * 12), ("spanId", ""), ("parentSpanId", "abcd")]
)
def test_a_bad_id_is_named_and_costs_only_its_span(decode, field, value):
    decoded = decode(traces_document(sent_span(name="good"), sent_span(**{field: value})))
    assert ([span.name for span in decoded.records.spans], decoded.rejected) == (["good"], 1)
    assert decoded.message.startswith(f"resourceSpans[0].scopeSpans[0].spans[1]: {field} ")


@pytest.mark.parametrize(
    ("field", "value"), [("attributes", {"a": 1}), ("name", 7), ("startTimeUnixNano", "noon"), ("endTimeUnixNano", -1)]
)
def test_a_field_of_the_wrong_type_is_named_and_costs_only_its_span(field, value):
    decoded = from_json(sent_span(**{field: value}), sent_span(name="good"))
    assert ([span.name for span in decoded.records.spans], decoded.rejected) == (["good"], 1)
    assert field in decoded.message


def test_a_damaged_protobuf_span_costs_only_itself():
    body = as_protobuf(traces_document(sent_span(name="AAAA"), sent_span(name="good")))
    decoded = decode_traces(body.replace(b"\x2a\x04AAAA", b"\x2a\x7fAAAA"), PROTOBUF)
    assert ([span.name for span in decoded.records.spans], decoded.rejected) == (["good"], 1)


def test_a_parent_of_zeroes_is_no_parent_and_a_bad_link_is_left_out(decode):
    span = only_span(decode(traces_document(sent_span(parentSpanId="0" * 16, links=[{"traceId": TRACE}]))))
    assert (span.parent_span_id, span.links) == ("", [])
    assert span.warnings == ["A link was left out: its spanId is missing."]


def test_every_kind_of_value_keeps_its_type(decode):
    cases = {
        "quoted": ({"intValue": str(2**62 + 1)}, 2**62 + 1),
        "bare": ({"intValue": -(2**62) - 1}, -(2**62) - 1),
        "zero": ({"intValue": 0}, 0),
        "no": ({"boolValue": False}, False),
        "blank": ({"stringValue": ""}, ""),
        "whole": ({"doubleValue": 2}, 2.0),
        "nan": ({"doubleValue": "NaN"}, "NaN"),
        "low": ({"doubleValue": "-Infinity"}, "-Infinity"),
        "null": ({"doubleValue": None}, None),
        "unset": ({}, None),
        "index": ({"stringValueStrindex": 3}, None),
        "bytes": ({"bytesValue": "AAE="}, "AAE="),
        "no values": ({"arrayValue": {}}, []),
        "mixed": ({"arrayValue": {"values": [{}, {"intValue": "1"}, {"stringValue": "二"}]}}, [None, 1, "二"]),
        "map": ({"kvlistValue": {"values": pairs({"k": {"kvlistValue": {}}})}}, {"k": {}}),
        "messages.99999999999.role": ({"stringValue": "user"}, "user"),
    }
    span = only_span(decode(traces_document(sent_span({key: sent for key, (sent, _) in cases.items()}))))
    assert repr(span.attributes) == repr({key: wanted for key, (_, wanted) in cases.items()})


def test_nul_is_replaced_in_keys_and_values(decode):
    span = only_span(decode(traces_document(sent_span({"a\0": "b\0c"}, name="d\0"))))
    assert (span.name, span.attributes) == ("d\ufffd", {"a\ufffd": "b\ufffdc"})


def test_half_a_surrogate_pair_is_replaced_and_a_whole_one_kept():
    assert only_span(from_json(sent_span({"cut": "😀 \ud83d"}))).attributes == {"cut": "😀 \ufffd"}


@pytest.mark.parametrize(("write", "content_type"), [(as_json, JSON), (as_protobuf, PROTOBUF)])
def test_invalid_utf8_is_replaced(write, content_type):
    body = write(traces_document(sent_span({"text": "caf@@"}, name="n@@"))).replace(b"@@", b"\xe9!")
    span = only_span(decode_traces(body, content_type))
    assert (span.name, span.attributes) == ("n\ufffd!", {"text": "caf\ufffd!"})


def test_nulls_bare_nan_and_unknown_fields_are_taken():
    sent = sent_span({"score": {"doubleValue": float("nan")}}, parentSpanId=None, events=None, later={"x": [1]})
    assert only_span(from_json(sent)).attributes == {"score": "NaN"}


@pytest.mark.parametrize("snake_case", [False, True])
def test_json_from_a_stock_protobuf_library_reads_as_its_protobuf(snake_case):
    body = as_protobuf(traces_document(sent_span({"user_id": "u_1"}, kind=3, status={"code": 2, "message": "no"})))
    text = MessageToJson(TracesData.FromString(body), preserving_proto_field_name=snake_case)
    assert only_span(decode_traces(text.encode(), JSON)) == only_span(decode_traces(body, PROTOBUF))


def test_a_large_value_is_whole_and_one_past_the_limit_is_marked(decode):
    span = only_span(decode(traces_document(sent_span({"big": "x" * 2_000_000, "huge": "x" * (MAX_TEXT_CHARS + 1)}))))
    assert (len(span.attributes["big"]), len(span.attributes["huge"])) == (2_000_000, MAX_TEXT_CHARS)
    assert span.attributes["huge"].endswith("[cut from 8,388,609 characters]")
    assert span.warnings == ["A value of 8,388,609 characters was cut to 8,388,608."]


@pytest.mark.parametrize("content_type", [JSON, PROTOBUF])
def test_a_deeply_nested_value_is_cut_and_its_span_kept(content_type):
    deep = json.loads("[" * 150 + "]" * 150)
    protobuf = encode_traces([spans.span("deep", attributes={"deep": deep})])
    body = protobuf if content_type == PROTOBUF else as_json(traces_document(sent_span({"deep": nested(150)})))
    span = only_span(decode_traces(body, content_type))
    assert "nested too deeply" in str(span.attributes)
    assert span.warnings == ["A value nested more than 32 levels deep was cut."]


@pytest.mark.parametrize(
    ("start", "end", "warning"),
    [
        (spans.ZERO_NS, spans.ZERO_NS - 1, "ends before it starts"),
        (spans.ZERO_NS, 0, "has no end time"),
        (1_790_000_000_000, 1_790_000_000_005, "may not be in nanoseconds"),
        (spans.ZERO_NS, 2**64 - 1, "clock is ahead"),
    ],
)
def test_odd_times_are_kept_and_flagged(decode, start, end, warning):
    span = only_span(decode(traces_document(sent_span(startTimeUnixNano=str(start), endTimeUnixNano=str(end)))))
    assert (span.start_ns, span.end_ns) == (start, min(end, MAX_INT))
    assert [warning in text for text in span.warnings] == [True]


def test_a_violation_in_a_span_event_is_normalised_or_leaves_a_warning(decode):
    good = {"Contract ID": "c", "workerId": "w", "violation_type": "Obligation Fail"}
    events = [{"name": "contract.violation", "attributes": pairs(fields)} for fields in (good, {"contract_id": "c"})]
    span = only_span(decode(traces_document(sent_span(events=events, traceId=TRACE, spanId=SPAN))))
    normal = {"contract_id": "c", "worker_id": "w", "violation_type": "obligation_fail"}
    assert span.events[0].attributes == normal | {"trace_id": TRACE, "span_id": SPAN}
    assert span.warnings == ["A contract.violation event was not counted: worker_id is required."]


def test_a_log_is_named_by_its_field_or_its_attribute_and_identified_by_its_content(decode):
    first = {"traceId": TRACE, "eventName": "a", "attributes": pairs({"x": "1", "y": "2"})}
    reordered = first | {"attributes": pairs({"y": "2", "x": "1"})}
    other = {"traceId": TRACE, "attributes": pairs({"event.name": "b"}), "observedTimeUnixNano": "5"}
    events = decode(logs_document(first, other)).records.events + decode(logs_document(reordered)).records.events
    assert [event.name for event in events] == ["a", "b", "a"]
    assert events[0].event_id == events[2].event_id != events[1].event_id
    assert events[1].time_ns == 5


def test_without_a_trace_only_violations_and_evaluations_are_kept(decode):
    in_body = {"eventName": "contract.violation", "body": {"stringValue": json.dumps(report())}}
    invalid = {"eventName": "contract.violation", "attributes": pairs(report(violation_type="oops"))}
    decoded = decode(
        logs_document({"body": {"stringValue": "hi"}}, in_body, {"eventName": rules.EVALUATION_EVENT}, invalid)
    )
    violation, evaluation = decoded.records.events
    assert (violation.trace_id, violation.event_id) == (
        report()["upstream_trace_id"],
        violation_event(report(), 0).event_id,
    )
    assert evaluation.trace_id == ""
    assert decoded.rejected == 2
    assert "logRecords[0]: traceId is missing" in decoded.reasons[0]
    assert "logRecords[3]: violation_type 'oops'" in decoded.reasons[1]


@pytest.mark.parametrize(
    ("body", "content_type", "reason"),
    [
        (b"\xff\xff", PROTOBUF, "not valid protobuf"),
        (b'{"resourceSpans": []}', PROTOBUF, "looks like JSON"),
        (b'{"resourceSpans": [', JSON, "Invalid JSON"),
        (b'{"resourceSpans": 3}', JSON, "resourceSpans"),
        (b'{"resourceLogs": []}', JSON, "send it to /v1/logs"),
        (b"[]", JSON, "must be an object"),
        pytest.param(b'{"a":' + b"[" * 100_000, JSON, "nested too deeply", id="deep"),
        (b"{}", "text/plain", "Content-Type"),
    ],
)
def test_an_unreadable_body_is_refused_with_its_cause(body, content_type, reason):
    with pytest.raises(UndecodableError, match=reason):
        decode_traces(body, content_type)


def test_json_with_nothing_to_store_gets_a_warning_unless_it_is_empty():
    assert [decode_traces(body, JSON).reasons for body in (b"", b"{}")] == [[], []]
    assert "has no resourceSpans" in decode_traces(b'{"spans": [{}]}', JSON).message


def test_reasons_are_capped_and_the_count_is_not(decode):
    decoded = decode(traces_document(*({"traceId": "ab" * size} for size in range(1, 101))))
    assert (decoded.rejected, len(decoded.reasons)) == (100, MAX_REASONS)


def test_a_reason_that_recurs_is_given_once(decode):
    message = decode(traces_document(*[{}] * 500)).message
    assert message == "resourceSpans[0].scopeSpans[0].spans[0]: traceId is missing; 500 rejected in all"


def test_a_small_request_that_would_be_huge_to_hold_is_refused(decode):
    document = traces_document(*[{}] * 200)
    document["resourceSpans"][0]["resource"] = {"attributes": pairs({"blob": "x" * 2**20})}
    with pytest.raises(TooLargeError, match="resource attributes"):
        decode(document)


@pytest.mark.parametrize("count", [rules.MAX_RECORDS + 1, 4_000_001])
def test_too_many_records_are_refused(count):
    with pytest.raises(TooLargeError):
        decode_traces(b'{"resourceSpans":[{"scopeSpans":[{"spans":[' + b"{}," * count + b"{}]}]}]}", JSON)


texts = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8)
scalars = (
    st.none()
    | st.booleans()
    | st.integers(-MAX_INT, MAX_INT)
    | st.floats(allow_nan=False, allow_infinity=False)
    | texts
)
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3), max_leaves=8
)


@given(st.dictionaries(texts, values, max_size=4), texts)
def test_encoded_spans_decode_to_themselves(attributes, name):
    root = spans.span(name, attributes=attributes, resource=attributes, scope=name, error=name, kind=2)
    child = spans.span(
        "child", root, links=[Link(TRACE, SPAN, attributes)], events=[spans.span_event(name, attributes)]
    )
    assert decode_traces(encode_traces([root, child]), PROTOBUF).records.spans == [root, child]


@pytest.mark.parametrize(
    "fields", [report(), report(trace_id=TRACE, span_id=SPAN, timestamp="2026-09-01", event_id="e")]
)
def test_an_encoded_violation_decodes_to_itself(fields):
    event = violation_event(fields, spans.ZERO_NS)
    assert decode_logs(encode_logs([event]), PROTOBUF).records.events == [event]


@pytest.mark.parametrize(("write", "content_type"), [(as_json, JSON), (as_protobuf, PROTOBUF)])
@given(at=st.integers(0, 500), noise=st.binary(max_size=4))
def test_damage_gives_storable_records_or_a_refusal(write, content_type, at, noise):
    body = write(traces_document(sent_span({"a": nested(2), "b": {"intValue": "1"}}, traceId=TRACE, spanId=SPAN)))
    at %= len(body)
    with suppress(UndecodableError):
        for span in decode_traces(body[:at] + noise + body[at + len(noise) :], content_type).records.spans:
            assert len(span.trace_id) == 32
            assert b"\\u0000" not in json_bytes([span.name, span.attributes, span.resource, span.warnings])


@pytest.mark.parametrize("key", ["parent_span_id", "end_time_unix_nano", "string_value", "scope_spans"])
def test_json_may_mix_the_two_spellings_of_its_fields(key):
    body = as_json(traces_document(sent_span({"note": '{"a_b": 1}'}, parentSpanId="ab" * 8)))
    camel = key[0] + key.title().replace("_", "")[1:]
    mixed = body.replace(f'"{camel}"'.encode(), f'"{key}" '.encode())
    assert mixed != body
    assert only_span(decode_traces(mixed, JSON)) == only_span(decode_traces(body, JSON))


def test_of_a_field_in_both_spellings_the_standard_one_counts():
    sent = sent_span(parentSpanId="ab" * 8) | {"parent_span_id": ""}
    assert only_span(decode_traces(as_json(traces_document(sent)), JSON)).parent_span_id == "ab" * 8
