import re

import pytest
from playwright.sync_api import expect

from tests.support.customers import exchange, repair_chat
from tests.support.spans import records

TABLE = "| Part | Price |\n|---|--:|\n| Chain | 38.50 |\n\n![a chart](http://127.0.0.1/chart.png)"


def send(server, *runs):
    server.send(records(*(span for run in runs for span in run)))
    server.settle()


@pytest.fixture(scope="module")
def chat(server):
    runs = repair_chat("c-1", "842.5", user="cust-77")
    send(server, *runs)
    server.post("/api/v1/outcomes", {"conversation_id": "c-1", "verdict": "bad"})
    server.settle()
    return runs


def test_three_clicks_lead_from_a_customers_id_to_the_faulty_step(page, chat):
    page.goto("/p/default/runs")
    page.locator("#finder").click()
    page.keyboard.insert_text("cust-77")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Hello, this is about c-1.").click()
    expect(page.locator(".line.marked")).to_contain_text("The amount is 842.5 EUR.")
    page.get_by_role("link", name="Open this step").click()
    expect(page).to_have_url(re.compile(f"/runs/{chat[1][0].trace_id}.*span={chat[1][-1].span_id}"))
    expect(page.locator("#span-detail .message.assistant")).to_contain_text("842.5 EUR")


def test_a_chat_opens_calls_by_keyboard_and_traces_a_value(page, chat):
    page.goto("/p/default/conversations/c-1#top")
    for key in ("j", "j", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".line-body .json").last).to_contain_text("amount 84.25")
    page.locator("[data-trail] .formatted mark").click()
    page.locator(".trail").get_by_role("link", name="get_quote returned").click()
    expect(page.locator("#span-detail h3")).to_have_text("execute_tool get_quote")
    page.wait_for_load_state()
    page.keyboard.press("]")
    expect(page.locator("#result-text")).to_have_text("You are welcome.")


def test_a_value_in_a_table_can_be_traced_and_the_raw_switch_is_remembered(page, server):
    run = exchange("c-2", 0, "What does a chain cost?", TABLE, ("part_price", {}, {"price": 38.5}))
    send(server, run)
    page.goto(f"/p/default/runs/{run[0].trace_id}")
    page.locator("#result-text td .value", has_text="38.50").click()
    expect(page.locator("#trail")).to_contain_text("part_price")
    expect(page.locator("#result-text img")).to_have_count(0)
    page.get_by_role("button", name="Close the trail").click()
    expect(page.locator("#trail")).to_be_empty()
    page.get_by_role("button", name="Raw").click()
    page.goto("/p/default/conversations/c-2")
    expect(page.get_by_text("|---|--:|")).to_be_visible()
    expect(page.get_by_role("table")).to_be_hidden()


def test_the_queue_is_worked_through_by_keyboard(page, server):
    for hours, (name, quoted) in enumerate([("q-1", "842.5"), ("q-2", "84.25"), ("q-3", "84.25")], 1):
        send(server, *repair_chat(name, quoted, env="queue", hours_ago=hours))

    def press(*keys):
        with page.expect_navigation():
            for key in keys:
                page.keyboard.press(key)

    page.goto("/p/default/review?env=queue")
    press("r")
    press("1")
    press("g")
    press("n", "x", "Enter", "Escape", "j", "j", "x")
    expect(page).to_have_url(re.compile(r"/review\?env=queue$"))
    confirmed, good, chosen = (server.get(f"/api/v1/conversations/q-{number}")["runs"] for number in (1, 2, 3))
    assert confirmed[1]["review"]["agreed"]
    assert good[2]["outcome"]["verdict"] == "good"
    assert (chosen[2]["review"]["note"], chosen[2]["suspects"][0]["trace_id"]) == ("x", chosen[1]["run_id"])
