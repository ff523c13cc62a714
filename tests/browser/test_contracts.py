from playwright.sync_api import expect

from tests.support.contracts import quote_run
from tests.support.spans import records

WATCH_TIMERS = """() => {
  const [set, clear] = [setTimeout, clearTimeout];
  window.timers = new Set();
  window.setTimeout = (work, ms) => {
    const id = set(() => (timers.delete(id), work()), ms);
    timers.add(id);
    return id;
  };
  window.clearTimeout = (id) => (timers.delete(id), clear(id));
}"""


def test_a_contract_is_drafted_tightened_back_tested_and_saved(page, server):
    server.send(records(*(span for amount in range(10, 16) for span in quote_run(amount, worker="web_pricing"))))
    server.settle()
    page.goto("/p/default/contracts/-/draft")
    page.get_by_role("link", name="web_pricing").click()
    expect(page.get_by_text("0 of 6 past turns of web_pricing would have failed.")).to_be_visible()
    editor = page.get_by_label("YAML or JSON")
    drafted = editor.input_value()
    page.evaluate(WATCH_TIMERS)

    editor.fill(drafted.replace("maximum: 30", "maximun: 13"))
    expect(page.get_by_text('Did you mean "maximum"?')).to_be_visible()
    line = next(number for number, text in enumerate(drafted.splitlines(), 1) if "maximum" in text)
    expect(page.locator(".line-numbers > .bad")).to_have_text(str(line))
    expect(page.get_by_role("button", name="Save")).to_have_count(0)

    editor.fill(drafted.replace("maximum: 30", "maximum: 13"))
    page.get_by_role("button", name="Back-test").click()
    expect(page.get_by_text("amount: 15 is above the maximum of 13")).to_be_visible()
    # The check made after a pause in typing must not replace the back-test.
    page.wait_for_function("() => !timers.size && !document.querySelector('.htmx-request')")
    page.get_by_label("Judge stored turns too").check()
    page.get_by_role("button", name="Save v1").click()
    expect(page.get_by_text("at most 13")).to_be_visible()
    server.settle()
    assert server.get("/api/v1/contracts/web-pricing/health", since="2026-01-01T00:00:00Z")["violated_turns"] == 2

    expect(page.get_by_role("progressbar", name="Backfill")).to_have_count(0)
    page.wait_for_load_state()
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Retire").click()
    page.locator(".card", has_text="They judge no new turns").get_by_role("link", name="web-pricing").click()
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_text("web-pricing is deleted.")).to_be_visible()
