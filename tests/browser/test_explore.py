import re
import time

from playwright.sync_api import expect

from tests.support.spans import agent, llm, records


def billed(customer, dollars):
    root = agent("desk", task="Hi", output="Hello", attributes={"customer": customer}, zero_ns=time.time_ns() - 10**12)
    return root, llm(root, output="Hello", tokens=(9, 1), attributes={"gen_ai.usage.cost": dollars})


def test_cost_by_customer_is_two_clicks_and_leads_to_runs_that_keep_their_filter(server, page):
    server.send(records(*billed("acme", 2.0), *billed("acme", 3.0), *billed("globex", 1.0)))
    server.settle()

    page.goto("/p/default/")
    page.get_by_role("link", name=re.compile(r"Cost \$6.00")).click()
    page.get_by_role("link", name="customer", exact=True).click()
    expect(page.locator("tbody tr").first).to_contain_text(re.compile(r"acme\s+\$5.00"))

    page.locator("summary", has_text="Views").press("Enter")
    page.get_by_label("Save it for the team as").press("Enter")
    expect(page.get_by_role("main")).to_contain_text("Saved “Cost by customer”")

    page.get_by_role("link", name="$5.00").click()
    expect(page.locator("tbody tr")).to_have_text([re.compile(r"\$3.00"), re.compile(r"\$2.00")])
    page.locator("tbody .row-link").first.click()
    expect(page).to_have_url(re.compile(r"/runs/\w{32}"))
    page.wait_for_load_state()
    page.get_by_role("navigation", name="Breadcrumbs").get_by_role("link", name="Runs").click()
    expect(page.locator("tbody tr")).to_have_count(2)
