import html
import re

import pytest

from attribution.contracts.registry import register
from attribution.lineage.queries import versions
from attribution.runs.queries.row_filter import RowFilter
from attribution.web.timerange import TimeRange
from tests.support.contracts import contracts_from
from tests.support.faults import outcome
from tests.support.histories import start_times, turn
from tests.support.spans import agent
from tests.support.storing import store

COMPARE = "lineage/compare?worker=quoter&dimension=model_version"


def on_models(models, days=6, **options):
    """A turn for each letter, which names its model."""
    times = start_times(len(models), days, **options)
    return [turn("quoter", at, {}, model_version=name) for at, name in zip(times, models, strict=True)]


def compared(page):
    return page.context["first"].version, page.context["second"].version


def test_a_comparison_keeps_the_versions_that_were_asked_for_or_says_why_not(project, member):
    store(project, *on_models("aaabbbccc"))
    client = member()
    for query, pair, problem in [
        ("&a=c", ("c", "b"), ""),
        ("&a=a&b=gone", ("a", "c"), "gone is not among"),
        ("&a=b&b=b", ("c", "b"), "cannot be compared with itself"),
        ("&dimension=schema_version", ("b", "c"), "no two schema versions"),
    ]:
        page = client.get(f"/p/shop/{COMPARE}{query}")
        assert compared(page) == pair
        assert [problem in said for said in page.context["problems"]] == [True] * bool(problem)


def test_a_version_that_ran_between_two_spells_of_another_never_ran_beside_it(project, member):
    store(project, *on_models("aaabbbaaa"))
    page = member().get(f"/p/shop/{COMPARE}&together=true")
    assert "never ran at the same time" in page.text
    assert page.context["turns"] == (6, 3)


def test_a_run_with_many_turns_has_one_outcome(project, api):
    for start_ns, (model, verdict) in zip(start_times(2, 1), [("a", "good"), ("b", "bad")], strict=True):
        planner = agent("planner", zero_ns=start_ns, output="done", ms=30_000)
        turns = [turn("quoter", 0, {}, planner, at=1000 * step, model_version=model) for step in range(20)]
        store(project, planner, *turns, outcome(planner, verdict))
    rows = api.get(f"/api/v1/{COMPARE}&a=a&b=b").json()["differences"]
    [bad] = [row for row in rows if row["measure"].startswith("bad outcomes")]
    assert (bad["first"]["value"], bad["second"]["value"], bad["verdict"]) == (0, 1, "unclear")


def test_a_short_range_does_not_retire_a_version_that_runs_once_a_week(project, member):
    weekly = on_models("www", days=21, ago=2 * 86400)
    store(project, *on_models("a" * 120, days=3), *weekly, *on_models("w" * 20, days=0.01, ago=2 * 86400))
    client = member()
    for preset in ("30d", "7d"):
        assert client.get("/p/shop/lineage", {"range": preset}).context["retirable"] == []


def test_a_second_roll_out_is_the_latest_change(project, member):
    turns = on_models("a" * 30 + "b" * 30 + "a" * 30 + "b" * 30, days=12)
    store(project, *turns)
    client = member()
    change = client.get("/p/shop/lineage/worker?worker=quoter").context["timeline"].latest_change
    assert (change.lane.version, change.at.timestamp()) == ("b", pytest.approx(turns[90].start_ns / 1e9, abs=1))


def test_a_mismatch_is_found_behind_busier_flows_on_every_page(project, api, member, monkeypatch):
    monkeypatch.setattr(versions, "MAX_FLOWS", 1)
    contract = {"id": "book", "version": 1, "worker": "booker", "precondition": {"accepts_schema_versions": ["1"]}}
    register(project, contracts_from(contract), backfill=True)
    planner = agent("planner", zero_ns=start_times(1, 1)[0], output="done")
    fed = [turn("quoter", 0, {}, planner, at=10, schema_version="2"), turn("booker", 0, {}, planner, at=600)]
    store(project, planner, *fed, *on_models("aaa"))
    again = agent("planner", zero_ns=start_times(1, 2)[0], output="done")
    remodelled = turn("quoter", 0, {}, again, at=10, schema_version="2", model_version="new")
    store(project, again, remodelled, turn("booker", 0, {}, again, at=600, model_version="new"))
    assert [found["turns"] for found in api.get("/api/v1/lineage/mismatches").json()["results"]] == [2]
    client = member()
    for path in ("lineage", "lineage/worker?worker=quoter"):
        assert "emits schema 2" in client.get(f"/p/shop/{path}").text


def test_a_measure_that_no_turn_gives_is_not_said_to_be_unchanged(project, api):
    store(project, *on_models("a" * 30))
    asked = {"worker": "quoter", "since": "2020-01-01T00:00:00Z"}
    for query in ({"worker": "nobody"}, {"env": "staging"}, {"measure": "prize"}, {"measure": "$violation_rate"}):
        assert "too few turns" in api.get("/api/v1/lineage/explain", asked | query).json()["explanation"], query
    assert "no clear shift" in api.get("/api/v1/lineage/explain", asked | {"measure": "$latency"}).json()["explanation"]
    for measure in ("$traffic", "$latancy"):
        assert api.get("/api/v1/lineage/explain", asked | {"measure": measure}).status_code == 400


def test_an_old_runs_suspect_change_leads_to_its_own_time_and_environment(project, member):
    contract = {"id": "q", "version": 1, "worker": "quoter", "obligation": {"schema": {"required": ["price"]}}}
    register(project, contracts_from(contract), backfill=True)
    turns = [
        turn("quoter", at, {"price": 1} if index < 40 else {"cost": 1}, model_version="ab"[index >= 40])
        for index, at in enumerate(start_times(60, 1, ago=40 * 86400))
    ]
    for span in turns:
        span.resource = {"deployment.environment.name": "staging"}
    store(project, *turns, *on_models("aaabbb"))
    client = member()
    panel = client.get(f"/p/shop/runs/{turns[-1].trace_id}/change").text
    addresses = [html.unescape(url) for url in re.findall(r'href="(/p/shop/lineage[^"]*)"', panel)]
    assert ["env=staging" in url for url in addresses] == [True] * 3
    assert client.get(addresses[-1]).context["turns"] == (40, 20)


def test_a_lane_and_the_graph_count_only_judged_turns_as_a_comparison_does(project, member):
    contract = {"id": "q", "version": 1, "worker": "quoter", "obligation": {"schema": {"required": ["price"]}}}
    register(project, contracts_from(contract), backfill=True)
    for start_ns, output in zip(start_times(8, 1), [{"price": 1}, {"cost": 1}, *[None] * 6], strict=True):
        planner = agent("planner", zero_ns=start_ns, output="done")
        store(project, planner, turn("quoter", 0, output, planner, at=10, model_version="a"))
    page = member().get("/p/shop/lineage/worker?worker=quoter")
    assert "8 turns · 50% violated" in page.text
    assert set(re.findall(r"[\d.]+% violated", page.text)) == {"50% violated"}


def test_turns_that_did_not_fit_are_left_out_by_whole_buckets_and_said_to_be(project, api, member, monkeypatch):
    store(project, *on_models("ab", days=0.0001, ago=5 * 86400), *on_models("c", days=0.0001, ago=86400))
    client = member()
    assert "left out" not in client.get("/p/shop/lineage").text
    monkeypatch.setattr(versions, "MAX_ROWS", 2)
    for path in ("lineage", "lineage/worker?worker=quoter"):
        assert "are left out" in client.get(f"/p/shop/{path}").text
    [lane] = api.get("/api/v1/lineage").json()["results"]
    assert (lane["version"], lane["cut_at"] is None) == ("c", False)


def test_lanes_that_are_not_drawn_are_counted(project, member):
    store(project, *on_models([f"m{number}" for number in range(35)]))
    assert "The latest 10 of 35 versions" in member().get("/p/shop/lineage/worker?worker=quoter").text


def test_busier_workers_do_not_crowd_a_worker_out_of_its_graph(project, monkeypatch):
    monkeypatch.setattr(versions, "MAX_FLOWS", 2)
    planner = agent("planner", zero_ns=start_times(1, 1)[0], output="done")
    store(project, planner, turn("rare", 0, {}, planner, at=10), turn("fed", 0, {}, planner, at=600), *on_models("aaa"))
    flows = versions.flows_around(RowFilter(project.id, TimeRange.last("30d")), "rare")
    assert [flow.worker for flow in flows] == ["rare", "fed"]
