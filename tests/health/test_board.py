import csv
import html
import io
import random
import re
from collections import Counter
from datetime import timedelta

import pytest
from django.utils import timezone

from attribution.analysis.compliance import NO_CONTRACT_DRIFT
from attribution.health import badges
from attribution.health.tallies import Ratio, trailing_ratios
from attribution.projects.models import Role
from tests.support.spans import agent
from tests.support.storing import store
from tests.support.traffic import QUOTE, priced, report

BOARD = "/p/shop/health"


@pytest.fixture
def register(api):
    def post(**changes):
        assert api.post("/api/v1/contracts", QUOTE | changes, content_type="application/json").status_code < 300

    return post


def figures(api, contract_id="quote", **query):
    return api.get(f"/api/v1/contracts/{contract_id}/health", query).json()


def exported(client, query=""):
    return list(csv.DictReader(io.StringIO(client.get(f"{BOARD}?format=csv{query}").content.decode("utf-8-sig"))))


def runs(*arguments, count, **options):
    return [one for _ in range(count) for one in priced(*arguments, **options)]


def story(chance):
    """The records of one run, and what they add to the board's row for their environment."""
    env, earlier = chance.choice(["production", "staging"]), chance.random() < 0.25
    kind = chance.choice(
        ["kept", "kept", "broken", "remedied", "relapsed", "escalated", "unrecorded", "drifting", "unsampled"]
    )
    amount = {"kept": 12, "drifting": 12, "unrecorded": None, "unsampled": 12}.get(kind, -1)
    worker = "bystander" if kind == "unsampled" else "pricing"
    items = priced(amount, env=env, worker=worker, hours_ago=chance.uniform(1, 23) + 24 * earlier)
    planner, turn = items[1], items[-1]
    adds = Counter(turns=kind not in ("unrecorded", "unsampled"), violated_turns=amount == -1)
    adds.update(obligation_fail=int(amount == -1), unchecked_turns=int(kind == "unrecorded"))
    if kind in ("remedied", "escalated"):
        overhead = chance.randrange(1, 9)
        items.append(
            report(turn, remedy_path="retry" if kind == "remedied" else "escalate", latency_overhead_ms=overhead)
        )
        adds.update(overhead=overhead, reports=1)
    if kind == "remedied":
        items.append(
            agent("pricing", planner, at=2000, task="Quote order 7", output={"amount": 12}, resource=turn.resource)
        )
        adds.update(turns=1, remedies=1, remedies_worked=1)
    if kind == "relapsed":
        items.append(
            agent("pricing", planner, at=2000, task="Quote order 7", output={"amount": -2}, resource=turn.resource)
        )
        adds.update(turns=1, violated_turns=1, obligation_fail=1, remedies=1)
    if kind == "drifting":
        items.append(report(turn, kind="drift_detected"))
        adds.update(drift_detected=1)
    if kind == "unsampled":
        items.append(report(planner, kind="evidence_missing"))
        adds.update(evidence_missing=1, violations_without_turn=1)
    if earlier:
        adds = Counter(previous_turns=adds["turns"], previous_violated_turns=adds["violated_turns"])
    return items, env, adds


@pytest.mark.parametrize("seed", [1, 2])
def test_every_figure_equals_a_direct_count_after_duplicated_and_shuffled_delivery(project, register, member, seed):
    register()
    chance, deliveries, expected = random.Random(seed), [], {"production": Counter(), "staging": Counter()}
    for items, env, adds in (story(chance) for _ in range(160)):
        deliveries += items * 2
        expected[env].update(adds)
    chance.shuffle(deliveries)
    for batch in range(5):
        store(project, *deliveries[batch::5])

    rows = {row["environment"]: row for row in exported(member())}
    assert rows.keys() == expected.keys()
    for env, counted in expected.items():
        row, overhead = rows[env], counted.pop("overhead") / counted.pop("reports")
        assert len(+counted) == 11
        assert {name: int(row[name]) for name in counted} == counted
        violated_share = counted["violated_turns"] / counted["turns"]
        assert float(row["compliance"]) == pytest.approx(1 - violated_share)
        assert float(row["budget_left"]) == pytest.approx(1 - violated_share / 0.1)
        assert float(row["mean_overhead_ms"]) == pytest.approx(overhead)


def test_each_figure_leads_to_as_many_turns_or_violations_as_it_counts(project, register, member):
    register()
    store(project, *runs(count=31), *runs(-1, count=4), *runs(None, count=2), *runs(-1, count=1, env="staging"))
    client = member()
    row = next(row for row in client.get(BOARD).context["rows"] if row.health.environment == "")
    lists = [row.turns_url(), row.violated_url(), row.unchecked_url(), f"{row.violations_url}&type=obligation_fail"]
    page = html.unescape(client.get(BOARD).text)
    assert all(f'href="{url}"' in page for url in lists)
    assert [client.get(url).context["page"].paginator.count for url in lists] == [35, 4, 2, 4]
    run_url = re.search(r'href="(/p/shop/runs/\w{32})', client.get(lists[1]).text)[1]
    assert client.get(run_url).context["analysis"].violations


def test_a_failed_precondition_spends_the_producers_budget(project, register, api):
    register()
    needs = {"schema": {"type": "object", "properties": {"amount": {"maximum": 100}}}}
    register(id="pay", worker="payer", precondition=needs)
    items = priced(7300)
    store(project, *items, agent("payer", items[1], at=2000, task={"amount": 7300}, output={"error": "too much"}))
    producer, consumer = figures(api), figures(api, "pay")
    assert (producer["turns"], producer["violated_turns"], producer["preconditions_charged"]) == (1, 1, 1)
    assert (consumer["violated_turns"], consumer["violations"]["precondition_fail"]) == (0, 1)


def test_the_downstream_list_holds_what_each_of_a_contracts_workers_caused(project, register, member):
    register()
    register(id="pay", worker="payer", precondition={"schema": {"properties": {"amount": {"maximum": 100}}}})
    for worker in ("pricing", "stock"):
        items = priced(7300, worker=worker)
        payer = agent("payer", items[1], at=2000, task={"amount": 7300}, output={"error": "too much"})
        store(project, *items, payer, report(items[-1], worker=worker))
    client = member()
    row = next(row for row in client.get(BOARD).context["rows"] if row.health.contract_id == "quote")
    assert row.health.caused == client.get(row.caused_url()).context["page"].paginator.count == 2


def test_a_contract_that_only_a_proxy_knows_leads_to_the_turns_of_all_its_workers(project, member):
    for worker in ("pricing", "stock"):
        items = priced(worker=worker)
        store(project, *items, report(items[-1], worker=worker))
    client = member()
    (row,) = client.get(BOARD).context["rows"]
    assert row.health.ratio.turns == client.get(row.turns_url()).context["page"].paginator.count == 2
    assert client.get(f"{BOARD}/contract?contract=quote").context["performance"].turns == 2


def test_a_late_span_takes_a_violation_off_the_board(project, register, api):
    register(evidence=[{"tool": "look_up"}])
    *others, call, turn = priced()
    store(project, *others, turn)
    assert figures(api)["violated_turns"] == 1
    store(project, call)
    assert (figures(api)["turns"], figures(api)["violated_turns"]) == (1, 0)


def test_a_contract_that_only_a_proxy_knows_has_a_ceiling_and_a_page(project, api, member):
    items = priced()
    store(project, *runs(count=39), *items, report(items[-1], "edge/quote <b>"))
    found = figures(api, "edge/quote <b>")
    assert (found["registered"], found["state"], found["budget_left"]) == (False, "violations_reported", None)
    assert (found["compliance"], found["compliance_is_ceiling"]) == (0.975, True)
    client = member()
    assert "edge/quote &lt;b&gt;" in client.get(client.get(BOARD).context["rows"][0].url).text
    page = client.get("/p/shop/health/contract", {"contract": "edge/quote <b>"}).text
    assert "≤ 97.5%" in page


def test_the_drift_of_a_worker_with_no_contract_adds_no_row(project, member):
    items = priced()
    store(project, *items, *(report(items[-1], name, kind="drift_detected") for name in (NO_CONTRACT_DRIFT, "edge")))
    assert [row["contract_id"] for row in exported(member())] == ["edge"]


def test_trailing_windows_count_each_environment_apart(project, register):
    register()
    store(project, *priced(-1, hours_ago=0.05), *priced(hours_ago=2), *priced(hours_ago=30), *priced(env="staging"))
    short, long = timedelta(minutes=5), timedelta(hours=6)
    assert trailing_ratios(project.id, [long, short], timezone.now()) == {
        ("quote", ""): {short: Ratio(1, 1), long: Ratio(2, 1)},
        ("quote", "staging"): {short: Ratio(0, 0), long: Ratio(1, 0)},
    }


def test_the_board_filters_and_groups_by_owner_and_workflow(project, register, member):
    register()
    register(id="stock", worker="stock", owner="=depot")
    register(id="unused", worker="nobody")
    store(project, *runs(-1, count=3), *priced(name="exchange"), *priced(worker="Stock"))
    client = member(Role.VIEWER)

    def listed(query):
        return [(row["contract_id"], row["workflow"], row["turns"]) for row in exported(client, query)]

    assert listed("") == [("quote", "", "4"), ("stock", "", "1"), ("unused", "", "0")]
    assert listed("&workflow=exchange") == [("quote", "exchange", "1")]
    assert (listed("&worker=PRICING")[0], listed("&worker=absent")) == (("quote", "", "4"), [])
    assert listed("&group=workflow")[:2] == [("quote", "refund", "3"), ("quote", "exchange", "1")]
    assert [row["owner"] for row in exported(client, "&owner=%3Ddepot")] == ["'=depot"]
    page = client.get(BOARD, {"group": "owner"})
    assert [name for name, _ in page.context["groups"]] == ["payments", "=depot"]
    assert "1 of 3 contracts needs attention." in page.text


def test_the_api_lists_the_board_and_refuses_what_it_cannot_answer(project, register, api, make_project):
    register()
    store(project, *priced(env="production"), *priced(-1, env="staging"))
    store(make_project("other"), *priced(-1))
    assert [row["environment"] for row in api.get("/api/v1/health").json()["results"]] == ["staging", "production"]
    assert [figures(api, **query)["turns"] for query in ({}, {"env": "staging"}, {"until": "2021-01-01T00:00Z"})] == [
        2,
        1,
        0,
    ]
    assert api.get("/api/v1/contracts/unknown/health").status_code == 404
    assert api.get("/api/v1/contracts/quote/health", {"since": "2199-01-01T00:00Z"}).status_code == 400


def test_the_board_says_what_to_do_next_at_each_stage(project, member):
    client = member()
    assert "Send your first trace" in client.get(BOARD).text
    store(project, *priced(hours_ago=100))
    page = client.get(client.get(BOARD).context["newest_url"]).text
    assert "/draft?" in page
    assert "worker=pricing" in page


def test_the_weekly_report_covers_seven_whole_days(project, register, member):
    register()
    store(project, *priced(hours_ago=24), *priced(-1, hours_ago=24 * 8))
    client = member()
    this_week = client.get("/p/shop/health/weekly").context
    week_before = client.get("/p/shop/health/weekly", {"until": this_week["earlier"]}).context
    assert (this_week["rows"][0].health.ratio, this_week["rows"][0].health.previous) == (Ratio(1, 0), Ratio(1, 1))
    assert week_before["rows"][0].health.ratio == Ratio(1, 1)
    assert "must be a date" in client.get("/p/shop/health/weekly", {"until": "last friday"}).text


def test_a_higher_app_marks_a_worker_in_its_environment_with_one_call(project, register, member, monkeypatch):
    register()
    store(project, *priced(env="production"), *priced(env="staging"))
    calls = []
    monkeypatch.setattr(badges, "badge_sources", lambda: [source])

    def source(request, during):
        calls.append(request.project)
        return [badges.Badge("pricing", "2 flaky tests", environment="staging")]

    client = member()
    assert client.get(BOARD).text.count("2 flaky tests") == 1
    assert calls == [project]
    assert "2 flaky tests" in client.get("/p/shop/coverage").text


def test_a_row_of_all_environments_shows_each_kind_of_badge_once(project, member, monkeypatch):
    store(project, *priced(env="production"), *priced(env="staging"))
    marks = [
        *(badges.Badge("pricing", "Wobbly", environment=name) for name in ("production", "staging")),
        badges.Badge("pricing", "1 alarm", icon="alerts", environment="staging"),
        badges.Badge("pricing", "3 alarms", icon="alerts", is_total=True),
    ]
    monkeypatch.setattr(badges, "badge_sources", lambda: [lambda request, during: marks])

    def shown(**query):
        page = member().get("/p/shop/workers/one", {"worker": "pricing", **query})
        return [badge.label for badge in page.context["badges"]]

    assert (shown(), shown(env="staging")) == (["Wobbly", "3 alarms"], ["Wobbly", "1 alarm"])


def test_a_quiet_environment_follows_the_busiest_however_bad_it_is(project, register, member):
    register()
    store(project, *(span for env in ["staging"] * 3 for span in priced(-1, env=env)), *runs(count=4))
    assert [row["environment"] for row in exported(member(), "")] == ["", "staging"]


def test_a_large_board_is_paged_and_its_summary_counts_every_contract(project, api, member):
    contracts = [{"id": f"c{number:03}", "version": 1, "worker": f"w{number}"} for number in range(60)]
    assert api.post("/api/v1/contracts", contracts, "application/json").status_code < 300
    first, second = (member().get(BOARD, {"page": page}).context for page in (1, 2))
    assert [len(page["rows"]) for page in (first, second)] == [50, 10]
    assert sum(total for _, total in second["tally"]) == 60


def test_a_long_report_comes_in_parts_that_say_so_and_together_hold_every_contract(project, api, member):
    contracts = [QUOTE | {"id": f"c{number:03}", "objective": 1} for number in range(130)]
    assert api.post("/api/v1/contracts", contracts, "application/json").status_code < 300
    store(project, *priced(-1))
    client = member()
    parts = [client.get(f"{BOARD}/weekly", {"page": page}) for page in (1, 2)]
    assert sorted(row.health.contract_id for part in parts for row in part.context["rows"]) == [
        contract["id"] for contract in contracts
    ]
    for number, part in enumerate(parts, 1):
        assert f"This is part {number} of 2." in part.text
        assert "130 of 130 contracts need attention." in part.text
        assert "The table has 110 more." in part.text
