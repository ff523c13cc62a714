import re
import uuid

import pytest
from playwright.sync_api import expect

from ingest.otlp import PROTOBUF, encode_traces
from ingest.records import VIOLATION_EVENT
from tests.support.refunds import refund
from tests.support.spans import event, span, span_event

HOSTILE = """</script><img src=x onerror="window.pwned=1"><a href="javascript:1">{{ 7|add:7 }}</a>"""


def send(server, run):
    server.send(run)
    return f"/p/default/runs/{run.spans[0].trace_id}"


@pytest.fixture(scope="module")
def bad_run(server):
    run = refund(842.5, order="R-5150")
    send(server, run)
    return run


@pytest.fixture
def run_page(page, bad_run):
    page.goto(f"/p/default/runs/{bad_run.spans[0].trace_id}")
    return page


def test_a_pasted_traceparent_leads_to_the_chain_and_its_span(page, bad_run):
    call = bad_run.spans[3]
    page.goto("/p/default/settings")
    page.keyboard.press("/")
    page.keyboard.insert_text(f"traceparent: 00-{call.trace_id}-{call.span_id}-01")
    page.keyboard.press("Enter")
    expect(page.locator(".conclusion")).to_contain_text("pricing")
    expect(page.locator("#result-text mark")).to_have_text("842.5 EUR")
    expect(page.locator("#span-detail h3")).to_have_text("execute_tool get_order")


def test_evidence_opens_its_span_at_an_address_of_its_own(run_page, bad_run):
    run_page.locator(".evidence a", has_text="84.25").first.click()
    expect(run_page.locator("#span-detail h3")).to_have_text("execute_tool get_order")
    expect(run_page).to_have_url(re.compile(f"span={bad_run.spans[3].span_id}"))
    run_page.reload()
    expect(run_page.locator("#span-detail .message.tool")).to_contain_text("84.25")


def test_the_waterfall_works_by_keyboard_and_can_be_searched(run_page):
    rows = run_page.get_by_role("treeitem")
    run_page.get_by_role("tree").focus()
    run_page.keyboard.press("ArrowLeft")  # From the step at fault to its turn.
    run_page.keyboard.press("ArrowLeft")
    expect(rows).to_have_count(4)
    run_page.keyboard.press("ArrowUp")
    expect(run_page.locator("#span-detail .message-call")).to_contain_text("pricing")
    run_page.get_by_label("Search inside this run").fill("84.25")
    expect(rows).to_contain_text(["refunds", "pricing", "get_order"])
    expect(rows).to_have_count(3)


def test_a_selected_value_shows_its_trail_and_can_be_marked_wrong(page, server):
    page.goto(send(server, refund(842.5)))
    page.locator("#result-text mark").select_text()
    expect(page.locator("#trail")).to_contain_text("84.25")
    page.get_by_role("button", name="is wrong").click()
    expect(page.get_by_role("button", name="Bad", exact=True)).to_have_attribute("aria-pressed", "true")
    page.get_by_role("button", name="Confirm").click()
    expect(page.locator("aside .badge", has_text="Confirmed")).to_be_visible()


def test_a_run_of_ten_thousand_spans_draws_only_the_rows_in_view(page, server):
    run = refund()
    run.spans += [span(f"step {index}", run.spans[0], at=1600 + index / 10, ms=1) for index in range(10_000)]
    page.goto(send(server, run))
    page.get_by_role("tree").press("End")
    expect(page.locator("#span-detail h3")).to_have_text("step 9999")
    expect(page.get_by_role("treeitem", selected=True)).to_contain_text("step 9999")
    assert page.get_by_role("treeitem").count() < 100


def test_hostile_trace_text_stays_text(page, server):
    good, run = (refund(amount, worker=HOSTILE, note=HOSTILE) for amount in (84.25, 842.5))
    turn = run.spans[2]
    turn.attributes[HOSTILE] = "x" * 400 + HOSTILE
    turn.events = [span_event(HOSTILE, {HOSTILE: HOSTILE})]
    report = {"contract_id": HOSTILE, "worker_id": HOSTILE, "violation_type": "obligation_fail", "message": HOSTILE}
    run.events = [event(VIOLATION_EVENT, turn, report)]
    url = send(server, run)
    send(server, good)
    server.settle()

    def assert_inert():
        expect(page.locator("main")).to_contain_text(HOSTILE)
        assert page.locator("main img, main a[href^=javascript]").count() == 0
        assert page.evaluate("window.pwned") is None

    page.goto(f"{url}?span={turn.span_id}")
    page.locator("summary", has_text="Attributes").click()
    page.get_by_role("button", name="more characters").click()
    expect(page.locator("#span-detail")).to_contain_text("x" * 400 + HOSTILE)
    assert_inert()
    for other in (f"{url}/compare?with={good.spans[0].trace_id}", "/p/default/runs?q=pwned"):
        page.goto(other)
        assert_inert()


def test_a_drag_across_the_chart_narrows_the_range_and_keeps_the_filters(page, server, bad_run):
    server.settle()
    page.goto("/p/default/runs?range=1h&q=R-5150")
    expect(page.locator(".row-link")).to_have_count(1)
    box = page.locator(".nsewdrag").first.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] - 1, box["y"] + 20, steps=4)
    page.mouse.up()
    expect(page).to_have_url(re.compile(r"q=R-5150&from=.+&to="))
    expect(page.locator(".row-link")).to_have_count(1)


def test_charts_follow_the_theme_and_print_in_light_colours(page, server, bad_run):
    server.settle()
    page.emulate_media(color_scheme="dark")
    page.goto("/p/default/runs?q=R-5150")
    tick = page.locator(".ytick text").first
    expect(tick).to_have_css("fill", "rgb(146, 149, 163)")
    page.emulate_media(media="print")
    expect(tick).to_have_css("fill", "rgb(101, 104, 119)")


def test_an_empty_project_changes_by_itself_when_a_run_arrives(page, server):
    name = f"fresh-{uuid.uuid4().hex[:6]}"
    page.goto("/projects/new")
    page.get_by_label("Name").fill(name)
    page.get_by_label("Name").press("Enter")
    page.wait_for_url(re.compile(f"/p/{name}"))
    page.goto(f"/p/{name}/settings/keys")
    page.get_by_label("Name").fill("exporter")
    page.get_by_label("Name").press("Enter")
    key = re.search(r"Bearer%20(\S+)", page.locator("pre", has_text="Bearer%20").inner_text())[1]
    page.goto(f"/p/{name}/runs")
    expect(page.locator("main")).to_contain_text(f"OTEL_EXPORTER_OTLP_ENDPOINT={server.url}")
    headers = {"Content-Type": PROTOBUF, "Authorization": f"Bearer {key}"}
    server.api.post("/v1/traces", content=encode_traces(refund().spans), headers=headers).raise_for_status()
    expect(page.locator(".row-link")).to_contain_text("The refund for R-7731")


def test_pages_fit_a_phone_and_the_theme_is_remembered(run_page):
    run_page.set_viewport_size({"width": 375, "height": 700})
    assert run_page.evaluate("document.documentElement.scrollWidth") == 375
    run_page.get_by_role("button", name="Menu").click()
    run_page.get_by_role("button", name="Switch between light and dark").click()
    run_page.get_by_role("navigation", name="Main").get_by_role("link", name="Runs").click()
    expect(run_page.get_by_role("heading", level=1)).to_have_text("Runs")
    expect(run_page.locator("html")).to_have_css("color-scheme", "dark")
    assert run_page.evaluate("document.documentElement.scrollWidth") == 375
