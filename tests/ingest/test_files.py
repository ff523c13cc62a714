import gzip
import io
import os
import tracemalloc
from pathlib import Path

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData

from ingest.files import Position, find_files, pieces, read_batches, read_records
from ingest.violations import violation_event
from tests.support.otlp import as_json, as_protobuf, logs_document, report, sent_span, traces_document

A, B, C = (traces_document(sent_span(name=name)) for name in "abc")
LOG = logs_document({"traceId": "ab" * 16, "eventName": "log", "timeUnixNano": "5"})
TRACE = report()["upstream_trace_id"]
HEADER = "contract_id,worker_id,violation_type,upstream_trace_id,message\n"


def row(worker="pricing", message="too high"):
    return f"refund-quote,{worker},obligation_fail,{TRACE},{message}\n"


def lines(*documents, **options):
    return b"".join(as_json(document, **options) + b"\n" for document in documents)


def prefixed(*bodies):
    return b"".join(len(body).to_bytes(4) + body for body in bodies)


def names(batches):
    records = [record for batch in batches for record in (*batch.records.spans, *batch.records.events)]
    return [record.attributes.get("worker_id", record.name) for record in records]


def read(data):
    batches = list(read_batches(io.BytesIO(data), "f"))
    return names(batches), [str(problem) for batch in batches for problem in batch.problems]


STREAMS = {
    "json lines": lines(A, B, LOG),
    "windows json lines": b"\xef\xbb\xbf" + lines(A, B, LOG).replace(b"\n", b"\r\n\r\n").rstrip(),
    "indented json": b"\n" + lines(A, B, LOG, indent=2),
    "json list": as_json([A, B, LOG], indent=0),
    "gzip members": gzip.compress(lines(A)) + gzip.compress(lines(B, LOG)),
    "prefixed protobuf": prefixed(*map(as_protobuf, (A, B, LOG))),
    "prefixed zstd protobuf": prefixed(*(zstandard.compress(as_protobuf(each)) for each in (A, B, LOG))),
    "prefixed zstd json": prefixed(*(zstandard.compress(as_json(each)) for each in (A, B, LOG))),
    "zstd of json lines": zstandard.compress(lines(A)) + zstandard.compress(lines(B, LOG)),
    "zstd of prefixed protobuf": zstandard.compress(prefixed(*map(as_protobuf, (A, B, LOG)))),
    "table": ("Report\n" + HEADER + row("a", '"two\nlines"') + row("b") + row("log")).encode(),
}


@pytest.mark.parametrize("form", STREAMS)
def test_each_form_gives_the_same_records(form):
    assert read(STREAMS[form]) == (["a", "b", "log"], [])


@pytest.mark.parametrize("form", STREAMS)
@given(cuts=st.lists(st.integers(0, 3000), max_size=4))
def test_a_file_written_in_any_steps_gives_each_record_once(form, cuts):
    data, position, batches = STREAMS[form], Position(), []
    for size in [*sorted(cut % len(data) for cut in cuts), None]:
        batches += read_batches(io.BytesIO(data[:size]), "f", position, growing=size is not None)
        position = batches[-1].position
    assert names(batches) == ["a", "b", "log"]
    assert [problem for batch in batches for problem in batch.problems] == []


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_protobuf_body_is_told_to_be_traces_logs_or_metrics_by_its_content(pack):
    metrics = MetricsData(resource_metrics=[{"scope_metrics": [{"metrics": [{"name": "tokens", "sum": {}}]}]}])
    assert read(pack(as_protobuf(A))) == (["a"], [])
    assert read(pack(as_protobuf(LOG))) == (["log"], [])
    assert "Metrics are not stored" in read(pack(metrics.SerializeToString()))[1][0]


def test_a_line_cut_anywhere_is_named_and_costs_no_other():
    whole = as_json(B)
    for size in range(1, len(whole)):
        for before, after, wanted in (([], [A, C], ["a", "c"]), ([A], [C], ["a", "c"])):
            found, (problem,) = read(lines(*before) + whole[:size] + b"\n" + lines(*after))
            assert found == wanted
            assert problem.startswith(f"f:{len(before) + 1}: Invalid JSON")


def test_a_problem_inside_indented_json_has_its_own_line():
    assert read(lines(A) + b'{\n  "a": 1,\n  oops\n}\n')[1][0].startswith("f:4: Invalid JSON")


def test_a_bad_item_of_a_list_is_named_and_costs_no_other():
    data = as_json([report(worker_id="a"), report(worker_id=None), 7, {"x": 1}])
    found, (problem,) = read(data)
    assert found == ["a"]
    assert problem.startswith("f:1: item 2: worker_id is required; item 3: Expected a JSON object; item 4: Not a kind")


@pytest.mark.parametrize(
    "text",
    [
        HEADER + row(),
        "\ufeff" + (HEADER + row()).replace("\n", "\r\n"),
        (HEADER + row()).replace("\n", "\r").replace(",", ";"),
        (HEADER + row()).replace(",", "\t").rstrip(),
        "[Q1] Violations\n\n"
        + HEADER.upper().replace("_", " ")
        + ",,,\n"
        + row().replace(",", ", ")
        + HEADER.upper().replace("_", " "),
    ],
)
def test_a_table_as_people_save_it_gives_the_same_event(text):
    (batch,) = read_batches(io.BytesIO(text.encode()), "f")
    assert [event.event_id for event in batch.records.events] == [
        violation_event(report(message="too high"), 0).event_id
    ]
    assert batch.problems == []


@pytest.mark.parametrize("null", ["NULL", "\\N"])
def test_a_databases_null_is_an_empty_cell(null):
    table = "event_id,timestamp," + HEADER + f"{null},," + row("a") + f"{null},{null}," + row("b")
    (batch,) = read_batches(io.BytesIO(table.encode()), "f")
    assert [event.event_id for event in batch.records.events] == [
        violation_event(report(worker_id=worker, message="too high"), 0).event_id for worker in "ab"
    ]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (row(worker="").encode(), "worker_id is required"),
        (row(message="high, very").encode(), "6 cells and the header 5"),
        (row(message='"unclosed').encode(), "quotation mark"),
        (row(worker="café").encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_bad_row_is_named_and_costs_no_other(bad, cause):
    found, (problem,) = read((HEADER + row("a")).encode() + bad + row("b").encode())
    assert found == ["a", "b"]
    assert problem.startswith("f:3: ")
    assert cause in problem


@pytest.mark.parametrize(
    ("data", "kept", "cause"),
    [
        (b"Dear diary\n", [], "not OTLP"),
        (HEADER.encode("utf-16"), [], "UTF-16"),
        (b"contract_id,worker_id\na,b\n", [], "no violation_type column"),
        (gzip.compress(lines(A)) + gzip.compress(lines(B))[:30], ["a"], "ends early"),
        (zstandard.compress(lines(A)) + zstandard.compress(lines(B))[:30], ["a"], "ends early"),
        (prefixed(as_protobuf(A), as_protobuf(B))[:-3], ["a"], "middle of a message"),
        (prefixed(as_protobuf(A)) + b"\xff" * 9, ["a"], "damaged"),
    ],
    ids=range(7),
)
def test_where_a_file_stops_being_readable_the_cause_is_given(data, kept, cause):
    found, (problem,) = read(data)
    assert found == kept
    assert cause in problem


def test_an_oversized_line_is_skipped(monkeypatch):
    monkeypatch.setattr(pieces, "MAX_BODY_BYTES", 1000)
    found, (problem,) = read(lines(A, traces_document(sent_span(name="x" * 3000)), C))
    assert found == ["a", "c"]
    assert problem.startswith("f:2: The data is larger than")


def test_a_large_file_is_read_in_bounded_memory_with_progress(tmp_path):
    path = tmp_path / "large.jsonl"
    path.write_bytes(lines(traces_document(sent_span({"text": "x" * 200_000}))) * 200)
    tracemalloc.start()
    progress = [(batch.bytes_read, len(batch.records)) for batch in read_records(path)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 3
    assert sum(count for _, count in progress) == 200
    assert 0 < progress[0][0] < progress[-1][0] == path.stat().st_size


def test_a_missing_file_is_a_problem(tmp_path):
    (batch,) = read_records(tmp_path / "gone")
    assert "No such file" in batch.problems[0].reason


def test_hidden_and_temporary_files_are_not_found(tmp_path):
    for name in ("a.json", "deep/b.pb", ".DS_Store", ".git/c", "d.json.part", "~$e.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert find_files(tmp_path) == [tmp_path / "a.json", tmp_path / "deep/b.pb"]


@given(st.sampled_from([b"", b"\n", b"\0\0\0", b"{", b"\x1f\x8b", HEADER.encode()]), st.binary(max_size=60))
def test_noise_gives_no_records_and_no_crash(start, noise):
    assert read(start + noise)[0] == []


@pytest.mark.parametrize("refused", ["scandir", "access"], ids=["listing", "entering"])
def test_a_folder_that_cannot_be_read_is_a_problem(refused, tmp_path, monkeypatch):
    for name in ("a.json", "locked/b.json", "lost+found/c"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    real = getattr(os, refused)

    def refuse(path, *more):
        """Permissions do not bind root, whom tests may run as."""
        if Path(path) == tmp_path:
            return real(path, *more)
        if refused == "scandir":
            raise PermissionError(13, "Permission denied", path)
        return False

    monkeypatch.setattr(os, refused, refuse)
    assert find_files(tmp_path) == [tmp_path / "a.json", tmp_path / "locked"]
    assert find_files(tmp_path / "locked") == [tmp_path / "locked"]
    (batch,) = read_records(tmp_path / "locked")
    assert "The folder cannot be read" in batch.problems[0].reason


@pytest.mark.parametrize("written", ["1.77497E+12", '"1,77497E+12"', "1.77E+09", "2E+12"])
def test_a_time_that_a_spreadsheet_rounded_is_refused_with_the_cause(written):
    table = f"Timestamp,{HEADER}{written},{row('a')}1774965720123,{row('b')}1.774965720123E+12,{row('c')}"
    stored, [problem] = read(table.encode())
    assert (stored, "lost its digits in a spreadsheet" in problem) == (["b", "c"], True)


def test_a_rounded_time_is_refused_in_json_too_but_not_a_number_that_a_program_wrote():
    times = {"a": "1.77497E+12", "b": 1.77496572e18, "c": 1774965720.0}
    stored, [problem] = read(lines(*(report(worker_id=name, timestamp=time) for name, time in times.items())))
    assert (stored, "lost its digits in a spreadsheet" in problem) == (["b", "c"], True)
