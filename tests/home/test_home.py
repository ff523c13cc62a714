import time
from datetime import timedelta

import pytest
from django.utils import timezone

from attribution.drift.models import Series
from attribution.explore.measures import MEASURES, Figures
from attribution.home.comparison import Movement, movement
from attribution.incidents import actions
from attribution.incidents.from_runs import follow
from tests.support.faults import healthy
from tests.support.refunds import refund
from tests.support.spans import agent, llm, tool
from tests.support.storing import store
from tests.support.traffic import QUOTE

HOUR_NS = 3600 * 10**9


def runs(count, hours_ago, failing=0, model="homegrown"):
    for index in range(count):
        root = agent("desk", task="Hello", output="Sorry, that failed.", zero_ns=time.time_ns() - hours_ago * HOUR_NS)
        yield from (root, llm(root, output="Sorry, that failed.", tokens=(10, 5), model=model))
        if index < failing:
            yield tool("fetch", root, error="timeout")


def tiles(page):
    return {tile.title: tile for tile in page.context["tiles"]}


def test_the_first_trace_turns_the_instructions_into_figures(project, member):
    client = member()
    assert "Send your first trace" in client.get("/p/shop/").text
    store(project, *runs(1, 1))
    page = client.get("/p/shop/")
    assert (page.context["tone"], page.context["headline"]) == ("neutral", "No fault was found in 1 run.")
    shown = {title: (tile.value, tile.note) for title, tile in tiles(page).items()}
    assert shown["Bad feedback"] == ("–", "no feedback yet")
    assert shown["Cost"] == ("–", "no run has a price")


def test_a_proven_fault_is_told_before_its_incident_opens_and_after_it_is_resolved(project, member):
    client = member()
    store(project, *refund(8425.0).spans)
    assert client.get("/p/shop/").context["headline"] == "1 run has a proven fault."
    follow(timezone.now())
    assert client.get("/p/shop/").context["headline"] == "1 incident is unresolved."
    actions.resolve(project.incidents.get(), "ada", timezone.now(), "")
    assert client.get("/p/shop/").context["headline"] == "1 run has a proven fault. 1 incident was resolved."


def test_a_rise_is_told_with_what_changed_and_leads_to_its_runs(project, member):
    store(project, *runs(20, 30), *runs(20, 2, failing=12, model="homegrown-2"))
    client = member()
    page = client.get("/p/shop/")
    errors = tiles(page)["Errors"]
    assert "Up on the period before: errors." in page.context["headline"]
    assert (errors.value, errors.movement) == ("60%", Movement("↑ from 0%", "bad"))
    assert client.get(errors.url).context["volume"].runs == 12
    assert tiles(page)["Runs"].movement.text == "was 20 (partial)"
    assert "homegrown-2" in client.get("/p/shop/home/changes").text
    assert "homegrown" not in client.get("/p/shop/home/changes", {"range": "1h"}).text


@pytest.mark.parametrize("first", ["old", "new"])
def test_a_canary_that_took_all_turns_is_a_change_and_not_a_rollback(project, member, first):
    both = [span for hours in (40, 30, 10) for model in ("old", "new") for span in runs(5, hours, model=model)]
    store(project, *runs(1, 41, model=first), *both, *runs(30, 2, model="new"))
    [change] = member().get("/p/shop/home/changes").context["changes"]
    assert (change.title, (timezone.now() - change.at) // timedelta(hours=1)) == ("Model switched fully to new", 10)


def test_older_traffic_is_one_click_away(project, member):
    store(project, *runs(2, 100))
    client = member()
    assert tiles(client.get(client.get("/p/shop/").context["newest_url"]))["Runs"].value == "2"


def test_the_summary_of_contracts_joins_once_there_is_one(project, member, api):
    store(project, *runs(1, 1))
    client = member()
    assert "home/contracts" not in client.get("/p/shop/").text
    api.post("/api/v1/contracts", QUOTE, "application/json")
    assert "home/contracts" in client.get("/p/shop/").text
    assert "not enough to judge" in client.get("/p/shop/home/contracts").text


def test_links_to_the_board_at_the_projects_address_still_open_it(member):
    assert member().get("/p/shop/?owner=ops&range=7d").url == "/p/shop/health?owner=ops&range=7d"


def test_the_projects_address_needs_no_slash_at_its_end(member):
    assert member().get("/p/shop?range=7d").url == "/p/shop/?range=7d"


@pytest.mark.parametrize(
    ("name", "now", "before", "expected"),
    [
        ("fault_rate", Figures(10, 2), Figures(10, 1), Movement("was 10%")),
        ("fault_rate", Figures(1000, 10), Figures(1000, 100), Movement("↓ from 10%", "good")),
        ("bad_rate", Figures(10, judged=2, bad=1), Figures(10), Movement("unknown before")),
        ("cost", Figures(9, cost=3), Figures(9, cost=2), Movement("↑ 50% from $2.00")),
        ("cost", Figures(9, cost=1, cost_complete=False), Figures(9, cost=2), Movement("was $2.00")),
    ],
)
def test_only_what_is_known_to_have_moved_gets_an_arrow(name, now, before, expected):
    assert movement(MEASURES[name], now, before, whole_before=True) == expected


def test_a_new_environment_is_not_compared_with_a_period_that_it_only_partly_ran_in(project, member):
    store(project, *healthy(1, environment="production", age=100 * 3600))
    store(project, *healthy(1, environment="staging", age=25 * 3600), *healthy(3, environment="staging"))
    client = member()
    assert tiles(client.get("/p/shop/", {"env": "staging"}))["Runs"].movement.text == "was 1 (partial)"
    assert tiles(client.get("/p/shop/"))["Runs"].movement.text == "↑ 200% from 1"


def test_an_agent_is_drifting_although_a_later_drift_of_it_has_ended(project, member):
    now = timezone.now()
    for field, hours_ago, ended_at in (("score", 5, None), ("$latency", 2, now)):
        series = Series.objects.create(project=project, worker="desk", field=field)
        series.drifts.create(changed_at=now - timedelta(hours=hours_ago), detected_at=now, live=True, ended_at=ended_at)
    [change] = member().get("/p/shop/home/changes").context["changes"]
    assert (change.title, change.tone) == ("desk is drifting", "warn")
