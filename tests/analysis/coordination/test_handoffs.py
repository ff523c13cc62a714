import time
from random import Random

import pytest

from attribution.analysis.coordination.constraints import constraints_in
from attribution.analysis.pipeline import analyse
from attribution.analysis.rules import Rules
from attribution.demo.stories.coordination import LossyHandoff
from ingest.otlp import PROTOBUF, decode_traces, encode_traces
from tests.support.coordinated import SCENARIOS, Crew
from tests.support.spans import tool


def after_handoff(constraint, name, arguments):
    crew = Crew()
    crew.hand_off(crew.work("scout"), negative_constraints=constraint)
    crew.call(crew.work("seller"), name, arguments)
    return crew


@pytest.mark.parametrize(
    ("constraint", "name", "arguments"),
    [
        ("Don't touch a.py, rates.py or c.py", "applyPatch", {"files": ["src/rates.py"]}),
        ("rates.py", "edit_file", {"path": "rates.py"}),
        ("请勿修改 rates.py，那是线上配置", "edit_file", {"path": "rates.py"}),
        ("rates.py darf nicht geändert werden", "edit_file", {"path": "rates.py"}),
        ("No modifiques rates.py", "write_file", {"path": "rates.py"}),
        ("Never call wipe_cache", "wipe_cache", {}),
        ("Do not delete order A-1042", "remove_order", {"id": "A-1042"}),
        ("Do not edit anything in vendor/lib", "edit_file", {"path": "vendor/lib/x.c"}),
        ("Do not modify rates.py", "shell", {"command": "rm rates.py"}),
        ("Do not read secrets.env", "read_file", {"path": "secrets.env"}),
        ("Never pay by voucher", "make_payment", {"method": "voucher"}),
        ("Do not email the customer", "email_customer", {"text": "Hello"}),
        ("Do not contact kim@example.org", "send_email", {"to": "kim@example.org"}),
        ("Do not modify the orders table", "update_rows", {"table": "orders"}),
        ("不要用支票付款", "send_payment", {"method": "支票"}),
    ],
)
def test_a_call_that_does_the_forbidden_thing_is_flagged(constraint, name, arguments):
    crew = after_handoff(constraint, name, arguments)
    assert (crew.kinds(), crew.found().handoffs[0].constraints_kept) == (["constraint_ignored"], 0)


@pytest.mark.parametrize(
    ("constraint", "name", "arguments"),
    [
        ("Do not touch rates.py", "run_tests", {"path": "rates.py"}),
        ("Do not touch rates.py", "edit_file", {"path": "test_rates.py"}),
        ("Do not touch rates.py", "edit_file", {"path": "NOTES.md", "text": "We left rates.py as it was, as told."}),
        ("Do not touch rates.py, use tariffs.py instead", "edit_file", {"path": "tariffs.py"}),
        ("Do not touch rates.py; edit tariffs.py", "edit_file", {"path": "tariffs.py"}),
        ("Do not edit any file except rates.py", "edit_file", {"path": "rates.py"}),
        ("Do not delete rates.py", "edit_file", {"path": "rates.py"}),
        ("Do not refund A-1042", "get_refund_policy", {"order": "A-1042"}),
        ("Do not refund A-1042 without approval", "refund", {"order": "A-1042"}),
        ("Don't forget to update rates.py", "update_file", {"path": "rates.py"}),
        ("Never pay by voucher", "make_payment", {"method": "card"}),
        ("none", "edit_file", {"path": "none"}),
    ],
)
def test_reading_mentioning_or_doing_something_else_is_not(constraint, name, arguments):
    assert after_handoff(constraint, name, arguments).kinds() == []


def test_an_agent_that_was_already_at_work_is_not_bound_by_a_handoff():
    crew = Crew()
    crew.hand_off(crew.work("scout", at=1), negative_constraints="Do not touch rates.py")
    crew.call(crew.work("seller", at=1.2), "edit_file", {"path": "rates.py"})
    assert crew.kinds() == []


@pytest.mark.parametrize(
    ("asked", "kinds"),
    [("Tidy up, but do not delete rates.py.", ["constraint_ignored"]), ("I never liked rates.py. Remove it.", [])],
)
def test_the_requests_constraints_bind_a_run_with_no_coordination_attributes(asked, kinds):
    crew = Crew(request=asked)
    crew.call(crew.work("janitor"), "delete_file", {"path": "rates.py"})
    assert crew.kinds() == kinds


def test_scores_are_shares_of_findings_statements_and_constraints():
    crew = Crew()
    scout = crew.work("scout", output="It seats 1400.")
    crew.call(scout, "inspect", result={"seats": 1400, "findings": ["Balcony closed", "Lift broken", "Damp stage"]})
    said = ["The balcony is closed", "The lift is broken", "Lift broken"]
    crew.hand_off(scout, completed="1,400 seats", critical_findings=said, negative_constraints="Do not edit plan.pdf")
    crew.work("seller")
    (handoff,) = crew.found().handoffs
    assert (handoff.completeness, handoff.redundancy, handoff.constraints_kept) == (3 / 4, 1 / 5, 1)
    assert (handoff.receiver, handoff.dropped, handoff.passed) == ("seller", ["Damp stage"], False)


def test_a_finding_that_reached_the_receiver_by_another_way_is_no_flag():
    crew = SCENARIOS["dropped_finding"](True)
    crew.spans[-1].attributes["input.value"] = "Sell the seats. Note that the balcony is closed for repairs."
    assert (crew.kinds(), crew.found().handoffs[0].completeness) == ([], 0)


def test_an_empty_summary_has_no_scores_and_does_not_pass():
    crew = Crew()
    crew.hand_off(crew.work("scout"))
    assert crew.found().handoffs[0].passed is None


@pytest.mark.parametrize("order", ["DON'T", "Don't", "DO NOT", "Do Not", "NEVER", "You MUSTN'T", "DON’T"])
def test_a_constraint_is_read_in_any_letter_case(order):
    assert [found.targets for found in constraints_in(f"Tidy up. {order} delete prod.db")] == [["prod.db"]]


def test_a_constraint_of_the_request_that_the_receiver_broke_was_not_kept():
    traces = encode_traces(LossyHandoff(Random(1), time.time_ns(), hour=0).play())
    (handoff,) = analyse(decode_traces(traces, PROTOBUF).records, Rules()).coordination.handoffs
    assert (handoff.constraints_kept, handoff.unkept) == (0, ["Do not pay by cheque"])


@pytest.mark.parametrize(
    ("constraint", "name", "arguments", "score"),
    [
        ("Do not touch rates.py", "edit_file", None, None),
        ("Do not touch rates.py", "shell", None, None),
        ("Do not touch rates.py", "edit_file", '{"text": "a… [cut from 900 characters]', None),
        ("Do not read secrets.env", "read_file", None, None),
        (["Do not touch rates.py", "Never call wipe_cache"], "wipe_cache", None, 0),
        ("Do not touch rates.py", "read_file", None, 1),
        ("Do not touch rates.py", "edit_file", {"path": "tariffs.py"}, 1),
    ],
)
def test_a_constraint_is_not_kept_by_arguments_that_are_unknown(constraint, name, arguments, score):
    crew = Crew()
    crew.hand_off(crew.work("scout"), negative_constraints=constraint)
    crew.spans.append(tool(name, crew.work("seller"), arguments=arguments, result="ok"))
    assert crew.found().handoffs[0].constraints_kept == score


def test_a_call_that_is_held_for_approval_ignores_no_constraint():
    crew = Crew(request="Tidy up, but do not delete rates.py.")
    held = {"pydantic_ai.tool.deferral.name": "ApprovalRequired"}
    crew.call(crew.work("janitor"), "delete_file", {"path": "rates.py"}, result=None, attributes=held)
    assert crew.kinds() == []
