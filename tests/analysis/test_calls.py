import json

import pytest

from attribution.analysis.calls import is_action, reported_failure
from attribution.analysis.model import Step, StepKind
from tests.support.spans import span


@pytest.mark.parametrize(
    ("tool", "result", "failure"),
    [
        ("renew_loan", "Error: the limit is reached\nTry later", "Error: the limit is reached"),
        ("renew_loan", {"error": {"message": "no such loan"}}, "no such loan"),
        ("renew_loan", {"success": False, "message": "locked"}, "locked"),
        ("get_loan", {"status": 503, "detail": "down"}, "down"),
        ("bash", "boom\nexit code: 2", "boom, exit code: 2"),
        ("python", "Traceback (most recent call last):\n  File 'a'\nKeyError: 'x'", "KeyError: 'x'"),
        ("search", "Error handling in Python uses try and except.", None),
        ("get_payment", {"id": 7, "payee": "Ada", "status": "failed", "error": "card declined"}, None),
        ("run_sql", {"errors": 7, "requests": 100}, None),
        ("renew_loan", {"error": None, "due": "soon"}, None),
        ("read_log", "boot\nTraceback (most recent call last):\n  File 'a'\nKeyError: 'x'", None),
        ("bash", "fine\nexit code: 0", None),
    ],
)
def test_a_failure_is_read_from_a_result_and_data_about_one_is_not(tool, result, failure):
    assert reported_failure(tool, result if isinstance(result, str) else json.dumps(result)) == failure


@pytest.mark.parametrize(
    ("tool", "arguments", "result", "declared", "acts"),
    [
        ("cancelLoan", {}, "", None, True),
        ("get_refund", {}, "", None, False),
        ("exchange_rate", {}, "", None, False),
        ("transfer_to_human", {}, "", None, False),
        ("run_sql", {"query": "DELETE FROM loans"}, "", None, True),
        ("run_sql", {"query": "select 1"}, "", None, False),
        ("handbook", {"query": "delete my account"}, "", None, False),
        ("frobnicate", {}, '{"status": "created"}', None, True),
        ("create_preview", {}, "", False, False),
        ("get_next_number", {}, "", True, True),
    ],
)
def test_an_action_is_known_by_its_annotation_name_command_or_result(tool, arguments, result, declared, acts):
    step = Step(StepKind.TOOL, span(tool), tool, json.dumps(arguments), result, changes_state=declared)
    assert is_action(step) is acts
