"""A change to a contract leaves the periods before it as they were."""

import csv
import io
from datetime import timedelta

import pytest
from django.utils import timezone

from attribution.incidents.owners import set_profile
from attribution.runs.digest import digest_waiting
from ingest.records import DRIFT_REPORTER, REPORTER_KEY
from tests.support.storing import store
from tests.support.traffic import QUOTE, priced, report

BOARD = "/p/shop/health"


def ago(**length):
    return (timezone.now() - timedelta(**length)).isoformat()


@pytest.fixture
def register(api):
    def post(**changes):
        assert api.post("/api/v1/contracts", QUOTE | changes, content_type="application/json").status_code < 300

    return post


@pytest.fixture
def failing_week(project, register):
    """The query for a closed week in which 10 of 40 turns broke an objective of 90%."""
    register()
    store(project, *(span for amount in [-1] * 10 + [12] * 30 for span in priced(amount, hours_ago=72)))
    return {"from": ago(days=9), "to": ago(days=2)}


def rows(client, query, path=""):
    return [row.health for row in client.get(BOARD + path, query).context["rows"]]


def boundaries(client, query):
    found = client.get("/p/shop/coverage", query).context["coverage"].boundaries
    return {one.worker: (one.turns, one.covered, one.state) for one in found if one.dispatcher}


def test_a_lower_objective_holds_only_for_the_turns_after_it(project, failing_week, register, member):
    register(version=2, objective=0.5, effective_from=ago(days=1))
    client = member()
    for query in (failing_week, {"range": "7d"}):
        assert [(row.state, row.objective) for row in rows(client, query)] == [("below_objective", 0.9)]
    store(project, *(span for _ in range(10) for span in priced()))
    assert [row.objective for row in rows(client, {"range": "24h"})] == [0.5]
    assert [row.objective for row in rows(client, {"range": "7d"})] == [0.82]


def test_a_retired_contract_stays_in_each_period_that_it_judged(failing_week, api, member):
    api.post("/api/v1/contracts/quote/retire")
    client = member()
    for query, retired in ((failing_week, False), ({"range": "7d"}, True)):
        assert [(row.state, row.retired) for row in rows(client, query)] == [("below_objective", retired)]
    assert [row.ratio.violated for row in rows(client, {}, "/weekly")] == [10]
    assert rows(client, {"range": "24h"}) == []
    assert [row["retired"] for row in api.get("/api/v1/health", {"since": ago(days=7)}).json()["results"]] == [True]


def test_a_contract_that_moved_covers_its_old_worker_only_in_the_past(project, failing_week, register, member):
    register(version=2, worker="quoting", effective_from=ago(days=1))
    store(project, *priced(), *priced(worker="quoting"), *priced(worker="quoting"), *priced(worker="Quoting"))
    client = member()
    assert boundaries(client, failing_week) == {"pricing": (40, True, "below_objective")}
    now = {"pricing": (41, False, None), "quoting": (3, True, "too_little_data")}
    assert boundaries(client, {"range": "7d"}) == now
    assert ("pricing", 41) in client.get(BOARD, {"range": "7d"}).context["uncovered"]


def test_its_own_drift_record_does_not_keep_a_deleted_contract_on_show(project, register, api, member):
    register()
    run = priced()
    store(project, *run, report(run[-1], kind="drift_detected", **{REPORTER_KEY: DRIFT_REPORTER}))
    client = member()
    assert [row.violations for row in rows(client, {})] == [{"drift_detected": 1}]
    api.delete("/api/v1/contracts/quote")
    digest_waiting()
    assert (rows(client, {}), boundaries(client, {})) == ([], {"pricing": (1, False, None)})
    assert "quote" not in client.get(BOARD, {"format": "csv"}).text


def test_the_report_and_the_export_cover_the_boards_period(failing_week, member):
    client, day = member(), {"from": "2026-03-01T00:00:00Z", "to": "2026-03-02T00:00:00Z"}
    assert "health/weekly?from=2026-03-01" in client.get(BOARD, day).text
    assert [rows(client, query, "/weekly")[0].ratio.turns for query in (day, failing_week)] == [0, 40]
    (row,) = csv.DictReader(io.StringIO(client.get(BOARD, day | {"format": "csv"}).text))
    assert (row["since"], row["until"]) == (day["from"], day["to"])


def test_an_owner_set_on_a_workers_page_reaches_the_board(project, register, member):
    register(owner="")
    register(id="other", owner="payments")
    set_profile(project.id, "pricing", "night-shift", "")
    client = member()
    assert {row.contract_id: row.owner for row in rows(client, {})} == {"quote": "night-shift", "other": "payments"}
    assert [row.contract_id for row in rows(client, {"owner": "night-shift"})] == ["quote"]
