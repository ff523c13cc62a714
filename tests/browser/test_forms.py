from urllib.parse import urlsplit

from playwright.sync_api import expect

from tests.support.bursts import send_burst
from tests.support.processes import wait_for


def test_the_editor_keeps_its_text_through_a_reload_and_a_login(page, admin):
    page.goto("/p/default/contracts/-/edit")
    editor, typed = page.get_by_label("YAML or JSON"), "id: kept\nversion: 1\nworker: clerk\n"
    blank = editor.input_value()
    editor.fill(typed)
    page.reload()
    expect(editor).to_have_value(typed)
    expect(page.get_by_text("The contract is valid")).to_be_visible()

    page.context.clear_cookies(name="backtrail_session")
    page.get_by_role("button", name="Back-test").click()
    page.get_by_label("Username").fill(admin.username)
    page.get_by_label("Password").fill(admin.password)
    page.get_by_role("button", name="Log in").click()
    expect(editor).to_have_value(typed)
    page.get_by_role("button", name="Discard it").click()
    expect(editor).to_have_value(blank)


def test_a_comment_outlives_other_actions_and_an_ended_session_and_is_sent_once(page, server, admin):
    send_burst(server, "scorer")
    [incident] = wait_for(lambda: server.get("/api/v1/incidents", worker="scorer")["results"])
    page.goto(urlsplit(incident["url"]).path)
    comment = page.get_by_label("Comment")
    comment.fill("Half a thought")
    page.get_by_label("Assignee").press("ArrowDown")
    assert server.get(f"/api/v1/incidents/{incident['id']}")["assignee"] is None
    page.get_by_role("button", name="Assign").click()
    expect(page.locator("#timeline")).to_contain_text("To admin.")
    expect(comment).to_have_value("Half a thought")

    page.context.clear_cookies(name="backtrail_session")
    page.get_by_role("button", name="Comment").click()
    expect(page.get_by_text("nothing was changed")).to_be_visible()
    page.get_by_label("Username").fill(admin.username)
    page.get_by_label("Password").fill(admin.password)
    page.get_by_role("button", name="Log in").click()
    expect(comment).to_have_value("Half a thought")
    page.get_by_role("button", name="Comment").dblclick()
    expect(page.locator(".timeline").get_by_text("Half a thought")).to_have_count(1)
    page.reload()
    expect(page.locator(".timeline").get_by_text("Half a thought")).to_have_count(1)
    expect(comment).to_have_value("")


def test_a_secret_is_never_kept_as_a_draft(page):
    page.goto("/p/default/alerts")
    page.get_by_label("Name").fill("on-call")
    page.get_by_label("URL").fill("https://hooks.example.com/t0ken")
    kept = page.evaluate("JSON.stringify(sessionStorage)")
    assert ("on-call" in kept, "t0ken" in kept) == (True, False)


def test_a_poll_that_asks_for_a_reload_waits_for_a_click_under_way(page):
    page.goto("/p/default/settings/keys")
    page.route("**/done", lambda route: route.fulfill(headers={"HX-Refresh": "true"}))
    page.get_by_label("Name").fill("clicked")
    cancelled = page.evaluate("""() => new Promise((resolve) => {
        addEventListener("htmx:beforeOnLoad", (event) => resolve(event.defaultPrevented));
        addEventListener("submit", (event) => event.preventDefault());
        document.querySelector("form.inline").requestSubmit();
        htmx.ajax("GET", "/done");
    })""")
    assert cancelled
    expect(page.get_by_label("Name")).to_have_value("clicked")
