import time

import pytest

from attribution.contracts import backfills, queries, registry, tasks
from attribution.contracts.books import contract_book
from attribution.contracts.models import Withdrawal
from attribution.runs import batches
from attribution.runs.digest import digest_waiting
from attribution.trace_store import writer
from ingest.store.errors import StorageUnavailable
from tests.support.contracts import WORKER_STARTS_MS, contract, document, quote_run
from tests.support.spans import MS, agent, records
from tests.support.storing import store, table

URL = "/api/v1/contracts"


def post(api, body, url=URL):
    return api.post(url, body, content_type="application/yaml" if isinstance(body, str) else "application/json")


def for_a_turn_now():
    """A turn that started any later could fall under the next change that a test makes."""
    return time.time_ns() - WORKER_STARTS_MS * MS


def violations(project):
    digest_waiting()
    return [(row["violation_type"], row["contract_version"]) for row in table(project, "violations")]


def test_applying_the_same_content_again_changes_nothing(api):
    first = post(api, {"id": "quote", "version": 1, "worker": "pricing"})
    again = post(api, "worker: pricing  # reordered\nid: quote\nversion: 1\nidempotent: false")
    assert (first.status_code, again.status_code) == (201, 200)
    assert again.json()["results"] == [first.json()["results"][0] | {"result": "unchanged"}]


def test_other_content_under_a_version_is_refused_with_all_that_came_with_it(api):
    post(api, document())
    refused = post(api, [document(id="new"), document(owner="me")])
    assert refused.status_code == 409
    assert "different owner. Versions never change: register this as version 2" in refused.json()["detail"]
    assert api.get(URL).json()["results"] == [document()]


@pytest.mark.parametrize(
    ("body", "field", "line"), [("id: a\nversion: one\nworker: w", "version", 2), ("", None, None)]
)
def test_a_problem_names_its_field_and_line(api, body, field, line):
    refused = post(api, body)
    assert refused.status_code == 400
    assert [(error["field"], error["line"]) for error in refused.json()["errors"]] == [(field, line)]


def test_a_dry_run_shows_breaking_changes_and_registers_nothing(api):
    post(api, document())
    [result] = post(api, document(version=2, obligation=None), f"{URL}?dry_run=true").json()["results"]
    assert (result["result"], all(change["breaking"] for change in result["changes"])) == ("created", True)
    assert [version["version"] for version in api.get(f"{URL}/quote").json()["versions"]] == [1]


def test_another_projects_contracts_are_unknown(api, make_project):
    registry.register(make_project("other"), [contract()])
    assert (api.get(URL).json()["results"], api.get(f"{URL}/quote").status_code) == ([], 404)


def test_a_contract_judges_only_later_turns_until_it_is_backfilled(api, project):
    store(project, *quote_run(-1), *quote_run(5))
    post(api, document())
    store(project, *quote_run(-2, zero_ns=for_a_turn_now()))
    assert len(violations(project)) == 1
    [result] = post(api, document(), f"{URL}?backfill=true").json()["results"]
    assert (result["result"], result["backfill"]) == ("backfilled", {"done": 0, "total": 3})
    assert api.get("/api/v1/status").json()["pending"] > 0
    assert len(violations(project)) == 2
    assert api.get(f"{URL}/quote").json()["versions"][0]["backfill"] is None


def test_a_retired_contract_keeps_its_past_and_comes_back_only_as_a_new_version(api, project):
    def on_board():
        return [row["contract_id"] for row in api.get("/api/v1/health").json()["results"]]

    post(api, document(), f"{URL}?backfill=true")
    store(project, *(past := quote_run(-1, zero_ns=time.time_ns() - 10**11)))
    assert api.post(f"{URL}/quote/retire").json()["versions"][0]["retired_at"]
    assert post(api, document()).json()["results"][0]["result"] == "retired"
    naming_it = quote_run(-3, zero_ns=for_a_turn_now(), attributes={"contract.id": "quote", "contract.version": "1"})
    store(project, *past, *quote_run(-2, zero_ns=for_a_turn_now()), *naming_it)
    assert (violations(project), api.get(URL).json()["results"], on_board()) == ([("obligation_fail", "1")], [], [])
    assert api.get(f"{URL}/quote/health").json()["violated_turns"] == 1

    post(api, document(version=2))
    store(project, *quote_run(-4, zero_ns=for_a_turn_now()))
    assert (sorted(version for _, version in violations(project)), on_board()) == (["1", "2"], ["quote"])


def test_a_deleted_contract_takes_its_violations_and_frees_its_id(api, project):
    post(api, [document(), document(id="kept", worker="stock")], f"{URL}?backfill=true")
    store(project, *quote_run(-1), *quote_run(-1, worker="stock"))
    assert [api.delete(f"{URL}/quote").status_code for _ in range(2)] == [204, 404]
    digest_waiting()
    assert [row["contract_id"] for row in table(project, "violations")] == ["kept"]
    assert post(api, document(owner="another")).status_code == 201


def test_a_deletion_during_an_outage_is_finished_afterwards(api, project, monkeypatch):
    def fail(*_):
        raise StorageUnavailable("Gone")

    post(api, document(), f"{URL}?backfill=true")
    store(project, *quote_run(-1))
    with monkeypatch.context() as patch:
        patch.setattr(queries, "queue_traces_naming", fail)
        assert api.delete(f"{URL}/quote").status_code == 204
    assert violations(project) == [("obligation_fail", "1")]
    tasks.resume_backfills()
    assert (violations(project), Withdrawal.objects.count()) == ([], 0)


def test_a_contract_that_was_retired_before_it_took_effect_judges_nothing(api, project):
    post(api, document(effective_from="2090-01-01T00:00:00Z"))
    api.post(f"{URL}/quote/retire")
    store(
        project, *quote_run(-1, zero_ns=for_a_turn_now(), attributes={"contract.id": "quote", "contract.version": "1"})
    )
    assert violations(project) == []


def test_a_version_below_a_retired_one_is_refused(api):
    post(api, document(version=2))
    api.post(f"{URL}/quote/retire")
    refused = post(api, document())
    assert (refused.status_code, api.get(URL).json()["results"]) == (409, [])
    assert "register version 3" in refused.json()["detail"]


def test_a_backfill_withdraws_what_the_new_version_allows(project):
    store(project, *quote_run(-1))
    registry.register(project, [contract()], backfill=True)
    assert violations(project) == [("obligation_fail", "1")]
    registry.register(project, [contract(version=2, worker="another")], backfill=True)
    assert violations(project) == []


@pytest.mark.parametrize(
    ("run", "keys", "backfill"),
    [
        ({}, {"effective_from": "2026-01-01"}, False),
        ({"attributes": {"contract.version": 1}}, {}, False),
        ({"worker": "renamed", "attributes": {"contract.id": "quote"}}, {}, True),
        ({"worker": "Pricing"}, {}, True),
    ],
)
def test_every_stored_turn_that_a_new_version_judges_is_checked_again(project, run, keys, backfill):
    store(project, *quote_run(-1, **run))
    registry.register(project, [contract(**keys)], backfill=backfill)
    assert violations(project) == [("obligation_fail", "1")]


def test_a_backfill_covers_what_a_running_digest_judged_by_the_old_contracts(project, monkeypatch):
    gather = batches.gather_runs

    def register_meanwhile(*arguments):
        registry.register(project, [contract()], backfill=True)
        return gather(*arguments)

    monkeypatch.setattr(batches, "gather_runs", register_meanwhile)
    writer().write(project.id, records(*quote_run(-1)))
    assert violations(project) == [("obligation_fail", "1")]


def test_a_backfill_that_a_crash_kept_off_the_queue_is_resumed(project, monkeypatch):
    store(project, *quote_run(-1))
    monkeypatch.setattr(registry, "queue_backfill", lambda *_: None)
    registry.register(project, [contract()], backfill=True)
    assert violations(project) == []
    backfills.queue_interrupted_backfills()
    assert violations(project) == [("obligation_fail", "1")]


def test_contracts_are_compiled_once_for_each_change(project):
    registry.register(project, [contract()])
    book = contract_book(project.id)
    assert contract_book(project.id).checker(contract()) is book.checker(contract())
    registry.register(project, [contract(version=2)])
    assert len(contract_book(project.id).versions("quote")) == 2


def test_a_backtest_counts_the_turns_that_would_have_failed(api, project):
    bad = quote_run(-1)
    store(project, *bad, *quote_run(5, called=False), *quote_run(6))
    trial = post(api, document(evidence=[{"tool": "get_order"}]), "/api/v1/contract-backtests").json()
    assert trial["summary"] == "2 of 3 past turns of pricing would have failed."
    assert [(tally["kept"], tally["broken"]) for tally in trial["clauses"]] == [(2, 1), (2, 1)]
    assert bad[1].span_id in [example["span_id"] for example in trial["examples"]]
    assert (api.get(URL).json()["results"], violations(project)) == ([], [])


def test_a_backtest_says_which_turns_were_only_partly_checked(api, project):
    store(project, *quote_run(5), *(agent("pricing", task="Quote it", ms=100) for _ in range(2)))
    contract = document(budgets={"latency_ms": 3000}, criteria=["Promises no date"])
    trial = post(api, contract, "/api/v1/contract-backtests").json()
    assert [trial[key] for key in ("kept", "partly_checked", "failed", "unchecked")] == [3, 2, 0, 0]
    assert trial["summary"] == (
        "0 of 3 past turns of pricing would have failed. 2 could be checked only in part. "
        "The criteria were not tried, as they need a model."
    )


def test_a_draft_can_be_registered_as_it_is_and_the_next_one_follows_it(api, project):
    store(project, *(span for amount in range(10, 16) for span in quote_run(amount)))
    draft = api.get("/api/v1/contract-drafts?worker=pricing").json()
    assert draft["contract"]["evidence"] == [{"tool": "get_order", "fields": ["amount"]}]
    assert (draft["backtest"]["kept"], post(api, draft["yaml"]).status_code) == (6, 201)
    assert api.get("/api/v1/contract-drafts?worker=pricing").json()["contract"]["version"] == 2
    assert 'Did you mean "pricing"?' in api.get("/api/v1/contract-drafts?worker=pricng").json()["detail"]


def test_registering_many_contracts_takes_no_more_scans_than_two(api, project, clickhouse, monkeypatch):
    store(project, *quote_run(-1))
    statements = []
    for method in ("rows", "command"):
        real = getattr(type(clickhouse), method)
        monkeypatch.setattr(type(clickhouse), method, lambda *a, real=real, **k: statements.append(a) or real(*a, **k))

    def scans(names):
        statements.clear()
        answer = post(api, [document(id=name, worker=name) for name in names], f"{URL}?backfill=true")
        assert [result["result"] for result in answer.json()["results"]] == ["created"] * len(names)
        return len(statements)

    few = scans(["first", "Pricing"])
    assert 0 < scans([f"worker-{number}" for number in range(60)]) <= few
    assert violations(project) == [("obligation_fail", "1")]


def test_each_contract_of_a_request_reaches_back_only_as_far_as_it_says(api, project):
    store(project, *quote_run(-1))
    answer = post(api, [document(), document(id="other", worker="other", effective_from="2001-01-01")])
    assert [result["backfill"] for result in answer.json()["results"]] == [None, None]
