from urllib.parse import urlsplit

from playwright.sync_api import expect

from tests.support.faults import report, turn
from tests.support.processes import wait_for
from tests.support.spans import records


def test_the_first_screen_of_a_phone_answers_everything(server, page):
    good = [turn("grader", age=age, model="g1") for age in range(300, 100, -4)]
    bad = [turn("grader", age=age, model="g2") for age in range(100, 20, -4)]
    server.send(records(*good, *bad, *(report(span, "grade-range", message="7.3 is above 1") for span in bad)))
    server.settle()
    [listed] = wait_for(lambda: server.get("/api/v1/incidents", worker="grader")["results"])
    wait_for(lambda: server.get(f"/api/v1/incidents/{listed['id']}")["suspect_change"])
    page.set_viewport_size({"width": 390, "height": 664})
    page.goto("/p/default/incidents")
    expect(page.get_by_role("row", name="grader breaks").get_by_text("nobody was told")).to_be_visible()
    page.goto(urlsplit(listed["url"]).path)
    for answer in (
        page.get_by_role("heading", name="grader breaks grade-range"),
        page.get_by_role("button", name="Acknowledge"),
        page.locator(".incident-figures", has_text="Owner"),
        page.get_by_text("model g1", exact=True),
        page.get_by_label("The chain in brief"),
    ):
        expect(answer).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    expect(page.locator(".contrast")).to_contain_text("grader's model version g2")

    page.get_by_role("link", name="Next").click()
    expect(page.locator("#runs")).to_contain_text("11–20 of 20")
    page.get_by_label("Name the version with the fix").click()
    page.get_by_label("To version").fill("g1")
    page.get_by_role("button", name="Mark as fixed").click()
    expect(page.locator("#timeline")).to_contain_text("Fixed in model version g1.")
