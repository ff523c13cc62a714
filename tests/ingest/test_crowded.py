"""Input that is small to send and huge to hold."""

import gzip
import io
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingest import lenient_json
from ingest.files.reader import BATCH_BYTES, read_batches
from ingest.otlp import JSON, PROTOBUF, TooLargeError, decode_traces, rules, shallow
from tests.support.otlp import as_json, as_protobuf, sent_span, traces_document

IDS = b"\x0a\x10" + b"t" * 16 + b"\x12\x08" + b"s" * 8
FLOOD = 1_000_000


def field(number, body=b""):
    size, length = len(body), bytearray()
    while size > 127:
        length.append(size & 127 | 128)
        size >>= 7
    return bytes([number << 3 | 2, *length, size]) + body


def request(*spans):
    return field(1, field(2, b"".join(field(2, IDS + span) for span in spans)))


def attribute(value):
    return field(9, field(1, b"k") + field(2, value))


@pytest.fixture
def counts_less(monkeypatch):
    monkeypatch.setattr(shallow, "MAX_FIELDS", 10_000)


@pytest.mark.parametrize(
    "flood",
    [
        lambda: field(11) * FLOOD,
        lambda: field(13) * FLOOD,
        lambda: field(9) * FLOOD,
        lambda: field(11, field(3) * 1000) * (FLOOD // 1000),
        lambda: attribute(field(5, field(1) * FLOOD)),
        lambda: attribute(field(6, field(1) * FLOOD)),
    ],
    ids=["events", "links", "attributes", "attributes of events", "a list", "a map"],
)
def test_a_crowded_span_is_rejected_alone_before_it_is_built(flood, counts_less):
    body = request(flood(), b"")
    tracemalloc.start()
    try:
        decoded = decode_traces(body, PROTOBUF)
        assert tracemalloc.get_traced_memory()[1] < 6 * len(body)
    finally:
        tracemalloc.stop()
    assert (len(decoded.records), decoded.rejected) == (1, 1)
    assert "more than 250,000 attributes" in decoded.message


@pytest.mark.parametrize("wrappers", [(), (1,), (1, 1), (2, 1)], ids=["resources", "scopes", "attributes", "spans"])
def test_a_crowded_envelope_is_refused(wrappers, counts_less):
    body = field(1 if wrappers in ((), (1, 1)) else 2) * FLOOD
    for number in wrappers:
        body = field(number, body)
    with pytest.raises(TooLargeError, match="scopes and resources"):
        decode_traces(body, PROTOBUF)


def test_a_file_is_batched_by_what_its_messages_unpack_to(counts_less):
    large = [gzip.compress(request(attribute(field(1, b"x" * BATCH_BYTES))))] * 2
    messages = [*large, request(field(11) * 150_000), request(field(11) * FLOOD), request(b"")]
    file = io.BytesIO(b"".join(len(message).to_bytes(4) + message for message in messages))
    batches = list(read_batches(file, "spans.pb"))
    assert [(len(batch.records), len(batch.problems)) for batch in batches] == [(1, 0), (1, 0), (1, 0), (0, 1), (1, 0)]


def test_a_large_value_is_not_copied_for_each_level_of_nesting():
    value = field(1, bytes(8 * 2**20))
    for _ in range(30):
        value = field(5, field(1, value))
    assert decode_traces(request(attribute(value)), PROTOBUF).rejected == 1


@pytest.mark.parametrize(("encode", "kind"), [(as_json, JSON), (as_protobuf, PROTOBUF)])
def test_both_encodings_have_the_same_limits(monkeypatch, encode, kind):
    monkeypatch.setattr(rules, "MAX_RECORD_PARTS", 10)
    monkeypatch.setattr(rules, "MAX_PARTS", 50)

    def decode(*sizes):
        return decode_traces(encode(traces_document(*(sent_span(events=[{}] * size) for size in sizes))), kind)

    assert [len(span.events) for span in decode(10, 11, 3).records.spans] == [10, 3]
    with pytest.raises(TooLargeError, match="more than 50"):
        decode(*[9] * 6)


@given(st.lists(st.dictionaries(st.text(min_size=1), st.text(), max_size=3), min_size=1, max_size=3))
def test_counting_fields_refuses_no_sound_request(attribute_sets):
    body = as_protobuf(traces_document(*map(sent_span, attribute_sets)))
    counted_at_once = pytest.MonkeyPatch()
    counted_at_once.setattr(shallow, "_COUNTED_FROM_BYTES", 0)
    try:
        assert len(decode_traces(body, PROTOBUF).records) == len(attribute_sets)
    finally:
        counted_at_once.undo()


@pytest.mark.parametrize("item", [b"{}", b"[]", b"0", b'"ab"'])
def test_crowded_json_is_refused_on_every_way_in(api, item):
    body = b'{"x": [' + (item + b",") * (lenient_json.MAX_ITEMS + 1) + b"0]}"
    for path in ("/v1/traces", "/api/v1/violations"):
        assert api.post(path, body, JSON).status_code == 413
    with pytest.raises(TooLargeError):
        lenient_json.parse_json(body)


def test_brackets_and_commas_inside_a_text_are_no_crowd():
    text = '{\\"[,' * lenient_json.MAX_CONTAINERS
    assert len(lenient_json.parse_json(f'["{text}"]'.encode())[0]) == 4 * lenient_json.MAX_CONTAINERS
