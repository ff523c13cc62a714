import re

from playwright.sync_api import expect

from tests.support.spans import records
from tests.support.traffic import QUOTE, priced


def test_a_manager_goes_from_the_board_to_the_run_behind_a_figure(server, page):
    server.post("/api/v1/contracts", QUOTE | {"id": "tariff-quote", "worker": "tariffs", "owner": "customs-team"})
    amounts = [-1] * 10 + [12] * 30
    server.send(records(*(span for amount in amounts for span in priced(amount, worker="tariffs"))))
    server.settle()

    page.goto("/p/default/health")
    page.get_by_label("Owner").select_option("customs-team")
    summary = page.get_by_role("region", name="Summary")
    expect(summary).to_contain_text("The one contract needs attention.")
    expect(summary).to_contain_text("Broken in 10 of 40 turns, where its objective allows 4.")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    assert "tariff-quote" in download.value.path().read_text()

    summary.get_by_role("link", name="tariff-quote").click()
    expect(page.get_by_role("img", name="Compliance over time").locator(".point").first).to_be_visible()
    page.get_by_role("link", name=re.compile("Compliance 75%")).click()
    expect(page.locator("tbody tr")).to_have_count(10)
    page.locator("tbody .row-link").first.click()
    expect(page).to_have_url(re.compile(r"/runs/\w{32}"))
    expect(page.get_by_role("main")).to_contain_text("tariff-quote")
