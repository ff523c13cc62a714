import re

from attribution.projects.openapi import openapi_document


def test_a_misspelt_filter_is_refused_with_the_right_spelling(api):
    answer = api.get("/api/v1/runs", {"verdicts": "attributed", "limit": 5})
    assert answer.status_code == 400
    assert answer.json()["detail"] == "verdicts: This request takes no such parameter. Did you mean verdict?"


def test_a_second_value_is_not_dropped(api):
    assert "takes one value" in api.get("/api/v1/runs?user=ann&user=bob").json()["detail"]


def test_every_operation_refuses_what_it_does_not_declare(api):
    for path, operations in openapi_document()["paths"].items():
        address = re.sub(r"{\w+}", "1", path.replace("{report_id}", "00000000-0000-0000-0000-000000000001"))
        for method in operations:
            assert "colour" in api.generic(method.upper(), f"{address}?colour=red").text, (method, path)
