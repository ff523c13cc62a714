"""The range and the filters, as a reader changes them."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.spans import records
from tests.support.traffic import priced


@pytest.fixture(scope="module", autouse=True)
def runs(server):
    server.send(records(*priced(name="refund"), *priced(name="refund", hours_ago=12), *priced(name="exchange")))
    server.settle()


def test_after_back_the_filters_agree_with_the_rows(page):
    page.goto("/p/default/runs")
    workflow, search = page.get_by_label("Workflow", exact=True), page.get_by_label("Search inputs and outputs")
    workflow.select_option("exchange")
    expect(page.locator("tbody tr")).to_have_count(1)
    search.fill("nowhere")
    search.press("Enter")
    expect(page.locator("tbody tr")).to_have_count(0)
    for chosen, rows in (("exchange", 1), ("", 3)):
        page.go_back()
        expect(page.locator("tbody tr")).to_have_count(rows)
        expect(workflow).to_have_value(chosen)
        expect(search).to_have_value("")


def test_a_dragged_range_shows_the_same_runs_in_another_zone(browser, server, admin):
    def open_in(zone, url):
        context = browser.new_context(base_url=server.url, timezone_id=zone, viewport={"width": 1440, "height": 900})
        context.add_cookies([{"name": "backtrail_session", "value": admin.session, "url": server.url}])
        tab = context.new_page()
        tab.goto("/p/default/workers")
        tab.goto(url)
        return tab

    new_york = open_in("America/New_York", "/p/default/runs")
    chart = new_york.get_by_role("img", name="Runs over time, by verdict")
    expect(chart.locator(".point").first).to_be_attached()
    area = chart.locator(".nsewdrag").bounding_box()
    new_york.mouse.move(area["x"] + 0.4 * area["width"], area["y"] + 20)
    new_york.mouse.down()
    new_york.mouse.move(area["x"] + 0.6 * area["width"], area["y"] + 20, steps=5)
    new_york.mouse.up()
    expect(new_york).to_have_url(re.compile(r"from=[^&]+Z&to=[^&]+Z"))
    for tab in (new_york, open_in("Europe/Berlin", new_york.url)):
        expect(tab.locator("tbody tr")).to_have_count(1)
        tab.context.close()


@pytest.mark.parametrize("query", ["workflow=refund", "q=order"])
def test_a_phone_keeps_its_chart_once_a_filter_is_chosen(page, query):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(f"/p/default/runs?{query}")
    expect(page.get_by_role("img", name="Runs over time, by verdict").locator(".main-svg").first).to_be_visible()
