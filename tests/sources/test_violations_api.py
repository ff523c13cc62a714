import pytest

from attribution.sources.models import Rejection
from attribution.sources.violations import MAX_REPORTS
from tests.support.otlp import as_json, report, stored_names


@pytest.fixture
def post(api):
    return lambda payload: api.post("/api/v1/violations", as_json(payload), "application/json")


def test_one_report_is_stored(post, project):
    assert post(report(event_id="e1")).json() == {"accepted": 1, "event_ids": ["e1"], "rejected": []}
    assert stored_names(project) == ["contract.violation"]


def test_bad_reports_are_named_by_index_and_field_and_good_ones_stored(post, project):
    response = post([report(worker_id=""), report(), "text"])
    assert response.status_code == 200
    assert [(fault["index"], fault["field"]) for fault in response.json()["rejected"]] == [(0, "worker_id"), (2, None)]
    assert stored_names(project) == ["contract.violation"]


def test_with_no_good_report_the_answer_is_400(post):
    response = post(report(violation_type=None))
    assert (response.status_code, response.json()["detail"]) == (400, "violation_type is required.")


def test_too_long_a_list_is_refused(post):
    assert post([{}] * (MAX_REPORTS + 1)).status_code == 413


@pytest.mark.parametrize(
    ("body", "said"), [(b"{oops", "not JSON"), (as_json([{}] * (MAX_REPORTS + 1)), "at most")], ids=["broken", "long"]
)
def test_a_body_that_is_refused_whole_shows_among_the_reasons(api, body, said):
    api.post("/api/v1/violations", body, "application/json")
    assert said in Rejection.objects.get(source="violations_api", records=1).reason
