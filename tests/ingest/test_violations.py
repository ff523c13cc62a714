from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingest.violations import InvalidViolation, ViolationReport, read_violation, violation_event
from tests.support.otlp import report

UPSTREAM, OWN, SPAN = report()["upstream_trace_id"], "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"


def test_names_and_types_are_read_in_any_letter_case():
    sent = {"Contract ID": " refund-quote ", "workerId": "pricing", "VIOLATION-TYPE": "Obligation Fail"}
    assert violation_event(sent | {"upstream.trace.id": UPSTREAM}, 1) == violation_event(report(), 1)


@pytest.mark.parametrize(
    "spelling", [UPSTREAM.upper(), f"0x{UPSTREAM}", f"00-{UPSTREAM}-{SPAN}-01", "5b8efff7-9803-8103-d269-b633813fc60c"]
)
def test_a_trace_id_is_found_in_its_usual_spellings(spelling):
    assert read_violation(report(upstream_trace_id=spelling)).upstream_trace_id == UPSTREAM


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-03-31T14:02:00Z",
        "2026-03-31 16:02:00+02:00",
        "2026/03/31 14:02",
        "31.03.2026 14:02",
        "31/03/2026 14:02",
        "3/31/2026 2:02 PM",
        "Tue, 31 Mar 2026 14:02:00 GMT",
        "March 31, 2026 16:02 UTC+2",
        "2026-03-31 16:02 GMT +02:00",
        "2026-03-31 14.02",
        "2026-03-31T14-02-00",
        "202603311402",
        1774965720,
        "1774965720000",
        1774965720.0,
        1774965720 * 10**9,
    ],
)
def test_a_time_is_read_in_its_usual_spellings(spelling):
    assert read_violation(report(timestamp=spelling)).timestamp == datetime(2026, 3, 31, 14, 2, tzinfo=UTC)


@pytest.mark.parametrize(
    ("spelling", "milliseconds"),
    [(0, 0), ("3,5", 3.5), ("3.5 ms", 3.5), ("1,250.25", 1250.25), ("1.250,25", 1250.25), ("n/a", None), ("", None)],
)
def test_latency_is_read_in_its_usual_spellings(spelling, milliseconds):
    assert read_violation(report(latency_overhead_ms=spelling)).latency_overhead_ms == milliseconds


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("contract_id", None, "is required"),
        ("worker_id", {"name": "x"}, "must be text"),
        ("worker_id", "x" * 201, "longer than 200"),
        ("violation_type", "late", "precondition_fail"),
        ("upstream_trace_id", "0" * 32, "is required"),
        ("trace_id", "abc", "32 hex digits"),
        ("span_id", "abcdef01234", "16 hex digits"),
        ("latency_overhead_ms", -1, "zero or more"),
        ("latency_overhead_ms", "1,250", "decimals or thousands"),
        ("timestamp", "01/02/2026", "day/month or month/day"),
        ("timestamp", "26-03-68", "year in full"),
        ("timestamp", "14:02", "lacks a year"),
        ("timestamp", "2026-03-31 14:02 CST", "zone CST"),
        ("timestamp", "9999-01-01", "between 1970 and 2262"),
    ],
)
def test_an_invalid_field_is_named_with_its_cause(field, value, cause):
    with pytest.raises(InvalidViolation, match=f"^{field} .*{cause}") as raised:
        read_violation(report(**{field: value}))
    assert raised.value.field == field


def test_a_report_is_filed_under_its_own_trace_or_else_upstream():
    assert violation_event(report(), 1).trace_id == UPSTREAM
    assert violation_event(report(trace_id=OWN), 1).trace_id == OWN


def test_a_carrier_lends_its_span_only_to_a_report_about_its_own_trace():
    assert read_violation(report(), OWN, SPAN).span_id == SPAN
    assert read_violation(report(trace_id=UPSTREAM), OWN, SPAN).span_id == ""


def test_identical_reports_are_one_whenever_they_arrive():
    first, again, other = (
        violation_event(report(), 1),
        violation_event(report(), 2),
        violation_event(report(field="x"), 1),
    )
    assert first.event_id == again.event_id != other.event_id
    assert violation_event(report(event_id="mine"), 1).event_id == "mine"


def test_other_fields_are_kept_in_storable_form():
    attributes = violation_event(report(region="eu\0", ratio=float("inf")), 1).attributes
    assert (attributes["region"], attributes["ratio"]) == ("eu\ufffd", "Infinity")


@given(
    st.sampled_from(ViolationReport.__struct_fields__),
    st.text(max_size=12) | st.text("0123456789-/.:, TZe+", max_size=20) | st.integers() | st.floats(),
)
def test_any_value_is_refused_or_reads_the_same_a_second_time(field, value):
    with suppress(InvalidViolation):
        event = violation_event(report(**{field: value}), 1)
        assert violation_event(event.attributes, 1) == event
